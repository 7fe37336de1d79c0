#include "server/physics/particles/neighbor_lists.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "server/physics/base/check.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/particles/neighbor_lists.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {
namespace {

constexpr size_t kMaxCandidates = 1024;  // The limit for one run. A liquid at rest has about 240.
constexpr size_t kReservedSlots = 32;    // The slots that earlier blocks of a chunk leave for each later one.
constexpr float kLongestRun = 4;

// For each mask, the byte offsets of the lanes that it has, packed to the front.
alignas(64) constexpr auto kPackedOffsets = [] {
  std::array<std::array<uint32_t, kLanes>, size_t{1} << kLanes> table{};
  for (size_t mask = 0; mask < table.size(); ++mask) {
    for (size_t lane = 0, used = 0; lane < kLanes; ++lane) {
      if ((mask >> lane & 1U) != 0) table[mask][used++] = lane * sizeof(Float4);
    }
  }
  return table;
}();

// Galloping search: returns the first index from `from` on whose key is not below `key`. It is fast when that
// is near.
size_t Gallop(const uint64_t* keys, size_t count, size_t from, uint64_t key) {
  size_t stride = 16;
  for (; from + stride < count && keys[from + stride] < key; stride *= 4) from += stride;
  for (size_t span = std::min(stride, count - from); span > 0;) {
    const size_t half = span / 2;
    from += keys[from + half] < key ? span - half : 0;
    span = half;
  }
  return from;
}

// Works through one chunk in runs: points of one block and one row that lie close together. It collects the
// candidates from the nine rows around a run once, and tests them against each of its points.
class Searcher {
 public:
  explicit Searcher(const NeighborLists::Search& search)
      : in_(search),
        keys_(search.sort->keys()),
        row_stride_(search.sort->row_stride()),
        radius_(search.sort->row_width()),
        reach_in_bins_(std::ceil(radius_ * CellSort::kBinsPerUnit)) {}

  // Writes the list of the block that starts at `first`, in at most `room` slots. Returns its end.
  uint32_t* SearchBlock(size_t first, size_t room, uint32_t* out) {
    const size_t end = std::min(first + kLanes, in_.count);
    std::array<size_t, kLanes> counts{};
    for (size_t begin = first; begin < end;) {
      size_t last = end - 1;
      while ((keys_[last] ^ keys_[begin]) >= row_stride_ || in_.x[last] - in_.x[begin] > kLongestRun) --last;
      Collect(begin, last);
      for (; begin <= last; ++begin) counts[begin - first] = Test(begin, found_[begin - first].data());
    }
    const size_t width = std::min(*std::ranges::max_element(counts), room);
    const auto far_away = hn::Set(kIntegers, Padded(in_.count) * sizeof(Float4));
    for (size_t lane = 0; lane < kLanes; ++lane) {
      for (size_t slot = 0; slot < 2 * kMaxLanes; slot += kLanes) {
        hn::StoreU(far_away, kIntegers, &found_[lane][counts[lane] + slot]);
      }
      for (size_t slot = counts[lane] + 2 * kMaxLanes; slot < width; slot += kLanes) {
        hn::StoreU(far_away, kIntegers, &found_[lane][slot]);
      }
    }
    Transpose(width, out);
    return out + width * kLanes;
  }

 private:
  struct Row {
    size_t next = 0, end = 0;
  };

  void EnterRow(uint64_t key) {
    row_ = key & ~(row_stride_ - 1);
    const uint64_t first_bin = key - row_ - static_cast<uint64_t>(reach_in_bins_);
    for (size_t i = 0; i < rows_.size(); ++i) {
      const uint64_t row = row_ + (i / 3 - 1) * in_.sort->plane_stride() + (i % 3 - 1) * row_stride_;
      rows_[i].next =
          Gallop(keys_, in_.count, std::max(rows_[i].end, i > 0 ? rows_[i - 1].end : 0), row + first_bin);
      rows_[i].end = Gallop(keys_, in_.count, rows_[i].next, row + row_stride_);
    }
  }

  void Collect(size_t first, size_t last) {
    if ((keys_[first] ^ row_) >= row_stride_) EnterRow(keys_[first]);
    // Points are in order of their bins only, so the window ends where bins do.
    const auto bin_of = [&](size_t i) {
      return static_cast<float>(static_cast<int>(in_.x[i] * CellSort::kBinsPerUnit));
    };
    const V low = Splat((bin_of(first) - reach_in_bins_) / CellSort::kBinsPerUnit);
    const float high = (bin_of(last) + reach_in_bins_ + 1) / CellSort::kBinsPerUnit;
    origin_ = {in_.x[first], in_.y[first], in_.z[first], 0};
    const V3 origin = Splat3(origin_);
    const float *const x = in_.x, *const y = in_.y, *const z = in_.z;
    size_t vectors = 0;
    for (Row& row : rows_) {
      const size_t end = row.end;
      size_t next = row.next;
      for (size_t passed = 2 * kLanes; passed == 2 * kLanes; next += passed) {
        const uint32_t below = MaskBits(Load(x + next) < low) | MaskBits(Load(x + next + kLanes) < low)
                                                                    << kLanes;
        passed = std::min<size_t>(std::countr_one(below), end - next);
      }
      row.next = next;
      for (; next < end && x[next] < high && vectors < candidates_.size(); next += kLanes, ++vectors) {
        const V3 offset = V3{Load(x + next), Load(y + next), Load(z + next)} - origin;
        const auto in_row = hn::FirstN(kFloats, std::min(end - next, kLanes));
        candidates_[vectors] = {offset, hn::IfThenElse(in_row, Dot(offset, offset), Splat(1e30f))};
        offsets_[vectors] = static_cast<uint32_t>(next * sizeof(Float4));
      }
    }
    vectors_ = vectors;
  }

