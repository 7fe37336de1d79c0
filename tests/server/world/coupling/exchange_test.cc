// Momentum between solvers, soft things on bodies, the grid fluid, and paths.
#include "absl/strings/str_replace.h"
#include "tests/server/world/coupling/scenes.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

std::string Blob(const std::string& kind) {
  const std::string fill = "fill: [{sphere: {center: [0.2, 0.3, 0.32], radius: 0.07}, velocity: [2, 0, 0]}]";
  if (kind == "soft") return "soft_bodies: [{spacing: 0.025, " + fill + "}], ";
  if (kind == "rope")
    return "ropes: [{start: [0.25, 0.15, 0.32], end: [0.25, 0.45, 0.32], points: 30, velocity: [2, 0, 0], "
           "linear_density: 1}], ";
  if (kind == "cloth")
    return "cloths: [{rectangle: {origin: [0.25, 0.2, 0.2], u: [0, 0.2, 0], v: [0, 0, 0.2], points: [12, "
           "12]}, velocity: [2, 0, 0], area_density: 5}], ";
  return Particles(kind, 0.014, fill);
}

TEST(Coupling, ABlobOfEachKindKeepsTheTotalMomentum) {
  const auto total = [](Simulation& run, const std::string& name) {
    return Vec3{Sum(run, name + "_x"), Sum(run, name + "_y"), Sum(run, name + "_z")};
  };
  Comparison plot({.title = "Body hit by a blob",
                   .setup = "eight kinds of matter, and three densities of the body",
                   .against = "the conservation of momentum",
                   .x = "the body's density (kg/m³)",
                   .y = "change of momentum / its first",
                   .log_x = true,
                   .log_y = true});
  double worst = 0;
  for (const char* kind : {"flip", "position_based", "water", "sand", "elastic", "soft", "cloth", "rope"}) {
    Curve changes;
    for (const double density : {20, 700, 8000}) {
      Simulation run = Coupled("dt: 0.01, gravity: [0, 0, 0], domain: {min: [-1, -1, -1], max: [2, 2, 2]}, ",
                               Blob(kind), "bodies: [{", Block({0.1, 0.1, 0.1}),
                               ", position: [0.36, 0.3, 0.3], density: ", density, "}]");
      const Vec3 linear = total(run, "momentum"), angular = total(run, "angular_momentum");
      const double energy = Energy(run);
      const Vec3 impulse = 0.15 * MeanOver(run, 15, "coupling_force");
      EXPECT_GT(run.Row("velocity").x, 0.04) << kind << density;
      EXPECT_LT(Norm(impulse - run["mass"] * run.Row("velocity")), 1e-9) << kind << density;
      changes.emplace_back(density, Norm(total(run, "momentum") - linear) / Norm(linear));
      worst = std::max(worst, changes.back().second);
      EXPECT_LT(Norm(total(run, "angular_momentum") - angular), 0.01 * Norm(angular)) << kind << density;
      EXPECT_LT(Energy(run), energy) << kind << density;
    }
    plot.Simulated(kind, changes, Drawn::kJoinedDots);
  }
  plot.ExpectBelow("largest change of the total", worst, 0.01, As::kPercent);
}

TEST(Coupling, AHammockHoldsABox) {
  for (const double mass : {0.3, 3.0}) {
    Simulation run = Coupled(
        "dt: 0.02, cloths: [{rectangle: {origin: [0, 0, 1], u: [1, 0, 0], v: [0, 1, 0], points: [21, 21]}, "
        "damping: 0.1, pins: [0, 20, 420, 440]}], ",
        "bodies: [{", Block({0.2, 0.2, 0.2}), ", position: [0.5, 0.5, 1.15], mass: ", mass, "}]");
    for (int step = 0; step < 120; ++step)
      ASSERT_LT(run.Step().Row("position").z, 1.15) << "it was thrown higher than it fell";
    EXPECT_NEAR(MeanOver(run, 30, "coupling_force").z, mass * kG, 0.03 * mass * kG);
    EXPECT_LT(Norm(run.Row("velocity")), 0.15);
    EXPECT_LT(Norm(run.Row("position") - Vec3{0.5, 0.5, 0.85}), 0.15)
        << "it lies in the middle, on a cloth that sags";
  }
}

