// The emitters and sinks of a tank's liquids.
#pragma once

#include "server/physics/liquid/particles.h"

namespace orrery::liquid {

struct EmissionStages {
  // Sets the velocities in the emitters' mouths, which are a boundary condition. It comes before a
  // prediction, since a command may have changed them, and again after the solve.
  void Steer(Executor& executor) const;

  // After the prediction for a span of time: removes and adds particles.
  void Run(double from, double to, const ColliderSet& collider_set, Executor& executor) const;

  // Before the density solve: sets Particles::slack from Particles::start_density. A new layer comes all at
  // once, and under water it overlaps what is there. Removing that in one substep would throw particles out
  // at a spacing a substep, which shortens the substep and so feeds itself. The slack lets compression that
  // is already there relax at the emitter's rate, while pressure still stops it from growing.
  void FindSlack(double h, Executor& executor) const;

  const TankDef& def;
  const Tank& tank;
  Particles& particles;
  std::vector<EmittersAndSinks>& emission;  // of each liquid
};

}  // namespace orrery::liquid
