// The liquid at its default settings, against experiments and closed forms.
#include <gtest/gtest.h>

#include <numbers>

#include "tests/server/physics/liquid/experiments.h"
#include "tests/server/physics/liquid/test_tank.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

using std::numbers::pi;

class LiquidAccuracy : public testing::TestWithParam<Method> {
 protected:
  static std::string Title(const std::string& subject) { return subject + ", " + NameOf(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(, LiquidAccuracy, testing::ValuesIn(kMethods),
                         [](const auto& info) { return NameOf(info.param); });

TEST_P(LiquidAccuracy, TheDamBreaksFrontFollowsMartinAndMoyce) {
  Comparison plot({.title = Title("Dam break"),
                   .setup = "0.1 m and 20 particles wide at `dt` 0.01 and 0.05; 2.4 m and 24 wide",
                   .against = "Martin and Moyce's front (1952), for T > 0.8",
                   .x = kDamTimeAxis,
                   .y = kDamFrontAxis});
  plot.Reference("Martin and Moyce", MartinAndMoyceFront(), Drawn::kDots);
  for (const auto& [label, width, spacing, dt] : {std::tuple{"0.1 m, dt 0.01", 0.1, 0.005, 0.01},
                                                  {"0.1 m, dt 0.05", 0.1, 0.005, 0.05},
                                                  {"2.4 m, dt 0.03", 2.4, 0.1, 0.03}}) {
    const DamFront front = DamBreak(GetParam(), width, spacing, dt);
    plot.Simulated(label, front.curve, front.curve.size() < 10 ? Drawn::kDots : Drawn::kLine);
    plot.ExpectNear("largest error of the front", front.error, 0, 0.08, As::kPercent);
  }
}

TEST_P(LiquidAccuracy, TheFrontDoesNotFeelTheFarWallBeforeItArrives) {
  const auto positions_in = [](double length) {
    TestTank tank(TankWithWater(GetParam(), 0.005, {length, 0.05, 0.4}, {0.1, 0.05, 0.2}));
    tank.Advance(0.01, 20);
    return tank.Numbers("position");
  };
  EXPECT_TRUE(positions_in(0.6) == positions_in(7));
}

TEST_P(LiquidAccuracy, AStillColumnStaysStill) {
  Comparison plot({.title = Title("Still column"),
                   .setup = "20 particles deep, at spacings of 10, 25 and 4 mm",
                   .against = "rest",
                   .x = "time (s)",
                   .y = "height of the centre of mass / its first"});
  plot.Reference("rest", Level(0, 3, 1));
  for (const auto& [across, spacing, dt] :
       {std::tuple{10, 0.01, 0.01}, {8, 0.025, 1.0 / 60}, {6, 0.004, 0.05}}) {
    const Stillness column = StillColumn(GetParam(), across, 20, spacing, dt);
    plot.Simulated("spacing " + std::to_string(std::lround(1000 * spacing)) + " mm", column.heights);
    plot.ExpectBelow("largest move of the centre of mass", column.sinking, 0.03, As::kPercent);
    plot.ExpectBelow("RMS speed at the end, of √(gH)", column.speed, 0.01, As::kPercent);
    EXPECT_EQ(column.particles_lost, 0);
  }
}

TEST_P(LiquidAccuracy, AColumnStaysUpInATankThatIsNoMultipleOfTheSpacing) {
  TestTank tank(TankWithWater(GetParam(), 0.015, {0.1, 0.088, 0.6}, {0.1, 0.088, 0.3}));
  tank.Advance(0.02, 150);
  EXPECT_NEAR(tank.CenterOfMass().z / 0.15, 1, 0.03);
}

TEST_P(LiquidAccuracy, PressureIsHydrostatic) {
  constexpr int kSamples = 50;
  TestTank tank(TankWithWater(GetParam(), 0.01, {0.1, 0.1, 0.4}, {0.1, 0.1, 0.2}));
  tank.Advance(0.01, 100);
  double measured = 0, expected = 0;
  struct Layer {
    double height = 0, pressure = 0, count = 0;
  };
  std::array<Layer, 20> layers;
  for (int sample = 0; sample < kSamples; ++sample) {
    tank.Advance(0.01);
    const std::vector<Vec3> positions = tank.Vectors("position");
    const std::vector<float> pressures = tank.Numbers("pressure");
    for (size_t i = 0; i < positions.size(); ++i) {
      Layer& layer = layers[static_cast<size_t>(std::clamp(positions[i].z / 0.01, 0.0, 19.0))];
      layer = {layer.height + positions[i].z, layer.pressure + pressures[i], layer.count + 1};
      if (std::abs(positions[i].z - 0.07) > 0.03) continue;
      measured += pressures[i];
      expected += 1000 * kGravity * (0.2 - positions[i].z);
    }
  }
  Comparison plot({.title = Title("Pressure at rest"),
                   .setup = "20 particles deep, over half a second",
                   .against = "ρ·g·depth",
                   .x = "height (m)",
                   .y = "pressure (Pa)"});
  Curve profile;
  for (const Layer& layer : layers) {
    if (layer.count > 0) profile.emplace_back(layer.height / layer.count, layer.pressure / layer.count);
  }
  plot.Simulated("mean of a layer", profile, Drawn::kDots);
  plot.Reference("ρ·g·depth", {{0, 1000 * kGravity * 0.2}, {0.2, 0}});
  plot.ExpectNear("error between heights of 0.04 and 0.1 m", measured / expected - 1, 0, 0.1, As::kPercent);
}

TEST_P(LiquidAccuracy, ATankSloshesAtTheLinearPeriodAndKeepsSwinging) {
  Comparison plot({.title = Title("Sloshing"),
                   .setup = "40 particles long and 10, 20 and 14 deep; 80 long and 20 deep",
                   .against = "the period from ω² = g·k·tanh(k·h)",
                   .x = "time / the linear period",
                   .y = "centre of mass / its largest swing"});
  plot.Reference("linear theory", Sampled(0, 3.8, [](double t) { return std::sin(2 * pi * t); }));
  for (const auto& [length, deep, spacing, dt, speed] : {std::tuple{40, 10, 0.01, 0.01, 0.1},
                                                         {40, 20, 0.01, 0.01, 0.05},
                                                         {40, 14, 0.05, 1.0 / 60, 0.07},
                                                         {80, 20, 0.01, 0.01, 0.1}}) {
    if (length > 40 && !Comparison::Recording()) continue;
    const Oscillation wave = Slosh(GetParam(), length, deep, spacing, dt, speed);
    plot.Simulated(std::to_string(length) + " × " + std::to_string(deep), wave.swing);
    plot.ExpectNear("error of the period", wave.period_error, 0, 0.04, As::kPercent);
    plot.ExpectAbove("swing left after three periods", wave.amplitude_kept, 0.5, As::kPercent);
  }
}

TEST_P(LiquidAccuracy, AHeavyLiquidEndsUpUnderALightOne) {
  for (const double density : {1300.0, 3000.0, 13'500.0}) {
    TankDef def = TankWithWater(GetParam(), 0.01, {0.24, 0.06, 0.4}, {0.24, 0.06, 0.08});
    def.liquids.push_back(
        {.name = "heavy", .density = density, .fills = {{Aabb{{0, 0, 0.08}, {0.2, 0.06, 0.18}}}}});
    TestTank tank(def);
    tank.Advance(0.02, 400);
    // Two clean layers would have their centres at 0.042 and 0.123.
    EXPECT_LT(tank.CenterOfMass(1).z, 0.055) << density;
    EXPECT_GT(tank.CenterOfMass(0).z, 0.108) << density;
  }
}

TEST_P(LiquidAccuracy, AShearWaveDecaysAtTheRateOfItsViscosity) {
  Comparison plot({.title = Title("Shear wave"),
                   .setup = "12 and 20 particles deep",
                   .against = "exp(−νk²t)",
                   .x = "νk²t",
                   .y = "amplitude / its first"});
  plot.Reference("exp(−νk²t)", Sampled(0, 1, [](double t) { return std::exp(-t); }));
  for (const auto& [deep, spacing, viscosity] : {std::tuple{12, 0.01, 0.01}, {20, 0.005, 0.001}}) {
    const Curve amplitudes = ShearWave(GetParam(), deep, spacing, viscosity);
    plot.Simulated(std::to_string(deep) + " deep", amplitudes, Drawn::kDots);
    plot.ExpectNear("error at νk²t = 1", amplitudes.back().second / std::exp(-1) - 1, 0, 0.1, As::kPercent);
  }
}

TEST_P(LiquidAccuracy, ADropOscillatesAtRayleighsPeriodAndKeepsItsMomentum) {
  Comparison plot({.title = Title("Weightless drop"),
                   .setup = "8, 10 and 6 particles in radius",
                   .against = "Rayleigh's period, from ω² = 8σ/(ρR³)",
                   .x = "time / Rayleigh's period",
                   .y = "flatness / its largest"});
  plot.Reference("Rayleigh", Sampled(0, 3.8, [](double t) { return std::cos(2 * pi * t); }));
  for (const auto& [radius, spacing, tension] :
       {std::tuple{0.01, 0.00125, 0.072}, {0.05, 0.005, 1.0}, {0.002, 0.00035, 0.02}}) {
    const DropOscillation drop = OscillatingDrop(GetParam(), radius, spacing, tension);
    plot.Simulated("radius " + std::to_string(std::lround(radius / spacing)), drop.swing);
    plot.ExpectNear("error of the period", drop.period_error, 0, 0.15, As::kPercent);
    plot.Report("swing left after three periods", drop.amplitude_kept, As::kPercent);
    plot.ExpectBelow("change of momentum, of mass times capillary speed", drop.momentum_error, 1e-3);
  }
}

TEST_P(LiquidAccuracy, DropsMergeIntoABallWithLaplacesPressureAlongAnyAxis) {
  Comparison plot({.title = Title("Drops that merge"),
                   .setup = "7 particles in radius, along an axis and along two diagonals",
                   .against = "Rayleigh's period, and a ball with Laplace's pressure 2σ/R",
                   .x = "time / Rayleigh's period",
                   .y = "elongation / its first"});
  plot.Reference("Rayleigh", Sampled(0, 3, [](double t) { return std::cos(2 * pi * t); }));
  for (const auto& [name, axis] :
       {std::pair{"[0, 0, 1]", Vec3{0, 0, 1}}, {"[1, 1, 0]", {1, 1, 0}}, {"[1, 1, 1]", {1, 1, 1}}}) {
    const SettledDrop drop = MergingDrops(GetParam(), 0.007, 0.001, 0.05, axis);
    plot.Simulated(name, drop.swing);
    plot.ExpectNear("error of the first period", drop.first_period - 1, 0, 0.15, As::kPercent);
    plot.ExpectNear("error of the pressure at the end", drop.pressure - 1, 0, 0.1, As::kPercent);
    plot.ExpectNear("radius along the axes, over that along the diagonals", drop.squareness, 0, 0.06,
                    As::kPercent);
  }
}

}  // namespace
}  // namespace orrery::test
