// Contact with the six walls.
//
// A wall is a mirror that pushes but never pulls. In each column of nodes across it, two things may not move
// into it: the node on the wall, and the sum of the two nodes on either side. That is what matter and its
// mirror image would do, so the velocity across the wall vanishes exactly on it. Each of the two has Coulomb
// friction.
//
// Nodes feel particles a cell and a half away, and would hold them off the wall by that much. So a column may
// first close the gap between the wall and its nearest particle.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "server/physics/mpm/grid.h"

namespace orrery::mpm {

class Walls {
 public:
  Walls() = default;
  Walls(const std::vector<Bin>& bins, const Topology& topology, const Space& space, Executor& executor);

  // Measures a bin's gaps. Different bins may be at it at once.
  void NoteGaps(const Particles& particles, size_t bin, const Space& space);

  // Limits the grid's velocities for a substep of h seconds.
  void Apply(const Space& space, double h, Grid& grid, Executor& executor) const;

  // For each column of a tile across a wall, the nearest of the particles that touch it: cells.
  using Gaps = std::array<float, kTileSide * kTileSide>;

 private:
  static constexpr uint32_t kNone = ~0U;

  // The blocks of the nodes behind, on and before the wall. The first or last may be kNone.
  using Patch = std::array<uint32_t, 3>;

  void ApplyToPatch(const Space& space, int wall, const Patch& patch, double h, Grid& grid) const;

  std::array<std::vector<Patch>, kWalls> patches_;
  std::vector<std::array<uint32_t, kWalls>> gaps_of_bin_;  // places in gaps_, or kNone
  Buffer<Gaps> gaps_;
};

}  // namespace orrery::mpm
