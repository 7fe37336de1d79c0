// The walls and the bodies, as the grid and the particles meet them.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// Fills in `room`, `is_open`, `is_thin_wall` and `body_faces`.
//
// A face's open share is that of the cube around it, which is measured at eight points (Batty et al. 2007).
// So a body displaces its true volume. A wall that is too thin to close a face that way closes those whose
// two cells it parts (Guendelman et al. 2005).
class RoomFinder {
 public:
  struct Block;

  explicit RoomFinder(const Space& space);
  ~RoomFinder();

  void Find(const ColliderSet& bodies, Grid& grid, Executor& executor);

 private:
  void SampleBlocks(const ColliderSet& bodies, const Grid& grid, Executor& executor);
  void CutBlock(std::span<const Collider> bodies, uint32_t block, Grid& grid);

  const Space& space_;
  uint64_t stamp_ = 0;                          // It counts the calls.
  std::vector<std::unique_ptr<Block>> blocks_;  // For each of the grid's, or null if no body is near it.
};

// Spray that has met a body, in SI units. In the liquid, the pressure and the viscosity do this.
struct Hit {
  Particle* particle;
  uint32_t body;
  Vec3 point, normal;
};
using Hits = MeteredVector<Hit>;

// Keeps a bin's particles out of the walls and bodies. In the last h seconds, they have come from the
// positions of `before`, and the bodies are yet to move. Returns whether any has met a wall.
bool Collide(const Space& space, const ColliderSet& bodies, double h, const Grid& grid, uint32_t block,
             std::span<const Particle> before, std::span<Particle> particles, Hits& hits);

// Makes the hits inelastic, one after another, and pushes the bodies as if they were free. Those must have
// moved.
void ResolveHits(const Space& space, std::span<const Hit> hits, double h, std::span<Collider> bodies);

}  // namespace orrery::flip
