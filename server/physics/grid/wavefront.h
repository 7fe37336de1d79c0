// Several sweeps over the planes of a grid, in one pass through memory.
#pragma once

#include "server/physics/grid/space.h"

namespace orrery::grid {

// Calls visit(sweep, plane) for each of both. A plane gets a sweep after its neighbours have had the one
// before, and before they get the next, so the result is that of whole sweeps. The last plane is the first
// one's neighbour.
//
// Slabs of planes first do all that they can alone, each sweep a plane behind the one before. Then the wedges
// that are left between them are filled. Slabs depend on the grid alone, and planes that are visited at the
// same time are never neighbours.
inline void Wavefront(const Index3& n, int sweeps, Executor& executor,
                      absl::FunctionRef<void(int, int)> visit) {
  constexpr int64_t kLeastCells = 1 << 14;
  const int64_t planes = n[2],
                thickness = std::max<int64_t>(
                    {2 * sweeps + 4, std::min<int64_t>(planes / 8, 32), kLeastCells / n[0] / n[1]});
  const int64_t slabs = planes / thickness;
  const auto start_of = [&](size_t slab) {
    return static_cast<int>(planes * static_cast<int64_t>(slab) / slabs);
  };
  if (slabs < 2) {
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      if (planes * n[0] * n[1] > 8 * kLeastCells) executor.Yield();
      const FlushDenormals flush;
      for (int plane = 0; plane < planes; ++plane) visit(sweep, plane);
    }
    return;
  }
  executor.ForEach(slabs, [&](size_t slab) {
    const FlushDenormals flush;
    const int low = start_of(slab), high = start_of(slab + 1);
    for (int front = low + 1; front < high; ++front) {
      for (int sweep = 0; sweep < sweeps && front - sweep > low + sweep; ++sweep) visit(sweep, front - sweep);
    }
  });
  executor.ForEach(slabs, [&](size_t slab) {
    const FlushDenormals flush;
    const int seam = start_of(slab);
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (int plane = seam - sweep; plane <= seam + sweep; ++plane)
        visit(sweep, plane < 0 ? plane + n[2] : plane);
    }
  });
}

}  // namespace orrery::grid
