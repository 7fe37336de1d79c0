#include "server/physics/particles/neighbor_lists.h"

#include <random>
#include <set>

#include "tests/support/every_target.h"

namespace orrery {
namespace {

using NeighborSearch = test::OnEveryTarget;

TEST_P(NeighborSearch, FindsWhatComparingAllPairsFinds) {
  constexpr float kRadius = 2;
  std::mt19937 random(7);
  std::uniform_real_distribution<float> unit(0, 1);
  FixedCores cores(3);
  Executor executor(cores);
  // A block, a sheet, a thread, a mist, a lone point, and a block far from the origin.
  for (const auto& [count, size, corner] :
       std::vector<std::tuple<size_t, Vec3, float>>{{1501, {12, 12, 12}, 0},
                                                    {900, {40, 0.1, 30}, 0},
                                                    {300, {0.5, 0.5, 200}, 0},
                                                    {700, {900, 900, 900}, 0},
                                                    {1, {1, 1, 1}, 0},
                                                    {600, {9, 9, 9}, 16'000}}) {
    std::vector<Float4> points(count);
    for (Float4& point : points) {
      for (int axis = 0; axis < 3; ++axis)
        point[axis] = corner + static_cast<float>(size[axis]) * unit(random);
    }
    CellSort sort(count, kRadius);
    sort.Sort(points.data(), executor);
    std::vector<Float4> sorted(count);
    for (size_t i = 0; i < count; ++i) sorted[i] = points[sort.order()[i]];
    NeighborLists lists(count);
    lists.Build(sorted.data(), sort, executor);

    const size_t lanes = lists.lanes();
    for (size_t i = 0; i < count; ++i) {
      std::multiset<size_t> listed;
      const NeighborLists::Slots slots = lists.Block(i / lanes, lanes);
      for (const uint32_t* slot = slots.begin; slot != slots.end; slot += lanes)
        listed.insert(slot[i % lanes] / sizeof(Float4));
      for (size_t j = 0; j < count; ++j) {
        const double distance = Norm(sorted[i].xyz() - sorted[j].xyz());
        if (std::abs(distance - kRadius) < 1e-4) continue;
        ASSERT_EQ(listed.count(j), distance < kRadius ? 1 : 0) << i << " and " << j << " of " << count;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Simd, NeighborSearch, test::EveryTarget());

}  // namespace
}  // namespace orrery
