// What a tank carries from one step to the next, and its form in a snapshot.
#pragma once

#include <vector>

#include "server/physics/liquid/motion.h"
#include "server/physics/liquid/readout.h"

namespace orrery::liquid {

// The members refer to the solver's.
struct State {
  // As a Solver's.
  void Hash(StateHasher& hasher) const;
  void Visit(Archive& archive, const StepTime& now) const;

  const TankDef& def;
  const Tank& tank;
  Particles& particles;
  Progress& progress;
  Motion& motion;
  Aabb& wet;
  std::vector<EmittersAndSinks>& emission;
};

}  // namespace orrery::liquid
