// The passes over the particles, each while a bin's particles and nodes are in the cache.
#pragma once

#include <span>
#include <vector>

#include "server/physics/mpm/grid.h"
#include "server/physics/mpm/substep_size.h"
#include "server/physics/particles/emitters_and_sinks.h"

namespace orrery::mpm {

// The particles of a solver and its grid.
struct Matter {
  const Space& space;
  const std::vector<Material>& materials;
  const std::vector<EmittersAndSinks>& emission;
  Particles& particles;
  Grid& grid;
};

// Puts each bin's momentum and mass into its tile.
void ScatterMomenta(const Matter& matter, Executor& executor);

// Deforms the particles by the grid's shifts, and puts their forces into the tiles.
struct ForcePass {
  double lapse = 0;    // The time since the last pass that was kept, s.
  double substep = 0;  // The explicit substep for which the forces must be stable, or 0.
  Keep keep = Keep::kPlasticFlow;
  std::span<double> energies{};  // If not empty, it gets each bin's elastic energy, in the grid's masses.
};
Survey ScatterForces(const Matter& matter, const ForcePass& pass, Executor& executor);

// Moves and deforms the particles for good. They keep a share of their own motion, and add the grid's
// `start`.
Survey GatherMotion(const Matter& matter, double lapse, double kept_share, Executor& executor);

}  // namespace orrery::mpm
