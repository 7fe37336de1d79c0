#include "server/physics/particles/lattice.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <random>

namespace orrery {
namespace {

using Places = std::map<std::array<int64_t, 3>, size_t>;

bool Holds(const Region& region, const Vec3& p) {
  if (const auto* sphere = std::get_if<Sphere>(&region)) return Norm(p - sphere->center) < sphere->radius;
  if (const auto* cylinder = std::get_if<Cylinder>(&region)) {
    const Vec3 r = p - cylinder->base;
    return std::hypot(r.x, r.y) < cylinder->radius && std::hypot(r.x, r.y) >= cylinder->inner_radius &&
           r.z > 0 && r.z < cylinder->height;
  }
  const auto& [low, high] = std::get<Aabb>(region);
  return p.x > low.x && p.y > low.y && p.z > low.z && p.x < high.x && p.y < high.y && p.z < high.z;
}

TEST(Lattice, EachPlaceGoesToTheFirstRegionThatHoldsIt) {
  constexpr int64_t kSide = 12;
  const Vec3 origin = {-0.3, 0.2, 5};
  const Lattice lattice({origin, origin + Vec3{1.2, 1.2, 1.2}}, 0.1);
  std::mt19937 random(6);
  std::uniform_real_distribution<double> length(0.01, 1);
  const auto offset = [&] { return Vec3{length(random), length(random), length(random)}; };
  for (int trial = 0; trial < 50; ++trial) {
    const Vec3 corner = origin + offset();
    std::vector<Region> regions = {
        Aabb{corner, corner + offset()}, Sphere{origin + offset(), length(random)},
        Cylinder{origin + offset(), length(random), length(random)},
        Cylinder{origin + offset(), 0.5, length(random), std::fmod(length(random), 0.5)}};
    std::ranges::shuffle(regions, random);

    Places expected, found;
    std::vector<double> counts(regions.size());
    for (int64_t i = 0; i < kSide * kSide * kSide; ++i) {
      const std::array<int64_t, 3> cell = {i % kSide, i / kSide % kSide, i / kSide / kSide};
      Vec3 center;
      for (int axis = 0; axis < 3; ++axis)
        center[axis] = origin[axis] + 0.1 * (static_cast<double>(cell[axis]) + 0.5);
      const auto first =
          std::ranges::find_if(regions, [&](const Region& region) { return Holds(region, center); });
      if (first != regions.end()) ++counts[expected[cell] = first - regions.begin()];
    }
    lattice.ForEachRun(regions, [&](const Lattice::Run& run) {
      for (int64_t x = run.begin; x < run.end; ++x)
        ASSERT_TRUE(found.insert({{x, run.y, run.z}, run.region}).second);
    });
    ASSERT_EQ(found, expected);
    ASSERT_EQ(lattice.Count(regions).places, counts);
  }
}

TEST(Lattice, CountsAHugeSphereByItsVolume) {
  const std::vector<Region> ball = {Sphere{{0, 0, 0}, 1}};
  EXPECT_NEAR(Lattice({{-1, -1, -1}, {1, 1, 1}}, 1e-7).Count(ball).places[0] / 1e21, 4 * std::numbers::pi / 3,
              0.01);
}

}  // namespace
}  // namespace orrery
