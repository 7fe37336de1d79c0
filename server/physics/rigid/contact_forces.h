// The force of the contacts on each body, as a mean over a step. A contact has only the impulse of the last
// collision step, so those of the earlier ones are added up here. A step that is one collision step costs
// nothing until it is read.
#pragma once

#include <vector>

#include "server/physics/math/vec3.h"

namespace orrery::rigid {

struct Model;

class ContactForces {
 public:
  void StartStep() {
    impulses_.clear();
    pending_time_ = time_ = 0;
  }

  // Call it before the contacts act for `h` more seconds, or with 0, before they are changed in any other
  // way.
  void Advance(const Model& model, double h);

  // Call it before a pair is dropped.
  void Keep(const Model& model, size_t pair);

  // For each body, N.
  std::vector<Vec3> Read(const Model& model) const;
  void Set(std::vector<Vec3> forces);

 private:
  void Add(const Model& model, size_t pair, std::vector<Vec3>& impulses) const;

  std::vector<Vec3> impulses_;  // For each body, unless they are all 0.
  double pending_time_ = 0;     // The time that the contacts' own impulses stand for, s.
  double time_ = 0;             // Since the step's start, s.
};

}  // namespace orrery::rigid
