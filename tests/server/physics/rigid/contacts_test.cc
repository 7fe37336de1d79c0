#include <random>

#include "server/physics/math/rotation.h"
#include "tests/server/physics/rigid/bodies.h"
#include "tests/support/comparison.h"
#include "tests/support/every_target.h"

namespace orrery::test {
namespace {

using Slopes = OnEveryTarget;
INSTANTIATE_TEST_SUITE_P(Simd, Slopes, EveryTarget());

// A fixed slab that falls away towards a compass direction, and a body at `height` above it.
struct Slope {
  Slope(double degrees, double compass, const std::string& body, double height, double friction)
      : axis{-std::sin(compass), std::cos(compass), 0},
        turn(Quat::Turn(degrees * kDegree * axis)),
        down(turn * Vec3{std::cos(compass), std::sin(compass), 0}),
        start(turn * Vec3{0, 0, height}),
        run(PlanOfFields(absl::StrFormat(
            "bodies: [{%s, position: %s, friction: %g, rotation: &turn {axis: %s, degrees: %.17g}}, "
            "{shape: {box: {size: [99, 99, 1]}}, position: %s, friction: %g, rotation: *turn, fixed: true}]",
            body, Text(start), friction, Text(axis), degrees, Text(turn * Vec3{0, 0, -0.5}), friction))) {}

  Vec3 Travel(int steps = 120) { return run.Step(steps).Row("position") - start; }

  // Plots 2 s of rolling, and bounds its acceleration as a share of that of sliding without friction.
  void ExpectToRoll(const std::string& shape, const std::string& label, double share) {
    Comparison plot({.title = "Rolling down a slope",
                     .setup = "spheres of radius 0.02 and 0.5 m, and a cylinder",
                     .against = "5/7 and 2/3 of g·sin θ",
                     .x = "time (s)",
                     .y = "distance / (g·sin θ) (s²)"});
    const double pull = -kG * down.z;
    Curve distances;
    for (int step = 10; step <= 120; step += 10)
      distances.emplace_back(step / 60.0, Dot(Travel(10), down) / pull);
    plot.Simulated(label, distances, Drawn::kDots);
    plot.Reference("no slip", Sampled(0, 2, [&](double t) { return share * t * t / 2; }));
    plot.ExpectNear("acceleration / (g·sin θ), " + shape, distances.back().second / 2, share, 0.002);
  }

