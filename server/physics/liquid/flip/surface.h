// Where the liquid is on the grid.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// Fills in `centers`, `is_measured` and `is_wet`, and returns the number of wet cells. Their rows follow the
// Morton curve.
//
// A cell's height is that over a flat surface that would leave its kernel as full as it is. So the surface
// lies between the centres, to second order, and encloses the particles' own volume.
size_t FindSurface(Grid& grid, Executor& executor);

}  // namespace orrery::flip
