// Bodies of liquid that do not touch each other.
#pragma once

#include "server/physics/core/executor.h"
#include "server/physics/core/neighbor_lists.h"
#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"

namespace orrery::liquid {

// Shifts the changes of velocity in Particles::other_spare so that no body of liquid gains momentum, except
// across a wall that it touches.
void RemoveNetImpulses(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                       Executor& executor);

}  // namespace orrery::liquid
