// Incompressible flow on a staggered grid: what the rest of the server sees of it.
#pragma once

#include <memory>

#include "server/physics/grid/grid_def.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery::grid {

// From a few thousand samples of the formulas, so it takes little time whatever the grid.
struct Estimate {
  struct Problem {
    std::string path, message;
  };

  double bytes = 0;          // without frames and obstacles
  double metered_bytes = 0;  // the part of `bytes` that is for the rows of multigrid's operators
  double substeps = 1;       // in the first step
  std::string cause;         // of that
  std::vector<Problem> problems;
};

Estimate EstimateGrid(const GridDef& def, double dt);

// Its groups are the fluid, and then each of the tracers.
std::unique_ptr<Solver> MakeGridSolver(const GridDef& def, Executor& executor);

}  // namespace orrery::grid
