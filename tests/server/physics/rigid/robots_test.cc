// Articulations, their commands, and the lanes that step them.
#include <random>

#include "server/world/model.h"
#include "tests/server/physics/rigid/bodies.h"
#include "tests/support/every_target.h"
#include "tests/support/snapshots.h"

namespace orrery::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

// Two carts of 2 kg on rails, of which the second has an actuator. `others` are further bodies.
Simulation Carts(const std::string& articulation, const std::string& others = "") {
  return Bodies(
      "dt: 0.1, bodies: [{name: a, mass: 2, ", kCube, "}, {name: b, mass: 2, position: [0, 3, 0], ", kCube,
      "}, ", others,
      "], joints: [{name: x, a: a, slider: {axis: [1, 0, 0]}}, {name: y, a: b, slider: {axis: [1, 0, 0], "
      "actuator: {stiffness: 200, damping: 40}}}], articulations: [",
      articulation, "]");
}

// With this among its bodies, the general solver has the scene.
constexpr const char* kKinematicBody = "{kinematic: true, collision_mask: 0, shape: {sphere: {radius: 1}}}";

class InBothSolvers : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, InBothSolvers, testing::Values("", kKinematicBody),
                         [](const auto& info) { return info.index == 0 ? "Lanes" : "General"; });

TEST_P(InBothSolvers, ControlsAndEffortsHoldUntilTheyAreSetAgain) {
  Simulation run = Carts("{name: r}", GetParam());
  ASSERT_EQ(run.Command("drive_robot {robot: 'r' controls: [4, 0.5]}"), "");
  EXPECT_THAT(run.Step(20).All("qpos"), Pointwise(DoubleNear(1e-4), {4.0, 0.5}));
  ASSERT_EQ(run.Command("drive_robot {efforts: [-4, 20]}"), "");
  EXPECT_THAT(run.Step(20).All("qpos"), Pointwise(DoubleNear(1e-4), {12.0, 0.6}));
  EXPECT_THAT(run.All("control"), ElementsAre(4, 0.5));
  EXPECT_THAT(run.All("actuator_effort"), Pointwise(DoubleNear(1e-3), {0.0, 0.0}));
}

TEST_P(InBothSolvers, ControlsAreClampedScaledAndAdded) {
  Simulation run =
      Carts("{controls: [{joint: x, gain: 3, offset: 1, max: 1}, {joint: x, initial: 2}]}", GetParam());
  EXPECT_NEAR(run.Step(10)["qvel"], 1.5, 1e-9);
  ASSERT_EQ(run.Command("drive_robot {controls: [5, -10]}"), "");
  EXPECT_NEAR(run.Step(10)["qvel"], 1.5 - 3, 1e-9);
}

TEST_P(InBothSolvers, AKeyframeSetsPositionsVelocitiesAndControls) {
  Simulation run =
      Carts("{keyframes: [{name: go, qpos: [1, 2], qvel: [3, 0], controls: [0, 2]}]}", GetParam());
  ASSERT_EQ(run.Step().Command("set_robot {keyframe: 'go'}"), "");
  EXPECT_THAT(run.Step(10).All("qpos"), Pointwise(DoubleNear(1e-9), {4.0, 2.0}));
  EXPECT_NEAR(run.Row("position", 1).x, 2, 1e-9);
}

TEST_P(InBothSolvers, AFreeBaseTakesItsPoseAndItsSpinInItsOwnAxes) {
  Simulation run =
      Bodies("dt: 0.1, gravity: [0, 0, 0], articulations: [{}], bodies: [{center_of_mass: [0.2, 0, 0], ",
             kCube, "}, ", GetParam(), "]");
  ASSERT_EQ(run.Command("set_robot {qpos: [1, 2, 3, 2, 0, 0, 2] qvel: [0, 0, 1, 0, 3, 0]}"), "");
  const double root = std::sqrt(0.5);
  EXPECT_THAT(run.All("qpos"), Pointwise(DoubleNear(1e-12), {1.0, 2.0, 3.0, root, 0.0, 0.0, root}));
  EXPECT_THAT(run.All("qvel"), Pointwise(DoubleNear(1e-12), {0.0, 0.0, 1.0, 0.0, 3.0, 0.0}));
  EXPECT_LT(Norm(run.Row("center_of_mass") - Vec3{1, 2.2, 3}), 1e-12);
  EXPECT_LT(Norm(run.Row("angular_velocity") - Vec3{-3, 0, 0}), 1e-12);
  EXPECT_LT(Norm(run.Row("velocity") - Vec3{0, 0, 0.4}), 1e-12);
}

