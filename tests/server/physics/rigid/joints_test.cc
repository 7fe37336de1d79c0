#include "tests/server/physics/rigid/bodies.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

constexpr const char* kWeightless = "gravity: [0, 0, 0], ";

// A disc with a moment of 1 about Z, on a hinge with these fields.
Simulation Wheel(const std::string& hinge, double spin = 0) {
  return Bodies(
      "bodies: [{name: a, shape: {cylinder: {radius: 1, length: 0.2}}, mass: 2, angular_velocity: [0, 0, ",
      spin, "]}], joints: [{name: j, a: a, hinge: {axis: [0, 0, 1], ", hinge, "}}]");
}

TEST(Joints, AHingedRodKeepsItsPeriodAndItsSwing) {
  Comparison plot({.title = "Hinged rod",
                   .setup = "from 10° and from 90°, each 0.2 and 2 m long",
                   .against = "the period from the elliptic integral",
                   .x = "time / the exact period",
                   .y = "angle (°)"});
  for (const double degrees : {10.0, 90.0}) {
    for (int half = 0; half <= 6; ++half)
      plot.Reference("exact turning points", {{half / 2.0, half % 2 == 0 ? degrees : -degrees}},
                     Drawn::kDots);
    for (const double length : {0.2, 2.0}) {
      const double angle = degrees * kDegree, width = length / 20;
      Simulation run = Bodies("bodies: [{name: a, shape: {box: {size: ", Text({width, width, length}),
                              "}}, position: ", Text(-length / 2 * Vec3{std::sin(angle), 0, std::cos(angle)}),
                              ", rotation: {axis: [0, 1, 0], degrees: ", degrees,
                              "}}], joints: [{a: a, anchor: [0, 0, 0], hinge: {axis: [0, 1, 0]}}]");
      const double period = 4 * std::comp_ellint_1(std::sin(angle / 2)) *
                            std::sqrt((length * length / 3 + width * width / 12) / (kG * length / 2));
      std::vector<double> crossings;
      Curve swing = {{0, degrees}};
      for (double step = 1, before = angle; step <= 600; ++step) {
        const double now = angle + run.Step()["joint_position"];
        if (now * before < 0) crossings.push_back((step - now / (now - before)) / 60);
        before = now;
        if (step / 60 < 3.2 * period) swing.emplace_back(step / 60 / period, now / kDegree);
      }
      plot.Simulated(absl::StrCat(degrees, "°, ", length, " m"), swing);
      plot.ExpectNear(
          "error of the period",
          2 * (crossings.back() - crossings[0]) / static_cast<double>(crossings.size() - 1) / period - 1, 0,
          0.005, As::kPercent);
      plot.ExpectNear("change of the swing in 10 s",
                      std::acos(-run.Energy() / run.Count("mass") / kG / (length / 2)) / angle - 1, 0, 0.03,
                      As::kPercent);
    }
  }
}

TEST(Joints, AChainHoldsTogetherAndGainsNothing) {
  std::string joints;
  for (int i = 0; i < 30; ++i)
    absl::StrAppendFormat(&joints, "{a: 'c[%d]', b: '%s', anchor: [%g, 0, 20], ball: {}},", i,
                          i > 0 ? absl::StrCat("c[", i - 1, "]") : "", 0.5 * i);
  Simulation run =
      Bodies("ground: {}, joints: [", joints,
             "], bodies: [{name: c, shape: {capsule: {radius: 0.1, length: 0.3}}, position: [0.25, 0, 20], "
             "rotation: {axis: [0, 1, 0], degrees: 90}, repeat: {counts: [30, 1, 1], pitch: [0.5, 0, 0]}}]");
  const double energy = run.Energy();
  for (int step = 0; step < 600; ++step) {
    ASSERT_LT(run.Step().Count("max_joint_error"), 0.025);
  }
  EXPECT_LT(run.Energy(), energy);
}

TEST(Joints, AGyroscopePrecessesAtItsTorqueOverItsSpin) {
  Simulation run = Bodies(
      "bodies: [{name: a, shape: {cylinder: {radius: 0.2, length: 0.04}}, position: [0.1, 0, 0], rotation: "
      "{axis: [0, 1, 0], degrees: 90}, "
      "angular_velocity: [100, 0, 0.4905], velocity: [0, 0.04905, 0]}], joints: [{a: a, anchor: [0, 0, 0], "
      "ball: {}}]");
  Curve turns;
  for (int step = 1; step <= 180; ++step) {
    const Vec3 place = run.Step().Row("position");
    turns.emplace_back(step / 60.0, std::atan2(place.y, place.x));
  }
  const double rate = kG * 0.1 / (0.02 * 100);
  Comparison plot({.title = "Gyroscope",
                   .setup = "100 rad/s, on a ball joint",
                   .against = "precession at its torque over its angular momentum",
                   .x = "time (s)",
                   .y = "angle of precession (rad)"});
  plot.Simulated("Orrery", turns);
  plot.Reference("m·g·l·t / (I·ω)", {{0, 0}, {3, 3 * rate}});
  plot.ExpectNear("angle after 3 s, rad", turns.back().second, 3 * rate, 0.02);
  plot.ExpectNear("change of height, m", run.Row("position").z, 0, 0.003);
}

