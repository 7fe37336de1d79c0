// Obstacles, and the forces on them.
#include <random>

#include "tests/server/physics/grid/scenes.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

constexpr const char* kThrough = "x_min: {inflow: {velocity: [1, 0, 0]}}, x_max: {outflow: {}}, ";

std::string Disc(double radius, double x, double y, const std::string& fields = "fixed: true") {
  return absl::StrCat("bodies: [{shape: {cylinder: {length: 2, radius: ", radius,
                      "}}, position: ", Text({x, y, 0.5}), ", ", fields, "}]");
}

// Schaefer and Turek 1996, "Benchmark computations of laminar flow around a cylinder", with a diameter of 20
// cells.
GridScene Channel(double peak, double dt, double shift = 0) {
  return {{2.2, 0.41, 1},
          {440, 82, 1},
          dt,
          absl::StrCat("x_min: {inflow: {velocity: ['", 4 * peak,
                       " * y * (0.41 - y) / 0.41^2', 0, 0]}}, x_max: {outflow: {}}"),
          "viscosity: 0.001",
          Disc(0.05, 0.2 + shift, 0.2)};
}

TEST(GridAccuracy, ACylinderAtRe20HasItsDragWhereverItStandsBetweenCells) {
  Comparison plot({.title = "Cylinder at Re 20",
                   .setup = "20 cells across, at three places between the cells",
                   .against = "Schäfer and Turek's drag (1996)",
                   .x = "time (s)",
                   .y = "drag coefficient"});
  plot.Reference("Schäfer and Turek, steady", Level(1, 6, 5.58));
  std::vector<double> drags;
  for (const double shift : {0.0, 0.0013, 0.0025}) {
    GridScene scene = Channel(0.3, 1, shift);
    scene.size.x = 1;
    scene.cells[0] = 200;
    Simulation run = scene.Start();
    Curve history;
    for (int second = 1; second <= 6; ++second)
      history.emplace_back(second, Fluid(run).Step().Count("force_x") / (0.2 * 0.2 * 0.1 / 2));
    drags.push_back(history.back().second);
    plot.Simulated(absl::StrCat("moved by ", shift / 0.005, " cells"), history, Drawn::kJoinedDots);
    plot.ExpectNear("drag coefficient", drags.back(), 5.58, 0.015 * 5.58);
    EXPECT_NEAR(drags.back() / drags[0], 1, 0.005);
  }
}

TEST(GridAccuracy, ACylinderAtRe100ShedsVorticesAtItsStrouhalNumber) {
  Simulation run = Channel(1.5, 0.01).Start();
  std::vector<double> rises;
  Curve drags, lifts;
  double drag = 0, lift = 0, before = Fluid(run).Step(500).Count("force_y");
  while (rises.size() < 4 && run.time() < 8) {
    const double now = run.Step().Count("force_y");
    if (before < 0 && now >= 0) rises.push_back(run.time() - 0.01 * now / (now - before));
    drags.emplace_back(run.time(), run.Count("force_x") / 0.05);
    lifts.emplace_back(run.time(), (before = now) / 0.05);
    drag = std::max(drag, drags.back().second);
    lift = std::max(lift, lifts.back().second);
  }
  Comparison plot({.title = "Cylinder at Re 100",
                   .setup = "20 cells across",
                   .against = "Schäfer and Turek's shedding (1996)",
                   .x = "time (s)",
                   .y = "coefficient"});
  plot.Simulated("drag", drags);
  plot.Simulated("lift", lifts);
  for (const double peak : {3.23, 1.0}) plot.Reference("published peaks", Level(5, run.time(), peak));
  for (const int period : {0, 1, 2, 3})
    plot.Reference("published period", {{rises.at(0) + period * 0.1 / 0.3, 0}}, Drawn::kDots);
  plot.ExpectNear("Strouhal number", 0.1 * 3 / (rises.at(3) - rises[0]), 0.3, 0.015);
  plot.ExpectNear("peak drag coefficient", drag, 3.23, 0.05 * 3.23);
  plot.ExpectNear("peak lift coefficient", lift, 1, 0.15);
}

