#include <random>

#include "server/world/load/load_integrator.h"
#include "tests/server/physics/ode/points.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

// Enough bystanders that impacts are no longer located.
std::string Crowd() {
  std::string points;
  for (int i = 0; i < 70; ++i) points += ", {fixed: true}";
  return points;
}

TEST(PointWalls, ABallReboundsToTheSquareOfItsRestitutionAndComesToRest) {
  const double landing = std::sqrt(4 / kGravity);
  const auto height = [&](double time) {
    double speed = kGravity * landing, flown = time + landing;
    for (; flown > 2 * speed / kGravity; speed *= 0.7) flown -= 2 * speed / kGravity;
    return 1 + flown * (speed - kGravity * flown / 2);
  };
  Comparison plot({.title = "Bouncing point",
                   .setup = "a restitution of 0.7, alone and among 70 others",
                   .against = "parabolas that shrink by e²",
                   .x = "time (s)",
                   .y = "z (m)"});
  plot.Reference("closed form", Sampled(0, 3.5, height));
  for (const std::string& others : {std::string(), Crowd()}) {
    Simulation run(PointsPlan("points: [{position: [0, 0, 3], mass: 2}" + others + "]", "", 1.0 / 60,
                              "ground: {height: 1, restitution: 0.7}"));
    Curve heights;
    const auto fly = [&](int steps) {
      for (int step = 0; step < steps; ++step) {
        run.Step();
        heights.emplace_back(run.time(), run.Row("position", 0).z);
      }
      return heights.back().second;
    };
    plot.ExpectNear("error of the height at 1 s, m", fly(60) - height(1), 0, 1e-9);
    EXPECT_NEAR(run.Energy(), 2 * kGravity * (1 + 2 * 0.49), 1e-9);
    EXPECT_EQ(fly(200), 1);
    plot.Simulated(others.empty() ? "alone" : "among 70", heights);
    EXPECT_EQ(run.Count("kinetic_energy"), 0);
    EXPECT_NEAR(run.Row("constraint_force", 0).z, 2 * kGravity, 1e-12);
  }
}

TEST(PointWalls, EveryMethodSlidesAsFarAsCoulombSays) {
  std::vector<std::string> integrators = {"", "method: radau5, rtol: 1e-8"};
  for (const std::string& method : MethodsForPoints())
    integrators.push_back("substeps: 20, method: " + method);
  for (const std::string& integrator : integrators) {
    Simulation run(
        PointsPlan("points: [{velocity: [3, 4, 0]}]", integrator, 1.0 / 60, "ground: {friction: 0.4}"));
    EXPECT_NEAR(Norm(run.Step(60).Row("velocity", 0)), 5 - 0.4 * kGravity, 1e-5) << integrator;
    const Vec3 end = run.Step(60).Row("position", 0);
    EXPECT_NEAR(Norm(end), 25 / (0.8 * kGravity), integrator.empty() ? 1e-7 : 3e-3) << integrator;
    EXPECT_NEAR(end.x / end.y, 0.75, 1e-12) << integrator;
    EXPECT_EQ(run.Count("kinetic_energy"), 0) << integrator;
  }
}

// Each half swing loses 2 mu m g / k of its reach, until the spring is weaker than friction.
TEST(PointWalls, ASpringOnARoughFloorLosesTheSameReachEachSwing) {
  Simulation run(
      PointsPlan("points: [{position: [1, 0, 0]}, {position: [-5, 0, 0], fixed: true}], springs: [{b: 1, "
                 "stiffness: 20, rest_length: 5}]",
                 "", 0.02, "ground: {friction: 0.3}"));
  const double grip = 0.3 * kGravity / 20, spin = std::sqrt(20);
  const auto coulomb = [&](double time) {
    const double phase = std::min(spin * time, 3 * kPi), swings = std::min(std::floor(phase / kPi), 2.0);
    return std::cos(swings * kPi) * grip + (1 - (2 * swings + 1) * grip) * std::cos(phase);
  };
  Curve places;
  for (int step = 1; step <= 200; ++step) places.emplace_back(0.02 * step, run.Step()["position"]);
  Comparison plot({.title = "Spring on a rough floor",
                   .setup = "a friction of 0.3",
                   .against = "Coulomb's loss of 2μmg/k in each half swing",
                   .x = "time (s)",
                   .y = "x (m)"});
  plot.Simulated("Orrery", places);
  plot.Reference("closed form", Sampled(0, 4, coulomb));
  plot.ExpectNear("error of where it stops, m", places.back().second + (1 - 3 * 2 * grip), 0, 1e-5);
  EXPECT_EQ(run.Count("kinetic_energy"), 0);
}

