// What nothing holds: single bodies, and islands that touch neither the world nor a kinematic body.
#pragma once

#include "server/physics/rigid/model.h"

namespace orrery::rigid {

// Moves a body that has only a constant acceleration and torque.
void Fly(const Vec3& inverse_inertia, const Vec3& acceleration, const Vec3& torque, double dt, Pose& pose,
         Twist& twist);

// Moves a body with no contact and no joint, in double precision.
void Fly(Body& body, const Vec3& gravity, double dt);

// The solver's jacobian and inertias lag within a step, which leaks angular momentum. This gives it back, as
// a turn of the whole island.
class SpinKeeper {
 public:
  // Before the step. The list must outlive it.
  SpinKeeper(const Model& model, const std::vector<uint32_t>& bodies, double dt);

  void Restore(Model& model) const;

 private:
  const std::vector<uint32_t>& bodies_;
  Vec3 momentum_;  // about the centre of mass, as it should be afterwards
};

}  // namespace orrery::rigid
