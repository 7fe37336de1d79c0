// The walls and the bodies, as the grid and the particles meet them.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// Fills in `room`, `is_open`, `is_thin_wall` and `body_faces`.
//
// A face's open share is that of the cube around it, which is measured at eight points (Batty et al. 2007).
// So a body displaces its true volume. A wall that is too thin to close a face that way closes those whose
// two cells it parts (Guendelman et al. 2005).
void FindRoom(const Space& space, const ColliderSet& bodies, Grid& grid, Executor& executor);

// What particles have given to bodies that they hit.
using Hits = std::vector<std::pair<uint32_t, Impulse>>;

// Keeps a bin's particles out of the walls and bodies. In the last h seconds, they have come from the
// positions of `before`, and the bodies are yet to move. `wet` has the wet cells of their block.
void Collide(const Space& space, const ColliderSet& bodies, double h, Mask wet,
             std::span<const Particle> before, std::span<Particle> particles, Hits& hits);

}  // namespace orrery::flip
