// Dense copies of a block's surroundings, on which its particles find their samples with no search.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

using QuadInts = int __attribute__((vector_size(16)));

// A tile is a dense copy of a block with one layer of cells below it and two above.
inline constexpr int kTileSide = 7, kTileRow = 7, kTilePlane = 49, kTileCells = 343;

constexpr int TilePlace(int x, int y, int z) { return x + 1 + kTileRow * (y + 1) + kTilePlane * (z + 1); }

inline Quad QuadOf(const Float3& v) { return Quad{v.x, v.y, v.z, 0}; }
inline Float3 Float3Of(Quad v) { return {v[0], v[1], v[2]}; }
inline float SquareOf(Quad v) { return v[0] * v[0] + v[1] * v[1] + v[2] * v[2]; }

// A NaN gives the lower bound.
inline Quad Clamped(Quad value, Quad low, Quad high) {
  const Quad above = value > low ? value : low;
  return above < high ? above : high;
}

// The coordinates of a tile's first cell.
inline Quad TileOrigin(const Index3& corner) {
  return Quad{static_cast<float>(corner[0] - 1), static_cast<float>(corner[1] - 1),
              static_cast<float>(corner[2] - 1), 0};
}

// The eight samples around a point in a tile: of the faces across an axis, or for axis 3, of the centres.
struct Stencils {
  static Stencils At(Quad at) {
    const Quad from_centers = at - 0.5f;
    const auto face = __builtin_convertvector(at, QuadInts),
               center = __builtin_convertvector(from_centers, QuadInts);
    const Quad whole_face = __builtin_convertvector(face, Quad),
               whole_center = __builtin_convertvector(center, Quad);
    const Quad strides = {1, kTileRow, kTilePlane, 0}, steps = strides * whole_center;
    const Quad bases = steps[0] + steps[1] + steps[2] + strides * (whole_face - whole_center);
    return {at - whole_face, from_centers - whole_center, __builtin_convertvector(bases, QuadInts)};
  }

  int Base(int axis) const { return bases[axis]; }
  float Past(int axis, int along) const { return axis == along ? past_face[along] : past_center[along]; }

  Quad past_face, past_center;
  QuadInts bases;
};

// Calls visit(place, cell) for the cells that a bin reaches, with their places in its tile.
template <typename Visit>
void ForReach(const SparseBlocks& blocks, const Grid::Reach& reach, const Visit& visit) {
  for (int z = reach.first[2]; z <= reach.last[2]; ++z) {
    for (int y = reach.first[1]; y <= reach.last[1]; ++y) {
      const std::array<uint32_t, 3> rows = {blocks.CellAt(reach.block, -SparseBlocks::kSide, y, z),
                                            blocks.CellAt(reach.block, 0, y, z),
                                            blocks.CellAt(reach.block, SparseBlocks::kSide, y, z)};
      for (int x = reach.first[0]; x <= reach.last[0]; ++x)
        visit(TilePlace(x, y, z), rows[1 + (x >> 2)] + (x & 3));
    }
  }
}

}  // namespace orrery::flip
