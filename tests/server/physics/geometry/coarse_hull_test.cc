#include "server/physics/geometry/coarse_hull.h"

#include <gtest/gtest.h>

#include <random>

#include "server/physics/geometry/shape.h"

namespace orrery {
namespace {

// A third of the clouds lie on a lattice, so that many points are repeated, collinear or coplanar.
std::vector<Vec3> CloudOfSeed(int seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> draw(-1, 1);
  const auto vector = [&] { return Vec3{draw(random), draw(random), draw(random)}; };
  const Vec3 size{1, std::pow(10, draw(random) - 1), std::pow(10, draw(random) - 1)};
  const Pose pose{100 * vector(), seed % 2 == 0 ? Quat() : Quat::Turn(3 * vector())};
  std::vector<Vec3> points(300);
  for (Vec3& point : points) {
    point = vector();
    if (seed % 3 == 1) point = Unit(point);
    if (seed % 3 == 2) point = {std::round(2 * point.x), std::round(2 * point.y), std::round(2 * point.z)};
    point = pose * Times(size, point);
  }
  return points;
}

TEST(CoarseHull, HasTheVolumeAndTheCentroidOfQhulls) {
  for (int seed = 0; seed < 60; ++seed) {
    const std::vector<Vec3> points = CloudOfSeed(seed);
    const CoarseHull hull = FindCoarseHull(points, 0, points.size()).value();
    const Shape exact = MakeHull(points).value();
    EXPECT_NEAR(hull.volume / exact.volume, 1, 1e-3) << seed;
    EXPECT_LT(Norm(hull.centroid - exact.frame.position), 1e-3) << seed;
    EXPECT_EQ(hull.triangles.size(), 2 * hull.vertices.size() - 4) << seed;  // Euler's formula.
  }
}

TEST(CoarseHull, StopsAtItsLimitOfVerticesOrWithinItsSlack) {
  for (int seed = 1; seed < 60; seed += 3) {
    const std::vector<Vec3> points = CloudOfSeed(seed);
    EXPECT_LE(FindCoarseHull(points, 0, 20).value().vertices.size(), 20) << seed;
    const CoarseHull hull = FindCoarseHull(points, 0.005, points.size()).value();
    EXPECT_LT(hull.vertices.size(), points.size()) << seed;
    double excess = 0;
    for (const auto& [a, b, c] : hull.triangles) {
      const std::vector<Vec3>& at = hull.vertices;
      const Vec3 normal = Unit(Cross(at[b] - at[a], at[c] - at[a]));
      for (const Vec3& point : points) excess = std::max(excess, Dot(normal, point - at[a]));
    }
    EXPECT_LT(excess, 0.01) << seed;
  }
}

TEST(CoarseHull, FlatPointsHaveNone) {
  for (const Vec3& size : {Vec3{1, 1, 0}, Vec3{1, 0, 0}, Vec3{0, 0, 0}}) {
    std::vector<Vec3> points = CloudOfSeed(0);
    for (Vec3& point : points) point = Times(size, point);
    EXPECT_FALSE(FindCoarseHull(points, 0, 64).has_value());
  }
}

}  // namespace
}  // namespace orrery
