// What must hold for any liquid scene, on every SIMD target.
#include <random>

#include "tests/server/physics/liquid/test_tank.h"
#include "tests/support/every_target.h"

namespace orrery::test {
namespace {

class LiquidLaws : public testing::TestWithParam<std::tuple<Method, std::string>> {
 protected:
  static Method method() { return std::get<Method>(GetParam()); }
  void SetUp() override { ASSERT_TRUE(PinSimdTarget(std::get<std::string>(GetParam())).ok()); }
  void TearDown() override { ASSERT_TRUE(PinSimdTarget("auto").ok()); }
};

// Two liquids that use every force.
TankDef Busy(Method method) {
  TankDef def = TankWithWater(method, 0.01, {0.3, 0.12, 0.3}, {0.15, 0.12, 0.16});
  def.wall_friction = 0.2;
  def.liquids[0].surface_tension = 0.07;
  def.liquids[0].vorticity_confinement = 0.3;
  def.liquids.push_back({.name = "oil",
                         .density = 800,
                         .viscosity = 1e-3,
                         .fills = {{Sphere{{0.2, 0.06, 0.1}, 0.05}, {-1, 0, 0}, {0, 9, 0}}}});
  return def;
}

TEST_P(LiquidLaws, TheBitsDoNotDependOnTheThreads) {
  std::string expected;
  for (const int threads : {1, 2, 3, 8}) {
    TestTank tank(Busy(method()), threads);
    tank.Advance(0.01, 10);
    if (threads == 1) expected = tank.State();
    EXPECT_TRUE(tank.State() == expected) << threads;
  }
}

TEST_P(LiquidLaws, AFallingBlockKeepsItsShapeAndItsIds) {
  TankDef def = TankWithWater(method(), 0.01, {0.2, 0.2, 1}, {});
  def.liquids[0].fills = {{Aabb{{0.05, 0.05, 0.8}, {0.15, 0.15, 0.9}}, {0.1, 0, 0}}};
  TestTank tank(def);
  const std::vector<Vec3> before = tank.Vectors("position");
  tank.Advance(0.01, 30);
  const std::vector<Vec3> after = tank.Vectors("position");
  const Vec3 move = after[0] - before[0];
  EXPECT_NEAR(move.z / (-kGravity * 0.3 * 0.3 / 2), 1, 0.02);
  EXPECT_NEAR(tank.Vectors("velocity")[0].z, -kGravity * 0.3, 1e-3);
  for (size_t i = 0; i < after.size(); ++i) ASSERT_LT(Norm(after[i] - before[i] - move), 2e-4) << i;
}

TEST_P(LiquidLaws, CollidingBlobsKeepMomentumAndAngularMomentum) {
  TestTank tank(
      {.method = method(),
       .domain = {{-0.5, -0.5, -0.5}, {0.5, 0.5, 0.5}},
       .gravity = {},
       .spacing = 0.01,
       .liquids = {
           {.viscosity = 1e-3, .fills = {{Sphere{{-0.06, 0.02, 0}, 0.05}, {1, 0, 0}}}},
           {.density = 3000, .viscosity = 1e-4, .fills = {{Sphere{{0.06, -0.02, 0}, 0.05}, {-0.5, 0, 0}}}}}});
  const auto total = [&](const char* name) {
    return tank.VectorDiagnostic(name, 0) + tank.VectorDiagnostic(name, 1);
  };
  const Vec3 momentum = total("momentum"), spin = total("angular_momentum");
  const double own = tank.Diagnostic("momentum_x");
  tank.Advance(0.01, 15);
  EXPECT_LT(tank.Diagnostic("momentum_x"), 0.6 * own) << "they must have met";
  EXPECT_LT(Norm(total("momentum") - momentum), 1e-4 * Norm(momentum));
  EXPECT_LT(Norm(total("angular_momentum") - spin), 0.02 * Norm(spin));
}

TEST_P(LiquidLaws, RandomOverlappingFillsGainNoEnergyAndStayInside) {
  std::mt19937 random(8);
  std::uniform_real_distribution<double> unit(0, 1);
  const auto within = [&](double size) { return size * Vec3{unit(random), unit(random), unit(random)}; };
  for (int trial = 0; trial < 6; ++trial) {
    const Vec3 size = Vec3{0.03, 0.03, 0.1} + within(0.15);
    TankDef def = TankWithWater(method(), 0.01, size, {0.7 * size.x, size.y, 0.05});
    for (const Region& region :
         {Region(Sphere{within(0.03), 0.08}), Region(Cylinder{within(0.03), 0.04, 0.2})}) {
      def.liquids[0].fills.push_back({region, within(trial), within(10.0 * trial)});
    }
    TestTank tank(def);
    const double energy = tank.Energy();
    double compression = 0;
    for (int step = 0; step < 20; ++step) {
      tank.Advance(0.02);
      ASSERT_LT(tank.Energy(), 1.005 * energy) << "trial " << trial << ", step " << step;
      if (method() == Method::kPositionBased) {
        ASSERT_LE(tank.Diagnostic("compression"), def.tolerance);
      }
      compression += tank.Diagnostic("compression") / 20;
    }
    // On a grid, crowding is undone over a few substeps, and not within each.
    EXPECT_LE(compression, def.tolerance) << "trial " << trial;
    for (const Vec3& position : tank.Vectors("position")) {
      for (int axis = 0; axis < 3; ++axis) ASSERT_NEAR(position[axis], size[axis] / 2, size[axis] / 2);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Simd, LiquidLaws, testing::Combine(testing::ValuesIn(kMethods), EveryTarget()),
                         [](const auto& info) {
                           return NameOf(std::get<0>(info.param)) + "_" + std::get<1>(info.param);
                         });

using Liquid = testing::TestWithParam<Method>;
INSTANTIATE_TEST_SUITE_P(, Liquid, testing::ValuesIn(kMethods),
                         [](const auto& info) { return NameOf(info.param); });

// Only the position-based liquid has the damping that would stop a slosh.
TEST_P(Liquid, AFullTankAndThinOnesComeToRest) {
  for (const auto& [size, filled] : {std::pair<Vec3, Vec3>{{0.1, 0.1, 0.1}, {0.1, 0.1, 0.1}},
                                     {{0.4, 0.01, 0.4}, {0.1, 0.01, 0.2}},
                                     {{0.3, 0.025, 0.3}, {0.1, 0.025, 0.2}},
                                     {{0.01, 0.01, 0.5}, {0.01, 0.01, 0.3}}}) {
    TankDef def = TankWithWater(GetParam(), 0.01, size, filled);
    def.liquids[0].fills[0].velocity = {1, 0, 0};
    if (GetParam() == Method::kFlip) def.liquids[0].viscosity = 1e-2;
    TestTank tank(def);
    tank.Advance(0.02, 400);
    EXPECT_LT(tank.RmsSpeed(), 0.05) << size.y;
  }
}

TEST(PositionBasedLiquid, ATighterToleranceIsMet) {
  for (const double tolerance : {1e-4, 1e-3, 0.1}) {
    TankDef def = TankWithWater(Method::kPositionBased, 0.01, {0.3, 0.06, 0.4}, {0.1, 0.06, 0.2});
    def.tolerance = tolerance;
    TestTank tank(def);
    for (int step = 0; step < 25; ++step) {
      tank.Advance(0.02);
      ASSERT_LE(tank.Diagnostic("compression"), tolerance) << step;
    }
  }
}

TEST_P(Liquid, AFilmSlidingOnTheFloorSlowsAtMuG) {
  for (const double friction : {0.0, 0.3}) {
    TankDef def = TankWithWater(GetParam(), 0.01, {2, 0.1, 0.1}, {});
    def.wall_friction = friction;
    def.liquids[0].fills = {{Aabb{{0.3, 0, 0}, {0.6, 0.1, 0.01}}, {2, 0, 0}}};
    TestTank tank(def);
    tank.Advance(0.01, 40);
    EXPECT_NEAR((2 - tank.Diagnostic("momentum_x") / tank.Diagnostic("mass")) / (0.4 * kGravity), friction,
                0.02);
  }
}

TEST(PositionBasedLiquid, ConfinementFeedsSwirlsButStaysBounded) {
  const auto speed_with = [](double confinement) {
    TankDef def = TankWithWater(Method::kPositionBased, 0.01, {0.3, 0.1, 0.4}, {0.15, 0.1, 0.2});
    def.liquids[0].vorticity_confinement = confinement;
    TestTank tank(def);
    tank.Advance(0.02, 200);
    return tank.RmsSpeed();
  };
  const double lively = speed_with(1);
  EXPECT_GT(lively, 1.2 * speed_with(0));
  EXPECT_LT(lively, std::sqrt(kGravity * 0.1));
}

}  // namespace
}  // namespace orrery::test
