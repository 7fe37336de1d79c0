// Fixed-radius neighbour search: for each point, the points within a fixed distance of it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "server/physics/base/buffer.h"
#include "server/physics/math/float4.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/cell_sort.h"

namespace orrery {

// Lists are kept for blocks of as many consecutive points as the SIMD target has lanes. A block's list is a
// run of slots, each with one neighbour for each lane, as a byte offset into an array of Float4. A point is
// its own neighbour. Short lists are padded with the record at Padded(count), which the caller puts far away.
class NeighborLists {
 public:
  // The number of points whose lists share one piece of storage. It is a good grain for loops over the lists.
  static constexpr size_t kChunk = 512;

  // The capacity in neighbours for each point, on average over a chunk. Beyond it lists are truncated, which
  // takes points that are packed twice as densely as a liquid's.
  static constexpr size_t kMeanCapacity = 56;

  // How much of that capacity a liquid touches, and so how much counts as resident memory.
  static constexpr size_t kMeanUse = 40;

  static constexpr size_t kBytesPerPoint = kMeanUse * sizeof(uint32_t) + 3 * sizeof(float) + 4;
  static constexpr size_t kMaxPoints = 250'000'000;  // Byte offsets must fit 32 bits.

  struct Slots {
    const uint32_t *begin, *end;
  };

  explicit NeighborLists(size_t count);

  // Sets the number of points, up to the count that it was constructed with.
  void Resize(size_t count);

  // `points` are in the order that `sort` found. Neighbours are nearer than its row width.
  void Build(const Float4* points, const CellSort& sort, Executor& executor);

  size_t lanes() const { return lanes_; }

  // The list of the block that starts at point `block * lanes()`.
  Slots Block(size_t block, size_t lanes) const {
    const size_t blocks_in_chunk = kChunk / lanes;
    const uint32_t* chunk = slots_.data() + block / blocks_in_chunk * kChunk * kMeanCapacity;
    return {chunk + (block % blocks_in_chunk == 0 ? 0 : ends_[block - 1]), chunk + ends_[block]};
  }

  // What the search of one chunk reads and writes.
  struct Search {
    const float *x, *y, *z;
    const CellSort* sort;
    size_t count;
    uint32_t* slots;
    uint32_t* ends;
  };

 private:
  size_t count_;
  size_t lanes_ = 0;
  Buffer<float> x_, y_, z_;
  Buffer<uint32_t> slots_;
  Buffer<uint32_t> ends_;  // The end of each block's list, from the start of its chunk's storage.
};

}  // namespace orrery
