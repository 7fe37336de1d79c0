// Properties that commands change, contact rules, attachments and the medium. Each runs with no articulation,
// and with one, so in both solvers.
#include "tests/server/physics/rigid/bodies.h"

namespace orrery::test {
namespace {

constexpr std::array kSolvers = {"", "articulations: [{}], "};

// How far the first body slides from 2 m/s, as a coefficient of friction.
double SlidingFriction(Simulation& run, double gravity = kG) {
  return 4 / (2 * gravity * run.Step(120).Row("position").x);
}

constexpr const char* kSled =
    "name: sled, position: [0, 0, 0.05], velocity: [2, 0, 0], shape: {compound: {parts: ["
    "{name: left, position: [0, 0.5, 0], shape: {box: {size: [1, 0.2, 0.1]}}}, "
    "{name: right, position: [0, -0.5, 0], shape: {box: {size: [1, 0.2, 0.1]}}}]}}";

TEST(Properties, FrictionAndGravityChange) {
  for (const char* solver : kSolvers) {
    Simulation run = Bodies(solver, "ground: {friction: 0.5}, bodies: [{", kSled, "}]");
    ASSERT_EQ(
        run.Command("set_properties {bodies: 'sled' frictions: 0.08 friction_scale: 2 gravity: [0, 0, -5]}"),
        "");
    EXPECT_NEAR(SlidingFriction(run, 5), 0.4, 0.004) << solver;
  }
}

TEST(Properties, MassAndGainsChange) {
  for (const char* solver : kSolvers) {
    Simulation run =
        Bodies(solver, "dt: 0.1, bodies: [{name: a, mass: 1, ", kCube,
               "}], joints: [{name: j, a: a, slider: {axis: [0, 0, -1], actuator: {stiffness: 1}}}]");
    ASSERT_EQ(
        run.Command(
            "set_properties {bodies: 'a' masses: 3 joints: 'j' armatures: 1 stiffnesses: 100 dampings: 30 "
            "actuator_stiffnesses: 300 actuator_dampings: 50}"),
        "");
    // It is critically damped at 10 rad/s.
    EXPECT_NEAR(run.Step(2)["joint_position"] / (3 * kG / 400), 1 - 3 * std::exp(-2), 2e-3) << solver;
    EXPECT_EQ(run["mass"], 3);
    EXPECT_NEAR(run["inertia"], 0.5, 1e-12);
  }
}

TEST(Properties, GravityStaysWhereOtherMatterFeelsIt) {
  Simulation run =
      Bodies("bodies: [{", kCube, "}], point_masses: [{name: p, points: [{position: [0, 0, 5]}]}]");
  EXPECT_THAT(run.Command("set_properties {gravity: [0, 0, -1]}"),
              testing::HasSubstr("nothing but the bodies"));
}

TEST(ContactRules, TheLastRuleSetsTheFrictionOfEachPart) {
  for (const char* solver : kSolvers) {
    const std::string scene = absl::StrCat(
        solver, "ground: {}, bodies: [{", kSled, "}], contact_rules: [",
        "{a: [sled], ground: true, friction: 0.9}, {a: [left, right], ground: true, friction: 0.3}]");
    Simulation run = Bodies(scene), rougher = Bodies(scene);
    EXPECT_NEAR(SlidingFriction(run), 0.3, 0.003) << solver;
    ASSERT_EQ(rougher.Command("set_properties {bodies: 'sled' frictions: 2}"), "");
    EXPECT_NEAR(SlidingFriction(rougher), 0.6, 0.006) << solver;
  }
}

TEST(ContactRules, TheyOverruleMasksAndJoints) {
  for (const char* solver : kSolvers) {
    Simulation run =
        Bodies(solver, "ground: {}, bodies: [{name: base, fixed: true, position: [0, 0, 0.5], ", kCube,
               "}, {name: lid, collision_mask: 0, position: [0, 0, 2], ", kCube,
               "}, {name: ghost, position: [3, 0, 0.5], ", kCube,
               "}], joints: [{a: lid, b: base, slider: {axis: [0, 0, 1]}}], contact_rules: [",
               "{a: [lid], b: [base], collide: true}, {a: [ghost], ground: true, collide: false}]");
    EXPECT_NEAR(run.Step(60).Row("position", 1).z, 1.5, 2e-3) << solver;
    EXPECT_NEAR(run.Row("position", 2).z, 0.5 - kG / 2, 1e-6) << solver;
  }
}

TEST(Attachments, ABodyGoesWithItsBaseAndHasNoRowAmongTheJoints) {
  for (const char* solver : kSolvers) {
    Simulation run = Bodies(
        solver, "bodies: [{name: tool, mass: 3, attached_to: hand, position: [0.5, 0, 0], ", kCube,
        "}, {name: hand, mass: 1, ", kCube, "}], joints: [{name: j, a: hand, slider: {axis: [1, 0, 0]}}]");
    ASSERT_EQ(run.Command("drive_joint {joint: 'j' effort: 8} steps: 60"), "");
    EXPECT_NEAR(run.Step(60).Row("position").x, 1.5, 1e-9) << solver;
    EXPECT_EQ(run.All("joint_position").size(), 1);
  }
}

TEST(Medium, ABodySlowsByStokessLaw) {
  for (const char* solver : kSolvers) {
    for (const double viscosity : {0.1, 30.0}) {
      const double rate = 3 * kPi * viscosity;
      Simulation run =
          Bodies(solver, "dt: ", 0.1 / rate,
                 ", gravity: [0, 0, 0], rigid: {medium: {wind: [0, 2, 0], viscosity: ", viscosity,
                 "}}, bodies: [{mass: 1, velocity: [1, 2, 0], angular_velocity: [0, 0, 1], ", kCube, "}]");
      EXPECT_NEAR(run.Step(10).Row("velocity").x / std::exp(-1), 1, 0.01) << solver;
      EXPECT_NEAR(run.Row("velocity").y, 2, 1e-9);
      EXPECT_NEAR(run.Row("angular_velocity").z / std::exp(-2), 1, 0.025) << solver;
    }
  }
}

TEST(Medium, ABodyFallsAtItsTerminalSpeed) {
  for (const char* solver : kSolvers) {
    Simulation run = Bodies(
        solver, "rigid: {medium: {density: 1.2}}, bodies: [{mass: 1, shape: {box: {size: [1, 0.5, 0.1]}}}]");
    const double speed = std::sqrt(2 * kG / (1.2 * 0.5));
    for (const int steps : {30, 300}) {
      run.Step(steps);
      EXPECT_NEAR(-run.Row("velocity").z / speed, std::tanh(kG * run.time() / speed), 1e-3) << solver;
    }
  }
}

}  // namespace
}  // namespace orrery::test
