// The emitters and sinks of a tank's liquids.
#pragma once

#include "server/physics/liquid/particles.h"

namespace orrery::liquid {

struct EmissionStages {
  // Before a prediction: sets the velocities in the emitters' mouths.
  void Steer(Executor& executor) const;

  // After the prediction for a span of time: removes and adds particles.
  void Run(double from, double to, const ColliderSet& collider_set, Executor& executor) const;

  // After the density solve. A new layer comes all at once, and what it pushes aside would fly off at that
  // pace. So near an emitter, this moves the `predicted` positions until the solve changes no velocity by
  // much more than the emitter's speed.
  void Cushion(Float4* predicted, double h, Executor& executor) const;

  const TankDef& def;
  const Tank& tank;
  Particles& particles;
  std::vector<EmittersAndSinks>& emission;  // of each liquid
};

}  // namespace orrery::liquid
