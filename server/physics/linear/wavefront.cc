#include "server/physics/linear/wavefront.h"
#include "server/physics/base/check.h"
#include "server/physics/parallel/flush_denormals.h"

namespace orrery::linear {
namespace {

constexpr int64_t kLeastCells = 1 << 14;  // The fewest cells in a tile.
constexpr int kTileRows = 32;

// An axis, cut into parts.
struct Cuts {
  struct Range {
    int begin, end;
  };

  // Returns the range that a sweep covers of a part, or of the wedge at the part's start. The first wedge
  // begins below 0.
  Range Of(int64_t part, bool is_wedge, int sweep) const {
    const auto low = static_cast<int>(size * part / parts),
               high = static_cast<int>(size * (part + 1) / parts);
    if (parts == 1) return {low, high};
    return is_wedge ? Range{low - sweep, low + sweep + 1} : Range{low + sweep + 1, high - sweep};
  }

  int64_t size, parts;
};

}  // namespace

void Wavefront(const Index3& n, int sweeps, Executor& executor,
               absl::FunctionRef<void(int, const Strip&)> visit) {
  ORRERY_DCHECK(sweeps > 0 && n[0] > 0 && n[1] > 0 && n[2] > 0);
  const Cuts y{n[1], std::max(n[1] / kTileRows, 1)};
  const auto thickness =
      std::max<int64_t>({2 * sweeps + 4, std::min(n[2] / 8, 32), kLeastCells * y.parts / n[0] / n[1]});
  const Cuts z{n[2], n[2] / thickness};
  if (z.parts < 2) {
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      if (int64_t{n[0]} * n[1] * n[2] > 8 * kLeastCells) executor.Yield();
      const FlushDenormals flush;
      for (int k = 0; k < n[2]; ++k) visit(sweep, {k, 0, n[1]});
    }
    return;
  }
  for (int phase = 0; phase < (y.parts > 1 ? 4 : 2); ++phase) {
    executor.ForEach(y.parts * z.parts, [&](size_t index) {
      const FlushDenormals flush;
      const int64_t band = static_cast<int64_t>(index) % y.parts,
                    slab = static_cast<int64_t>(index) / y.parts;
      const auto planes = [&](int sweep) { return z.Of(slab, phase % 2 == 1, sweep); };
      for (int front = planes(0).begin; front < planes(sweeps - 1).end + sweeps - 1; ++front) {
        for (int sweep = 0; sweep < sweeps; ++sweep) {
          const int plane = front - sweep, k = plane < 0 ? plane + n[2] : plane;
          if (plane < planes(sweep).begin || plane >= planes(sweep).end) continue;
          const auto [begin, end] = y.Of(band, phase >= 2, sweep);
          if (begin < 0) visit(sweep, {k, begin + n[1], n[1]});
          visit(sweep, {k, std::max(begin, 0), end});
        }
      }
    });
  }
}

}  // namespace orrery::linear
