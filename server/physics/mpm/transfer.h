// Grid to particles, and on to the grid again, while a bin's particles and nodes are in the cache.
#pragma once

#include <vector>

#include "server/physics/mpm/grid.h"
#include "server/physics/mpm/substep_size.h"
#include "server/physics/mpm/walls.h"
#include "server/physics/particles/emitters_and_sinks.h"

namespace orrery::mpm {

struct Transfer {
  const Space& space;
  const std::vector<Material>& materials;
  Particles& particles;
  Grid& grid;
  Walls& walls;
  const std::vector<EmittersAndSinks>& emission;

  // The substep that the particles finish with the grid's velocities, s. With 0, their own motion is read.
  double ending;
  // The substep whose momentum and forces they then put into their tiles. With 0, their motion is written.
  double starting;
  bool evens_out;  // the volumes of liquids, first
};

Survey Run(const Transfer& transfer, Executor& executor);

}  // namespace orrery::mpm