TEST(Joints, ANewtonsCradlePassesTheBlowOn) {
  std::string bodies, joints;
  for (int i = 0; i < 5; ++i) {
    absl::StrAppendFormat(&bodies,
                          "{shape: {sphere: {radius: 0.05}}, restitution: 1, friction: 0, position: %s},",
                          Text(i > 0 ? Vec3{0.1 * i, 0, -1} : Vec3{-0.6, 0, -0.8}));
    absl::StrAppendFormat(&joints, "{a: body%d, anchor: [%g, 0, 0], distance: {}},", i, 0.1 * i);
  }
  Simulation run = Bodies("bodies: [", bodies, "], joints: [", joints, "]");
  EXPECT_NEAR(run.Step(62).Row("position", 4).x, 1, 0.01);
  for (size_t i = 0; i < 4; ++i) EXPECT_LT(Norm(run.Row("velocity", i)), 0.03) << i;
}

TEST(Joints, ASliderRunsDownItsRailToItsStop) {
  Simulation run = Bodies("bodies: [{name: a, ", kCube,
                          "}], joints: [{a: a, anchor: [0, 2, 0], slider: {axis: [4, 0, -3], max: 4}}]");
  EXPECT_NEAR(run.Step(60)["joint_position"], 0.3 * kG, 2e-3);
  EXPECT_NEAR(run.Step(60)["joint_position"], 4, 1e-3);
  EXPECT_LT(run.Count("max_joint_error"), 1e-3);
}

TEST(Joints, MotorsKeepToTheirSpeedTorqueAndTarget) {
  Simulation speed = Wheel("motor: {speed: 6, max_torque: 2}");
  EXPECT_NEAR(speed.Step(60)["joint_speed"], 2, 0.01);
  EXPECT_NEAR(speed.Step(240)["joint_position"], 9 + 12, 0.03);
  Simulation target = Wheel("motor: {target_degrees: -400, max_torque: 20}");
  for (int step = 0; step < 180; ++step) ASSERT_GT(target.Step()["joint_position"], -401 * kDegree);
  EXPECT_NEAR(target["joint_position"], -400 * kDegree, 1e-3);
}

TEST(Joints, AMotorStallsOnTheGroundAndAtALimit) {
  Simulation arm = Bodies(
      "ground: {}, bodies: [{name: a, shape: {box: {size: [1, 0.1, 0.1]}}, position: [0.5, 0, 0.5]}], "
      "joints: [{a: a, anchor: [0, 0, 0.5], hinge: {axis: [0, 1, 0], motor: {speed: 1}}}]");
  for (int step = 0; step < 120; ++step) ASSERT_LT(arm.Step().Count("max_joint_error"), 0.01);
  EXPECT_NEAR(arm["joint_speed"], 0, 0.02);
  EXPECT_NEAR(Wheel("max_degrees: 30, motor: {target_degrees: 90}").Step(60)["joint_position"], 30 * kDegree,
              1e-3);
  EXPECT_NEAR(Wheel("max_degrees: 30, motor: {speed: 5}").Step(60)["joint_position"], 30 * kDegree, 1e-3);
}

TEST(Joints, SpringsDampersFrictionAndLimitsFollowTheirClosedForms) {
  EXPECT_NEAR(Wheel("stiffness: 25", 5).Step(300)["joint_position"], std::sin(25), 0.005);
  EXPECT_NEAR(Wheel("stiffness: 25, damping: 6", 4).Step(20)["joint_position"],
              std::exp(-1) * std::sin(4.0 / 3), 0.01);
  EXPECT_NEAR(Wheel("stiffness: 1e9, rest_degrees: 30").Step(30)["joint_position"], 30 * kDegree, 1e-3);
  EXPECT_NEAR(Wheel("friction: 2", 4).Step(180)["joint_position"], 4, 0.01);
  EXPECT_NEAR(Wheel("min_degrees: -200, max_degrees: 10", -9).Step(60)["joint_position"], -200 * kDegree,
              1e-3);
}

