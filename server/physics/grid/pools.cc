#include "server/physics/grid/pools.h"

#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery::grid {
namespace {

// Sets of runs, and of one more member that stands for the outside.
class Joiner {
 public:
  Joiner(const Pools& pools, const Space& space, const Footprints& footprints)
      : pools_(pools), space_(space), footprints_(footprints), sets_(pools.runs.size() + 1) {}

  size_t outside() const { return pools_.runs.size(); }

  size_t Root(size_t member) const { return sets_.Root(member); }

  void JoinRow(int j, int k) {
    const auto [first, end] = pools_.RunsOf(j, k);
    if (first == end) return;
    const bool low = !footprints_.IsShut(0, {0, j, k}), high = !footprints_.IsShut(0, {space_.n[0], j, k});
    if (low) Join(first, space_.IsPeriodic(0) ? end - 1 : outside());
    if (high && !space_.IsPeriodic(0)) Join(end - 1, outside());
    for (const int axis : {1, 2}) {
      const int n = space_.n[axis];
      Index3 face = {0, j, k}, before = face;
      before[axis] = (face[axis] + n - 1) % n;
      const bool is_outer = face[axis] == 0 && !space_.IsPeriodic(axis);
      for (size_t run = first; run < end; ++run)
        is_outer ? JoinOutside(run, axis, face) : JoinAcross(run, axis, face, before);
      if (++face[axis] < n || space_.IsPeriodic(axis)) continue;
      for (size_t run = first; run < end; ++run) JoinOutside(run, axis, face);
    }
  }

 private:
  void Join(size_t a, size_t b) { sets_.Unite(a, b); }

  bool AnyOpen(int axis, Index3 face, int begin, int end) const {
    for (face[0] = begin; face[0] < end; ++face[0]) {
      if (!footprints_.IsShut(axis, face)) return true;
    }
    return false;
  }

  void JoinOutside(size_t run, int axis, const Index3& face) {
    if (space_.Wall(axis, face[axis] == 0 ? 0 : 1) == WallKind::kOutflow &&
        AnyOpen(axis, face, pools_.runs[run].begin, pools_.runs[run].end))
      Join(run, outside());
  }

  void JoinAcross(size_t run, int axis, const Index3& face, const Index3& before) {
    const Pools::Run& own = pools_.runs[run];
    const auto [first, end] = pools_.RunsOf(before[1], before[2]);
    const Pools::Run* const runs = pools_.runs.data();
    auto other =
        static_cast<size_t>(std::partition_point(runs + first, runs + end,
                                                 [&](const Pools::Run& r) { return r.end <= own.begin; }) -
                            runs);
    for (; other < end && runs[other].begin < own.end; ++other) {
      if (AnyOpen(axis, face, std::max(own.begin, runs[other].begin), std::min(own.end, runs[other].end)))
        Join(run, other);
    }
  }

  const Pools& pools_;
  const Space& space_;
  const Footprints& footprints_;
  UnionFind sets_;
};

void AddRuns(const Space& space, const Footprints& footprints, int j, int k, std::vector<Pools::Run>& runs) {
  if (!footprints.IsNear(j, k)) return runs.push_back({0, space.n[0], 0});
  YieldPoint(10 * space.n[0]);
  const ptrdiff_t at = space.At({0, j, k});
  for (int begin = 0, end = 1; begin < space.n[0]; begin = end++) {
    while (end < space.n[0] && !footprints.IsClosed(0, at + end)) ++end;
    if (end - begin > 1 || !footprints.IsSolid({begin, j, k})) runs.push_back({begin, end, 0});
  }
}

}  // namespace

Pools::Pools(const Space& space, const Footprints& footprints, Executor& executor)
    : rows(space.n[1]), first_run{0} {
  for (int k = 0; k < space.n[2]; ++k) {
    executor.Yield();
    for (int j = 0; j < rows; ++j) {
      AddRuns(space, footprints, j, k, runs);
      first_run.push_back(runs.size());
    }
  }
  Joiner joiner(*this, space, footprints);
  for (int k = 0; k < space.n[2]; ++k) {
    executor.Yield();
    for (int j = 0; j < rows; ++j) joiner.JoinRow(j, k);
  }
  constexpr uint32_t kUnnumbered = -1;
  std::vector<uint32_t> numbers(runs.size() + 1, kUnnumbered);
  for (size_t run = 0; run < runs.size(); ++run) {
    const size_t root = joiner.Root(run);
    if (numbers[root] == kUnnumbered) {
      numbers[root] = static_cast<uint32_t>(pools.size());
      pools.push_back({.is_sealed = root != joiner.Root(joiner.outside())});
    }
    runs[run].pool = numbers[root];
    pools[numbers[root]].cells += runs[run].end - runs[run].begin;
  }
}

std::vector<double> Pools::Means(const std::vector<double>& sums) const {
  std::vector<double> means(pools.size());
  for (size_t run = 0; run < runs.size(); ++run) means[runs[run].pool] += sums[run];
  for (size_t pool = 0; pool < pools.size(); ++pool)
    means[pool] = pools[pool].is_sealed ? means[pool] / pools[pool].cells : 0;
  return means;
}

}  // namespace orrery::grid
