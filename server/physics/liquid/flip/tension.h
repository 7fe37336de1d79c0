// Surface tension, as a jump in the pressure of the tension times the curvature (Kang et al. 2000).
//
// Between two liquids, the tension is the difference of theirs.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// Adds what the jump does in `kick` seconds to the projected faces, and the pull of the contact line to the
// bodies' impulses.
void AddSurfaceTension(const Space& space, std::span<const Collider> bodies, double kick, Grid& grid,
                       std::span<Impulse> impulses, Executor& executor);

}  // namespace orrery::flip
