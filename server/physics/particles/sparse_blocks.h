// A grid of which only some blocks of 4 x 4 x 4 cells exist, so that its cost follows the matter on it and
// not the domain. Blocks are numbered along a Morton curve. A field is an array with 64 values for each
// block, x fastest.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "server/physics/base/memory_meter.h"
#include "server/physics/math/index3.h"
#include "server/physics/parallel/executor.h"

namespace orrery {

// Interleaves the bits of three coordinates from 0 to 65,535, x lowest.
constexpr uint64_t MortonKey(const Index3& at) {
  const auto spread = [](uint64_t bits) {
    bits = (bits | bits << 16U) & 0x0000ff0000ffU;
    bits = (bits | bits << 8U) & 0x00f00f00f00fU;
    bits = (bits | bits << 4U) & 0x0c30c30c30c3U;
    return (bits | bits << 2U) & 0x249249249249U;
  };
  return spread(at[0]) | spread(at[1]) << 1U | spread(at[2]) << 2U;
}

constexpr Index3 FromMortonKey(uint64_t key) {
  const auto gather = [](uint64_t bits) {
    bits &= 0x249249249249U;
    bits = (bits | bits >> 2U) & 0x0c30c30c30c3U;
    bits = (bits | bits >> 4U) & 0x00f00f00f00fU;
    bits = (bits | bits >> 8U) & 0x0000ff0000ffU;
    return static_cast<int>((bits | bits >> 16U) & 0xffffU);
  };
  return {gather(key), gather(key >> 1U), gather(key >> 2U)};
}

// The items of one key, once they are sorted.
struct Bin {
  uint64_t key;
  uint32_t begin, end;
};

// A stable counting sort for items that are nearly in order already, so that each chunk of them has few keys.
// `keys_of(begin, keys)` gives the keys of consecutive items. `move(begin, places)` must then copy those
// items to their places in another array. Returns the bins in order of key.
MeteredVector<Bin> SortIntoBins(size_t count, absl::FunctionRef<void(size_t, std::span<uint64_t>)> keys_of,
                                absl::FunctionRef<void(size_t, std::span<const uint32_t>)> move,
                                Executor& executor);

class SparseBlocks {
 public:
  static constexpr int kSide = 4;
  static constexpr uint32_t kCells = 64;

  // One bit for each cell of a block.
  using Mask = uint64_t;

  // Replaces the blocks by those with these Morton keys, which may repeat. No coordinate may be 0.
  void Assign(MeteredVector<uint64_t> keys, Executor& executor);

  // All absent blocks have the number size(). So a field has one block more, with the value of empty space.
  uint32_t size() const { return static_cast<uint32_t>(keys_.size()); }
  size_t field_size() const { return size_t{kCells} * (size() + 1); }

  uint64_t KeyOf(uint32_t block) const { return keys_[block]; }
  uint32_t Find(uint64_t key) const;

  // The coordinates of a block's first cell.
  Index3 CornerOf(uint32_t block) const {
    const Index3 at = FromMortonKey(keys_[block]);
    return {kSide * at[0], kSide * at[1], kSide * at[2]};
  }

  // The coordinate of a cell within its block.
  static constexpr int Within(uint32_t cell, int axis) { return static_cast<int>(cell >> (2 * axis) & 3U); }

  Index3 CoordinatesOf(uint32_t cell) const {
    const auto [x, y, z] = CornerOf(cell / kCells);
    return {x + Within(cell, 0), y + Within(cell, 1), z + Within(cell, 2)};
  }
  uint64_t KeyOfCell(uint32_t cell) const {
    return kCells * keys_[cell / kCells] + MortonKey({Within(cell, 0), Within(cell, 1), Within(cell, 2)});
  }
  uint32_t FindCell(const Index3& at) const {
    return kCells * Find(MortonKey(at) / kCells) + at[0] % 4 + 4 * (at[1] % 4) + 16 * (at[2] % 4);
  }

  // The cell at an offset from a block's first cell. Each part of the offset may be from -4 to 7.
  uint32_t CellAt(uint32_t block, int x, int y, int z) const {
    return kCells * neighbors_[block][13 + (x >> 2) + 3 * (y >> 2) + 9 * (z >> 2)] + (x & 3) + 4 * (y & 3) +
           16 * (z & 3);
  }

  // The next cell along an axis: the lower one for side 0, and the higher one for side 1.
  uint32_t Neighbor(uint32_t cell, int axis, int side) const {
    const uint32_t stride = 1U << (2 * axis);
    if (Within(cell, axis) != 3 * side) return side == 0 ? cell - stride : cell + stride;
    return kCells * NeighborBlock(cell / kCells, axis, side) + ((cell % kCells) ^ 3 * stride);
  }

  // The cells of a block whose coordinate along an axis is `within`.
  static constexpr Mask Layer(int axis, int within) {
    constexpr std::array<Mask, 3> kLowest = {0x1111111111111111U, 0x000f000f000f000fU, 0xffffU};
    return kLowest[axis] << (within << (2 * axis));
  }

  // The cells of a block whose Neighbor is in `masks`, which has one for each block and a last one of 0.
  Mask WithNeighborIn(std::span<const Mask> masks, uint32_t block, int axis, int side) const {
    const unsigned stride = 1U << (2 * axis);
    const Mask lowest = Layer(axis, 0), highest = Layer(axis, kSide - 1);
    const Mask own = masks[block], other = masks[NeighborBlock(block, axis, side)];
    if (side == 0) return (own & ~highest) << stride | (other & highest) >> 3 * stride;
    return (own & ~lowest) >> stride | (other & lowest) << 3 * stride;
  }

  // Calls visit(cell) for each cell of a mask, in order.
  template <typename Visit>
  static void ForCells(uint32_t block, Mask mask, const Visit& visit) {
    for (; mask != 0; mask &= mask - 1) visit(kCells * block + static_cast<uint32_t>(std::countr_zero(mask)));
  }

  static constexpr Mask BitOf(uint32_t cell) { return Mask{1} << cell % kCells; }

 private:
  uint32_t NeighborBlock(uint32_t block, int axis, int side) const {
    constexpr std::array<int, 3> kStrides = {1, 3, 9};
    return neighbors_[block][13 + (2 * side - 1) * kStrides[axis]];
  }

  MeteredVector<uint64_t> keys_;
  MeteredVector<std::array<uint32_t, 27>> neighbors_;
};

}  // namespace orrery
