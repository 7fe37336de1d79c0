// Sensors against closed forms, in both solvers. The families have the IMU and the touch of a robot's feet.
#include "tests/server/physics/rigid/bodies.h"

namespace orrery::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

class Sensors : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, Sensors, testing::Values("", "articulations: [{}], "),
                         [](const auto& info) { return info.index == 0 ? "General" : "Lanes"; });

TEST_P(Sensors, RaysMeasureDistancesAndPassThroughTheirOwnBody) {
  Simulation run = Bodies(
      GetParam(),
      "gravity: [0, 0, 0], ground: {}, bodies: [{name: a, position: [0, 0, 2], velocity: [0, 0, 1], ", kCube,
      "}, {fixed: true, position: [5, 0, 3], shape: {sphere: {radius: 1}}}], sensors: [{name: s, range: "
      "{body: a, ",
      "position: [-1, 0, 0], max_distance: 20, rays: [[1, 0, 0], [0, 0, -2], [-1, 0, -1], [0, 0, 1]]}}]");
  EXPECT_THAT(run.Step(60).Group(1).All("s"),
              Pointwise(DoubleNear(1e-6), {5.0, 3.0, 3 * std::sqrt(2), 20.0}));
}

TEST_P(Sensors, ADepthImageStartsAtItsTopLeft) {
  Simulation run = Bodies(GetParam(), "ground: {}, bodies: [{name: a, position: [0, 0, 2], ", kCube,
                          "}, {fixed: true, position: [3.5, 3, 3.5], shape: {box: {size: [1, 5, 3]}}}], ",
                          "sensors: [{name: s, depth: {body: a, size: [3, 2], degrees: 90}}]");
  EXPECT_THAT(run.Group(1).All("s"), Pointwise(DoubleNear(1e-6), {3.0, 100.0, 100.0, 4.0, 4.0, 4.0}));
}

TEST_P(Sensors, TouchZonesShareTheWeightByTheLever) {
  Simulation run =
      Bodies(GetParam(),
             "ground: {}, bodies: [{name: a, mass: 4, center_of_mass: [0.5, 0, 0], position: [0, 0, 0.1], ",
             "rotation: {axis: [0, 0, 1], degrees: 30}, shape: {compound: {parts: [{position: [1, 0, 0], "
             "shape: {sphere: {radius: 0.1}}}, ",
             "{position: [-1, 0, 0], shape: {sphere: {radius: 0.1}}}]}}}], sensors: [{name: all, touch: "
             "{body: a}}, ",
             "{name: toe, touch: {body: a, position: [1, 0, 0], zone: {sphere: {radius: 0.1}}}}]");
  for (const int steps : {5, 120}) {
    EXPECT_NEAR(run.Step(steps).Group(1)["all"], 4 * kG, 0.01);
    EXPECT_NEAR(run["toe"], 3 * kG, 0.01);
    if (*GetParam() == 0) continue;
    EXPECT_THAT(run.Group(0).All("contact_wrench"),
                Pointwise(DoubleNear(0.01), {0.0, 0.0, 4 * kG, 0.0, 0.0, 0.0}));
  }
}

TEST_P(Sensors, AWristReadsTheWeightAndTheMomentOfItsTool) {
  Simulation run = Bodies(
      GetParam(), "bodies: [{name: hand, mass: 1, ", kCube,
      "}, {name: tool, mass: 2, attached_to: hand, position: [1, 0, 0], ", "center_of_mass: [0.3, 0, 0], ",
      kCube, "}], joints: [{name: j, a: hand, slider: {axis: [0, 0, 1]}}], sensors: [",
      "{name: wrist, force_torque: {body: tool, rotation: {axis: [1, 0, 0], degrees: 90}}}, ",
      "{name: lift, encoder: {joint: j}, entries: [1, 0], scale: 2}]");
  ASSERT_EQ(run.Command("drive_joint {joint: 'j' effort: 60} steps: 60"), "");
  EXPECT_THAT(run.Step(60).Group(1).All("wrist"),
              Pointwise(DoubleNear(1e-6), {0.0, 40.0, 0.0, 0.0, 0.0, 12.0}));
  EXPECT_THAT(run.All("lift"), Pointwise(DoubleNear(1e-6), {2 * (20 - kG), 20 - kG}));
  ASSERT_EQ(run.Command("remove_body {body: 'hand'}"), "");
  EXPECT_TRUE(std::isnan(run["wrist"]));
  EXPECT_TRUE(std::isnan(run.Step()["lift"]));
}

TEST_P(Sensors, AnImuReadsNothingInFreeFallAndGravityOnTheGround) {
  Simulation run = Bodies(GetParam(), "ground: {}, bodies: [{name: a, position: [0, 0, 1], ", kCube,
                          "}], sensors: [{name: s, imu: {body: a}, entries: [0, 1, 2]}]");
  EXPECT_LT(Norm(run.Step(5).Group(1).Row("s")), 1e-9);
  for (const int steps : {25, 200}) EXPECT_LT(Norm(run.Step(steps).Row("s") - Vec3{0, 0, kG}), 0.01);
}

}  // namespace
}  // namespace orrery::test
