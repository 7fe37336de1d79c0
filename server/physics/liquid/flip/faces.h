// The values of the grid's faces before the projection, and of those that it leaves out.
#pragma once

#include "server/physics/liquid/flip/grid.h"
#include "server/physics/liquid/flip/transfers.h"

namespace orrery::flip {

// The open faces with a wet cell on either side.
inline Mask ProjectedFaces(const Grid& grid, uint32_t block, int axis) {
  return grid.is_open[axis][block] &
         (grid.is_wet[block] | grid.blocks.WithNeighborIn(grid.is_wet, block, axis, 0));
}

// Returns 1 / (rho d) for the face between a wet cell and any other. The distance d is to its centre or to
// the surface.
inline float Conductance(const Grid::Center& wet, const Grid::Center& other) {
  if (other.is_wet()) return 2 / (wet.density + other.density);
  return (wet.height - other.height) / (wet.density * wet.height);
}
inline float ConductanceBetween(const Grid::Center& a, const Grid::Center& b) {
  return a.is_wet() ? Conductance(a, b) : Conductance(b, a);
}

// Gives the faces the particles' velocities, and gravity's kick.
void StartFaces(const Space& space, const Leapfrog& leap, Grid& grid, Executor& executor);

// Carries the projected faces' values three cells, as far as the corners of a tank need, into the air and the
// solids, and sets those on the walls.
void FinishFaces(const Space& space, std::span<const Collider> bodies, bool is_thick, Grid& grid,
                 Executor& executor);

}  // namespace orrery::flip
