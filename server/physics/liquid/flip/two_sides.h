// Keeps apart the flows on the two sides of a thin wall, as CPIC does (Hu et al. 2018).
//
// The wall closes the faces across it, but a particle's kernel still reaches the faces along it on the far
// side. Where there is liquid on both sides, this takes that part out of both transfers.
#pragma once

#include "server/physics/liquid/flip/transfers.h"

namespace orrery::flip {

class TwoSides {
 public:
  // The grid must have its surface. This corrects its `sums` of momentum, and fills in `is_parting`.
  void Part(const Particles& particles, const Space& space, Grid& grid, Executor& executor);

  // Corrects what GridToParticles has done to a block's particles.
  void Correct(const Grid& grid, const Leapfrog& leap, uint32_t block, std::span<const Particle> before,
               std::span<Particle> particles) const;

 private:
  // The wall's middle, where it crosses the line between two cells' centres.
  struct Wall {
    uint32_t cell;
    int axis;
    Vec3 point, normal;
  };

  // One of the eight faces across an axis that are around a particle.
  struct Corner {
    uint32_t cell;
    float weight;
    bool is_hidden;
  };

  void FindWalls(Grid& grid, Executor& executor);

  // The nearest wall in a particle's kernel, or null.
  const Wall* WallNear(const Grid& grid, uint32_t block, const Vec3& place) const;
  static std::array<Corner, 8> CornersOf(const Grid& grid, uint32_t block, const Wall& wall,
                                         const Vec3& place, int axis);

  MeteredVector<Wall> walls_;    // In order of cell.
  MeteredVector<Mask> is_near_;  // Cells whose particles may reach one.
};

}  // namespace orrery::flip
