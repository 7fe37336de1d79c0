#include "server/physics/particles/cell_sort.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "server/physics/base/check.h"

namespace orrery {
namespace {

constexpr size_t kChunk = 8192;
constexpr unsigned kMaxDigitBits = 12;
constexpr size_t kDigitsPerChunk = 256;

}  // namespace

CellSort::CellSort(size_t count, float row_width)
    : count_(count),
      row_width_(row_width),
      rows_per_unit_(1 / row_width),
      keys_(count),
      spare_keys_(count),
      order_(count),
      spare_order_(count) {
  ORRERY_DCHECK(row_width > 0 && row_width <= 2);
}

// Keys are relative to the points' AABB, so that the radix sort has few digits.
void CellSort::FitKeys(const Float4* points, Executor& executor) {
  const Aabbf bounds = executor.Reduce(count_, kChunk, Aabbf::Empty(), [&](size_t begin, size_t end) {
    Aabbf part = Aabbf::Empty();
    for (size_t i = begin; i < end; ++i) part = part.Including({points[i].x, points[i].y, points[i].z});
    return part;
  });
  bounds_ = {bounds.min.xyz(), bounds.max.xyz()};
  const auto margin = static_cast<int32_t>(std::ceil(row_width_ * kBinsPerUnit));
  const Cell low = CellOf(ToFloat4(bounds_.min));
  const Cell high = CellOf(ToFloat4(bounds_.max));
  first_ = {low.bin - margin, low.y - 1, low.z - 1};
  last_ = {high.bin + margin, high.y + 1, high.z + 1};
  bin_bits_ = std::bit_width(static_cast<uint32_t>(last_.bin - first_.bin));
  rows_in_plane_ = last_.y - first_.y + 1;
}

void CellSort::Sort(const Float4* points, Executor& executor) {
  if (count_ == 0) return;
  FitKeys(points, executor);
  executor.ForRanges(count_, kChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      keys_[i] = KeyOf(CellOf(points[i]));
      order_[i] = static_cast<uint32_t>(i);
    }
  });
  const unsigned bits = std::bit_width(KeyOf(last_));
  const unsigned widest = std::clamp<unsigned>(std::bit_width(count_), 4, kMaxDigitBits);
  const unsigned digits = (bits + widest - 1) / widest;
  const unsigned digit_bits = (bits + digits - 1) / digits;
  for (unsigned shift = 0; shift < bits; shift += digit_bits) SortByDigit(shift, digit_bits, executor);
}

// One pass of a radix sort, least significant digit first.
void CellSort::SortByDigit(unsigned shift, unsigned bits, Executor& executor) {
  const size_t digits = size_t{1} << bits;
  const size_t chunks = (count_ + kChunk - 1) / kChunk;
  counts_.resize((chunks + 1) * digits);
  uint32_t* const starts = &counts_[chunks * digits];
  const uint64_t* const keys = keys_.data();
  const uint32_t* const order = order_.data();
  const auto digit_of = [keys, shift, digits](size_t i) { return (keys[i] >> shift) & (digits - 1); };

  executor.ForRanges(count_, kChunk, [&](size_t begin, size_t end) {
    uint32_t* counts = &counts_[begin / kChunk * digits];
    std::fill_n(counts, digits, 0);
    const auto digit = digit_of;  // A copy, which the stores below cannot alias.
    for (size_t i = begin; i < end; ++i) ++counts[digit(i)];
  });
  executor.ForRanges(digits, chunks > kDigitsPerChunk / 8 ? kDigitsPerChunk : digits,
                     [&](size_t begin, size_t end) {
                       std::fill(starts + begin, starts + end, 0);
                       for (size_t chunk = 0; chunk < chunks; ++chunk) {
                         uint32_t* counts = &counts_[chunk * digits];
#pragma omp simd
                         for (size_t digit = begin; digit < end; ++digit) {
                           const uint32_t before = starts[digit];
                           starts[digit] = before + counts[digit];
                           counts[digit] = before;
                         }
                       }
                     });
  uint32_t total = 0;
  for (size_t digit = 0; digit < digits; ++digit) total += std::exchange(starts[digit], total);
  ORRERY_DCHECK(total == count_);

  executor.ForRanges(count_, kChunk, [&](size_t begin, size_t end) {
    uint32_t* next = &counts_[begin / kChunk * digits];
    std::transform(next, next + digits, starts, next, std::plus());
    const auto digit = digit_of;
    uint64_t* const sorted_keys = spare_keys_.data();
    uint32_t* const sorted_order = spare_order_.data();
    for (size_t i = begin; i < end; ++i) {
      const uint32_t place = next[digit(i)]++;
      sorted_keys[place] = keys[i];
      sorted_order[place] = order[i];
    }
  });
  std::swap(keys_, spare_keys_);
  std::swap(order_, spare_order_);
}

void CellSort::ForPointsNear(const Float4& low, const Float4& high,
                             absl::FunctionRef<void(size_t, size_t)> visit) const {
  const auto clamped = [&](const Cell& cell) {
    return Cell{std::clamp(cell.bin, first_.bin, last_.bin), std::clamp(cell.y, first_.y, last_.y),
                std::clamp(cell.z, first_.z, last_.z)};
  };
  const Cell from = clamped(CellOf(low));
  const Cell to = clamped(CellOf(high));
  const uint64_t* const end = keys() + count_;
  const uint64_t* next = keys();
  for (int32_t z = from.z; z <= to.z; ++z) {
    for (int32_t y = from.y; y <= to.y; ++y) {
      const uint64_t* first = std::lower_bound(next, end, KeyOf({from.bin, y, z}));
      next = std::upper_bound(first, end, KeyOf({to.bin, y, z}));
      if (next != first) visit(first - keys(), next - keys());
    }
  }
}

}  // namespace orrery