  Vec3 axis;
  Quat turn;
  Vec3 down, start;
  Simulation run;
};

TEST_P(Slopes, ABoxHoldsBelowItsFrictionAngleAndSlidesStraightAboveIt) {
  Comparison plot({.title = "Box on a slope",
                   .setup = "frictions of 0.2 and 0.6, each in five directions",
                   .against = "Coulomb's g·(sin θ − μ·cos θ)",
                   .x = "slope θ (°)",
                   .y = "acceleration (m/s²)"});
  for (const double friction : {0.2, 0.6}) {
    const auto coulomb = [&](double degrees) {
      return kG * std::max(std::sin(degrees * kDegree) - friction * std::cos(degrees * kDegree), 0.0);
    };
    Curve accelerations;
    for (const double compass : {0.0, 0.4, kPi / 4, 2.0, 4.4}) {
      SCOPED_TRACE(absl::StrCat(friction, " ", compass));
      const std::string box = "shape: {box: {size: [0.6, 0.4, 0.2]}}";
      const double limit = std::atan(friction) / kDegree;
      const double creep = Norm(Slope(limit - 1.5, compass, box, 0.1, friction).Travel());
      plot.ExpectBelow("move in 2 s, 1.5° below its friction angle, m", creep, 1e-3);
      accelerations.emplace_back(limit - 1.5, creep / 2);
      for (const double degrees : {limit + 1.5, limit + 12}) {
        Slope slope(degrees, compass, box, 0.1, friction);
        const Vec3 travel = slope.Travel();
        accelerations.emplace_back(degrees, Dot(travel, slope.down) / 2);
        plot.ExpectNear("error of the acceleration above it",
                        accelerations.back().second / coulomb(degrees) - 1, 0, 0.01, As::kPercent);
        EXPECT_LT(std::abs(Dot(travel, slope.axis)), std::tan(0.5 * kDegree) * Norm(travel));
      }
    }
    plot.Simulated(absl::StrCat("μ = ", friction), accelerations, Drawn::kDots);
    plot.Reference("Coulomb", Sampled(0, std::atan(friction) / kDegree + 15, coulomb));
  }
}

TEST_P(Slopes, ASphereRollsAtFiveSevenths) {
  for (const double radius : {0.02, 0.5}) {
    Slope slope(20, 1, absl::StrCat("shape: {sphere: {radius: ", radius, "}}"), radius, 0.5);
    slope.ExpectToRoll("spheres", absl::StrCat("sphere, ", radius, " m"), 5.0 / 7);
  }
}

TEST(Contacts, ACylinderRollsAtTwoThirds) {
  Slope slope(15, 0,
              "shape: {compound: {parts: [{shape: {cylinder: {radius: 0.3, length: 0.5}}, rotation: {axis: "
              "[1, 0, 0], degrees: 90}}]}}",
              0.3, 0.5);
  slope.ExpectToRoll("cylinder", "cylinder", 2.0 / 3);
  EXPECT_NEAR(slope.Travel(0).y, 0, 1e-3);
}

TEST(Contacts, RollingResistanceStopsABallWhereItsWorkSays) {
  Simulation run = Bodies(
      "ground: {}, bodies: [{shape: {sphere: {radius: 0.1}}, position: [0, 0, 0.1], velocity: [1, 0, 0], "
      "angular_velocity: [0, 10, 0], rolling_resistance: 0.05}]");
  EXPECT_NEAR(run.Step(300).Row("position").x, 0.7 / (0.05 * kG), 0.005);
  EXPECT_EQ(run.Count("asleep"), 1);
}

TEST(Contacts, APinchedCapsuleDoesNotCreep) {
  Simulation run = Bodies(
      "rigid: {sleep: false}, bodies: [{shape: {capsule: {radius: 0.1, length: 0.4}}}, {name: jaw, position: "
      "[0.2, 0, 0], mass: 10, shape: &jaw {box: {size: [0.2, 1, 1]}}}, "
      "{position: [-0.2, 0, 0], shape: *jaw, fixed: true}], joints: [{a: jaw, slider: {axis: [1, 0, 0], "
      "motor: {speed: -0.1, max_force: 600}}}]");
  const Vec3 start = run.Step(30).Row("position");
  EXPECT_LT(Norm(start), 2e-3);
  EXPECT_LT(Norm(run.Step(600).Row("position") - start), 1e-4);
}

// The height that a ball's energy would take it to.
double Reach(Simulation& run, double radius) {
  return run.Row("position").z - radius + run.Count("kinetic_energy") / run.Count("mass") / kG;
}

TEST(Bounces, ABallReboundsToTheSquareOfItsRestitutionWhereverInAStepItLands) {
  Comparison plot({.title = "Bouncing ball",
                   .setup = "restitutions e of 0.3, 0.8 and 1, from twelve heights",
                   .against = "e² times the height",
                   .x = "height of the drop (m)",
                   .y = "height that its energy reaches (m)"});
  for (const double e : {0.3, 0.8, 1.0}) {
    plot.Reference("e² times the drop", {{0, 0}, {2, 2 * e * e}});
    for (int i = 0; i < 12; ++i) {
      const double height = 0.4 + 0.013 * i * i;
      Simulation run = Bodies("ground: {}, bodies: [{shape: {sphere: {radius: 0.1}}, position: [0, 0, ",
                              height + 0.1, "], restitution: ", e, "}]");
      while (run.Step().Row("velocity").z < 0) ASSERT_LT(Reach(run, 0.1), height * 1.0001);
      plot.Simulated(absl::StrCat("e = ", e), {{height, Reach(run, 0.1)}}, Drawn::kDots);
      plot.ExpectNear("error, as a share of the drop", Reach(run, 0.1) / height - e * e, 0, 1e-3);
    }
  }
}

TEST(Bounces, AnElasticBallKeepsItsHeightAndAnotherComesToRest) {
  Simulation run =
      Bodies("ground: {}, bodies: [{shape: {sphere: {radius: 0.1}}, position: [0, 0, 1.1], restitution: 1}]");
  EXPECT_NEAR(Reach(run.Step(1800), 0.1), 1, 1e-3);
  Simulation other = Bodies("ground: {restitution: 0.8}, bodies: [{", kCube, ", position: [0, 0, 1.5]}]");
  EXPECT_NEAR(Reach(other.Step(40), 0.5), 0.64, 0.002);
  EXPECT_EQ(other.Step(400).Count("asleep"), 1);
}

TEST(Bounces, ACutShotLeavesAlongTheLineOfCentres) {
  for (const double speed : {0.5, 3.0, 40.0}) {
    Simulation run = Bodies(
        "gravity: [0, 0, 0], bodies: [&ball {shape: {sphere: {radius: 0.03}}, friction: 0, restitution: 1}, "
        "{<<: *ball, position: [-0.31, 0.03, 0], velocity: [",
        speed, ", 0, 0]}]");
    EXPECT_LT(Norm(run.Step(60).Row("velocity") / speed - Vec3{0.75, -std::sqrt(3.0) / 4, 0}), 0.005)
        << speed;
  }
}

TEST(Bounces, CollisionsKeepBothMomentaAndAddNoEnergy) {
  const std::vector<std::string> shapes = {
      "sphere: {radius: 0.4}", "box: {size: [0.5, 0.7, 1]}", "capsule: {radius: 0.25, length: 0.6}",
      "cylinder: {radius: 0.4, length: 0.5}",
      "hull: {vertices: [[0.6, 0, -0.3], [-0.4, 0.5, -0.3], [-0.4, -0.5, -0.3], [0, 0, 0.7]]}"};
  std::mt19937 random(4);
  const auto vector = [&](double size) {
    std::uniform_real_distribution draw(-size, size);
    return Vec3{draw(random), draw(random), draw(random)};
  };
  for (int trial = 0; trial < 75; ++trial) {
    std::string bodies;
    for (const int side : {-1, 1}) {
      absl::StrAppendFormat(
          &bodies, "{shape: {%s}, position: %s, rotation: {axis: %s, degrees: 70}, restitution: %g, ",
          shapes[(side < 0 ? trial : trial / 5) % 5], Text(Vec3{1.0 * side, 0, 0} + vector(0.15)),
          Text(Cross(vector(1), {1, 1, 1})), std::floor(trial / 25.0) / 2);
      absl::StrAppendFormat(&bodies, "velocity: [%d, 0, 0], angular_velocity: %s},", -3 * side,
                            Text(vector(2)));
    }
    Simulation run = Bodies("gravity: [0, 0, 0], bodies: [", bodies, "]");
    const Vec3 momentum = Total(run, "momentum"), angular = Total(run, "angular_momentum"),
               velocity = run.Row("velocity");
    const double energy = run.Energy(), scale = 3 * run.Count("mass");
    run.Step(45);
    EXPECT_GT(Norm(run.Row("velocity") - velocity), 0.2) << trial;
    EXPECT_LT(Norm(Total(run, "momentum") - momentum), 1e-5 * scale) << trial;
    EXPECT_LT(Norm(Total(run, "angular_momentum") - angular), 1e-5 * scale) << trial;
    EXPECT_LT(run.Energy(), 1.002 * energy) << trial;
  }
}

TEST(Bounces, ATableLandsOnAllItsLegsAtOnce) {
  std::string legs;
  for (const char* place : {"0.4, 0.3", "-0.4, 0.3", "0.4, -0.3", "-0.4, -0.3"})
    absl::StrAppend(&legs, "{shape: {box: {size: [0.1, 0.1, 0.5]}}, position: [", place, ", 0]},");
  Simulation run = Bodies("ground: {restitution: 0.8}, bodies: [{shape: {compound: {parts: [", legs,
                          "]}}, position: [0, 0, 1.25]}]");
  EXPECT_NEAR(Reach(run.Step(40), 0.25), 0.64, 0.002);
  EXPECT_LT(Norm(run.Row("angular_velocity")), 0.02);
}

TEST(FastBodies, ASpinningStickGainsNoEnergyAndStaysOnItsSide) {
  std::mt19937 random(8);
  const auto vector = [&](double size) {
    std::uniform_real_distribution draw(-size, size);
    return Text({draw(random), draw(random), draw(random)});
  };
  const std::array<const char*, 3> shapes = {"box: {size: [1, 0.02, 0.02]}",
                                             "capsule: {radius: 0.03, length: 0.5}",
                                             "cylinder: {radius: 0.2, length: 0.02}"};
  for (int trial = 0; trial < 90; ++trial) {
    Simulation run =
        Bodies("bodies: [{shape: {", shapes[trial % 3], "}, position: [0, 0, 2], velocity: [0, 0, ",
               -(trial % 10) * 5, "], angular_velocity: ", vector(25),
               "}, {shape: {box: {size: [900, 900, 0.01]}}, fixed: true}]");
    const double energy = run.Energy();
    for (int step = 0; step < 120; ++step) ASSERT_LT(run.Step().Energy(), 1.02 * energy) << trial;
    EXPECT_GT(run.Row("position").z, 0) << trial;
  }
}

TEST(FreeBodies, ATumblingBoxFlipsOnTime) {
  // From SciPy's solve_ivp on Euler's equations.
  const std::vector<double> expected = {0.96641, 2.89923, 4.83205, 6.76487, 8.69769};
  Simulation run = Bodies(
      "gravity: [0, 0, 0], bodies: [{shape: {box: {size: [0.1, 0.2, 0.4]}}, angular_velocity: [0.1, 10, "
      "0]}]");
  const double energy = run.Energy();
  const Vec3 angular = Total(run, "angular_momentum");
  std::vector<double> flips;
  Curve spins, energies;
  double before = 10;
  for (int step = 1; step <= 600; ++step) {
    const std::vector<double> q = run.Step().All("quaternion");
    const double now = (Quat{q[0], {q[1], q[2], q[3]}}.Inverse() * run.Row("angular_velocity")).y;
    if (now * before < 0) flips.push_back((step - now / (now - before)) / 60);
    before = now;
    spins.emplace_back(step / 60.0, now);
    energies.emplace_back(step / 60.0, run.Energy() / energy - 1);
  }
  Comparison plot({.title = "Tumbling box",
                   .setup = "spun about its middle axis for 10 s",
                   .against = "Euler's equations, by SciPy's `solve_ivp`",
                   .x = "time (s)",
                   .y = "spin about that axis (rad/s)"});
  plot.Simulated("Orrery", spins);
  ASSERT_EQ(flips.size(), expected.size());
  for (size_t i = 0; i < flips.size(); ++i) {
    plot.Reference("flips by Euler's equations", {{expected[i], 0}}, Drawn::kDots);
    plot.ExpectNear("error in the times of five flips, s", flips[i] - expected[i], 0, 0.01);
  }
  plot.ExpectBelow("largest relative change of energy", Largest(energies), 1e-4);
  plot.ExpectBelow("relative change of angular momentum",
                   Norm(Total(run, "angular_momentum") - angular) / Norm(angular), 1e-11);
}

TEST(FreeBodies, FlyTheirParabolaAtAnyDt) {
  for (const int steps : {1, 7, 1000}) {
    Simulation run =
        Bodies(absl::StrFormat("dt: %.17g", 2.0 / steps), ", bodies: [{", kCube, ", velocity: [1, 0, 5]}]");
    EXPECT_LT(Norm(run.Step(steps).Row("position") - Vec3{2, 0, 10 - 2 * kG}), 1e-10);
  }
}

TEST(FastBodies, DoNotCrossThinWalls) {
  for (const char* wall : {"fixed: true", "density: 8000"}) {
    for (const char* shape : {"sphere: {radius: 0.01}", "box: {size: [0.02, 0.02, 0.02]}"}) {
      for (int i = 0; i < 10; ++i) {
        Simulation run = Bodies("gravity: [0, 0, 0], bodies: [{shape: {", shape, "}, position: [",
                                -1 - 0.53 * i, ", 0, 0], velocity: [300, ", i,
                                ", 0]}, {shape: {box: {size: [0.01, 9, 9]}}, ", wall, "}]");
        EXPECT_LT(run.Step(4).Row("position").x, run.Row("position", 1).x) << wall << shape << i;
      }
    }
  }
}

TEST(FastBodies, ARicochetStaysInItsRoom) {
  Simulation run = Bodies(
      "bodies: [{shape: {sphere: {radius: 0.01}}, velocity: [300, 170, 90], restitution: 1, friction: 0}, "
      "{shape: {box: {size: [0.01, 2, 2]}}, position: [-0.5, 0, 0], fixed: true, repeat: {counts: [2, 1, 1], "
      "pitch: [1, 0, 0]}}, "
      "{shape: {box: {size: [2, 0.01, 2]}}, position: [0, -0.5, 0], fixed: true, repeat: {counts: [1, 2, 1], "
      "pitch: [0, 1, 0]}}, "
      "{shape: {box: {size: [2, 2, 0.01]}}, position: [0, 0, -0.5], fixed: true, repeat: {counts: [1, 1, 2], "
      "pitch: [0, 0, 1]}}]");
  for (int step = 0; step < 300; ++step) {
    const Vec3 place = Abs(run.Step().Row("position"));
    ASSERT_LT(std::max({place.x, place.y, place.z}), 0.495) << step;
  }
}

TEST(Meshes, InnerEdgesNeitherLiftNorTurnWhatCrossesThem) {
  std::string vertices, triangles;
  for (int i = 0; i < 21 * 21; ++i) {
    absl::StrAppend(&vertices, Text({0.7 * (i % 21) - 2, 0.7 * (i - i % 21) / 21 - 2, 0}), ",");
    if (i % 21 < 20 && i < 420)
      absl::StrAppendFormat(&triangles, "[%d, %d, %d], [%d, %d, %d],", i, i + 1, i + 22, i, i + 22, i + 21);
  }
  for (const char* shape :
       {"sphere: {radius: 0.25}", "box: {size: [0.6, 0.4, 0.5]}", "cylinder: {radius: 0.3, length: 0.5}"}) {
    for (const Vec3& velocity :
         {Vec3{4, 0, 0}, Vec3{3, 3, 0}, Vec3{1, 0.37, 0}, Vec3{2.1, 5, 0}, Vec3{3, 1, 0}, Vec3{1.5, 3, 0}}) {
      Simulation run = Bodies(
          "bodies: [{shape: {", shape, "}, position: [0.1, 0, 0.25], friction: 0, velocity: ", Text(velocity),
          "}, {fixed: true, shape: {mesh: {vertices: [", vertices, "], triangles: [", triangles, "]}}}]");
      for (int step = 0; step < 120; ++step)
        ASSERT_NEAR(run.Step().Row("position").z, 0.25, 5e-4) << shape << Text(velocity) << step;
      EXPECT_LT(Norm(run.Row("velocity") - velocity), 0.005) << shape << Text(velocity);
    }
  }
}

TEST(Contacts, BodiesThatStartOverlappedPartGently) {
  for (const char* shape : {"box: {size: [1, 1, 1]}", "sphere: {radius: 0.5}",
                            "cylinder: {radius: 0.5, length: 1}", "capsule: {radius: 0.4, length: 0.3}"}) {
    for (const double offset : {0.0, 0.3}) {
      Simulation run = Bodies("gravity: [0, 0, 0], bodies: [{shape: {", shape,
                              "}, repeat: {counts: [2, 1, 1], pitch: [", offset, ", 0, 0]}}]");
      for (int step = 0; step < 120; ++step) ASSERT_LT(Norm(run.Step().Row("velocity")), 0.2) << shape;
      EXPECT_LT(run.Count("max_penetration"), 1e-3) << shape << offset;
    }
  }
}

TEST(Contacts, AKinematicPlatformCarriesAndFiltersLetThrough) {
  Simulation run = Bodies("bodies: [{", kCube,
                          ", position: [0, 0, 1]}, {shape: {box: {size: [9, 9, 1]}}, kinematic: true, "
                          "velocity: [1, 0, 0.5], collision_group: 2}, {",
                          kCube, ", position: [2, 0, 1], collision_mask: 1}]");
  EXPECT_LT(Norm(run.Step(120).Row("velocity") - Vec3{1, 0, 0.5}), 1e-4);
  EXPECT_NEAR(run.Row("position", 2).z, 1 - 2 * kG, 1e-9);
}

TEST(Contacts, DeepOverlapsPartGentlyAtAnyRatioOfMasses) {
  for (const double mass : {1e-4, 1.0, 1e4}) {
    Simulation run = Bodies("ground: {}, bodies: [{", kCube, ", position: [0, 0, 0.3], mass: 1}, {", kCube,
                            ", position: [0.1, 0, 0.9], mass: ", mass, "}]");
    for (int step = 0; step < 60; ++step) ASSERT_LT(Norm(run.Step().Row("velocity", 1)), 0.01) << mass;
    EXPECT_LT(Norm(run.Row("position", 1) - Vec3{0.1, 0, 1.5}), 0.05) << mass;
    EXPECT_LT(run.Count("max_penetration"), 2e-4) << mass;
  }
}

TEST(Contacts, ACrushedBoxEndsNoRun) {
  Simulation run =
      Bodies("ground: {}, bodies: [{", kCube,
             ", position: [0, 0, 0.5]}, {shape: {box: {size: [3, 3, 1]}}, position: [0, 0, 1.6], "
             "path: {position: ['0', '0', '1.6 - 0.3 * sin(t)']}}]");
  for (int step = 0; step < 240; ++step) ASSERT_LT(Norm(run.Step().Row("velocity")), 0.5) << step;
  EXPECT_LT(Norm(run.Row("position") - Vec3{0, 0, 0.5}), 0.01);
}

TEST(Contacts, TheirForceIsTheMeanOverAStepOfAnyLength) {
  for (const double dt : {0.001, 0.1, 1.0}) {
    Simulation run = Bodies("dt: ", dt, ", bodies: [{", kCube,
                            ", position: [0, 0, 1.5], velocity: [1, 0, 0], mass: 3, restitution: 0.5}, "
                            "{shape: {box: {size: [9, 9, 1]}}, fixed: true}]");
    Vec3 impulse;
    for (int step = 0; step < static_cast<int>(3 / dt); ++step) {
      impulse += dt * run.Step().Row("contact_force");
      ASSERT_LT(Norm(run.Row("contact_force") + run.Row("contact_force", 1)), 1e-9);
    }
    EXPECT_LT(Norm(impulse - Vec3{-3, 0, 3 * kG * run.time()}), 1e-3) << dt;
    EXPECT_EQ(run.Count("asleep"), 1);
    EXPECT_NEAR(run.Row("contact_force").z, 3 * kG, 1e-4) << dt;
  }
}

TEST(Meshes, ABallRollsDownAHeightfield) {
  Simulation run = Bodies(
      "bodies: [{shape: {sphere: {radius: 0.5}}, position: [0.3, 0.2, 0.4]}, {fixed: true, shape: "
      "{heightfield: {size: [24, 4], counts: [4, 2], heights: [[9, 3, -3, -9], [9, 3, -3, -9]]}}}]");
  EXPECT_NEAR(run.Cast("origin: [4, 1, 5] direction: [0, 0, -1]").distance(), 8, 1e-4);
  EXPECT_LT(
      Norm(run.Step(120).Row("position") - Vec3{0.3, 0.2, 0.4} - 5.0 / 7 * kG * 0.6 * 2 * Vec3{0.8, 0, -0.6}),
      1e-3);
}

}  // namespace
}  // namespace orrery::test