// Over Stokes's drag, in a cubic array that fills this share of space.
double DragInArray(double share) {
  const double radius = std::cbrt(share * 3 / (4 * kPi));
  Simulation run =
      GridScene{{1, 1, 1},
                {25, 24, 23},
                0.25,
                absl::StrCat(kPeriodicX, kPeriodicY, kPeriodicZ),
                "viscosity: 2, acceleration: [0, 0, 1]",
                absl::StrCat("bodies: [{fixed: true, position: [0.5, 0.5, 0.5], shape: {sphere: {radius: ",
                             radius, "}}}]")}
          .Start();
  const double force = Fluid(run).Step(3).Count("force_z");
  EXPECT_NEAR(force, 1, 0.005) << share;
  return force / (6 * kPi * 2 * radius * run.Count("momentum_z"));
}

// Zick and Homsy 1982, J. Fluid Mech. 115:13, table 2, as tabulated in Basilisk's tests.
TEST(GridAccuracy, CreepingFlowThroughAnArrayOfSpheresHasItsDrag) {
  Comparison plot({.title = "Creeping flow through an array of spheres",
                   .setup = "about 24³ cells for each",
                   .against = "Zick and Homsy's drag (1982)",
                   .x = "share of space that the spheres fill",
                   .y = "drag / Stokes's"});
  const Curve theirs = {{0.027, 2.008}, {0.064, 2.810}, {0.125, 4.292}, {0.216, 7.442}, {0.343, 15.4}};
  Curve ours;
  for (const auto& [share, drag] : theirs) {
    const bool bounded = share == 0.125;
    if (!bounded && !Comparison::Recording()) continue;
    ours.emplace_back(share, DragInArray(share));
    const double error = ours.back().second / drag - 1;
    if (bounded) {
      plot.ExpectNear("error where they fill 0.125", error, 0, 0.02, As::kPercent);
    } else {
      plot.Report("error where they fill 0.027, 0.064, 0.216 and 0.343", error, As::kPercent);
    }
  }
  plot.Reference("Zick and Homsy", theirs, Drawn::kDots);
  plot.Simulated("Orrery", ours, Drawn::kJoinedDots);
}

// In a square box of side 1 the torque is close to that inside a circle of radius 0.5394, its conformal one.
TEST(GridAccuracy, ASpinningCylinderFeelsCouettesTorque) {
  const auto couette = [](double radius) {
    return 4 * kPi * 0.1 * 2 * radius * radius / (1 - radius * radius / (0.5394 * 0.5394));
  };
  Comparison plot({.title = "Spinning cylinder",
                   .setup = "at 2 rad/s in a square box of 1 m and 48² cells, with ν of 0.1",
                   .against = "Couette's torque inside a round wall",
                   .x = "the cylinder's radius (m)",
                   .y = "braking torque on a metre of it (N·m)"});
  Curve torques;
  for (const double radius : {0.1, 0.15, 0.2, 0.25}) {
    const bool bounded = radius == 0.15;
    if (!bounded && !Comparison::Recording()) continue;
    const std::string disc = Disc(radius, 0.5, 0.5, "kinematic: true, angular_velocity: [0, 0, 2]");
    Simulation run = GridScene{{1, 1, 1}, {48, 48, 1}, 1, "", "viscosity: 0.1", disc}.Start();
    torques.emplace_back(radius, -Fluid(run).Step(3).Row("body_torque").z);
    const double error = torques.back().second / couette(radius) - 1;
    if (bounded) {
      plot.ExpectNear("error at a radius of 0.15 m", error, 0, 0.02, As::kPercent);
    } else {
      plot.Report("error at 0.1, 0.2 and 0.25 m", error, As::kPercent);
    }
  }
  plot.Reference("Couette", Sampled(0, 0.27, couette));
  plot.Simulated("Orrery", torques, Drawn::kDots);
}

