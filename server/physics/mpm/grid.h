// The sparse grid: only the blocks that some bin's tile covers exist, once for each field that is there.
//
// Each bin deposits into a tile of its own, and each block then sums its tiles in a fixed order. So no two
// threads write to one node, and the sums do not depend on their number.
//
// Masses count in kg/m^3 of a particle's volume, so that a particle weighs its density.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "server/physics/mpm/material.h"
#include "server/physics/mpm/particles.h"

namespace orrery::mpm {

inline constexpr uint32_t kNone = UINT32_MAX;

// Which blocks there are, and how they lie in the bins' tiles.
struct Topology {
  Topology() = default;
  Topology(const std::vector<Bin>& bins, Executor& executor);

  // A block's octants of tiles, each as 8 times the bin plus the octant.
  std::span<const uint32_t> SourcesOf(size_t block) const {
    return std::span(sources).subspan(first_source[block], first_source[block + 1] - first_source[block]);
  }

  // The block with a name, or kNone.
  uint32_t Find(FieldKey name) const;

  std::vector<FieldKey> blocks;                        // in order
  std::vector<std::array<uint32_t, 8>> blocks_of_bin;  // by octant
  std::vector<uint32_t> sources, first_source;
};

// What a bin gives the eight blocks of its tile, where each particle has a mass of 1.
struct alignas(64) Tile {
  Float4 octant[8][kBlockNodes];
};

// A node's place, in cells from the centre of the tile that starts at its block.
inline Vec3 PlaceOfNode(uint32_t node) {
  const uint32_t x = node % kBlockSide, y = node / kBlockSide % kBlockSide,
                 z = node % kBlockNodes / (kBlockSide * kBlockSide);
  return Vec3{1.0 * x, 1.0 * y, 1.0 * z} - Vec3{kTileCenter, kTileCenter, kTileCenter};
}

// A node's number is 64 times its block's, plus its place there along x, then y, then z.
struct Grid {
  // A node whose field is joined to another there. It gives that all its mass and forces, and moves with it.
  struct Bond {
    uint32_t follower, leader;
  };

  // Takes on other blocks. All values are lost.
  void Reshape(Topology next, const std::vector<Bin>& bins, const std::vector<Material>& materials);

  // Sums the tiles of momentum and mass into `start`, and the crowding into `shift`. Bonds may then be made.
  void SumMomenta(float particle_volume, Executor& executor);

  // Turns the momenta into velocities. Returns whether all are finite.
  bool FindVelocities(Executor& executor);

  // Sums the tiles of forces, and adds h seconds of them, of the loads and of gravity to the velocities.
  void Kick(double h, const Vec3& gravity, Executor& executor);

  // Adds h seconds of the velocities to the shifts.
  void Drift(double h, Executor& executor);

  // Leaves in `start` the velocity less a share of what it was at first. A liquid's stays whole.
  void SubtractStart(double share, Executor& executor);

  void CopyToFollowers(Buffer<Float4>& values) const;
  uint32_t LeaderOf(uint32_t node) const { return leaders.empty() ? node : leaders[node]; }

  Topology topology;
  std::vector<float> densities;  // For each block.
  std::vector<uint8_t> is_liquid;
  Buffer<Float4> start;     // The velocity when the grid was laid, m/s, and the mass. A follower's is 0.
  Buffer<Float4> velocity;  // m/s, and the inverse mass. A follower has only its leader's inverse mass.
  Buffer<Float4> shift;     // The displacement since then, m, and the share of the space that is filled.
  Buffer<Tile> tiles;       // One for each bin.
  // The blocks on which other matter acts; and for their nodes, its acceleration and the share that is wet.
  MeteredVector<uint32_t> loaded;
  MeteredVector<Quad> loads;

  MeteredVector<Bond> bonds;
  MeteredVector<uint32_t> leaders;  // For each node. It is empty if there are no bonds.

  // Most of a tile at a surface is empty, and is then neither written nor read.
  std::vector<uint8_t> touched;  // for each bin, a bit for each octant
  std::vector<uint8_t> empty;    // for each block, whether it has no mass
};

}  // namespace orrery::mpm
