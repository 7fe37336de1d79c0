#include <gtest/gtest.h>

#include <numbers>
#include <random>

#include "server/physics/geometry/manifold.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/geometry/triangle_mesh.h"

namespace orrery {
namespace {

class Shapes : public testing::Test {
 protected:
  double Draw(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
  Vec3 Vector(double size) { return {Draw(-size, size), Draw(-size, size), Draw(-size, size)}; }

  Shape Any(int kind) {
    const Vec3 size{Draw(0.2, 1), Draw(0.2, 1), Draw(0.2, 1)};
    if (kind < 4)
      return std::array{MakeSphere(size.x), MakeCapsule(size.x / 2, size.y), MakeBox(size),
                        MakeCylinder(size.x, size.y)}[kind];
    std::vector<Vec3> points(14);
    for (Vec3& point : points) point = Vector(0.7);
    const std::array<uint32_t, 3> corners = {0, 1, 2};
    return kind == 4 ? MakeHull(points).value()
                     : MakeFixedMesh(std::make_shared<TriangleMesh>(points, std::vector{corners}));
  }

  // The widest gap between the two along any direction, by a search that knows only their farthest points.
  double BruteDistance(const PlacedConvex& a, const PlacedConvex& b) {
    const auto gap = [&](const Vec3& n) {
      return Dot(b.Support(-n) - a.Support(n), n) - a.convex->radius - b.convex->radius;
    };
    double widest = -HUGE_VAL;
    for (int start = 0; start < 12; ++start) {
      Vec3 best = Unit(Vector(1));
      double value = gap(best);
      for (int i = 0; i < 1500; ++i) {
        const Vec3 next = Unit(best + Vector(std::pow(0.994, i)));
        if (gap(next) > value) value = gap(best = next);
      }
      widest = std::max(widest, value);
    }
    return widest;
  }

  std::mt19937 random_{11};
};

TEST_F(Shapes, EveryPairHasTheBruteForceDistanceAndAManifoldOnBothSurfaces) {
  for (int first = 0; first < 6; ++first) {
    for (int second = 0; second <= std::min(first, 4); ++second) {
      for (int trial = 0; trial < 40; ++trial) {
        SCOPED_TRACE(testing::Message() << first << " " << second << " " << trial);
        const Shape one = Any(first), other = Any(second);
        // A quarter are lined up, which is where rounding decides.
        const auto turn = [&] { return trial % 4 == 0 ? Quat() : Quat::Turn(Vector(3)); };
        const PlacedConvex a(one.pieces[0], {{}, turn()});
        PlacedConvex b(other.pieces[0], {Vector(1), turn()});
        Separation gap = SeparationOf(a, b);
        const double brute = BruteDistance(a, b);
        ASSERT_GE(gap.distance, brute - 2e-4);
        ASSERT_LE(gap.distance, brute + 3e-3);

        b.position -= (gap.distance + (trial % 3 - 1) * 1e-4) * gap.normal;
        gap = SeparationOf(a, b);
        ASSERT_NEAR(gap.distance, 0, 3e-4);
        double unused = 0;
        const auto quick = first == 2 && second == 2 ? MakeBoxManifold(a, b, 0.02, unused) : std::nullopt;
        const Manifold manifold = quick.value_or(MakeManifold(a, b, gap, 0.02));
        ASSERT_FALSE(manifold.points.empty());
        EXPECT_NEAR(manifold.points[0].separation, gap.distance, 2e-3);
        const Convex dot;
        for (const Manifold::Point& point : manifold.points) {
          // That of a tilted capsule is one radius from its axis along the normal.
          EXPECT_NEAR(SeparationOf(b, {dot, {point.on_b + b.convex->radius * manifold.normal}}).distance,
                      -b.convex->radius, 5e-3);
          EXPECT_NEAR(SeparationOf(a, {dot, {point.on_b - point.separation * manifold.normal}}).distance, 0,
                      5e-3);
        }
      }
    }
  }
}

TEST_F(Shapes, VolumeCentreAndInertiaMatchASumOverAGrid) {
  std::vector<Shape> shapes;
  for (int kind = 0; kind < 5; ++kind) shapes.push_back(Any(kind));
  const std::vector<std::pair<Shape, Pose>> parts = {
      {MakeBox({0.3, 0.8, 0.4}), {{0.6, 0, 0}, Quat::Turn({1, 2, 0})}},
      {MakeCapsule(0.2, 0.5), {{-0.4, 0.3, 0}, Quat::Turn({0, 1, 1})}}};
  shapes.push_back(MakeCompound(parts));
  for (const Shape& shape : shapes) {
    constexpr int kSamples = 200'000;
    const Convex dot;
    double inside = 0;
    Vec3 center, moments, products;
    for (int i = 0; i < kSamples; ++i) {
      // Points that fill a cube evenly (Roberts 2018).
      const auto spread = [&](double step) { return shape.reach * (2 * std::fmod(0.5 + i * step, 1) - 1); };
      const Vec3 p{spread(0.8191725133961645), spread(0.6710436067037893), spread(0.5497004779019703)},
          squares = Times(p, p);
      if (std::ranges::none_of(shape.pieces, [&](const Convex& piece) {
            return SeparationOf({piece, piece.pose}, {dot, {p}}).distance <= 0;
          }))
        continue;
      inside += 1;
      center += p;
      moments += {squares.y + squares.z, squares.x + squares.z, squares.x + squares.y};
      products += {p.y * p.z, p.x * p.z, p.x * p.y};
    }
    EXPECT_NEAR(8 * std::pow(shape.reach, 3) * inside / kSamples / shape.volume, 1, 0.01);
    EXPECT_LT(Norm(center / inside), 0.01 * shape.reach);
    EXPECT_LT(Norm(moments / inside - shape.moments) + Norm(products / inside), 0.01 * Norm(shape.moments));
  }
}

TEST_F(Shapes, AHullOfABoxsCornersIsThatBox) {
  std::vector<Vec3> points = {{3, 0, 0}};
  const Pose pose{{3, 0, 0}, Quat::Turn({0.3, 1, 2})};
  for (int i = 0; i < 8; ++i) points.push_back(pose * Vec3{(i & 1) - 0.5, (i & 2) - 1.0, (i & 4) - 2.0});
  const Shape hull = MakeHull(points).value();
  EXPECT_EQ(hull.pieces[0].hull->faces.size(), 6);
  EXPECT_NEAR(hull.volume, 8, 1e-12);
  EXPECT_LT(Norm(hull.frame.position - pose.position) + Norm(hull.moments - Vec3{5, 17, 20} / 12), 1e-12);
}

}  // namespace
}  // namespace orrery
