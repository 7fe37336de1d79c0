// The position-based liquid with the ground, inlets and pistons.
#include "tests/server/world/coupling/scenes.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string Water(const Vec3& low, const Vec3& high, const std::string& more = "") {
  return Particles("position_based", 0.01, absl::StrCat("name: w, ", more, FillOf(low, high)));
}

// A block 0.1 m high that starts on water 0.1 m deep, in the domain's first 0.1 m square, and goes down.
std::string Piston(double side, double speed) {
  return absl::StrCat("{name: ram, ", Block({side, side, 0.1}),
                      ", path: {position: ['0.05', '0.05', '0.15 - ", speed, " * t']}}");
}

double LevelOf(Simulation& run) { return 2 * run.Count("potential_energy") / (run.Count("mass") * kG); }

double FastestOf(Simulation& run) {
  double fastest = 0;
  for (const Vec3& velocity : run.Rows("velocity")) fastest = std::max(fastest, Norm(velocity));
  return fastest;
}

TEST(PositionBased, TheGroundHoldsIt) {
  for (const double ground : {0.05, 0.0737}) {
    Simulation run = Coupled("dt: 0.05, ground: {height: ", ground, "}, ", Domain({0.08, 0.08, 0.3}),
                             Water({0, 0, 0.1}, {0.08, 0.08, 0.2}));
    for (int step = 0; step < 20; ++step) {
      for (const Vec3& point : run.Step().Rows("position")) ASSERT_GT(point.z, ground);
    }
    EXPECT_NEAR(LevelOf(run) / 2, ground + 0.05, 0.002);
  }
}

// The inlet is as deep and as wide as the water, so that has no way round it.
TEST(PositionBased, AnInletUnderWaterIsCalm) {
  for (const double speed : {0.03, 0.1, 0.25}) {
    Simulation run =
        Coupled("dt: 0.02, ", Domain({0.24, 0.08, 0.4}),
                Water({}, {0.24, 0.08, 0.16},
                      absl::StrCat("emitters: [{rectangle: {size: [0.08, 0.16]}, position: [0, 0.04, "
                                   "0.08], direction: [1, 0, 0], stop: 0.5, speed: ",
                                   speed, "}], ")));
    for (int step = 0; step < 35; ++step) ASSERT_LT(FastestOf(run.Step()), 1.2) << speed << " " << step;
    EXPECT_NEAR(run.Count("emitted"), 128 * speed * 0.5 / 0.01, 65) << "It is within half a layer.";
    EXPECT_NEAR(LevelOf(run), run.Count("count") * 1e-6 / (0.24 * 0.08), 0.005) << speed;
  }
}

TEST(PositionBased, APistonThatCrushesAClosedLiquidFailsTheRunByName) {
  for (const double speed : {0.02, 0.2, 1.0}) {
    Simulation run = Coupled("dt: 0.02, ", Domain({0.1, 0.1, 0.3}), Water({}, {0.1, 0.1, 0.1}), "bodies: [",
                             Piston(0.3, speed), "]");
    const std::string failure = run.Try(static_cast<int>(1 / speed));
    EXPECT_THAT(failure, HasSubstr("crushed. Give it an opening, or stop the body \"ram\"")) << speed;
    EXPECT_THAT(failure, Not(HasSubstr("Lower dt")));
  }
}

TEST(PositionBased, ACrushIsFoundBesideALargerOpenLiquid) {
  Simulation run =
      Coupled("dt: 0.02, ", Domain({0.6, 0.1, 0.3}), Water({}, {0.6, 0.1, 0.1}), "bodies: [{fixed: true, ",
              Block({0.02, 1, 1}), ", position: [0.11, 0, 0]}, ", Piston(0.1, 0.05), "]");
  EXPECT_THAT(run.Try(20), HasSubstr("stop the body \"ram\""));
}

TEST(PositionBased, AnEmitterThatCrushesAClosedLiquidIsNamed) {
  Simulation run = Coupled("dt: 0.02, ", Domain({0.1, 0.1, 0.3}),
                           Water({}, {0.1, 0.1, 0.1},
                                 "emitters: [{disc: {radius: 0.03}, position: [0, 0.05, 0.05], direction: "
                                 "[1, 0, 0], speed: 0.25}], "),
                           "bodies: [", Piston(0.3, 0), "]");
  EXPECT_THAT(run.Try(20), HasSubstr("stop liquids[0].emitters[0]"));
}

TEST(PositionBased, ALidThatFallsOntoItStopsButOneThatAMotorDrivesIsNamed) {
  const auto failure = [](const std::string& joints) {
    return Coupled("dt: 0.02, ", Domain({0.1, 0.1, 0.3}), Water({}, {0.1, 0.1, 0.1}), joints,
                   "bodies: [{name: lid, ", Block({0.099, 0.099, 0.05}),
                   ", position: [0.05, 0.05, 0.126], density: 8000}]")
        .Try(25);
  };
  EXPECT_EQ(failure(""), "");
  EXPECT_THAT(
      failure("joints: [{a: lid, slider: {axis: [0, 0, 1], motor: {speed: -0.05, max_force: 1e6}}}], "),
      HasSubstr("stop the body \"lid\""));
}

TEST(PositionBased, APistonWithAWayOutDoesNotFail) {
  for (const double side : {0.05, 0.07}) {
    Simulation run = Coupled("dt: 0.02, ", Domain({0.1, 0.1, 0.4}), Water({}, {0.1, 0.1, 0.1}), "bodies: [",
                             Piston(side, 0.2), "]");
    EXPECT_EQ(run.Try(23), "") << side;
  }
}

}  // namespace
}  // namespace orrery::test