TEST(Joints, ARopeIsSlackUntilItIsTautAndASpringHangsByHookesLaw) {
  const auto hung = [](const char* fields) {
    return Bodies(
        "bodies: [{name: a, shape: {sphere: {radius: 0.1}}, mass: 2, position: [0, 0, -1]}], joints: [{a: a, "
        "anchor: [0, 0, 0], distance: {",
        fields, "}}]");
  };
  Simulation rope = hung("max: 3");
  EXPECT_NEAR(rope.Step(30)["joint_position"], 1 + kG / 8, 1e-4);
  EXPECT_NEAR(rope.Step(60)["joint_position"], 3, 1e-3);
  EXPECT_NEAR(hung("stiffness: 100, damping: 20").Step(180)["joint_position"], 1 + 0.02 * kG, 1e-3);
}

TEST(Joints, ABallJointKeepsInsideItsConeAndTwist) {
  const auto arm = [](const char* fields, const Vec3& spin) {
    return Bodies(kWeightless,
                  "bodies: [{name: a, shape: {sphere: {radius: 0.5}}, mass: 10, angular_velocity: ",
                  Text(spin), "}], joints: [{a: a, ball: {", fields, "}}]");
  };
  const auto angle = [](Simulation& run) { return 2 * std::acos(run.All("quaternion")[0]); };
  EXPECT_NEAR(angle(arm("cone_degrees: 40", {2, -3, 0}).Step(60)), 40 * kDegree, 0.005);
  EXPECT_NEAR(arm("twist_degrees: 25", {0, 0, -3}).Step(60)["joint_position"], -25 * kDegree, 0.005);
  EXPECT_NEAR(angle(arm("damping: 3", {1, 2, 2}).Step(240)), 1, 0.02);
  EXPECT_NEAR(angle(arm("stiffness: 9", {1, 2, 2}).Step(30)), std::sin(1.5), 0.01);
}

TEST(Joints, AMotorDrivesACartAtItsWheelsSpeed) {
  std::string joints;
  for (int i = 0; i < 4; ++i)
    absl::StrAppendFormat(
        &joints, "{a: 'wheel[%d]', b: cart, hinge: {axis: [0, 1, 0], motor: {speed: 10, max_torque: 50}}},",
        i);
  Simulation run =
      Bodies("ground: {}, joints: [", joints,
             "], bodies: [{name: cart, shape: {box: {size: [1.4, 0.8, 0.1]}}, position: [0, 0, 0.2]}, "
             "{name: wheel, shape: {cylinder: {radius: 0.2, length: 0.1}}, position: [-0.5, -0.4, 0.2], "
             "rotation: {axis: [1, 0, 0], degrees: 90}, "
             "repeat: {counts: [2, 2, 1], pitch: [1, 0.8, 0]}}]");
  EXPECT_LT(Norm(run.Step(180).Row("velocity") - Vec3{2, 0, 0}), 0.005);
}

TEST(Joints, ARodThatStartsTooShortGivesNoSpeed) {
  Simulation run = Bodies(kWeightless,
                          "bodies: [{name: a, shape: {sphere: {radius: 0.1}}, position: [1, 0, 0]}], joints: "
                          "[{a: a, anchor: [0, 0, 0], distance: {length: 2}}]");
  EXPECT_NEAR(run.Step(30)["joint_position"], 2, 1e-6);
  EXPECT_LT(Norm(run.Row("velocity")), 1e-6);
}

TEST(Joints, AnActuatorFollowsItsTargetsWithinItsEffort) {
  Simulation run = Wheel("armature: 1, actuator: {stiffness: 800, damping: 80, max_effort: 4}");
  ASSERT_EQ(run.Command("drive_joint {joint: 'j' motor_target: 3}"), "");
  EXPECT_NEAR(run.Step(30)["joint_speed"], 4 / 2.0 * 0.5, 1e-6);
  ASSERT_EQ(run.Command("drive_joint {joint: 'j' motor_target: 1 motor_speed: -2 motor_effort: 1000}"), "");
  EXPECT_NEAR(run.Step(120)["joint_position"], 1 - 2 * 80 / 800.0, 1e-6);
}

TEST(Joints, ARotorResistsAPushAndCountsInTheEnergy) {
  Simulation run = Wheel("armature: 3");
  ASSERT_EQ(run.Command("push_body {body: 'a' angular_impulse: [5, 0, 8]}"), "");
  EXPECT_LT(Norm(run.Row("angular_velocity") - Vec3{0, 0, 2}), 1e-12);
  EXPECT_NEAR(run.Step(5).Count("kinetic_energy"), 8, 1e-9);
}

