// The sparse grid: only the blocks that some bin's tile covers exist.
//
// Each bin deposits into a tile of its own, and each block then sums its tiles in a fixed order. So no two
// threads write to one node, and the sums do not depend on their number.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "server/physics/mpm/material.h"
#include "server/physics/mpm/particles.h"

namespace orrery::mpm {

// Which blocks there are, and how they lie in the bins' tiles.
struct Topology {
  Topology() = default;
  Topology(const std::vector<Bin>& bins, Executor& executor);

  // A block's octants of tiles, each as 8 times the bin plus the octant.
  std::span<const uint32_t> SourcesOf(size_t block) const {
    return std::span(sources).subspan(first_source[block], first_source[block + 1] - first_source[block]);
  }

  std::vector<Key> blocks;                             // in order
  std::vector<std::array<uint32_t, 8>> blocks_of_bin;  // by octant
  std::vector<uint32_t> sources, first_source;
};

// Nodes count along x, then y, then z.
struct alignas(64) Block {
  Float4 node[kBlockNodes];  // velocity, m/s, and crowding
  float mass[kBlockNodes];
};

// What a bin gives the eight blocks of its tile: momentum and mass, where each particle has a mass of 1.
struct alignas(64) Tile {
  Float4 octant[8][kBlockNodes];
};

struct Grid {
  // Takes on other blocks. Those that it had keep their nodes, and the tiles' contents are lost.
  void Reshape(Topology next, Executor& executor);

  // Sums the tiles, and leaves the velocities after h seconds of gravity. Returns the largest along any axis.
  double Update(const std::vector<Bin>& bins, const std::vector<Material>& materials, const Space& space,
                double h, Executor& executor);

  Topology topology;
  Buffer<Block> blocks;
  Buffer<Tile> tiles;  // one for each bin
  size_t tile_capacity = 0;

  // Most of a tile at a surface is empty, and is then neither written nor read.
  std::vector<uint8_t> touched;  // for each bin, a bit for each octant
  std::vector<uint8_t> empty;    // for each block, whether it is known to be all zeros
};

}  // namespace orrery::mpm
