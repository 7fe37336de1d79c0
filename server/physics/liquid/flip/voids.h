// Places that are wet although they have too few particles.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// Particles thin out behind bodies and in bends. A few dry cells that no air can reach are no bubble, whose
// pressure of 0 would jolt a body or break a siphon. They stay wet, and so the density's correction fills
// them again.
void CloseVoids(Grid& grid, Executor& executor);

// A gap that is too narrow for particles is wet as far as liquid could run into it without climbing. So a
// body just over the floor has its buoyancy.
void FloodGaps(const Space& space, Grid& grid, Executor& executor);

}  // namespace orrery::flip
