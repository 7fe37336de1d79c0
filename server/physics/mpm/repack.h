// Takes particles away and adds others, while they hold their own motion.
#pragma once

#include "server/physics/core/scenery.h"
#include "server/physics/core/traffic.h"
#include "server/physics/mpm/grid.h"

namespace orrery::mpm {

// Runs each material's emitters and sinks for a span of time that has just passed. True if any particle came
// or went. It calls `make_room` with the new bins, before it allocates their packets.
bool RunTraffic(double from, double to, const Space& space, const Scenery& scenery, const Grid& grid,
                std::vector<Traffic>& traffic, Particles& particles,
                absl::FunctionRef<void(const Particles& next)> make_room, Executor& executor);

}  // namespace orrery::mpm
