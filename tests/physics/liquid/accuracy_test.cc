// The liquid at its default settings, against experiments and closed forms.
#include <gtest/gtest.h>

#include "tests/physics/liquid/experiments.h"
#include "tests/physics/liquid/test_tank.h"

namespace orrery::test {
namespace {

TEST(LiquidAccuracy, TheDamBreaksFrontFollowsMartinAndMoyce) {
  EXPECT_NEAR(DamBreakError(0.1, 0.005, 0.01), 0, 0.08);
  EXPECT_NEAR(DamBreakError(0.1, 0.005, 0.05), 0, 0.08);
  EXPECT_NEAR(DamBreakError(2.4, 0.1, 0.03), 0, 0.08);
}

TEST(LiquidAccuracy, TheFrontDoesNotFeelTheFarWallBeforeItArrives) {
  const auto positions_in = [](double length) {
    TestTank tank(TankWithWater(0.005, {length, 0.05, 0.4}, {0.1, 0.05, 0.2}));
    tank.Advance(0.01, 20);
    return tank.Numbers("position");
  };
  EXPECT_TRUE(positions_in(0.6) == positions_in(7));
}

TEST(LiquidAccuracy, AStillColumnStaysStill) {
  for (const auto& [across, spacing, dt] :
       {std::tuple{10, 0.01, 0.01}, {8, 0.025, 1.0 / 60}, {6, 0.004, 0.05}}) {
    const Stillness column = StillColumn(across, 20, spacing, dt);
    EXPECT_LT(column.sinking, 0.03) << spacing;
    EXPECT_LT(column.speed, 0.01) << spacing;
    EXPECT_EQ(column.particles_lost, 0);
  }
}

TEST(LiquidAccuracy, AColumnStaysUpInATankThatIsNoMultipleOfTheSpacing) {
  TestTank tank(TankWithWater(0.015, {0.1, 0.088, 0.6}, {0.1, 0.088, 0.3}));
  tank.Advance(0.02, 150);
  EXPECT_NEAR(tank.CenterOfMass().z / 0.15, 1, 0.03);
}

TEST(LiquidAccuracy, PressureIsHydrostatic) {
  constexpr int kSamples = 50;
  TestTank tank(TankWithWater(0.01, {0.1, 0.1, 0.4}, {0.1, 0.1, 0.2}));
  tank.Advance(0.01, 100);
  double measured = 0, expected = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    tank.Advance(0.01);
    const std::vector<Vec3> positions = tank.Vectors("position");
    const std::vector<float> pressures = tank.Numbers("pressure");
    for (size_t i = 0; i < positions.size(); ++i) {
      if (std::abs(positions[i].z - 0.07) > 0.03) continue;
      measured += pressures[i];
      expected += 1000 * kGravity * (0.2 - positions[i].z);
    }
  }
  EXPECT_NEAR(measured / expected, 1, 0.1);
}

TEST(LiquidAccuracy, ATankSloshesAtTheLinearPeriodAndKeepsSwinging) {
  for (const auto& [deep, spacing, dt, speed] :
       {std::tuple{10, 0.01, 0.01, 0.1}, {20, 0.01, 0.01, 0.05}, {14, 0.05, 1.0 / 60, 0.07}}) {
    const Oscillation wave = Slosh(40, deep, spacing, dt, speed);
    EXPECT_NEAR(wave.period_error, 0, 0.04) << deep;
    EXPECT_GT(wave.amplitude_kept, 0.5) << deep;
  }
}

TEST(LiquidAccuracy, AHeavyLiquidEndsUpUnderALightOne) {
  for (const double density : {1300.0, 3000.0, 13'500.0}) {
    TankDef def = TankWithWater(0.01, {0.24, 0.06, 0.4}, {0.24, 0.06, 0.08});
    def.liquids.push_back(
        {.name = "heavy", .density = density, .fills = {{Box{{0, 0, 0.08}, {0.2, 0.06, 0.18}}}}});
    TestTank tank(def);
    tank.Advance(0.02, 400);
    // Two clean layers would have their centres at 0.042 and 0.123.
    EXPECT_LT(tank.CenterOfMass(1).z, 0.055) << density;
    EXPECT_GT(tank.CenterOfMass(0).z, 0.108) << density;
  }
}

TEST(LiquidAccuracy, AShearWaveDecaysAtTheRateOfItsViscosity) {
  EXPECT_NEAR(ShearWaveError(12, 0.01, 0.01), 0, 0.1);
  EXPECT_NEAR(ShearWaveError(20, 0.005, 0.001), 0, 0.1);
}

TEST(LiquidAccuracy, ADropOscillatesAtRayleighsPeriodAndKeepsItsMomentum) {
  for (const auto& [radius, spacing, tension] :
       {std::tuple{0.01, 0.00125, 0.072}, {0.05, 0.005, 1.0}, {0.002, 0.00035, 0.02}}) {
    const DropOscillation drop = OscillatingDrop(radius, spacing, tension);
    EXPECT_NEAR(drop.period_error, 0, 0.15) << radius;
    EXPECT_LT(drop.momentum_error, 1e-3) << radius;
  }
}

}  // namespace
}  // namespace orrery::test