TEST(Coupling, ABallOnARopeSwingsAsAPendulum) {
  const double angle = 5 * kDegree, period = 2 * kPi / std::sqrt(kG) * (1 + angle * angle / 16);
  const Vec3 end = {std::sin(angle), 0, -std::cos(angle)};
  Comparison plot({.title = "Ball on a rope",
                   .setup = "1 and 300 kg on 1 m and 20 points, released at 5°",
                   .against = "a simple pendulum",
                   .x = "time / the pendulum's period",
                   .y = "sideways place / its first"});
  plot.Reference("pendulum", Sampled(0, 2.25, [](double t) { return std::cos(2 * kPi * t); }));
  for (const double mass : {1, 300}) {
    Simulation run = Coupled("dt: ", period / 100, ", ropes: [{start: [0, 0, 0], end: ", Text(end),
                             ", points: 20, linear_density: 0.002, pins: [0], ",
                             "ties: [{body: ball, points: [19]}]}], bodies: [{name: ball, shape: {sphere: "
                             "{radius: 0.01}}, position: ",
                             Text(end), ", mass: ", mass, "}]");
    Curve swing = {{0, 1}};
    for (int step = 1; step <= 225; ++step)
      swing.emplace_back(step / 100.0, run.Step().Row("position").x / end.x);
    plot.Simulated(absl::StrCat(mass, " kg"), swing);
    plot.ExpectNear("place after 2¼ periods, of the swing", run.Row("position").x / angle, 0, 0.01,
                    As::kPercent);
    plot.ExpectNear("error of the velocity then", run.Row("velocity").x / (-angle * std::sqrt(kG)) - 1, 0,
                    0.01, As::kPercent);
    plot.ExpectNear("stretch then", Norm(run.Row("position")) - 1, 0, 1e-3, As::kPercent);

    ASSERT_EQ(run.Command("remove_body {body: 'ball'}"), "");
    EXPECT_EQ(run.Try(10), "");
  }
}

TEST(Coupling, FixedBodiesFeelWhatHangsAndLiesOnThem) {
  Simulation run = Coupled(
      "dt: 0.02, ropes: [{start: [0.1, 0, 1], end: [0.1, 0, 0.5], points: 10, linear_density: 2, drag: 5, "
      "ties: [{body: hook, points: [0]}]}], ",
      "soft_bodies: [{spacing: 0.05, drag: 20, ", FillOf({1, 0, 0.05}, {1.1, 0.1, 0.15}),
      "}], bodies: [{name: hook, fixed: true, ", Block({0.3, 0.1, 0.1}),
      ", position: [0, 0, 1.05]}, {fixed: true, ", Block({0.5, 0.5, 0.1}), ", position: [1, 0, 0]}]");
  EXPECT_NEAR(MeanOver(run.Step(40), 10, "coupling_force").z, -kG, 0.01 * kG);
  EXPECT_NEAR(run.Row("coupling_torque").y, 0.1 * kG, 0.002 * kG);
  EXPECT_NEAR(run.Row("coupling_force", 1).z, -kG, 0.01 * kG);
  EXPECT_NEAR(run.Row("coupling_torque", 1).x, -0.05 * kG, 0.002 * kG);
}

TEST(Coupling, AHeavySoftBodyRestsOnALightBox) {
  Simulation run = Coupled("dt: 0.02, ground: {}, soft_bodies: [{spacing: 0.03, damping: 0.01, ",
                           FillOf({-0.075, -0.075, 0.1}, {0.075, 0.075, 0.25}), "}], bodies: [{",
                           Block({0.2, 0.2, 0.1}), ", position: [0, 0, 0.05], density: 15}]");
  run.Step(80).Group(1);
  EXPECT_LT(run.Count("kinetic_energy"), 1e-4);
  for (const Vec3& point : run.Rows("position")) ASSERT_GT(point.z, 0.098);
}

