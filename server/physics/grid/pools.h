// The connected parts of the fluid. One with no outflow can neither gain nor lose any, and has no level of
// pressure.
#pragma once

#include "server/physics/grid/footprints.h"

namespace orrery::grid {

struct Pools {
  // Cells along x with open faces between them. Solid cells are in none.
  struct Run {
    int begin, end;
    uint32_t pool;
  };
  struct Pool {
    double cells = 0;
    bool is_sealed = true;
  };

  Pools() = default;
  Pools(const Space& space, const Footprints& footprints, Executor& executor);

  // The places in `runs` of a row's.
  std::pair<size_t, size_t> RunsOf(int j, int k) const {
    const size_t row = j + static_cast<size_t>(rows) * k;
    return {first_run[row], first_run[row + 1]};
  }

  // From a sum for each run, the mean of each sealed pool, and 0 for the others.
  std::vector<double> Means(const std::vector<double>& sums) const;

  size_t Bytes() const {
    return runs.capacity() * (sizeof(Run) + sizeof(double)) + first_run.capacity() * sizeof(size_t);
  }

  int rows = 0;  // in a plane
  std::vector<size_t> first_run;
  std::vector<Run> runs;
  std::vector<Pool> pools;
};

}  // namespace orrery::grid
