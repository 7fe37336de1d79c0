// How full of particles space is, on a grid that exists only near them.
#pragma once

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "client/cli/surface/surface.h"

namespace orrery::surface {

using Index = std::array<int, 3>;

// Nodes 1 to cells() along each axis are the centres of cells that fill the domain. All others stay at 0.
class Field {
 public:
  static constexpr int kSide = 8;

  struct Block {
    Index first;
    std::array<float, kSide * kSide * kSide> values{};
  };

  Field(const Box& domain, double spacing);

  // A cubic B-spline, of which those on a lattice add up to `weight`. The domain's sides mirror it.
  void Add(Vec point, float weight);

  // Blurs the field at the surface of thick liquid, where particles may lie in rows. Sheets and drops keep
  // theirs.
  void BlurBulk();

  float At(const Index& node) const;
  float Nearest(Vec point) const;

  // The value that is passed in so much of space.
  float LevelOf(double volume) const;

  // A number that no other node has. Its block must exist.
  uint64_t KeyOf(const Index& node) const;

  Vec PlaceOf(const std::array<double, 3>& node) const;
  bool IsBeyond(const Index& node, int axis) const { return node[axis] < 1 || node[axis] > cells_[axis]; }

  // Each cube with a corner above 0 has its lowest corner in one of them.
  const std::deque<Block>& blocks() const { return blocks_; }

  static size_t Offset(const Index& node) {
    return (node[2] % kSide * kSide + node[1] % kSide) * kSide + node[0] % kSide;
  }

 private:
  static Index BlockOf(const Index& node) { return {node[0] / kSide, node[1] / kSide, node[2] / kSide}; }
  Block Blurred(const Block& block) const;
  double NodeAt(Vec point, int axis) const;

  Vec origin_;
  double spacing_;
  Index cells_{};
  std::array<double, 3> side_{};
  std::deque<Block> blocks_;
  absl::flat_hash_map<Index, uint32_t> numbers_;
};

}  // namespace orrery::surface