  // |c - p|^2 < r^2 is tested as |c|^2 - 2 c.p < r^2 - |p|^2, about the run's first point.
  size_t Test(size_t point, uint32_t* HWY_RESTRICT found) const {
    const Float4 p = {in_.x[point] - origin_.x, in_.y[point] - origin_.y, in_.z[point] - origin_.z, 0};
    const V3 factor = Splat3({-2 * p.x, -2 * p.y, -2 * p.z, 0});
    const V limit = Splat(radius_ * radius_ - (p.x * p.x + p.y * p.y + p.z * p.z));
    uint32_t* next = found;
    for (size_t i = 0, vectors = vectors_; i < vectors; ++i) {
      const V4& c = candidates_[i];
      const V measure =
          hn::MulAdd(c.xyz.x, factor.x, hn::MulAdd(c.xyz.y, factor.y, hn::MulAdd(c.xyz.z, factor.z, c.w)));
      const uint32_t near = MaskBits(measure < limit);
      hn::StoreU(hn::Load(kIntegers, kPackedOffsets[near].data()) + hn::Set(kIntegers, offsets_[i]),
                 kIntegers, next);
      next += hwy::PopCount(near);
    }
    return next - found;
  }

  void Transpose(size_t width, uint32_t* out) const {
    for (size_t slot = 0; slot < width; slot += 4) {
      const V4 quads =
          LoadQuads([&](size_t lane) { return reinterpret_cast<const float*>(&found_[lane][slot]); });
      for (const V& column : {quads.xyz.x, quads.xyz.y, quads.xyz.z, quads.w}) {
        hn::StoreU(hn::BitCast(kIntegers, column), kIntegers, out);
        out += kLanes;
      }
    }
  }

  template <typename Mask>
  static HWY_INLINE uint32_t MaskBits(Mask mask) {
    std::array<uint8_t, 8> bits;
    hn::StoreMaskBits(kFloats, mask, bits.data());
    return bits[0];
  }

  const NeighborLists::Search in_;
  const uint64_t* const keys_;
  const uint64_t row_stride_;
  const float radius_, reach_in_bins_;
  uint64_t row_ = 0;  // No point is in row 0.
  std::array<Row, 9> rows_;
  Float4 origin_{};
  size_t vectors_ = 0;
  // Each candidate's offset from origin_, and its squared length.
  std::array<V4, kMaxCandidates / kLanes> candidates_;
  std::array<uint32_t, kMaxCandidates / kLanes> offsets_;
  std::array<std::array<uint32_t, kMaxCandidates + 10 * kMaxLanes>, kLanes> found_;
};

}  // namespace

size_t LaneCount() { return kLanes; }

void SearchChunk(const NeighborLists::Search& search, size_t begin, size_t end) {
  ORRERY_DCHECK(begin % NeighborLists::kChunk == 0 && end - begin <= NeighborLists::kChunk);
  Searcher searcher(search);
  uint32_t* const storage = search.slots + begin * NeighborLists::kMeanCapacity;
  uint32_t* out = storage;
  for (size_t first = begin; first < end; first += kLanes) {
    const size_t later_blocks = (end - first - 1) / kLanes;
    const size_t free = (NeighborLists::kChunk * NeighborLists::kMeanCapacity - (out - storage)) / kLanes;
    // Slots are written four at a time.
    out = searcher.SearchBlock(first, free - later_blocks * kReservedSlots - 3, out);
    search.ends[first / kLanes] = static_cast<uint32_t>(out - storage);
  }
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery {

HWY_EXPORT(LaneCount);
HWY_EXPORT(SearchChunk);

// The search reads up to two vectors beyond the last point.
constexpr size_t kOverrun = 2 * kMaxLanes;

NeighborLists::NeighborLists(size_t count)
    : count_(count),
      x_(count + kOverrun),
      y_(count + kOverrun),
      z_(count + kOverrun),
      slots_((count + kChunk - 1) / kChunk * kChunk * kMeanCapacity),
      ends_(count) {
  Resize(count);
}

void NeighborLists::Resize(size_t count) {
  ORRERY_DCHECK(count <= ends_.size());
  count_ = count;
  for (Buffer<float>* axis : {&x_, &y_, &z_}) std::fill_n(axis->data() + count, kOverrun, 0.0f);
}

void NeighborLists::Build(const Float4* points, const CellSort& sort, Executor& executor) {
  lanes_ = HWY_DYNAMIC_DISPATCH(LaneCount)();
  executor.ForRanges(count_, 16 * kChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      x_[i] = points[i].x;
      y_[i] = points[i].y;
      z_[i] = points[i].z;
    }
  });
  const Search search{x_.data(), y_.data(), z_.data(), &sort, count_, slots_.data(), ends_.data()};
  executor.ForRanges(count_, kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(SearchChunk)(search, begin, end);
  });
}

}  // namespace orrery
#endif
