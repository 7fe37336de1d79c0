// Several liquids on one grid.
#pragma once

#include "server/physics/liquid/flip/grid.h"
#include "server/physics/liquid/flip/transfers.h"

namespace orrery::flip {

// Fills in `materials` with the means over the particles, if the liquids differ. That of the viscosity is
// geometric, so that neither liquid spreads its own into the other.
void MixMaterials(const Space& space, const Particles& particles, Grid& grid, Executor& executor);

// A particle among those of another liquid is a drop that the grid is too coarse to see. It slips through
// them at its terminal speed (Manninen et al. 1996), so liquids that were stirred together part again.
// `before` has the bin's particles as they were at the start of the substep.
void SeparateDrops(const Space& space, const Grid& grid, const Leapfrog& leap, uint32_t block,
                   std::span<const Particle> before, std::span<Particle> particles);

}  // namespace orrery::flip
