// Scenes with so many bodies or joints that the iterative solver has a part in them.
#include <random>

#include "tests/server/physics/rigid/bodies.h"

namespace orrery::test {
namespace {

// Bodies that touch nothing, to follow a scene's own.
constexpr const char* kBystanders =
    "{shape: {sphere: {radius: 0.5}}, collision_mask: 0, position: [0, 0, -99], repeat: {counts: [300, 1, "
    "1], pitch: [2, 0, 0]}}]";

TEST(Crowds, SmallIslandsAreRightAmongManyBodies) {
  Simulation rider = Bodies(
      "bodies: [{shape: {box: {size: [0.2, 0.2, 0.1]}}, position: [0.3, 0, 0.05], velocity: [0, 0.9, 0], "
      "angular_velocity: [0, 0, 3]}, "
      "{shape: {cylinder: {radius: 1, length: 0.1}}, position: [0, 0, -0.05], kinematic: true, "
      "angular_velocity: [0, 0, 3]}, ",
      kBystanders);
  EXPECT_NEAR(Norm(rider.Step(300).Row("position") - Vec3{0, 0, 0.05}), 0.3, 0.003);

  Simulation seam = Bodies(
      "bodies: [{shape: {box: {size: [0.2, 0.2, 0.2]}}, position: [-0.53, 0, 0.1], velocity: [3, 0, 0], "
      "friction: 0}, "
      "{shape: {box: {size: [1, 2, 1]}}, position: [-0.5, 0, -0.5], fixed: true, repeat: {counts: [9, 1, 1], "
      "pitch: [1, 0, 0]}}, ",
      kBystanders);
  EXPECT_NEAR(seam.Step(120).Row("velocity").x, 3, 0.015);

  for (const double start : {-0.3379, -0.41, -0.5, -0.57}) {
    Simulation miss = Bodies(
        "gravity: [0, 0, 0], bodies: [{shape: {sphere: {radius: 0.2}}}, {shape: {sphere: {radius: 0.2}}, "
        "position: [",
        start, ", 0.405, 0], velocity: [10, 0, 0]}, ", kBystanders);
    EXPECT_EQ(Norm(miss.Step(9).Row("velocity")), 0) << start;
  }

  Simulation heavy = Bodies("ground: {}, bodies: [{", kCube, ", position: [0, 0, 0.5], mass: 1}, {", kCube,
                            ", position: [0.1, 0, 1.5], mass: 10000}, ", kBystanders);
  EXPECT_NEAR(heavy.Step(60).Row("position", 1).z, 1.5, 1e-4);

  Simulation roller = Bodies(
      "gravity: [0.00856, 0, -9.81], ground: {}, bodies: [{shape: {sphere: {radius: 0.5}}, position: [0, 0, "
      "0.5], velocity: [-0.02, 0, 0], angular_velocity: [0, -0.04, 0]}, ",
      kBystanders);
  EXPECT_NEAR(roller.Step(600).Row("position").x, 0.1057, 0.002);

  Simulation rest =
      Bodies("ground: {}, bodies: [{", kCube,
             ", position: [0, 0, 0.6], repeat: {counts: [1, 1, 3], pitch: [0, 0, 1.1]}}, ", kBystanders);
  EXPECT_EQ(rest.Step(180).Count("asleep"), 3);
}

TEST(Crowds, AHundredRidersKeepTheirRadiiOnADrivenTable) {
  std::string riders;
  for (int i = 0; i < 100; ++i) {
    const Vec3 place = {0.3 * (i % 10) - 1.35, 0.3 * std::floor(i / 10.0) - 1.35, 0.05};
    absl::StrAppend(&riders, "{shape: {box: {size: [0.2, 0.2, 0.1]}}, position: ", Text(place),
                    ", velocity: ", Text(Cross({0, 0, 1.3}, place)), ", angular_velocity: [0, 0, 1.3]}, ");
  }
  Simulation run = Bodies("bodies: [", riders,
                          "{name: table, shape: {cylinder: {radius: 2.5, length: 0.1}}, position: [0, 0, "
                          "-0.05], angular_velocity: [0, 0, 1.3]}], "
                          "joints: [{a: table, hinge: {axis: [0, 0, 1], motor: {speed: 1.3}}}]");
  const std::vector<Vec3> start = run.Rows("position"), end = run.Step(300).Rows("position");
  for (size_t i = 0; i < 100; ++i) EXPECT_NEAR(Norm(end[i]) / Norm(start[i]), 1, 0.01) << i;
  EXPECT_LT(run.Count("max_joint_error"), 1e-9);
}

TEST(Crowds, ADenseElasticGasKeepsItsEnergyAtAnyDt) {
  for (const int rate : {60, 600, 6000}) {
    std::mt19937 random(3);
    std::normal_distribution<double> speed(0, 2);
    std::string bodies;
    for (int i = 0; i < 343; ++i) {
      const Vec3 place = Vec3{i % 7 + 0.5, std::floor(i % 49 / 7.0) + 0.5, std::floor(i / 49.0) + 0.5} / 7;
      absl::StrAppend(&bodies, "{shape: {sphere: {radius: 0.06}}, restitution: 1, friction: 0, position: ",
                      Text(place), ", velocity: ", Text({speed(random), speed(random), speed(random)}), "},");
    }
    Simulation run =
        Bodies("dt: ", 1.0 / rate,
               ", gravity: [0, 0, 0], domain: {min: [0, 0, 0], max: [1, 1, 1]}, bodies: [", bodies, "]");
    const double energy = run.Energy();
    EXPECT_NEAR(run.Step(std::min(2 * rate, 1500)).Energy() / energy, 1, 0.002) << rate;
    EXPECT_LT(run.Count("max_penetration"), 0.03) << rate;
  }
}

TEST(Crowds, AnArmWithALightWristStandsOnAPileAndStirsIt) {
  const std::string scene =
      "domain: {min: [0, 0, 0], max: [1.21, 1.21, 3], friction: 0.5}, bodies: [{name: ram, shape: {box: "
      "{size: [0.1, 0.1, 0.4]}}, position: [0.6, 0.6, 0.7], mass: 30}, "
      "{name: wrist, shape: {box: {size: [0.3, 0.3, 0.04]}}, position: [0.6, 0.6, 0.43], mass: 0.03}, "
      "{shape: {box: {size: [0.2, 0.2, 0.1]}}, position: [0.105, 0.105, 0.05], repeat: {counts: [6, 6, 4], "
      "pitch: [0.2, 0.2, 0.1]}}], "
      "joints: [{a: ram, slider: {axis: [0, 0, 1]}}, {name: twist, a: wrist, b: ram, hinge: {axis: [0, 0, "
      "1]}}]";
  Simulation run = Bodies("rigid: {sleep: false}, ", scene);
  for (int step = 0; step < 90; ++step) ASSERT_GT(run.Step().Row("position", 1).z, 0.416) << step;
  EXPECT_NEAR(run.Row("position", 1).z, 0.42, 0.001);
  EXPECT_NEAR(run.Row("contact_force", 1).z, 30.03 * kG, 3);
  ASSERT_EQ(run.Command("drive_joint {joint: 'twist' motor_speed: 2 motor_effort: 100}"), "");
  EXPECT_NEAR(run.Step(60).All("joint_position")[1], 2, 0.02);
  EXPECT_LT(run.Count("max_joint_error"), 1e-9);
  const ScenePlan plan = PlanOfFields(scene);
  EXPECT_EQ(Simulation(plan, 1).Step(20).Hash(), Simulation(plan, 3).Step(20).Hash());
}

TEST(Crowds, OneBouncingBallAmongManyStackedBoxesRuns) {
  Simulation run = Bodies(
      "ground: {}, bodies: [{shape: {sphere: {radius: 0.1}}, position: [-3, 0, 1.1], restitution: 0.5}, {",
      kCube, ", position: [0, 0, 0.5], repeat: {counts: [5, 5, 3], pitch: [1, 1, 1]}}]");
  EXPECT_NEAR(run.Step(41).Row("position").z, 0.35, 0.001);
}

TEST(Crowds, ANetOfJointsHangsTogether) {
  constexpr int kSide = 30;
  std::string joints;
  for (int i = 0; i < kSide * kSide; ++i) {
    const Vec3 place = {0.2 * (i % kSide), 0.2 * std::floor(1.0 * i / kSide), 0};
    absl::StrAppendFormat(&joints, "{a: 'n[%d]', b: '%s', anchor: %s, ball: {}},", i,
                          i % kSide > 0 ? absl::StrCat("n[", i - 1, "]") : "", Text(place - Vec3{0.1, 0, 0}));
    if (i >= kSide)
      absl::StrAppendFormat(&joints, "{a: 'n[%d]', b: 'n[%d]', anchor: %s, ball: {}},", i, i - kSide,
                            Text(place - Vec3{0, 0.1, 0}));
  }
  Simulation run = Bodies(
      "bodies: [{name: n, shape: {sphere: {radius: 0.08}}, repeat: {counts: [30, 30, 1], pitch: [0.2, 0.2, "
      "0]}}], joints: [",
      joints, "]");
  for (int step = 0; step < 150; ++step) ASSERT_LT(run.Step().Count("max_joint_error"), 0.01);
  EXPECT_LT(run.Energy(), 0);
}

TEST(Crowds, ABallRollsSlowlyOnAPileThatIsStill) {
  Simulation run = Bodies(
      "gravity: [0.00856, 0, -9.81], ground: {}, bodies: [{shape: {sphere: {radius: 0.5}}, position: [4.5, "
      "4.5, 2], velocity: [-0.02, 0, 0], angular_velocity: [0, -0.04, 0]}, "
      "{shape: {box: {size: [9, 9, 0.5]}}, position: [4.5, 4.5, 1.25]}, {",
      kCube, ", position: [0.5, 0.5, 0.5], repeat: {counts: [9, 9, 1], pitch: [1.01, 1.01, 0]}}]");
  EXPECT_NEAR(run.Step(600).Row("position").x - 4.5, 0.1057, 0.01);
}

}  // namespace
}  // namespace orrery::test