TEST_P(InBothSolvers, TheDerivativesOfALinearStepAreItsMatrices) {
  Simulation run = Carts("{}", GetParam());
  const std::string hash = run.Hash();
  // The second cart is critically damped at 10 rad/s.
  const double decay = std::exp(-1);
  EXPECT_THAT(run.All("state_derivative"),
              Pointwise(DoubleNear(2e-3), std::vector<double>{1, 0, 0.1, 0, 0, 2 * decay, 0, 0.1 * decay, 0,
                                                              0, 1, 0, 0, -10 * decay, 0, 0}));
  EXPECT_THAT(
      run.All("control_derivative"),
      Pointwise(DoubleNear(2e-3), std::vector<double>{0.0025, 0, 0, 1 - 2 * decay, 0.05, 0, 0, 10 * decay}));
  EXPECT_THAT(run.All("mass_matrix"), Pointwise(DoubleNear(1e-12), {2.0, 0.0, 0.0, 2.0}));
  EXPECT_EQ(run.Hash(), hash);
}

TEST_P(InBothSolvers, AnEffortOrAPushLastsForItsSteps) {
  for (const char* command :
       {"drive_joint {joint: 'x' effort: 4} steps: 5", "push_body {body: 'a' force: [4, 0, 0]} steps: 5"}) {
    Simulation run = Carts("{}", GetParam());
    ASSERT_EQ(run.Command(command), "");
    EXPECT_NEAR(run.Step(3)["qvel"], 0.6, 1e-9) << command;
    EXPECT_NEAR(run.Step(7)["qvel"], 1, 1e-9) << command;
  }
}

TEST_P(InBothSolvers, ARobotAtRestSleepsAndACommandWakesIt) {
  Simulation run = Carts("{}", GetParam());
  EXPECT_EQ(run.Step(20).Count("asleep"), 2);
  ASSERT_EQ(run.Command("drive_robot {controls: [2, 0]}"), "");
  EXPECT_NEAR(run.Step(10)["qvel"], 1, 1e-9);
}

TEST(Robots, AHeldPushEndsWithItsBodyAndItsImpulseActsOnce) {
  Simulation run = Carts("{}");
  ASSERT_EQ(run.Command("push_body {body: 'a' force: [2, 0, 0] impulse: [2, 0, 0]} steps: 100 | push_body "
                        "{body: 'b' force: [1, 0, 0]} steps: 100"),
            "");
  ASSERT_EQ(run.Step(5).Command("remove_body {body: 'b'}"), "");
  EXPECT_NEAR(run.Step(5).Row("velocity").x, 2, 1e-9);
  EXPECT_TRUE(std::isnan(run["qpos"]));
  EXPECT_THAT(run.Command("set_robot {qvel: [0, 0]}"), HasSubstr("links has been removed"));
}

TEST(Robots, AHeldPushDoesNotPassToANewBodyOfTheSameName) {
  Simulation run = Bodies("dt: 0.1, gravity: [0, 0, 0], bodies: [{name: p, ", kCube, "}]");
  ASSERT_EQ(run.Command("push_body {body: 'p' force: [1000, 0, 0]} steps: 100"), "");
  ASSERT_EQ(run.Step().Command("remove_body {body: 'p'} | add_body {name: 'p' shape {sphere {radius: 1}}}"),
            "");
  EXPECT_EQ(Norm(run.Step(5).Row("velocity")), 0);
}

// The second cube hangs on the first by a joint that the articulation leaves out.
TEST_P(InBothSolvers, WhatHangsOnAnArticulationMovesWithIt) {
  Simulation run = Bodies("bodies: [{name: p, position: [1, 0, 2], ", kCube,
                          "}, {name: q, position: [3, 0, 2], ", kCube, "}, ", GetParam(),
                          "], joints: [{name: j, a: p, anchor: [0, 0, 2], hinge: {axis: [0, 1, 0]}}, {a: q, "
                          "b: p, anchor: [2, 0, 2], "
                          "hinge: {axis: [0, 1, 0]}}], articulations: [{coordinates: [{joint: j}]}]");
  ASSERT_EQ(run.Command("set_robot {qpos: 1}"), "");
  EXPECT_LT(Norm(run.Row("position", 1) - Vec3{3 * std::cos(1.0), 0, 2 - 3 * std::sin(1.0)}), 1e-9);
}

TEST_P(InBothSolvers, ATendonTakesNewGainsAndItsJointsEncoderReadsItsEffort) {
  Simulation run =
      Bodies("dt: 0.1, bodies: [{name: a, mass: 2, ", kCube, "}, ", GetParam(),
             "], joints: [{name: x, a: a, slider: {axis: [1, 0, 0]}}], tendons: [{name: t, terms: [{joint: "
             "x, coefficient: 2}]}], "
             "articulations: [{controls: [{tendon: t}]}], sensors: [{name: e, encoder: {joint: x}}]");
  ASSERT_EQ(
      run.Command("set_properties {joints: 't' stiffnesses: 50 dampings: 10} | drive_robot {controls: 5}"),
      "");
  EXPECT_THAT(run.Step(40).Group(1).All("e"), Pointwise(DoubleNear(1e-4), {0.05, 0.0, 10.0}));
}

