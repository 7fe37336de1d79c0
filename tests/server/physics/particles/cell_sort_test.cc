// The spatial sort, against a stable sort and a loop over all points.
#include "server/physics/particles/cell_sort.h"

#include <gtest/gtest.h>

#include <numeric>
#include <tuple>

#include "tests/support/draws.h"

namespace orrery::test {
namespace {

// From a clump in a few bins to a cloud that spans all the coordinates that are allowed.
std::vector<Float4> Cloud(Draws& draws, size_t count, double extent) {
  const Vec3 corner = draws.Point(0, 65'000 - extent);
  std::vector<Float4> points(count);
  for (Float4& point : points) point = ToFloat4(corner + draws.Point(0, extent));
  return points;
}

TEST(CellSort, IsAStableSortByPlaneRowAndBinOnAnyNumberOfThreads) {
  Draws draws(1);
  for (const float width : {1.0f, 1.7f, 2.0f}) {
    CellSort sort(40'000, width);
    for (const size_t count : {40'000, 1, 2, 100, 5000}) {
      for (const double extent : {0.5, 20.0, 65'000.0}) {
        const std::vector<Float4> points = Cloud(draws, count, extent);
        FixedCores cores(1 + static_cast<int>(draws.Below(3)));
        Executor executor(cores);
        sort.Resize(count);
        sort.Sort(points.data(), executor);

        const auto cell = [&](uint32_t i) {
          return std::tuple(std::floor(points[i].z * (1 / width)), std::floor(points[i].y * (1 / width)),
                            std::floor(points[i].x * CellSort::kBinsPerUnit));
        };
        std::vector<uint32_t> expected(count);
        std::iota(expected.begin(), expected.end(), 0);
        std::ranges::stable_sort(expected, {}, cell);
        ASSERT_TRUE(std::equal(expected.begin(), expected.end(), sort.order())) << count << " " << extent;
        for (size_t i = 1; i < count; ++i) {
          ASSERT_LE(sort.keys()[i - 1], sort.keys()[i]);
          ASSERT_EQ(sort.keys()[i - 1] == sort.keys()[i], cell(expected[i - 1]) == cell(expected[i]));
        }
        Aabb bounds = Aabb::Empty();
        for (const Float4& point : points) bounds = bounds.Including(point.xyz());
        ASSERT_TRUE(bounds.Contains(sort.bounds()) && sort.bounds().Contains(bounds));
      }
    }
  }
}

TEST(CellSort, VisitsEveryPointInABoxOnceAndNoneFarFromIt) {
  FixedCores core(1);
  Executor executor(core);
  Draws draws(2);
  const std::vector<Float4> points = Cloud(draws, 3000, 20);
  CellSort sort(points.size(), 1.5f);
  sort.Sort(points.data(), executor);
  for (int trial = 0; trial < 300; ++trial) {
    const Vec3 corner = sort.bounds().min + draws.Point(-10, 25);
    const Float4 low = ToFloat4(corner), high = ToFloat4(corner + draws.Point(0, 15));
    std::vector<bool> is_visited(points.size());
    size_t last_end = 0;
    sort.ForPointsNear(low, high, [&](size_t begin, size_t end) {
      EXPECT_GE(begin, last_end);
      last_end = end;
      for (size_t i = begin; i < end; ++i) is_visited.at(sort.order()[i]) = true;
    });
    const Aabb box = {low.xyz(), high.xyz()};
    for (size_t i = 0; i < points.size(); ++i) {
      const Aabb point = {points[i].xyz(), points[i].xyz()};
      ASSERT_TRUE(is_visited[i] ? box.Grown(1.51).Contains(point) : !box.Contains(point)) << trial;
    }
  }
}

}  // namespace
}  // namespace orrery::test