// From rest, a ball accelerates at g (density - its own) / (its own + density / 2).
TEST(Coupling, HeavyCargoRestsOnALightRaft) {
  Simulation run =
      Coupled("dt: 0.02, ", Domain({0.4, 0.4, 0.4}),
              Particles("flip", 0.02, "viscosity: 0.005, " + FillOf({}, {0.4, 0.4, 0.15})), "bodies: [{",
              Block({0.25, 0.25, 0.08}), ", mass: 0.2, position: [0.2, 0.2, 0.2]}], ",
              "point_masses: [{points: [{position: [0.2, 0.2, 0.2401], mass: 2}]}]");
  EXPECT_NEAR(MeanOver(run.Step(80).Group(0), 20, "velocity").z, 0, 0.01);
}

// The plank is the sixty-fifth body of its pile, and so answers by itself.
TEST(Coupling, AHeavyPointRestsOnALargePile) {
  Simulation run =
      Coupled("dt: 0.02, ground: {}, bodies: [{", Block({0.1, 0.1, 0.02}),
              ", mass: 0.05, position: [0, 0, 0.01], repeat: {counts: [8, 8, 1], pitch: [0.11, 0.11, 0]}}, {",
              Block({0.87, 0.87, 0.02}), ", mass: 0.05, position: [0.385, 0.385, 0.03]}], ",
              "point_masses: [{points: [{position: [0.3, 0.4, 0.0401], mass: 2}]}]");
  for (int step = 0; step < 25; ++step) ASSERT_LT(Norm(run.Step().Group(0).Row("velocity")), 0.05) << step;
}

TEST(Coupling, ABallInAGridFluidDragsItsAddedMass) {
  const auto ideal = [](double density) { return kG * (1000 - density) / (density + 500); };
  Comparison plot({.title = "Ball set free in a grid fluid",
                   .setup = "5 cells in radius, of density 5, 500 and 3,000 in a fluid of 1,000",
                   .against = "buoyancy with an added mass of half the displaced fluid",
                   .x = "the ball's density (kg/m³)",
                   .y = "upward acceleration (m/s²)"});
  plot.Reference("with added mass", Sampled(0, 3000, ideal));
  for (const double density : {5, 500, 1000, 3000}) {
    Simulation run = Coupled(
        "dt: 0.001, ", Domain({0.6, 0.6, 0.8}),
        "grid_fluid: {cells: [30, 30, 40], density: 1000, viscosity: 1e-6}, ",
        "bodies: [{shape: {sphere: {radius: 0.1}}, position: [0.3, 0.3, 0.4], density: ", density, "}]");
    const double early = run.Step(20).Row("velocity").z, expected = ideal(density);
    const double acceleration = (run.Step(5).Row("velocity").z - early) / 0.005;
    plot.Simulated("Orrery", {{density, acceleration}}, Drawn::kDots);
    if (expected == 0) {
      EXPECT_NEAR(acceleration, 0, 1e-6);
    } else {
      plot.ExpectNear("error of the acceleration", acceleration / expected - 1, 0, 0.25, As::kPercent);
    }
  }
}

TEST(Coupling, TheGridFluidIsTheWindForClothAndCarriesBodies) {
  const std::string tunnel = "dt: 0.02, " + Domain({4, 1, 1.5});
  const std::string fluid =
      "grid_fluid: {cells: [32, 8, 12], initial_velocity: ['2', '0', '0'], walls: {x_min: {periodic: {}}, "
      "x_max: {periodic: {}}, "
      "y_min: {free_slip: {}}, y_max: {free_slip: {}}, z_min: {free_slip: {}}, z_max: {free_slip: {}}}}, ";
  const std::string cloth =
      "cloths: [{rectangle: {origin: [0.5, 0.3, 1.2], u: [0, 0.4, 0], v: [0, 0, -0.4], points: [8, 8]}, "
      "pins: [0, 7]";
  Simulation flag = Coupled(tunnel, fluid, cloth, "}]");
  const double momentum = flag.Count("momentum_x");
  EXPECT_GT(flag.Step(20).Group(1).Row("position", 63).x, 0.65);
  const double taken = flag.Count("momentum_x");
  EXPECT_LT(flag.Group(0).Count("momentum_x"), momentum - taken) << "the pins hold it back";

  Simulation balloon = Coupled(
      tunnel, fluid, "bodies: [{shape: {sphere: {radius: 0.25}}, position: [0.6, 0.5, 0.75], density: 1.2}]");
  // With its added mass, 1 / slip grows by the drag coefficient / (4 radius) each second.
  const double drag = 1 / (2 - balloon.Step(50).Row("velocity").x) - 0.5;
  EXPECT_GT(drag, 0.4);
  EXPECT_LT(drag, 1.3) << "it blocks an eighth of the tunnel";
  EXPECT_NEAR(balloon.Row("position").z, 0.75, 0.05);
}