TEST(PointWalls, AnImpactRubsOffSpeedInProportionToItsImpulse) {
  Simulation run(PointsPlan("points: [{position: [0, 0, 0.1], velocity: [5, 0, -2]}]", "", 0.1,
                            "gravity: [0, 0, 0], ground: {friction: 0.3, restitution: 0.5}"));
  EXPECT_NEAR(run.Step()["velocity"], 5 - 0.3 * 1.5 * 2, 1e-12);
}

TEST(PointWalls, TwoMassesKeepTheirEnergyThroughElasticBounces) {
  Simulation run(
      PointsPlan("points: [{position: [0, 0, 2]}, {position: [1.2, 0, 2.5], mass: 3}], springs: [{b: 1, "
                 "stiffness: 50, rest_length: 1}]",
                 "rtol: 1e-10", 0.05, "ground: {friction: 0, restitution: 1}"));
  const double energy = run.Energy();
  for (int step = 0; step < 200; ++step) ASSERT_GE(run.Step().Row("position", 0).z, 0);
  EXPECT_NEAR(run.Energy(), energy, 1e-6);
}

// With masses at its ends only, a ladder whose foot is smooth keeps its centre above one spot.
TEST(PointWalls, ARodFallsOverOnASmoothFloor) {
  for (const char* integrator :
       {"", "method: verlet, substeps: 20", "method: implicit_midpoint, substeps: 20"}) {
    Simulation run(PointsPlan("points: [{}, {position: [0.6, 0, 0.8]}], rods: [{b: 1}]", integrator, 0.01,
                              "ground: {friction: 0}"));
    EXPECT_NEAR(run.Step(30).Energy(), 0.8 * kGravity, 1e-4) << integrator;
    EXPECT_EQ(run.Row("position", 0).z, 0) << integrator;
    EXPECT_NEAR(run.Step(70)["position"], -0.2, 1e-6) << integrator;
    EXPECT_NEAR(run.Energy(), 0, 1e-6) << integrator;
  }
}

// Two rods of a trestle push each foot outwards with 3/8 of the top's weight, and down with 1/2 of it.
TEST(PointWalls, ATrestleStandsOnlyIfItsFeetGrip) {
  const double needed = 0.375 * 10 / (0.5 * 10 + 1);
  for (const char* integrator : {"", "method: verlet, substeps: 4", "method: implicit_euler"}) {
    for (const double share : {0.97, 1.03}) {
      Simulation run(
          PointsPlan("points: [{position: [0, 0, 0.8], mass: 10}, {position: [-0.6, 0, 0]}, {position: [0.6, "
                     "0, 0]}], rods: [{b: 1}, {b: 2}]",
                     integrator, 1.0 / 60, absl::StrCat("ground: {friction: ", share * needed, "}")));
      EXPECT_NEAR(run.Step(180).Row("position", 0).z, share > 1 ? 0.8 : 0, 1e-9) << integrator;
    }
  }
}

TEST(PointWalls, APushInEveryStepDragsAPointAsALastingForceWould) {
  for (const char* integrator : {"method: rk4", "method: verlet", "method: implicit_euler", ""}) {
    Simulation run(PointsPlan("points: [{}]", integrator, 0.01, "ground: {}"));
    for (int step = 0; step < 100; ++step, run.Step())
      ASSERT_EQ(run.Command("push {group: 's' force: [9, 0, 0]}"), "");
    EXPECT_NEAR(run["velocity"], 9 - kGravity / 2, 1e-6) << integrator;
    EXPECT_EQ(run.Step(100)["velocity"], 0) << integrator;
  }
}

