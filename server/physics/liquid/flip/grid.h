// The staggered grid of one substep. Nothing in it outlives the substep, but its memory is used again.
#pragma once

#include <algorithm>
#include "server/physics/liquid/flip/particles.h"
#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {

using Mask = SparseBlocks::Mask;

// The place of a cell's lowest corner.
inline Vec3 PlaceOf(const Index3& cell) { return {1.0 * cell[0], 1.0 * cell[1], 1.0 * cell[2]}; }

// The lanes of a face's Quad: what a particle takes from it.
enum FaceLane : int {
  kVelocity,  // After the projection.
  kChange,    // What the substep has added to that.
  kShift,     // The move that corrects the density.
  kIsKnown,   // 1 if the face has values, and 0 if it is empty.
};

// What the particles around a cell add up to, with trilinear weights. A particle of unit density weighs 1/8.
struct Sums {
  struct Face {
    float momentum, mass;
  };

  std::array<Face, 3> faces;
  float mass, volume;
};

// A face of which a body takes a part.
struct BodyFace {
  uint32_t cell;
  int16_t axis;
  int16_t only_side;  // If it is 1 or -1, it acts on the upper or the lower cell alone.
  uint32_t body;      // The faces that sheets close follow the bodies, and the inflows follow those.
  float share;
  Float3 lever;        // The angular Jacobian: the arm from the body's centre, across the face's normal.
  Float3 wall_normal;  // That of a thin wall, in either sense.
  std::array<float, 2> linings;  // The share of the face that is really open, below such a wall and above it.
};

// The speed of a rigid motion along a face's normal, in cells a second.
inline double SpeedAt(const BodyFace& face, const Twist& twist, double cell) {
  return twist.velocity[face.axis] / cell + Dot(twist.spin, face.lever.xyz());
}

// A cell's faces are the three on its lower sides.
struct Grid {
  static constexpr uint32_t kNoBody = UINT32_MAX;

  // Calls visit(block) for each block, in parallel.
  template <typename Visit>
  void ForBlocks(Executor& executor, const Visit& visit) const {
    executor.ForRanges(blocks.size(), 16, [&](size_t begin, size_t end) {
      for (auto block = static_cast<uint32_t>(begin); block < end; ++block) visit(block);
    });
  }

  // Calls visit(cell, number) for the cells of the blocks' masks, in parallel. The numbers follow the Morton
  // curve. Returns how many there are.
  template <typename Visit>
  uint32_t NumberAlongCurve(std::span<const Mask> masks, Executor& executor, const Visit& visit) const {
    static constexpr std::array<uint8_t, SparseBlocks::kCells> kMortonOrder = [] {
      std::array<uint8_t, SparseBlocks::kCells> order{};
      for (uint8_t key = 0; key < SparseBlocks::kCells; ++key) {
        const Index3 at = FromMortonKey(key);
        order[key] = static_cast<uint8_t>(at[0] + 4 * at[1] + 16 * at[2]);
      }
      return order;
    }();
    MeteredVector<uint32_t> firsts(blocks.size() + 1);
    YieldPoint(size_t{2} * blocks.size());
    for (uint32_t block = 0; block < blocks.size(); ++block)
      firsts[block + 1] = firsts[block] + std::popcount(masks[block]);
    ForBlocks(executor, [&](uint32_t block) {
      const Mask mask = masks[block];
      uint32_t number = firsts[block];
      for (size_t key = 0; key < kMortonOrder.size() && mask != 0; ++key) {
        if ((mask >> kMortonOrder[key] & 1U) != 0)
          visit(SparseBlocks::kCells * block + kMortonOrder[key], number++);
      }
    });
    return firsts.back();
  }

  // The body or the inflow that takes a part of a face. An inflow counts before a body.
  uint32_t BodyAt(uint32_t cell, int axis) const {
    uint32_t body = kNoBody;
    if (cell / SparseBlocks::kCells >= blocks.size()) return body;
    for (const BodyFace& face :
         std::ranges::equal_range(body_faces[cell / SparseBlocks::kCells], cell, {}, &BodyFace::cell))
      body = face.axis == axis ? face.body : body;
    return body;
  }

  const Material& MaterialAt(const Space& space, uint32_t cell) const {
    return materials.empty() ? space.most : materials[cell];
  }

  float MobilityAt(uint32_t cell, int axis) const { return mobilities.empty() ? 1 : mobilities[cell][axis]; }

