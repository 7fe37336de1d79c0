// The arrays and diagnostics of a grid fluid and of its tracers.
#pragma once

#include "server/physics/grid/flow.h"
#include "server/physics/grid/tracers.h"

namespace orrery::grid {

struct Readout {
  // The fluid, and then each of the tracers.
  std::vector<GroupInfo> Describe() const;

  size_t Rows(size_t group, size_t array) const;
  void ReadRows(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                Executor& executor) const;
  void ReadCells(size_t array, const CellPick& pick, std::span<std::byte> out, Executor& executor) const;
  std::vector<double> Diagnostics(size_t group, Executor& executor) const;

  const GridDef& def;
  const Space& space;
  const Flow& flow;
  const float *smoke, *temperature;  // null is 0
  const std::vector<Tracers>& tracers;
  int64_t substeps;
  double duration;  // of the last step; 0 before the first
};

}  // namespace orrery::grid