// Two frames of next to no mass make a universal joint, on which the ball swings in a cone.
TEST(Joints, MasslessFramesPassTheirLoadOn) {
  const double rate = std::sqrt(kG / 0.8);
  Simulation run =
      Bodies("bodies: [{shape: {sphere: {radius: 1e-4}}, mass: 50, position: [0.6, 0, -0.8], velocity: [0, ",
             0.6 * rate, ", 0], angular_velocity: [0, 0, ", rate,
             "]}, "
             "{name: frame, shape: {sphere: {radius: 0.02}}, mass: 1e-12, collision_mask: 0}], "
             "joints: [{a: frame, hinge: {axis: [1, 0, 0]}}, {a: body0, b: frame, anchor: [0, 0, 0], hinge: "
             "{axis: [0, 1, 0]}}]");
  EXPECT_LT(
      Norm(run.Step(180).Row("position") - Vec3{0.6 * std::cos(3 * rate), 0.6 * std::sin(3 * rate), -0.8}),
      1e-4);
  EXPECT_NEAR(run.Row("joint_force").z, 50 * kG, 0.05);
}

TEST(Joints, DampersAndActuatorsAreStableBesideALightParent) {
  for (const char* drive : {"damping: 0.1", "actuator: {stiffness: 100, damping: 10}"}) {
    for (const double mass : {1e-12, 1e-3}) {
      Simulation run = Bodies("bodies: [{shape: {sphere: {radius: 0.01}}, collision_mask: 0, mass: ", mass,
                              "}, {shape: {sphere: {radius: 0.05}}, mass: 1, position: [1, 0, 0]}], "
                              "joints: [{a: body0, hinge: {axis: [0, 1, 0]}}, {a: body1, b: body0, anchor: "
                              "[0, 0, 0], hinge: {axis: [0, 1, 0], ",
                              drive, "}}]");
      EXPECT_NEAR(run.Step(120).Energy(), 0, 0.02) << drive << mass;
      EXPECT_LT(run.Count("substeps"), 1000) << drive << mass;
    }
  }
}

TEST(Joints, ATopPassesThroughGimbalLock) {
  Simulation run =
      Bodies(kWeightless,
             "bodies: [&frame {shape: {sphere: {radius: 0.01}}, mass: 1e-12, collision_mask: 0}, {<<: "
             "*frame, angular_velocity: [1, 0, 0]}, "
             "{shape: {cylinder: {radius: 0.08, length: 0.02}}, mass: 1, angular_velocity: [1, 0, 80]}], "
             "joints: [{a: body0, hinge: {axis: [0, 0, 1]}}, {a: body1, b: body0, hinge: {axis: [1, 0, 0]}}, "
             "{a: body2, b: body1, hinge: {axis: [0, 0, 1]}}]");
  const Vec3 momentum = Total(run, "angular_momentum");
  EXPECT_LT(Norm(Total(run.Step(30), "angular_momentum") - momentum), 1e-3 * Norm(momentum));
}

TEST(Joints, ACommandSendsNothingThroughWhatIsInItsWay) {
  for (const char* command :
       {"drive_joint {joint: 'j' motor_target: 0.2 motor_effort: 100}", "drive_joint {joint: 'j' effort: 20}",
        "push_body {body: 'finger' force: [20, 0, 0]}", "push_body {body: 'ball' force: [20, 0, 0]}"}) {
    Simulation run = Bodies(kWeightless,
                            "bodies: [&finger {name: finger, shape: {sphere: {radius: 0.005}}, mass: 0.01}, "
                            "{<<: *finger, name: ball, position: [0, 0.1, 0]}, "
                            "{shape: {box: {size: [0.005, 1, 1]}}, position: [0.0175, 0, 0], fixed: true}], "
                            "joints: [{name: j, a: finger, slider: {axis: [1, 0, 0]}}]");
    ASSERT_EQ(run.Step(2).Command(command), "");
    run.Step();
    EXPECT_NEAR(std::max(run.Row("position").x, run.Row("position", 1).x), 0.01, 1e-5) << command;
  }
}

TEST(Joints, ACartThatStartsOffLeavesItsPendulumBehind) {
  Simulation run = Bodies("bodies: [{name: cart, ", kCube,
                          ", kinematic: true}, {shape: {sphere: {radius: 0.01}}, position: [0, 0, -2]}], "
                          "joints: [{a: body1, b: cart, anchor: [0, 0, 0], hinge: {axis: [0, 1, 0]}}]");
  ASSERT_EQ(run.Command("set_body {body: 'cart' velocity: [1, 0, 0]}"), "");
  EXPECT_LT(Norm(run.Row("velocity", 1)), 1e-4);
}

}  // namespace
}  // namespace orrery::test