  Mask WithOpenFace(uint32_t block) const {
    Mask cells = 0;
    for (int axis = 0; axis < 3; ++axis)
      cells |= is_open[axis][block] | blocks.WithNeighborIn(is_open[axis], block, axis, 1);
    return cells;
  }

  // The cells of a block that are open to one in `masks`.
  Mask OpenTo(const MeteredVector<Mask>& masks, uint32_t block) const {
    Mask cells = 0;
    for (int axis = 0; axis < 3; ++axis) {
      cells |= is_open[axis][block] & blocks.WithNeighborIn(masks, block, axis, 0);
      cells |=
          blocks.WithNeighborIn(is_open[axis], block, axis, 1) & blocks.WithNeighborIn(masks, block, axis, 1);
    }
    return cells;
  }

  // Returns the mass-weighted velocity of the particles around a face, which must have mass.
  float Splatted(uint32_t cell, int axis) const {
    return sums[cell].faces[axis].momentum / sums[cell].faces[axis].mass;
  }

  // The cells of a block that have a thin wall on a face.
  Mask ByThinWall(uint32_t block) const {
    Mask cells = 0;
    for (int axis = 0; axis < 3; ++axis)
      cells |= is_thin_wall[axis][block] | blocks.WithNeighborIn(is_thin_wall[axis], block, axis, 1);
    return cells;
  }

  // The cell of a place that lies in this block.
  static uint32_t CellOf(uint32_t block, const Float3& place) {
    return SparseBlocks::kCells * block + (static_cast<int>(place.x) & 3) +
           4 * (static_cast<int>(place.y) & 3) + 16 * (static_cast<int>(place.z) & 3);
  }

  static bool Has(const MeteredVector<Mask>& masks, uint32_t cell) {
    return (masks[cell / SparseBlocks::kCells] & SparseBlocks::BitOf(cell)) != 0;
  }

  SparseBlocks blocks;

  // For each bin of particles: its block, and the first and last cells that they reach, from the block's
  // corner.
  struct Reach {
    uint32_t block;
    Index3 first, last;
  };
  MeteredVector<Reach> reaches;

  // From the particles.
  MeteredVector<Sums> sums;
  std::array<MeteredVector<Mask>, 3> has_mass;
  MeteredVector<Material> materials;  // It is empty if all liquids have the same.

  // Of the particles in each cell, if they are compressible: their volume, and its integrals of the
  // compliance and of the logarithm of the compression.
  struct Squeeze {
    float volume, compliance, strain;
  };
  MeteredVector<Squeeze> squeezes;

  // From the walls and the bodies.
  struct Room {
    std::array<float, 3> open;  // The share of each face that they leave open.
    float volume;               // The same for the kernel around the centre.
    float own_side;   // The share of that volume which is on the cell's own side of the surfaces near it.
    float clearance;  // No body is nearer to the centre than this.
  };
  MeteredVector<Room> room;
  std::array<MeteredVector<Mask>, 3> is_open, is_thin_wall;
  // Closed faces between two flows. These are empty if there is none.
  std::array<MeteredVector<Mask>, 3> is_parting;
  std::vector<MeteredVector<BodyFace>> body_faces;  // For each block, in order of cell.
  std::vector<Twist> twists;  // The bodies' mean velocities over the substep, and then the others'.

  // From other matter. Each is empty if there is none of its kind.
  std::vector<uint8_t> yields;       // For each twist up to the inflows: whether it is a free sheet's.
  MeteredVector<Mask> is_enclosed;   // The cells within soft bodies.
  MeteredVector<Mask> is_by_grains;  // The cells that grains reach.
  MeteredVector<Float3> mobilities;  // The factors by which grains change the faces' flow under a pressure.

  // From the projection.
  struct Center {
    bool is_wet() const { return height < -kTuning.least_depth; }
    float fill;     // The share of the open space that is liquid.
    float room;     // That space, as a share of the kernel.
    float density;  // That of the liquid there.
    float height;   // Over the surface. It is negative in the liquid.
    uint32_t row;   // In the pressure's equations, if the cell is wet.
  };
  MeteredVector<Center> centers;
  MeteredVector<Mask> is_measured;  // Cells with room enough for the particles to tell their fill.
  MeteredVector<Mask> is_wet;
  MeteredVector<float> pressure;  // For each row: the pressure times the duration of the kick.
  std::array<MeteredVector<Quad>, 3> faces;
};

}  // namespace orrery::flip