TEST(GridAccuracy, AMovingBodyFeelsWhatAFixedOneDoesInAStream) {
  Comparison plot({.title = "Moving cylinder",
                   .setup = "20 cells across, with ν of 0.005 and 0.1",
                   .against = "a fixed one in a stream",
                   .x = "time (s)",
                   .y = "drag on a metre of it (N)"});
  const std::string walls = absl::StrCat(kPeriodicX, kPeriodicY);
  for (const double viscosity : {0.005, 0.1}) {
    const std::string fields = absl::StrCat("viscosity: ", viscosity);
    Simulation fixed = GridScene{{2, 1, 1},
                                 {160, 80, 1},
                                 0.02,
                                 walls,
                                 fields + ", initial_velocity: [1, 0, 0]",
                                 Disc(0.125, 1.5, 0.5)}
                           .Start();
    Simulation moving =
        GridScene{{2, 1, 1}, {160, 80, 1}, 0.02,
                  walls,     fields,       Disc(0.125, 1.5, 0.5, "kinematic: true, velocity: [-1, 0, 0]")}
            .Start();
    Fluid(fixed).Step(15);
    Fluid(moving).Step(15);
    double worst = 0;
    Curve on_moving, on_fixed;
    for (int step = 0; step < 25; ++step) {
      const double force = moving.Step().Count("force_x"), expected = fixed.Step().Count("force_x");
      worst = std::max(worst, std::abs(force / expected - 1));
      on_moving.emplace_back(moving.time(), force);
      on_fixed.emplace_back(fixed.time(), expected);
    }
    plot.Simulated(absl::StrCat("moving, ν = ", viscosity), on_moving, Drawn::kDots);
    plot.Reference("fixed", on_fixed);
    plot.ExpectBelow("largest difference in a step", worst, 0.06, As::kPercent);
  }
}

TEST(Grid, ABodyThatIsJoltedFeelsItsAddedMass) {
  const auto ideal = [](double radius) {
    const double ratio = radius * radius / (1.079 * 1.079);
    return kPi * radius * radius * (1 + ratio) / (1 - ratio);
  };
  Comparison plot({.title = "Jolted disc",
                   .setup = "in a square box of 2 m and 160² cells, with no viscosity",
                   .against = "the added mass of potential flow inside a round wall",
                   .x = "the disc's radius (m)",
                   .y = "added mass of a metre of it (kg)"});
  Curve masses;
  for (const double radius : {0.1, 0.15, 0.25, 0.35}) {
    const bool bounded = radius == 0.15;
    if (!bounded && !Comparison::Recording()) continue;
    const std::string disc = Disc(radius, 1, 1, "name: disc, kinematic: true");
    Simulation run = GridScene{{2, 2, 1}, {160, 160, 1}, 1e-4, "", "viscosity: 0", disc}.Start();
    ASSERT_EQ(run.Command("set_body {body: 'disc' velocity: [0.1, 0, 0]}"), "");
    masses.emplace_back(radius, -Fluid(run).Step().Count("force_x") * 1e-4 / 0.1);
    const double error = masses.back().second / ideal(radius) - 1;
    if (bounded) {
      plot.ExpectNear("error at a radius of 0.15 m", error, 0, 0.05, As::kPercent);
    } else {
      plot.Report("error at 0.1, 0.25 and 0.35 m", error, As::kPercent);
    }
  }
  plot.Reference("potential flow", Sampled(0, 0.37, ideal));
  plot.Simulated("Orrery", masses, Drawn::kDots);
}

TEST(Grid, NothingPassesThroughAThinWallOfAnyShape) {
  for (const std::string shape : {"box: {size: [0.001, 3, 3]}",
                                  "mesh: {vertices: [0, -3, -2, 0, 3, -2, 0, 0, 4], triangles: [0, 1, 2]}",
                                  "hull: {vertices: [0, -3, -2, 0, 3, -2, 0, 0, 4, 0.002, 0, 0]}"}) {
    const std::string wall =
        "bodies: [{fixed: true, position: [0.51, 0.5, 0.5], rotation: {axis: [0, 1, 1], degrees: 12}, shape: "
        "{" +
        shape + "}}]";
    const GridScene scene{{1, 1, 1},
                          {20, 17, 16},
                          1,
                          "x_min: {no_slip: {velocity: [0, 1, 0]}}",
                          "viscosity: 0.01, sources: [{sphere: {center: [0.15, 0.5, 0.5], radius: 0.15}, "
                          "smoke: 1, velocity: [1, 0, 0]}]",
                          wall};
    Simulation run = scene.Start();
    const std::vector<double> smoke = Fluid(run).Step().All("smoke");
    const std::vector<Vec3> velocities = run.Rows("velocity");
    for (size_t i = scene.At(14, 0, 0); i < scene.count(); ++i) {
      ASSERT_EQ(smoke[i], 0) << shape;
      ASSERT_LT(Norm(velocities[i]), 0.01) << shape;
    }
    Simulation blocked = GridScene{{1, 1, 1}, {20, 17, 16}, 1, kThrough, "", wall}.Start();
    EXPECT_THAT(blocked.Try(1), testing::HasSubstr("no way out"));
  }
}