TEST(Coupling, AKinematicBodyFollowsItsFormulas) {
  for (const char* matter : {"", "ropes: [{start: [5, 0, 0], end: [6, 0, 0]}], "}) {
    Simulation run = Coupled(
        "dt: 0.1, ", matter, "bodies: [{name: b, ", Block({0.1, 0.1, 0.1}),
        ", path: {position: ['cos(3 * t)', 'sin(3 * t)', 't^2'], axis: [0, 0, 2], degrees: '2000 * t'}}]");
    EXPECT_LT(Norm(run.Row("position") - Vec3{1, 0, 0}), 1e-12);
    const Pose pose = PoseOf(run.Step(7));
    EXPECT_LT(Norm(pose.position - Vec3{std::cos(2.1), std::sin(2.1), 0.49}), 1e-9);
    EXPECT_LT(
        Norm(pose.rotation * Vec3{1, 0, 0} - Vec3{std::cos(1400 * kDegree), std::sin(1400 * kDegree), 0}),
        1e-9);
    EXPECT_LT(Norm(run.Row("velocity") - Vec3{-3 * std::sin(2.1), 3 * std::cos(2.1), 1.4}), 0.05);
    EXPECT_NEAR(run.Row("angular_velocity").z, 2000 * kDegree, 1e-6);
    EXPECT_THAT(run.Command("set_body {body: 'b' position: [0, 0, 0]}"), HasSubstr("follows its path"));
  }
}

TEST(Coupling, ALiftCarriesABoxAndLetsItSleep) {
  Simulation run = Coupled("bodies: [{", Block({1, 1, 0.1}),
                           ", path: {position: ['0', '0', '0.25 * (1 - cos(pi * min(t, 1)))']}}, {",
                           Block({0.2, 0.2, 0.2}), ", position: [0, 0, 0.15]}]");
  EXPECT_NEAR(run.Step(150).Row("position", 1).z, 0.65, 1e-3);
  EXPECT_EQ(run.Count("asleep"), 1);
}

TEST(Coupling, ABoxSleepsUnderStillMatterAndBearsIt) {
  for (const std::string& matter :
       {"soft_bodies: [{spacing: 0.03, drag: 20, " + FillOf({0.075, 0.075, 0.1}, {0.225, 0.225, 0.19}) +
            "}], ",
        Particles("flip", 0.0125, "viscosity: 1, " + FillOf({}, {0.3, 0.3, 0.2}))}) {
    const auto start = [&](const char* sleep) {
      return Coupled("dt: 0.02, ground: {}, rigid: {sleep: ", sleep, "}, ", Domain({0.3, 0.3, 0.3}), matter,
                     "bodies: [{", Block({0.2, 0.2, 0.1}), ", position: [0.15, 0.15, 0.05], mass: 12}]");
    };
    Simulation run = start("true");
    EXPECT_EQ(run.Step(150).Count("asleep"), 1) << matter;
    const double borne = start("false").Step(150).Row("coupling_force").z;
    EXPECT_NEAR(run.Row("coupling_force").z, borne, -1e-3 * borne);
    EXPECT_NEAR(run.Row("contact_force").z, 12 * kG - borne, 1e-3 * (12 * kG - borne));
  }
}

// The ball floats off the floor when the water is deep enough to bear it.
TEST(Coupling, ALoadThatGrowsSlowlyWakesABody) {
  const auto height = [](const char* sleep) {
    Simulation run =
        Coupled("dt: 0.02, rigid: {sleep: ", sleep, "}, ", Domain({0.2, 0.2, 0.2}),
                Particles("flip", 0.01,
                          "viscosity: 0.1, emitters: [{disc: {radius: 0.025}, position: [0.04, 0.04, 0.03], "
                          "direction: [0, 0, -1], speed: 0.4, start: 1}]"),
                "bodies: [{shape: {sphere: {radius: 0.04}}, position: [0.13, 0.13, 0.04], density: 500}]");
    EXPECT_EQ(run.Step(45).Count("asleep"), sleep[0] == 't' ? 1 : 0);
    return run.Step(200).Row("position").z;
  };
  const double woken = height("true");
  EXPECT_GT(woken, 0.06);
  EXPECT_NEAR(woken, height("false"), 0.005);
}

