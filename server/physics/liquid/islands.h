// Bodies of liquid that do not touch each other.
#pragma once

#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery::liquid {

// Shifts the changes of velocity in Particles::other_spare so that no body of liquid gains momentum, except
// across a wall that it touches.
void RemoveNetImpulses(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                       Executor& executor);

}  // namespace orrery::liquid