TEST(Grid, AFlatPlateIsOnlyACellThickOnStretchedCells) {
  const GridScene scene{{4, 1, 1},
                        {16, 64, 1},
                        0.1,
                        kThrough,
                        "",
                        "bodies: [{fixed: true, shape: {mesh: {vertices: [1, 0.5, -9, 3, 0.5, -9, 3, 0.5, 9, "
                        "1, 0.5, 9], triangles: [0, 1, 2, 0, 2, 3]}}}]"};
  Simulation run = scene.Start();
  const std::vector<Vec3> velocities = Fluid(run).Rows("velocity");
  for (int j = 0; j < 64; ++j) EXPECT_EQ(velocities[scene.At(8, j, 0)].x == 0, j == 31 || j == 32) << j;
}

TEST(Grid, ASpinningBodyLeavesEvenSmokeEvenAndHoldsNoTracers) {
  Simulation run = GridScene{{1, 1, 1},
                             {32, 32, 1},
                             3,
                             "",
                             "initial_smoke: 0.7, tracers: [{count: 1000}]",
                             Disc(0.2, 0.5, 0.5, "kinematic: true, angular_velocity: [0, 0, 5]")}
                       .Start();
  const std::vector<double> smoke = Fluid(run).Step().All("smoke");
  for (int i = 0; i < 32 * 32; ++i) {
    const double distance = std::hypot(i % 32 - 15.5, std::floor(i / 32.0) - 15.5) / 32;
    if (smoke[i] != 0 || distance > 0.2) {
      EXPECT_NEAR(smoke[i], 0.7, 1e-6) << i;
    }
    if (distance < 0.17) {
      EXPECT_EQ(smoke[i], 0) << i;
    }
  }
  for (const Vec3& p : run.Group(2).Rows("position"))
    EXPECT_GT(std::hypot(p.x - 0.5, p.y - 0.5), 0.2 - 1.0 / 32);
}

TEST(Grid, BodiesOfAnyShapeMayPassThroughWallsAndEachOther) {
  const std::vector<std::string> shapes = {"sphere: {radius: 0.2}", "box: {size: [0.5, 0.02, 0.3]}",
                                           "capsule: {radius: 0.08, length: 0.4}",
                                           "cylinder: {radius: 0.15, length: 0.3}"};
  std::mt19937 random(3);
  const auto vector = [&](double low, double high) {
    std::uniform_real_distribution uniform(low, high);
    return Vec3{uniform(random), uniform(random), uniform(random)};
  };
  for (int trial = 0; trial < 12; ++trial) {
    std::string bodies;
    for (const std::string& shape : shapes) {
      absl::StrAppend(&bodies, "{kinematic: true, shape: {", shape, "}, position: ", Text(vector(0, 1)),
                      ", velocity: ", Text(vector(-1, 1)), ", angular_velocity: ", Text(vector(-3, 3)), "},");
    }
    const std::string walls = std::array{"", kThrough, kPeriodicZ}[trial % 3];
    Simulation run =
        GridScene{{1, 1, 1},
                  {19, trial % 2 == 0 ? 1 : 14, 17},
                  0.2,
                  walls,
                  absl::StrCat("initial_smoke: x, tracers: [{count: 50}], viscosity: ", trial < 6 ? 0 : 1),
                  "bodies: [" + bodies + "]"}
            .Start();
    for (int step = 0; step < 4; ++step) {
      ASSERT_EQ(Fluid(run).Try(1), "") << trial;
      ASSERT_LT(run.Count("max_speed"), 40) << trial;
    }
    EXPECT_THAT(run.All("smoke"), testing::Each(testing::AllOf(testing::Ge(0), testing::Le(1))));
  }
}

}  // namespace
}  // namespace orrery::test
