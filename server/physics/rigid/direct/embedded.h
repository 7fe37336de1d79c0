// A mechanism in an island that the iterative solver steps. Its joints, and its contacts with what is not
// dynamic, are solved directly. In the other contacts each link stands in as a free body. What those give it
// in a pass goes through the mechanism's true response, which then sets the link's velocity for the next
// pass.
#pragma once

#include "server/physics/rigid/direct/island.h"

namespace orrery::rigid {

struct Workspace;

class EmbeddedMechanism {
 public:
  // Before the workspace is arranged. It makes the links' velocities agree with the joints.
  void Load(Model& model, const Members& members, std::vector<uint32_t>& places, double h);

  // After it is arranged, gives the links' slots the masses with which they stand in. `slots` are those of
  // the model's bodies, and `is_touched` says which slots have a contact.
  void SetMasses(Workspace& work, std::span<const uint32_t> slots, std::span<const uint8_t> is_touched);

  // After the contacts have been prepared.
  void Start();

  // The stages of a substep. A pass over the contacts comes between each two, and the bodies move after the
  // second.
  void GuessFirstKick();
  void Move();
  void GuessSecondKick();
  void FinishSubstep(bool is_last);

  // Takes what an impact has done to the links' slots.
  void TakeImpacts();

  void Store(double dt) { island_.Store(dt); }

 private:
  Impulse ImpulseOf(size_t link, const Twist& change) const;
  void WriteVelocities();
  void TakeChanges(bool repeats);

  DirectIsland island_;
  Workspace* work_ = nullptr;
  double h_ = 0;
  MeteredVector<uint32_t> slots_;
  MeteredVector<Impulse> steady_, sudden_;  // What the contacts give each link in a substep, and once only.
  MeteredVector<Twist> written_;
  MeteredVector<Quat> rotations_;  // At the substep's start.
  MeteredVector<Vec3> turns_;      // Since the step's start.
};

}  // namespace orrery::rigid
