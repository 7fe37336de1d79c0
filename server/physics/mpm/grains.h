// The particles as other matter meets them, and the loads that it gives them for one coupling step.
#pragma once

#include "server/physics/mpm/transfer.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery::mpm {

Aabb BoundsOfParticles(const Space& space, const Particles& particles, Executor& executor);

// As MatterSolver's. The second returns the largest speed along an axis that it leaves a particle with.
void ListGrains(const Space& space, std::span<const Material> materials, const Particles& particles,
                const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains);
double LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, Particles& particles);

void ClearLoads(Particles& particles, Executor& executor);

// Fills in the grid's `loads`, once it has its masses. It spoils the tiles.
void ScatterLoads(const Matter& matter, Executor& executor);

// A liquid that pushes only once in many substeps would pump up the vibrations that are in time with it. So
// wet nodes lose this share of what their velocities have gained since the grid was laid, beyond the mean
// gain of their piece. That keeps the momentum.
void CalmWetNodes(double share, Grid& grid);

}  // namespace orrery::mpm
