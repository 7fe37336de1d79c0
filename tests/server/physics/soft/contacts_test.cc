// Contacts with walls, bodies and each other.
#include "tests/server/physics/soft/scenes.h"
#include "tests/support/every_target.h"

namespace orrery::test {
namespace {

// Whether an edge of one passes through the other. A shared corner does not count.
bool Pierces(const Corners& one, const Corners& other) {
  const auto side = [](const Vec3& a, const Vec3& b, const Vec3& c, const Vec3& d) {
    return Dot(Cross(b - a, c - a), d - a);
  };
  const auto [a, b, c] = other;
  const double rounding = 1e-6 * Norm(Cross(b - a, c - a));  // of positions in one plane
  const auto is_shared = [&](const Vec3& p) {
    return std::ranges::any_of(other, [&](const Vec3& q) { return Square(p - q) == 0; });
  };
  for (size_t i = 0; i < 3; ++i) {
    const Vec3 &p = one[i], &q = one[(i + 1) % 3];
    const auto [low, high] = std::minmax({side(a, b, c, p), side(a, b, c, q)});
    if (low > -rounding || high < rounding || is_shared(p) || is_shared(q)) continue;
    if (side(p, q, a, b) * side(p, q, b, c) > 0 && side(p, q, b, c) * side(p, q, c, a) > 0) return true;
  }
  return false;
}

int Crossings(const std::vector<Corners>& these, const std::vector<Corners>& those, double reach) {
  int count = 0;
  for (const Corners& one : these) {
    for (const Corners& other : those)
      count += Square(one[0] - other[0]) < reach * reach && Pierces(one, other) ? 1 : 0;
  }
  return count;
}

// The least of a function over points spread across the triangles.
template <typename Distance>
double Nearest(const std::vector<Corners>& triangles, const Distance& distance) {
  double least = HUGE_VAL;
  for (const auto& [a, b, c] : triangles) {
    for (int i = 0; i <= 6; ++i) {
      for (int j = 0; i + j <= 6; ++j)
        least = std::min(least, distance(a + i / 6.0 * (b - a) + j / 6.0 * (c - a)));
    }
  }
  return least;
}

TEST(SoftAccuracy, AClothDrapesOverABallAndComesToRest) {
  Simulation run = Soft(
      "dt: 0.05, ground: {}, bodies: [{fixed: true, position: [0, 0, 0.3], shape: {sphere: {radius: 0.3}}}],",
      "cloths: [{area_density: 0.2, thickness: 0.004, ",
      Sheet({-0.6, -0.6, 0.8}, {1.2, 0, 0}, {0, 1.2, 0}, 40, 40), "}]");
  double least = 1;
  for (int step = 0; step < 100; ++step)
    least = std::min(least, Nearest(TrianglesOf(run.Step(), 1), [](const Vec3& p) {
                       return Norm(p - Vec3{0, 0, 0.3}) - 0.3;
                     }));
  EXPECT_GT(Measured("drape, nearest to the ball", least), 0);
  EXPECT_LT(Measured("drape, speed after 5 s", RmsSpeed(run)), 0.02);
  EXPECT_NEAR(BoundsOfPoints(run.Rows("position")).max.z, 0.602, 0.005);
  EXPECT_EQ(Crossings(TrianglesOf(run, 1), TrianglesOf(run, 1), 0.1), 0);
}

TEST(SoftAccuracy, AClothThatFoldsOntoItselfNeverCrosses) {
  for (const bool collides : {true, false}) {
    Simulation run = Soft("dt: 0.1, ground: {}, cloths: [{self_collision: ", collides ? "true, " : "false, ",
                          Sheet({0, 0, 0.05}, {0.4, 0, 0.06}, {0, 0.04, 1}, 21, 51), "}]");
    int most = 0;
    for (int step = 0; step < 15; ++step) {
      const std::vector<Corners> triangles = TrianglesOf(run.Step(), 0);
      most = std::max(most, Crossings(triangles, triangles, 0.06));
    }
    EXPECT_EQ(Measured("folded cloth, crossings", most) == 0, collides);
    EXPECT_LT(BoundsOfPoints(run.Rows("position")).max.z, 0.2);
  }
}

TEST(SoftAccuracy, AHeapOfClothComesToRestUncrossed) {
  for (const std::string& sheet : {Sheet({0, 0, 0.3}, {0.4, 0, 0.02}, {0, 0.03, 0.8}, 15, 29),
                                   Sheet({0, 0, 0.05}, {0.3, 0.05, 0.3}, {-0.3, 0.02, 0.3}, 18, 18)}) {
    Simulation run = Soft("dt: 3, ground: {}, cloths: [{", sheet, "}]");
    EXPECT_LT(RmsSpeed(run.Step()), 0.02);
    EXPECT_EQ(Crossings(TrianglesOf(run, 0), TrianglesOf(run, 0), 0.1), 0);
  }
}

TEST(Soft, ThingsHoldBelowTheirFrictionAngleAndSlideAboveIt) {
  for (const std::string& thing : {"cloths: [{" + Sheet({0, 0, 0}, {0.3, 0, 0}, {0, 0.3, 0}, 10, 10) + "}]",
                                   std::string("ropes: [{start: [0, 0, 0], end: [0.2, 0.3, 0], points: 10}]"),
                                   std::string("soft_bodies: [{spacing: 0.05, damping: 0.01, fill: [{box: "
                                               "{min: [0, 0, 0], max: [0.3, 0.3, 0.05]}}]}]")}) {
    for (const double offset : {-2, 3}) {
      const double slope = std::atan(0.5) + offset * kDegree;
      Simulation run = Soft(
          "dt: 1, ground: {}, gravity: ", Text(kG * Vec3{std::sin(slope), 0, -std::cos(slope)}), ", ", thing);
      EXPECT_NEAR(run.Step().Count("momentum_x") / run.Count("mass"),
                  kG * std::max(std::sin(slope) - 0.5 * std::cos(slope), 0.0), 0.02)
          << thing;
    }
  }
}

TEST(SoftAccuracy, NoCornerOfATablePokesThroughACoarseCloth) {
  Simulation run = Soft(
      "dt: 0.05, bodies: [{fixed: true, shape: {box: {size: [0.5, 0.43, 0.4]}}}], cloths: [{thickness: "
      "0.006, ",
      Sheet({-0.5, -0.47, 0.3}, {1, 0.1, 0}, {-0.1, 1, 0}, 21, 21), "}]");
  double least = 1;
  for (int step = 0; step < 30; ++step) {
    least = std::min(least, Nearest(TrianglesOf(run.Step(), 1), [](const Vec3& p) {
                       return std::max({std::abs(p.x) - 0.25, std::abs(p.y) - 0.215, std::abs(p.z) - 0.2});
                     }));
  }
  EXPECT_GT(Measured("table, nearest", least), -1e-3);
  EXPECT_NEAR(BoundsOfPoints(run.Rows("position")).max.z, 0.21, 0.02);
}

TEST(Soft, AKinematicTrayCarriesARope) {
  Simulation run =
      Soft("dt: 1, bodies: [{kinematic: true, velocity: [0.3, 0, 0.2], shape: {box: {size: [2, 2, 0.1]}}}],",
           "ropes: [{start: [0, 0, 0.06], end: [0, 0.5, 0.06], points: 12}]");
  EXPECT_LT(Norm(run.Step().Group(1).Row("velocity", 5) - Vec3{0.3, 0, 0.2}), 0.01);
  EXPECT_NEAR(run.Row("position", 5).z, 0.255, 1e-3);
}

TEST(SoftAccuracy, ObjectsLandOnEachOther) {
  Simulation run = Soft(
      "dt: 0.5, ropes: [{start: [0.5, 0, 0.3], end: [1.5, 0, 0.3], points: 21, length: 1.02, pins: [0, 20], "
      "drag: 2},",
      "{start: [1, -0.4, 0.5], end: [1, 0.4, 0.5], points: 16, drag: 2}],",
      "cloths: [{drag: 2, pins: [0, 14, 210, 224], ",
      Sheet({-0.3, -0.3, 0}, {0.6, 0, 0}, {0, 0.6, 0}, 15, 15), "}],",
      "soft_bodies: [{spacing: 0.04, density: 100, youngs_modulus: 2e4, drag: 2, fill: [{sphere: {center: "
      "[0, 0, 0.3], radius: 0.08}}]}]");
  EXPECT_NEAR(BoundsOfPoints(run.Step(4).Group(1).Rows("position")).max.z,
              BoundsOfPoints(run.Group(0).Rows("position")).min.z + 0.015, 0.025);
  EXPECT_GT(BoundsOfPoints(run.Group(3).Rows("position")).min.z, -0.15);
  EXPECT_EQ(Crossings(TrianglesOf(run, 2), TrianglesOf(run, 3), 0.2), 0);
}

TEST(Soft, TwoBlocksThatCollideKeepTheirMomentum) {
  Simulation run = Soft(
      "dt: 0.3, gravity: [0, 0, 0], soft_bodies: [{spacing: 0.05, fill: [{box: {min: [0, 0, 0], max: [0.2, "
      "0.2, 0.2]}, velocity: [2, 0, 0]}]},",
      "{spacing: 0.04, fill: [{box: {min: [0.3, 0.01, 0.02], max: [0.5, 0.21, 0.22]}}]}]");
  const double first = run.Step().Count("momentum_x"), second = run.Group(1).Count("momentum_x");
  EXPECT_NEAR(first + second, 16, 0.01);
  EXPECT_GT(second, 12);
}

class SoftTargets : public OnEveryTarget {};
INSTANTIATE_TEST_SUITE_P(, SoftTargets, EveryTarget());

TEST_P(SoftTargets, HaveTheSameBitsOnAnyNumberOfThreads) {
  const ScenePlan plan = PlanOfFields(
      "dt: 0.01, ground: {}, bodies: [{kinematic: true, velocity: [0, 0, 1], shape: {box: {size: [0.3, 0.3, "
      "0.19]}}}],",
      "ropes: [{start: [-1, 0, 0.11], end: [1, 0, 0.11], velocity: [0, 0, -1]}], cloths: [{wind: [3, 0, 1], "
      "gusts: 0.3, pins: [0], ",
      Sheet({-1, -1, 0.1}, {2, 0, 0}, {0, 2, 0}, 95, 90),
      "}], soft_bodies: [{spacing: 0.02, fill: [{sphere: {center: [0, 0.4, 0.265], radius: 0.16}, velocity: "
      "[0, 0, -1]}]}]");
  Simulation one(plan, 1), many(plan, 3);
  EXPECT_EQ(one.Step(2).Hash(), many.Step(2).Hash());
  EXPECT_GT(one.Group(2).Count("contacts"), 50);
}

}  // namespace
}  // namespace orrery::test