TEST(Robots, TheContactImpulsesOfAllStepsAddUpToTheWeightsImpulse) {
  for (const double height : {0.9, 0.94, 0.98}) {
    Simulation run = Bodies("dt: 0.01, ground: {}, articulations: [{}], bodies: [{mass: 1, position: [0, 0, ",
                            height, "], ", kCube, "}]");
    double sum = 0;
    for (int step = 0; step < 50; ++step) {
      const std::vector<double> impulses = run.Step().All("contact_impulse");
      for (size_t i = 2; i < impulses.size(); i += 3) sum += impulses[i];
    }
    EXPECT_NEAR(sum, kG * 0.5, 0.01) << height;
  }
}

TEST(Robots, ASymmetricBodyLoadsItsCornersEvenly) {
  Simulation run =
      Bodies("ground: {}, articulations: [{}], bodies: [{mass: 1, position: [0, 0, 0.5], ", kCube, "}]");
  ASSERT_EQ(run.Step(10).Rows("contact_impulse").size(), 4);
  for (size_t corner = 1; corner < 4; ++corner)
    EXPECT_NEAR(run.Row("contact_impulse", corner).z / run.Row("contact_impulse").z, 1, 1e-3);
}

TEST(Robots, AFastDiscDoesNotPassThroughAThinTable) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> share(0, 1);
  for (int i = 0; i < 200; ++i) {
    const double degrees = 180 * share(random), height = 0.5 + share(random);
    Simulation run = Bodies(
        "articulations: [{}], bodies: [{shape: {cylinder: {radius: 0.05, length: 0.004}}, rotation: {axis: "
        "[1, 2, 0], degrees: ",
        degrees, "}, position: [0, 0, ", height,
        "], velocity: [0, 0, -100]}, {shape: {box: {size: [400, 400, 0.002]}}, fixed: true}]");
    EXPECT_GT(run.Step(3).Row("position").z, 0) << i;
  }
}

TEST(Robots, BadCommandsNameTheirFieldAndChangeNothing) {
  Simulation run = Carts("{name: carts}");
  const std::string hash = run.Hash();
  for (const auto& [command, words] : std::vector<std::pair<std::string, std::string>>{
           {"drive_robot {controls: 1}", "commands[1].drive_robot.controls: must have 2 numbers, not 1"},
           {"drive_robot {efforts: [1, nan]}", "efforts[1]: must be a finite number"},
           {"drive_robot {robot: 'cart'}", "no robot is called \"cart\". Did you mean \"carts\""},
           {"set_robot {qpos: [0, inf]}", "set_robot.qpos[1]"},
           {"set_robot {keyframe: 'home'}", "no keyframe is called"},
           {"set_properties {bodies: 'a' masses: -1}", "masses[0]: must be positive"},
           {"set_properties {joints: 'x' actuator_dampings: 1}", "has no actuator"},
           {"drive_joint {joint: 'x'} steps: 0", "commands[1].steps: must be from 1"}}) {
    EXPECT_THAT(run.Command("drive_robot {controls: [1, 1]} | " + command), HasSubstr(words));
    EXPECT_EQ(run.Hash(), hash) << command;
  }
  EXPECT_THAT(Bodies("bodies: [{", kCube, "}]").Command("drive_robot {}"),
              HasSubstr("the scene has no robot"));
}

TEST(Robots, BadScenesNameTheirField) {
  const std::string parts = absl::StrCat("bodies: [{name: a, ", kCube, "}, {name: b, ", kCube,
                                         "}], joints: [{name: x, a: a, b: b, hinge: {axis: [1, 0, 0]}}], ");
  for (const auto& [fields, words] : std::vector<std::pair<std::string, std::string>>{
           {"articulations: [{coordinates: [{joint: x}]}]", "coordinates[0]: hangs on nothing"},
           {"articulations: [{coordinates: [{body: a}, {body: b}, {joint: x}]}]",
            "coordinates[2]: closes a loop"},
           {"articulations: [{controls: [{joint: x, sets: target}]}]", "controls[0].sets: needs an actuator"},
           {"articulations: [{keyframes: [{name: k, qpos: [0, 0, 0, 0, 0, 0, 0, 0]}]}]",
            "qpos[3]: starts a quaternion"},
           {"articulations: [{name: r}, {name: r}]", "articulations[1].name"},
           {"tendons: [{name: t}]", "tendons[0].terms: is required"},
           {"tendons: [{name: t, terms: [{joint: y}]}]", "no joint is called"},
           {"contact_rules: [{a: [a], b: [c], collide: false}]", "b[0]: no body or part is called"},
           {"contact_rules: [{a: [a], ground: true}]", "needs collide or friction"},
           {"sensors: [{name: s}]", "sensors[0]: needs one of"},
           {"sensors: [{name: s, range: {body: a, rays: [0, 0, 0]}}]", "rays[0]"},
           {"sensors: [{name: s, depth: {body: a, size: [4, 4000]}}]", "size[1]: must be at most 2048"},
           {"sensors: [{name: s, imu: {body: a}, entries: [10]}]", "entries[0]: must be at most 9"},
           {"sensors: [{name: s, force_torque: {body: a}}]", "has no attached_to"}}) {
    EXPECT_THAT(std::string(PlanOfFields(parts, fields).status.message()), HasSubstr(words));
  }
}

