// Where the liquid is on the grid.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// Fills in `centers`, `is_measured` and `is_wet`, and sizes `pressure`. The wet cells' rows follow the Morton
// curve.
//
// A cell's height is that over a flat surface that would leave its kernel as full as it is. So the surface
// lies between the centres, to second order, and encloses the particles' own volume.
void FindSurface(const Space& space, bool is_thick, Grid& grid, Executor& executor);

}  // namespace orrery::flip
