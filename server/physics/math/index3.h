// A cell of a grid, or the numbers of cells along its axes.
#pragma once

#include <array>

namespace orrery {

using Index3 = std::array<int, 3>;

}  // namespace orrery
