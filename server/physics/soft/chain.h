// A rope's links, solved all at once. One pass over them one by one would let a heavy load stretch it.
#pragma once

#include "server/physics/soft/model.h"

namespace orrery::soft {

class Chain {
 public:
  Chain(const Model& model, uint32_t object);

  // Corrects the shifts. Returns the longest substep in which the tension that it found does not make the
  // rope zigzag.
  // `rests` is as BodyContacts has it.
  double Solve(Model& model, std::span<const Float4> rests, double h, double last_h);

  double Energy() const;
  void HashState(StateHasher& hasher) const { hasher.Add(stretches_); }
  void VisitState(Archive& archive);
  uint32_t object() const { return object_; }

 private:
  struct Link {
    Vec3 direction;
    double error = 0, upper = 0, pull = 0;
  };

  // Of a link, m.
  struct Stretch {
    double elastic = 0;
    double slipped = 0;  // in a jerk that a substep was too long for
  };

  uint32_t object_;
  double length_, stiffness_;  // of a link
  std::vector<Link> links_;
  std::vector<Stretch> stretches_;
};

}  // namespace orrery::soft
