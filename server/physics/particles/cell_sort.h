// Orders points so that those near each other in space are near each other in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "server/physics/base/buffer.h"
#include "server/physics/base/check.h"
#include "server/physics/geometry/region.h"
#include "server/physics/math/float4.h"
#include "server/physics/parallel/executor.h"

namespace orrery {

// Space is cut into rows along x with a square section, and each row into short bins. Points are sorted by
// (z, y, bin). There is no table of cells, so time and memory follow the points and not the space around
// them.
class CellSort {
 public:
  static constexpr float kBinsPerUnit = 4;
  static constexpr size_t kBytesPerPoint = 28;

  // Sorts up to `count` points. Rows are `row_width` wide, in the points' units, which is at most 2.
  CellSort(size_t count, float row_width);

  // Sets the number of points, up to the count that it was constructed with.
  void Resize(size_t count) {
    ORRERY_DCHECK(count <= keys_.size());
    count_ = count;
  }

  // Radix sorts the points by cell. Coordinates must lie in [0, 65536). The sort is stable, so the result
  // does not depend on the number of threads.
  void Sort(const Float4* points, Executor& executor);

  // The permutation: order()[i] is the original index of the i-th sorted point.
  const uint32_t* order() const { return order_.data(); }

  // The sorted keys. A key is a row's number times row_stride() plus a bin's, where rows count along y and
  // then z. The range of keys leaves a margin of one row on each side of every point, and of a row's width of
  // bins at both ends.
  const uint64_t* keys() const { return keys_.data(); }
  uint64_t row_stride() const { return uint64_t{1} << bin_bits_; }
  uint64_t plane_stride() const { return rows_in_plane_ << bin_bits_; }

  float row_width() const { return row_width_; }
  // The AABB of the points at the last Sort.
  const Aabb& bounds() const { return bounds_; }

  // Calls visit(begin, end) for ranges, in order, that hold every point in the box and a few around it.
  void ForPointsNear(const Float4& low, const Float4& high,
                     absl::FunctionRef<void(size_t, size_t)> visit) const;

 private:
  struct Cell {
    int32_t bin, y, z;
  };

  Cell CellOf(const Float4& point) const {
    return {static_cast<int32_t>(point.x * kBinsPerUnit), static_cast<int32_t>(point.y * rows_per_unit_),
            static_cast<int32_t>(point.z * rows_per_unit_)};
  }
  uint64_t KeyOf(const Cell& cell) const {
    return ((cell.z - first_.z) * rows_in_plane_ + (cell.y - first_.y)) << bin_bits_ |
           (cell.bin - first_.bin);
  }

  void FitKeys(const Float4* points, Executor& executor);
  void SortByDigit(unsigned shift, unsigned bits, Executor& executor);

  size_t count_;
  float row_width_, rows_per_unit_;
  Aabb bounds_;
  Cell first_{}, last_{};
  unsigned bin_bits_ = 0;
  uint64_t rows_in_plane_ = 0;
  Buffer<uint64_t> keys_, spare_keys_;
  Buffer<uint32_t> order_, spare_order_;
  std::vector<uint32_t> counts_;  // The radix sort's histogram of digits for each chunk.
};

}  // namespace orrery
