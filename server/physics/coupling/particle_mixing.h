// Grains in a liquid that has no grid. Each meets the particles around it, one grain after another, so
// momentum is kept and no energy is added.
//
// A solid stops the particles that touch it. Other grains are dragged by the particles' mean velocity, and
// get Archimedes' force. They do not take up room.
#pragma once

#include "server/physics/solver/matter_solver.h"

namespace orrery {

// After the liquid's coupling step of h seconds. It fills in the grains' changes, and loads the liquid.
void MixWithParticles(MatterSolver& liquid, const Aabb& box, const Vec3& gravity, double h,
                      std::span<Immersed> grains, Executor& executor);

}  // namespace orrery
