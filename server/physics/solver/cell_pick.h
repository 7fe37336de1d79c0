// Some of the cells of a grid.
#pragma once

#include <array>
#include <cstdint>

namespace orrery {

// Along each axis, it picks `count` cells from `first` on, `step` apart.
struct CellPick {
  std::array<int64_t, 3> first, count;
  int64_t step = 1;
};

}  // namespace orrery
