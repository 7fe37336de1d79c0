// Takes particles away and adds others, between two layings of the grid.
#pragma once

#include "server/physics/mpm/grid.h"
#include "server/physics/particles/collider_set.h"
#include "server/physics/particles/emitters_and_sinks.h"

namespace orrery::mpm {

// Runs each material's emitters and sinks for a span of time that has just passed. True if any particle came
// or went. It calls `make_room` with the new bins, before it allocates their packets.
bool RunEmittersAndSinks(double from, double to, const Space& space, const Pieces& pieces,
                         const ColliderSet& collider_set, const Grid& grid,
                         std::vector<EmittersAndSinks>& emission, Particles& particles,
                         absl::FunctionRef<void(const Particles& next)> make_room, Executor& executor);

}  // namespace orrery::mpm