TEST(Coupling, BadPathsAndTiesAreNamed) {
  const auto refusal = [](const std::string& body, const std::string& tie = "{body: b, points: [1]}") {
    return std::string(PlanOfFields("bodies: [{name: b, shape: {sphere: {radius: 1}}, ", body,
                                    "}], ropes: [{start: [0, 0, 2], end: [1, 0, 2], pins: [0], ties: [", tie,
                                    "]}]")
                           .status.message());
  };
  EXPECT_EQ(refusal(""), "");
  EXPECT_THAT(refusal("path: {position: ['t', 'y', '0']}"), HasSubstr("bodies[0].path.position[1]"));
  EXPECT_THAT(refusal("path: {position: ['t']}"), HasSubstr("must have 3 formulas"));
  EXPECT_THAT(refusal("path: {position: ['1 / t', '0', '0']}"), HasSubstr("must be finite"));
  EXPECT_THAT(refusal("path: {degrees: 't'}"), HasSubstr("bodies[0].path.axis"));
  EXPECT_THAT(refusal("fixed: true, path: {}"), HasSubstr("beside fixed"));
  EXPECT_THAT(refusal("", "{body: c, points: [1]}"), HasSubstr("ropes[0].ties[0].body: no body is called"));
  EXPECT_THAT(refusal("", "{body: b, points: [50]}"), HasSubstr("there is no point 50"));
  EXPECT_THAT(refusal("", "{body: b, points: [0]}"), HasSubstr("pinned or tied already"));
  EXPECT_THAT(
      Coupled("bodies: [{shape: {sphere: {radius: 1}}, path: {position: ['sqrt(0.1 - t)', '0', '0']}}]")
          .Try(20),
      HasSubstr("path of \"body0\""));
}

const char* const kEverything = R"(
  dt: 0.01, domain: {min: [0, 0, 0], max: [0.6, 0.4, 0.5]},
  liquids: [{method: flip, spacing: 0.0125, fill: [{box: {min: [0, 0, 0], max: [0.3, 0.4, 0.15]}}],
             emitters: [{disc: {radius: 0.03}, position: [0.2, 0.2, 0.3]}], sinks: [{sphere: {center: [0.3, 0.1, 0], radius: 0.05}}]}],
  mpm: {cell_size: 0.025, materials: [{sand: {}, fill: [{box: {min: [0.3, 0, 0], max: [0.6, 0.4, 0.15]}}],
             emitters: [{disc: {radius: 0.03}, position: [0.4, 0.2, 0.3]}], sinks: [{sphere: {center: [0.5, 0.1, 0], radius: 0.05}}]}]},
  grid_fluid: {cells: [12, 8, 10]},
  cloths: [{rectangle: {origin: [0.2, 0.1, 0.21], u: [0.2, 0, 0], v: [0, 0.2, 0], points: [8, 8]}}],
  point_masses: [{points: [{position: [0.1, 0.1, 0.4], mass: 1}]}],
  bodies: [{shape: {box: {size: [0.07, 0.07, 0.07]}}, position: [0.1, 0.1, 0.16], density: 400, velocity: [0, 0, -0.5], repeat: {counts: [5, 3, 1], pitch: [0.1, 0.1, 0]}},
           {shape: {capsule: {radius: 0.02, length: 0.1}}, path: {position: ['0.25 + t', '0.15', '0.06']}}])";

TEST(Coupling, TheBitsDoNotDependOnTheThreads) {
  for (const char* method : {"flip", "position_based"}) {
    const ScenePlan plan = PlanOfFields(absl::StrReplaceAll(kEverything, {{"flip", method}}));
    Simulation one(plan, 1), several(plan, 3);
    EXPECT_EQ(one.Step(10).Hash(), several.Step(10).Hash()) << method;
    EXPECT_GT(Norm(one.Group(1).Row("coupling_force", 15)), 1) << method;
  }
}

}  // namespace
}  // namespace orrery::test
