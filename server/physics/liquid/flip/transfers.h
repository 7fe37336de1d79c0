// From the particles to the grid, and back, with trilinear weights.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// Makes the blocks that the sorted particles reach, and fills in `sums` and `has_mass`. Cut cells, viscosity
// and tension look further than the particles reach, and so need a margin. `more_blocks` has the keys of
// those that other matter needs.
void ParticlesToGrid(const Particles& particles, const Space& space, bool needs_margin,
                     MeteredVector<uint64_t> more_blocks, Grid& grid, Executor& executor);

// A substep moves positions by `drift` seconds, and velocities by `kick`: from the middle of the substep
// before it to its own.
struct Leapfrog {
  double drift, kick;
  bool is_thick;  // Whether viscosity, more than inertia, sets the flow in that time.
};

// Adds the grid's change to the velocities of one bin's particles, and moves them with the grid's flow. With
// `measures`, they also take their acceleration, pressure and fill.
//
// They go straight, since the kicks already bend their paths: following the streamlines would count that
// twice. A thick liquid's flow is set anew in each place, so there they do follow them, by the midpoint rule.
void GridToParticles(const Grid& grid, const Space& space, const Leapfrog& leap, bool measures, size_t bin,
                     std::span<Particle> particles);

}  // namespace orrery::flip
