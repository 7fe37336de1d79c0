// AABBs and the bounding volume hierarchy, against brute force.
#include "server/physics/geometry/bvh.h"

#include <gtest/gtest.h>

#include <numeric>

#include "server/physics/parallel/executor.h"
#include "tests/support/draws.h"

namespace orrery::test {
namespace {

// Corners are whole numbers, so that boxes often just touch, are flat, or have equal centres.
Aabbf LatticeBox(Draws& draws, int range, int largest) {
  const auto point = [&](int limit) {
    return Vec3{1.0 * draws.Below(limit + 1), 1.0 * draws.Below(limit + 1), 1.0 * draws.Below(limit + 1)};
  };
  const Vec3 low = point(range) - Vec3{2, 2, 2};
  return ToAabbf(low, low + point(largest));
}

bool Holds(const Aabbf& box, const Vec3& point) {
  return Norm(Max(box.min.xyz(), Min(point, box.max.xyz())) - point) == 0;
}

bool AreEqual(const Aabbf& a, const Aabbf& b) { return a.Contains(b) && b.Contains(a); }

TEST(Aabb, OverlapAndContainmentAreThoseOfThePointsInside) {
  Draws draws(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Aabbf a = LatticeBox(draws, 2, 4), b = LatticeBox(draws, 3, 2);
    bool any = false, all = true;
    for (int i = 0; i < 512; ++i) {
      const Vec3 point = {(i & 7) - 2.0, (i >> 3 & 7) - 2.0, (i >> 6) - 2.0};
      if (!Holds(b, point)) continue;
      any = any || Holds(a, point);
      all = all && Holds(a, point);
    }
    ASSERT_EQ(a.Overlaps(b), any);
    ASSERT_EQ(b.Overlaps(a), any);
    ASSERT_EQ(a.Contains(b), all);

    Aabbf both = Aabbf::Empty();
    ASSERT_FALSE(both.Overlaps(a));
    both.Include(a);
    ASSERT_TRUE(AreEqual(both, a));
    const std::array corners = {b.max.xyz(), a.min.xyz(), a.max.xyz(), b.min.xyz()};
    const Aabb bounds = BoundsOfPoints(corners);
    ASSERT_TRUE(AreEqual(both.Including(b.min).Including(b.max), ToAabbf(bounds.min, bounds.max)));
  }
}

TEST(Aabb, RoundingOutwardLosesNoPointAndAddsLittle) {
  Draws draws(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const double scale = std::pow(10, draws.Uniform(-9, 9));
    const Vec3 low = scale * draws.Point(-1, 1);
    const Aabb box = {low, low + scale * draws.Point(0, 1)};
    const Aabbf rounded = RoundedOutward(box);
    const Aabb widened = {rounded.min.xyz(), rounded.max.xyz()};
    ASSERT_TRUE(widened.Contains(box));
    ASSERT_TRUE(box.Grown(1e-6 * scale).Contains(widened));
  }
  EXPECT_TRUE(std::isfinite(RoundedOutward(Aabb().Grown(HUGE_VAL)).max.x));
}

// With whole ends and at most 4 along each axis, a segment can enter a box only at a twelfth of its length.
TEST(Aabb, ASegmentMeetsABoxIfOneOfItsPointsIsInside) {
  Draws draws(3);
  for (int trial = 0; trial < 20'000; ++trial) {
    const Aabbf box = LatticeBox(draws, 2, 3);
    const Vec3 from = LatticeBox(draws, 4, 0).min.xyz(), travel = LatticeBox(draws, 4, 0).min.xyz() - from;
    bool meets = false;
    for (int twelfth = 0; twelfth <= 12; ++twelfth)
      meets = meets || Holds(box, (12 * from + twelfth * travel) / 12);
    ASSERT_EQ(SegmentMeets(box, from, travel), meets) << trial;
  }
}

std::vector<uint32_t> FirstNumbers(size_t count) {
  std::vector<uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// So many random boxes, about equally crowded whatever their number.
struct BoxCloud {
  explicit BoxCloud(size_t count)
      : draws(count), range(3 * static_cast<int>(std::cbrt(count)) + 2), boxes(count) {
    for (Aabbf& box : boxes) box = LatticeBox(draws, range, 3);
  }

  // The tree must hold just these items in tight boxes, and find what a loop over them finds.
  void Check(const Bvh& tree, const std::vector<uint32_t>& items) {
    ASSERT_EQ(tree.nodes().empty(), items.empty());
    for (const Bvh::Node& node : tree.nodes()) {
      Aabbf tight = Aabbf::Empty();
      for (const uint32_t item : tree.ItemsOf(node)) tight.Include(boxes[item]);
      ASSERT_TRUE(AreEqual(node.bounds, tight));
    }
    for (int query = 0; query < 10; ++query) {
      const Aabbf box = query == 0 ? RoundedOutward(Aabb().Grown(1e6)) : LatticeBox(draws, range, range / 2);
      std::vector<uint32_t> expected, found;
      for (const uint32_t item : items) {
        if (boxes[item].Overlaps(box)) expected.push_back(item);
      }
      tree.ForOverlaps(boxes, box, [&](uint32_t item) { found.push_back(item); });
      std::ranges::sort(found);
      ASSERT_EQ(found, expected);
    }
  }

  Draws draws;
  int range;
  std::vector<Aabbf> boxes;
};

// The large ones lie around the sizes at which the build is cut into subtrees, and at which it yields.
std::vector<uint32_t> Sizes() {
  std::vector<uint32_t> sizes = FirstNumbers(71);
  sizes.insert(sizes.end(), {255, 256, 257, 513, 1025, 4099, 17'000});
  return sizes;
}

TEST(Bvh, FindsWhatBruteForceFindsBeforeAndAfterARefit) {
  for (const uint32_t count : Sizes()) {
    SCOPED_TRACE(count);
    BoxCloud scene(count);
    Bvh tree(scene.boxes);
    ASSERT_NO_FATAL_FAILURE(scene.Check(tree, FirstNumbers(count)));
    for (Aabbf& box : scene.boxes) box = LatticeBox(scene.draws, scene.range, 3);
    tree.Refit(scene.boxes);
    ASSERT_NO_FATAL_FAILURE(scene.Check(tree, FirstNumbers(count)));
  }
}

TEST(Bvh, ASearchVisitsTheLeavesFromItsStartInOrderUntilItIsStopped) {
  for (const uint32_t count : Sizes()) {
    BoxCloud scene(count);
    const Bvh tree(scene.boxes);
    const std::vector<Bvh::Node>& nodes = tree.nodes();
    const Aabbf box = LatticeBox(scene.draws, scene.range / 2, scene.range);
    const uint32_t from = scene.draws.Below(nodes.size());
    std::vector<const Bvh::Node*> expected, found, first;
    for (uint32_t i = from; i < nodes.size(); ++i) {
      if (nodes[i].next == i + 1 && nodes[i].bounds.Overlaps(box)) expected.push_back(&nodes[i]);
    }
    tree.ForLeaves(box, from, [&](const Bvh::Node& leaf) { found.push_back(&leaf); });
    ASSERT_EQ(found, expected) << count;
    for (const Bvh::Node* leaf : found) ASSERT_LE(tree.ItemsOf(*leaf).size(), Bvh::kLeafItems);

    const auto take_two = [&](const Bvh::Node& leaf) {
      first.push_back(&leaf);
      return first.size() < 2;
    };
    tree.Search([&](const Aabbf& bounds) { return bounds.Overlaps(box); }, take_two, from);
    expected.resize(std::min<size_t>(expected.size(), 2));
    ASSERT_EQ(first, expected) << count;
  }
}

TEST(Bvh, AParallelBuildEqualsASerialOne) {
  FixedCores cores(3);
  Executor executor(cores);
  for (const uint32_t count : Sizes()) {
    const BoxCloud scene(count);
    const Bvh serial(scene.boxes), parallel(scene.boxes, FirstNumbers(count), executor);
    ASSERT_EQ(parallel.nodes().size(), serial.nodes().size()) << count;
    for (size_t i = 0; i < serial.nodes().size(); ++i) {
      const Bvh::Node &a = serial.nodes()[i], &b = parallel.nodes()[i];
      ASSERT_TRUE(AreEqual(a.bounds, b.bounds) && a.begin == b.begin && a.end == b.end && a.next == b.next)
          << count;
      ASSERT_TRUE(std::ranges::equal(serial.ItemsOf(a), parallel.ItemsOf(b))) << count;
    }
  }
}

// Few moves refit their paths, many refit the whole tree, and six moves of each item build it again.
TEST(Bvh, UpdatesKeepASubsetsTreeRightHoweverManyItemsMove) {
  FixedCores cores(2);
  Executor executor(cores);
  for (const uint32_t count : Sizes()) {
    SCOPED_TRACE(count);
    BoxCloud scene(count);
    std::vector<uint32_t> items = FirstNumbers(count);
    std::erase_if(items, [](uint32_t item) { return item % 5 == 3; });
    Bvh tree(scene.boxes, items, executor);
    for (const double share : {0.0, 0.02, 0.3, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.02, 0.3}) {
      std::vector<uint32_t> moved = items;
      std::erase_if(moved, [&](uint32_t) { return scene.draws.Uniform(0, 1) >= share; });
      for (const uint32_t item : moved) scene.boxes[item] = LatticeBox(scene.draws, scene.range, 3);
      tree.Update(scene.boxes, moved, executor);
      ASSERT_NO_FATAL_FAILURE(scene.Check(tree, items)) << share;
    }
  }
}

}  // namespace
}  // namespace orrery::test
