// The arrays that frames have of a system of equations.
#pragma once

#include "server/physics/ode/tile_layout.h"

namespace orrery::ode {

// Where a copy's numbers come from. An array with no rows and no program is the Jacobian.
struct Source {
  // So many numbers from a tile's row on. With a `first` of kZeros, they are 0.
  static constexpr size_t kZeros = SIZE_MAX;

  size_t width = 0;
  std::vector<RowRange> rows;
  const Program* program = nullptr;
};

// It adds a source for each array.
GroupInfo Describe(const EquationsDef& def, const TileLayout& layout, std::vector<Source>& sources);

}  // namespace orrery::ode