TEST(PointWalls, AChainLandsAndLiesStill) {
  std::string points, rods;
  for (int i = 0; i < 20; ++i) {
    absl::StrAppendFormat(&points, "{position: [%g, %g, %g]},", 0.05 * i, 0.01 * (i % 2), 0.2 + 0.01 * i);
    if (i > 0) absl::StrAppendFormat(&rods, "{a: %d, b: %d},", i - 1, i);
  }
  for (const char* integrator :
       {"", "method: position_based", "method: implicit_euler", "method: verlet, substeps: 4"}) {
    Simulation run(PointsPlan(absl::StrCat("points: [", points, "], rods: [", rods, "]"), integrator,
                              1.0 / 60, "ground: {}"));
    EXPECT_NEAR(run.Step(90).Count("kinetic_energy"), 0, 1e-6) << integrator;
    // Friction can leave a link wedged a little off the ground.
    EXPECT_NEAR(run.Count("potential_energy"), 0, 0.001 * kGravity) << integrator;
    EXPECT_LT(run.Count("constraint_error"), 1e-9) << integrator;
  }
}

TEST(PointWalls, AStiffNetLandsAndLiesStill) {
  Simulation run(PointsPlan(Net(14, 1e4, 0.3, 0.3, false), "method: implicit_euler", 1.0 / 60, "ground: {}"));
  const double energy = run.Energy();
  for (int step = 0; step < 120; ++step) ASSERT_LT(run.Step().Energy(), energy);
  EXPECT_LT(run.Energy(), 0.02 * energy);
  EXPECT_LT(run.Count("kinetic_energy"), 1e-4);
}

TEST(PointWalls, RandomFramesStayInTheirBoxAndGainNoEnergy) {
  std::mt19937 random(7);
  const auto draw = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const std::vector<std::string> integrators = {"rtol: 1e-6", "method: verlet, substeps: 10",
                                                "method: implicit_euler, substeps: 10",
                                                "method: rk4, substeps: 10"};
  for (int trial = 0; trial < 24; ++trial) {
    std::string points, springs, rods;
    for (int i = 0; i < 2 + trial % 5; ++i) {
      absl::StrAppendFormat(&points, "{position: [%g, %g, %g], mass: %g, velocity: [2, 1, 0]},",
                            draw(0.1, 0.9), draw(0.1, 0.9), draw(0.1, 0.9), draw(0.5, 3));
      for (int j = 0; j < i; ++j) {
        if (draw(0, 1) < 0.4) absl::StrAppendFormat(&rods, "{a: %d, b: %d},", i, j);
        if (draw(0, 1) < 0.3) absl::StrAppendFormat(&springs, "{a: %d, b: %d, stiffness: 100},", i, j);
      }
    }
    const std::string group = absl::StrCat("points: [", points, trial % 3 == 2 ? Crowd().substr(1) : "",
                                           "], springs: [", springs, "], rods: [", rods, "]");
    SCOPED_TRACE(trial);
    Simulation run(PointsPlan(group, integrators[trial % 4], 1.0 / 60,
                              "domain: {min: [0, 0, -1], max: [1.5, 1.5, 2], friction: 0.2}, ground: "
                              "{restitution: 0.5, friction: 0.4}"));
    const double energy = run.Energy();
    for (int step = 0; step < 150; ++step) {
      ASSERT_EQ(run.Try(1), "");
      ASSERT_LT(run.Energy(), 1.001 * energy);
      ASSERT_LT(run.Count("constraint_error"), 1e-9);
      ASSERT_THAT(run.All("position"),
                  testing::Each(testing::AllOf(testing::Ge(-1e-9), testing::Le(2 + 1e-9))));
    }
  }
}

}  // namespace
}  // namespace orrery::test
