// Vorticity confinement (Fedkiw et al. 2001), which feeds swirls that the grid is too coarse to keep.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// Adds to the projected faces what the acceleration |w| (N x w) does in `kick` seconds, times the liquid's
// strength. N is the direction in which the vorticity w grows.
void ConfineVorticity(const Space& space, double kick, Grid& grid, Executor& executor);

}  // namespace orrery::flip