TEST(Robots, AnOverlapGivesNoSpeed) {
  Simulation run = Bodies("ground: {}, articulations: [{}], bodies: [{", kCube, "}]");
  for (int step = 0; step < 60; ++step) EXPECT_LT(Norm(run.Step().Row("velocity")), 1e-2) << step;
  EXPECT_NEAR(run.Row("position").z, 0.5, 2e-3);
}

TEST(Robots, AHeavyLoadOnALightLinkIsCarried) {
  for (const double mass : {10.0, 1e3, 1e6}) {
    Simulation run = Bodies(
        "ground: {}, rigid: {sleep: false}, articulations: [{}], bodies: [{mass: 1, position: [0, 0, 0.5], ",
        kCube, "}, {position: [0.1, 0, 1.5], mass: ", mass, ", ", kCube,
        "}], joints: [{a: body0, slider: {axis: [0, 0, 1]}}]");
    EXPECT_NEAR(run.Step(120).Row("position", 1).z, 1.5, 3e-3) << mass;
    EXPECT_NEAR(run.Row("contact_force", 1).z / (mass * kG), 1, 0.005) << mass;
  }
}

class RobotsSideBySide : public OnEveryTarget {};
INSTANTIATE_TEST_SUITE_P(, RobotsSideBySide, EveryTarget(), [](const auto& info) { return info.param; });

// The copies differ in their states, controls and properties, so each lane has other contacts and other
// steps.
TEST_P(RobotsSideBySide, HaveTheBitsThatEachHasAlone) {
  constexpr int kCopies = 19;
  FixedCores core(1);
  Executor executor(core);
  const Model model(PlanScene(SnapshotScene("robots"), {1 << 30}), "");
  std::vector<std::unique_ptr<World>> alone, together;
  std::vector<World*> worlds;
  for (int i = 0; i < kCopies; ++i) {
    alone.push_back(model.NewWorld(nullptr, executor).value());
    worlds.push_back(together.emplace_back(model.NewWorld(nullptr, executor).value()).get());
  }
  std::mt19937 random(1);
  std::uniform_real_distribution<double> draw(-1, 1);
  int in_lanes = 0;
  for (int step = 0; step < 60; ++step) {
    for (int i = 0; i < kCopies; ++i) {
      google::protobuf::RepeatedPtrField<v1::Command> commands;
      v1::DriveRobot& drive = *commands.Add()->mutable_drive_robot();
      for (int control = 0; control < 3; ++control) drive.add_controls(draw(random));
      if (random() % 15 == 0) {
        v1::SetRobot& set = *commands.Add()->mutable_set_robot();
        for (int dof = 0; dof < 12; ++dof) set.add_qvel(3 * draw(random));
        v1::SetProperties& properties = *commands.Add()->mutable_set_properties();
        properties.add_bodies("foot");
        properties.add_masses(0.5 + 0.4 * draw(random));
        properties.set_friction_scale(std::max(1 + 2 * draw(random), 0.0));
      }
      Must(alone[i]->Apply(commands, executor));
      Must(together[i]->Apply(commands, executor));
    }
    World::StartStepsTogether(worlds, executor);
    for (int i = 0; i < kCopies; ++i) {
      Must(alone[i]->Step(executor));
      Must(together[i]->Step(executor));
      in_lanes += together[i]->steps_side_by_side() ? 1 : 0;
      // Only one of the two is read at each step, which must not matter either.
      const std::string hash = together[i]->Summary(executor).hash();
      if (step % 10 < 9) continue;
      ASSERT_EQ(hash, alone[i]->Summary(executor).hash()) << "step " << step << ", copy " << i;
    }
  }
  EXPECT_GT(in_lanes, 50 * kCopies);
}

}  // namespace
}  // namespace orrery::test
