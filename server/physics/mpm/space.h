// How the grid lies in the box, and how it is cut up.
//
// Cells are stretched a little, so that every wall is a plane of nodes. Nodes come in blocks of 4 x 4 x 4,
// and the low walls are at node 2 of block 0. A tile is 2 x 2 x 2 blocks, and is named after its lowest.
// Particles belong to the tile in whose middle 4 x 4 x 4 cells they were last sorted, and may stray one cell
// from there before they would touch nodes beyond it. Their positions count in cells from the tile's centre,
// so they are as precise in a large domain as in a small one.
#pragma once

#include <array>
#include <cstdint>

#include "server/physics/mpm/mpm_def.h"

namespace orrery::mpm {

inline constexpr int kBlockSide = 4, kBlockNodes = 64;
inline constexpr int kTileSide = 8, kTileNodes = 512;
inline constexpr int kLowWallNode = 2;
inline constexpr float kTileCenter = 3.5f;
// In cells from the centre. Particles may be as far as the last between steps, and are then sorted.
inline constexpr float kHomeReach = 2, kTileReach = 3, kFarthestReach = 5.5f;

// A block's number along x, y and z, in 20 bits each.
using Key = uint64_t;

constexpr Key KeyStep(int axis) { return Key{1} << (20 * axis); }
constexpr int BlockAlong(Key key, int axis) { return static_cast<int>(key / KeyStep(axis) % KeyStep(1)); }

// The lowest bit of `octant` is for x.
constexpr Key OctantKey(Key tile, unsigned octant) {
  return tile + (octant & 1U) * KeyStep(0) + (octant >> 1U & 1U) * KeyStep(1) + (octant >> 2U) * KeyStep(2);
}

// Where an octant starts among a tile's nodes, and how far from there its rows along x do.
constexpr int OctantStart(unsigned octant) {
  return kBlockSide * static_cast<int>((octant & 1U) + (octant >> 1U & 1U) * kTileSide +
                                       (octant >> 2U) * kTileSide * kTileSide);
}
constexpr int RowStart(int row) { return (row / kBlockSide * kTileSide + row % kBlockSide) * kTileSide; }

struct Space {
  explicit Space(const MpmDef& def);

  // In m, of a position in a tile.
  Vec3 ToWorld(Key tile, const Vec3& position) const;

  double ParticleVolume() const { return spacing * spacing * spacing; }

  Vec3 Center(Key tile) const;
  // The tile in whose middle a point of the box lies, and its position there.
  std::pair<Key, Vec3> Locate(const Vec3& point) const;

  // Of a wall along its axis: its node in the grid, and its position in a tile.
  int WallNode(int wall) const { return kLowWallNode + wall % 2 * static_cast<int>(cells[wall / 2]); }
  float WallIn(Key tile, int wall) const {
    return static_cast<float>(WallNode(wall) - kBlockSide * BlockAlong(tile, wall / 2)) - kTileCenter;
  }

  Aabb box;
  Vec3 cells;            // whole numbers
  Vec3 cell;             // its sides, m
  double shortest_side;  // m
  double spacing;        // of the particles, m
  double cell_share;     // of a particle's volume
  std::array<double, kWalls> friction;
  Vec3 gravity;
};

}  // namespace orrery::mpm
