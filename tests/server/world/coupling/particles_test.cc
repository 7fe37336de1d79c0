// Bodies in liquids and MPM.
#include <random>

#include "tests/server/world/coupling/scenes.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

class CouplingAccuracy : public testing::TestWithParam<std::string> {
 protected:
  static std::string Label() { return IsLiquid(GetParam()) ? GetParam() : "MPM water"; }
};
INSTANTIATE_TEST_SUITE_P(, CouplingAccuracy, testing::Values("flip", "position_based", "water"),
                         [](const auto& info) { return info.param; });

// The water's level follows from its volume, so the share under water follows from the slab's height alone.
TEST_P(CouplingAccuracy, SlabsFloatAsArchimedesSays) {
  constexpr double kSide = 0.2, kThickness = 0.08, kDepth = 0.12, kTank = 0.36 * 0.3;
  Comparison plot({.title = "Floating slabs",
                   .setup = "8 particles thick, of density 50, 300, 500 and 800",
                   .against = "Archimedes' share under water",
                   .x = "density (kg/m³)",
                   .y = "share under water"});
  plot.Reference("Archimedes", {{0, 0}, {1000, 1}});
  for (const double density : {50, 300, 500, 800}) {
    Simulation run = Coupled("dt: 0.05, ", Domain({0.36, 0.3, 0.3}),
                             Particles(GetParam(), 0.01, FillOf({}, {0.36, 0.3, kDepth})), "bodies: [{",
                             Block({kSide, kSide, kThickness}),
                             ", position: [0.18, 0.15, 0.165], density: ", density, "}]");
    const double bottom = MeanOver(run.Step(40), 10, "position").z - kThickness / 2;
    const double share = (kDepth - bottom) / (1 - kSide * kSide / kTank) / kThickness;
    plot.Simulated(Label(), {{density, share}}, Drawn::kDots);
    plot.ExpectNear("error of the share, " + Label(), share - density / 1000, 0, 0.08);
    // Water with no damping of its own goes on sloshing in a closed tank, so there the slab rests only on
    // average.
    const int steps = GetParam() == "position_based" ? 1 : 20;
    EXPECT_LT(Norm(MeanOver(run, steps, "velocity")), 0.02) << density;
    EXPECT_LT(Norm(MeanOver(run, steps, "angular_velocity")), 0.2) << density;
    EXPECT_NEAR(MeanOver(run, 10, "coupling_force").z / (run["mass"] * kG), 1, 0.02) << density;
  }
}

TEST_P(CouplingAccuracy, AStoneSinksAndAHeldBallFeelsItsBuoyancy) {
  Simulation run = Coupled(
      "dt: 0.05, ", Domain({0.36, 0.18, 0.3}), Particles(GetParam(), 0.01, FillOf({}, {0.36, 0.18, 0.2})),
      "bodies: [{shape: {sphere: {radius: 0.04}}, position: [0.09, 0.09, 0.25], density: 2600}, ",
      "{shape: {sphere: {radius: 0.05}}, position: [0.27, 0.09, 0.09], fixed: true}]");
  EXPECT_NEAR(run.Step(30).Row("position").z, 0.04, 0.005);
  const double buoyancy = 1000 * kG * 4 / 3 * kPi * std::pow(0.05, 3);
  Curve forces;
  double mean = 0;
  for (int step = 0; step < 10; ++step) {
    const double force = run.Step().Row("coupling_force", 1).z;
    forces.emplace_back(run.time(), force);
    mean += force / 10;
  }
  Comparison plot({.title = "Ball held under water",
                   .setup = "5 particles in radius, after a stone has sunk beside it",
                   .against = "Archimedes' force",
                   .x = "time (s)",
                   .y = "upward force (N)"});
  plot.Reference("Archimedes", Level(forces.front().first, run.time(), buoyancy));
  plot.Simulated(Label(), forces, Drawn::kJoinedDots);
  plot.ExpectNear("error of the mean force, " + Label(), mean / buoyancy - 1, 0, 0.25, As::kPercent);
}

constexpr double kCupRadius = 0.05, kCupHeight = 0.12;

std::string CupOfBoxes(double wall) {
  const double width = 2 * (kCupRadius + wall), out = kCupRadius + wall / 2;
  std::string parts = absl::StrCat("{", Block({width, width, wall}), ", position: [0, 0, ", -wall / 2, "]}");
  for (const double side : {-out, out}) {
    absl::StrAppend(&parts, ", {", Block({wall, width, kCupHeight}),
                    ", position: ", Text({side, 0, kCupHeight / 2}), "}, {", Block({width, wall, kCupHeight}),
                    ", position: ", Text({0, side, kCupHeight / 2}), "}");
  }
  return absl::StrCat("{compound: {parts: [", parts, "]}}");
}

// The same cup, as one closed surface.
std::string CupOfTriangles(double wall) {
  const double outer = kCupRadius + wall;
  const std::array<std::pair<double, double>, 6> rings = {
      {{0, 0}, {kCupRadius, 0}, {kCupRadius, kCupHeight}, {outer, kCupHeight}, {outer, -wall}, {0, -wall}}};
  std::string vertices, triangles;
  for (int i = 0; i < 24; ++i) {
    const auto [half, z] = rings[i / 4];
    absl::StrAppend(&vertices, i % 4 < 2 ? half : -half, ",", (i + 1) % 4 < 2 ? half : -half, ",", z, ",");
    const int next = i / 4 * 4 + (i + 1) % 4;
    if (i < 20)
      absl::StrAppend(&triangles, i, ",", next, ",", i + 4, ",", next, ",", next + 4, ",", i + 4, ",");
  }
  return absl::StrCat("{mesh: {vertices: [", vertices, "], triangles: [", triangles, "]}}");
}

struct Spill {
  int leaked = 0, poured = 0, all = 0;
  double gain = 0;  // of energy, as a share
};

// A particle has leaked if it is ever outside the walls before it has been near the rim.
Spill Watch(const std::string& kind, const std::string& shape, double wall, const std::string& motion) {
  Simulation run = Coupled("dt: 0.01, ", Domain({0.8, 0.4, 0.8}),
                           Particles(kind, 0.01, FillOf({0.25, 0.15, 0.3}, {0.35, 0.25, 0.36})),
                           "bodies: [{shape: ", shape, ", ", motion, "}]");
  const double energy = Energy(run);
  std::vector<char> fates(static_cast<size_t>(run.Group(1).Count("count")), 'i');
  Spill spill{.all = static_cast<int>(fates.size())};
  for (int step = 0; step < 140; ++step) {
    const Pose into_cup = PoseOf(run.Step()).Inverse();
    const std::vector<Vec3> points = run.Group(1).Rows("position");
    for (size_t i = 0; i < points.size(); ++i) {
      const Vec3 own = into_cup * points[i];
      if (fates[i] == 'i' && own.z > kCupHeight - 0.02) fates[i] = 'p';
      if (fates[i] == 'i' &&
          std::max({std::abs(own.x) - kCupRadius, std::abs(own.y) - kCupRadius, -own.z}) > wall + 0.005)
        fates[i] = 'l';
    }
    spill.gain = std::max(spill.gain, Energy(run) / energy - 1);
  }
  spill.leaked = static_cast<int>(std::ranges::count(fates, 'l'));
  spill.poured = static_cast<int>(std::ranges::count(fates, 'p'));
  return spill;
}

TEST_P(CouplingAccuracy, AThinCupLeaksNothing) {
  const double wall = 0.002;
  for (const std::string& shape : {CupOfBoxes(wall), CupOfTriangles(wall)}) {
    for (const char* motion :
         {"fixed: true, position: [0.3, 0.2, 0.3]",
          "path: {position: ['0.38 - 0.08 * cos(5 * t)', '0.2', '0.38 - 0.08 * cos(7 * t)']}"}) {
      const Spill spill = Watch(GetParam(), shape, wall, motion);
      EXPECT_EQ(spill.all, 600);
      EXPECT_EQ(spill.leaked + spill.poured, 0) << motion << shape;
    }

    const Spill tipped =
        Watch(GetParam(), shape, wall,
              "position: [0.3, 0.2, 0.3], path: {axis: [0, 1, 0], degrees: '130 * min(t, 1)'}");
    EXPECT_EQ(tipped.leaked, 0) << shape;
    EXPECT_EQ(tipped.poured, tipped.all) << shape;
    EXPECT_LT(tipped.gain, 0.005) << shape;  // The cup does lift one side at first.

    const Spill dropped = Watch(GetParam(), shape, wall, "position: [0.3, 0.2, 0.3], density: 1200");
    EXPECT_EQ(dropped.leaked, 0) << shape;
    EXPECT_LT(dropped.gain, 0.001) << shape;
  }
}

// It weighs a thirtieth of what it holds.
TEST_P(CouplingAccuracy, ALightCupOnATableHoldsItsWater) {
  Simulation run =
      Coupled("dt: 0.02, ", Domain({0.6, 0.4, 0.6}),
              Particles(GetParam(), 0.01, FillOf({0.25, 0.15, 0.3}, {0.35, 0.25, 0.36})),
              "bodies: [{shape: ", CupOfBoxes(0.02), ", position: [0.3, 0.2, 0.3], mass: 0.02}, {",
              Block({0.3, 0.3, 0.1}), ", position: [0.3, 0.2, 0.23], fixed: true}]");
  EXPECT_NEAR(MeanOver(run.Step(75), 10, "coupling_force").z, -0.6 * kG, 0.02 * 0.6 * kG);
  EXPECT_LT(Norm(run.Row("position") - Vec3{0.3, 0.2, 0.3}), 0.005);
  for (const Vec3& point : run.Group(1).Rows("position")) ASSERT_GT(point.z, 0.3);
}

// The torque of the water on a gate that is hinged at the floor is rho g w h^3 / 6. A joint's torque is that
// of one instant, so the steps must resolve the sound in explicit water, which has a period of 0.02 s.
TEST_P(CouplingAccuracy, AJointCarriesTheWatersTorque) {
  const int parts = IsLiquid(GetParam()) ? 1 : 5;
  Simulation run = Coupled("dt: ", 0.02 / parts, ", ", Domain({0.4, 0.1, 0.3}),
                           Particles(GetParam(), 0.01, FillOf({}, {0.2, 0.1, 0.16})),
                           "bodies: [{name: gate, ", Block({0.02, 0.14, 0.3}),
                           ", position: [0.21, 0.05, 0.13], collision_mask: 2, collision_group: 0}], ",
                           "joints: [{a: gate, anchor: [0.21, 0.05, 0], weld: {}}]");
  EXPECT_NEAR(MeanOver(run.Step(40 * parts), 20 * parts, "joint_torque").y /
                  (-1000 * kG * 0.1 * std::pow(0.16, 3) / 6),
              1, 0.1);
}

TEST(Coupling, FillsLeaveOutBodiesAndNothingJumps) {
  std::mt19937 random(7);
  std::uniform_real_distribution<double> uniform(-1, 1);
  const std::array<std::string, 4> shapes = {
      "{sphere: {radius: 0.043}}", "{box: {size: [0.08, 0.06, 0.003]}}",
      "{capsule: {radius: 0.025, length: 0.05}}",
      "{mesh: {vertices: [0.05,0,0, 0,0.05,0, -0.05,0,0, 0,-0.05,0, 0,0,0.05, 0,0,-0.05], triangles: "
      "[0,1,4, 1,2,4, 2,3,4, 3,0,4, 1,0,5, 2,1,5, 3,2,5, 0,3,5]}}"};
  const auto depth = [](size_t shape, const Vec3& p) {
    const Vec3 a = Abs(p);
    const std::array<double, 4> depths = {0.043 - Norm(p), std::min({0.04 - a.x, 0.03 - a.y, 0.0015 - a.z}),
                                          0.025 - Norm({a.x, a.y, std::max(a.z - 0.025, 0.0)}),
                                          0.05 - a.x - a.y - a.z};
    return depths[shape];
  };
  for (const char* kind : {"flip", "position_based", "sand"}) {
    for (size_t shape = 0; shape < shapes.size(); ++shape) {
      const ScenePlan plan = PlanOfFields(
          "gravity: [0, 0, 0], ", Domain({0.16, 0.16, 0.16}),
          Particles(kind, 0.01, FillOf({}, {0.16, 0.16, 0.16})), "bodies: [{shape: ", shapes[shape],
          ", position: [0.08, 0.083, 0.078], density: 100, rotation: {degrees: ", 180 * uniform(random),
          ", axis: ", Text({uniform(random), uniform(random), 1}), "}}]");
      Simulation run(plan);
      const Pose into_body = PoseOf(run).Inverse();
      const double volume = run["mass"] / 100;
      const std::vector<Vec3> points = run.Group(1).Rows("position");
      EXPECT_EQ(plan.report.groups(1).count(), points.size());
      EXPECT_NEAR(static_cast<double>(points.size()), 4096 - 1e6 * volume - 80, 80)
          << "a skin of half a spacing goes too";
      for (const Vec3& point : points) ASSERT_LT(depth(shape, into_body * point), 0) << kind << shape;
      for (const Vec3& velocity : run.Step(5).Rows("velocity"))
        ASSERT_LT(Norm(velocity), 1e-3) << kind << shape;
    }
  }
}

TEST(Coupling, AFillThatABodyCoversIsRefusedUnlessThatIsHollow) {
  const auto plan = [](bool hollow) {
    return PlanOfFields(Domain({1, 1, 1}), Particles("flip", 0.02, FillOf({0.1, 0.1, 0.1}, {0.2, 0.2, 0.2})),
                        "bodies: [{fixed: true, shape: {mesh: {vertices: [0,0,0, 1,0,0, 0,1,0, 0,0,1], "
                        "triangles: [0,2,1, 0,1,3, 0,3,2, 1,2,3], hollow: ",
                        hollow ? "true" : "false", "}}}]");
  };
  EXPECT_THAT(std::string(plan(false).status.message()), HasSubstr("must be hollow"));
  EXPECT_EQ(plan(true).report.groups(1).count(), 125);
}

// A puddle on a belt takes on its speed within a few times depth^2 / viscosity.
TEST(Coupling, AThickLiquidSticksToABody) {
  for (const char* kind : {"flip", "position_based"}) {
    Simulation run =
        Coupled("dt: 0.02, ", Domain({0.6, 0.06, 0.1}),
                Particles(kind, 0.01, "viscosity: 0.01, " + FillOf({0.2, 0, 0.02}, {0.3, 0.06, 0.04})),
                "gravity: [0, 0, -0.5], bodies: [{", Block({2, 0.2, 0.02}),
                ", position: [0, 0.03, 0.01], kinematic: true, velocity: [0.1, 0, 0]}]");
    run.Step(20).Group(1);
    EXPECT_NEAR(run.Count("momentum_x") / run.Count("mass"), 0.1, 0.005) << kind;
  }
}

// A block slides down a tilted body if tan(slope) is over the friction, at g (sin - mu cos).
TEST(Coupling, MpmSolidsFeelABodysFriction) {
  for (const double friction : {0.1, 0.6}) {
    Simulation run = Coupled("dt: 0.02, gravity: [3, 0, -9], ", Domain({0.6, 0.2, 0.2}),
                             Particles("elastic", 0.01, FillOf({0.04, 0.04, 0.05}, {0.16, 0.16, 0.09})),
                             "bodies: [{", Block({0.6, 0.2, 0.05}),
                             ", position: [0.3, 0.1, 0.025], fixed: true, friction: ", friction, "}]");
    run.Step(20).Group(1);
    EXPECT_NEAR(run.Count("momentum_x") / run.Count("mass"), 0.4 * std::max(3 - 9 * friction, 0.0), 0.03)
        << friction;
  }
}

TEST(Coupling, ABodyThatIsPutIntoALiquidDoesNotBurstIt) {
  for (const char* kind : {"flip", "position_based", "water"}) {
    Simulation run = Coupled("dt: 0.02, rigid: {}, ", Domain({0.2, 0.2, 0.4}),
                             Particles(kind, 0.01, FillOf({}, {0.2, 0.2, 0.12})));
    ASSERT_EQ(
        run.Command(
            "add_body {name: 'b' shape {sphere {radius: 0.04}} position: [0.1, 0.1, 0.06] fixed: true}"),
        "");
    for (int step = 0; step < 25; ++step) {
      for (const Vec3& velocity : run.Step().Group(1).Rows("velocity")) ASSERT_LT(Norm(velocity), 3) << kind;
    }
    for (const Vec3& point : run.Rows("position"))
      ASSERT_GT(Norm(point - Vec3{0.1, 0.1, 0.06}), 0.04) << kind;
    ASSERT_EQ(run.Command("remove_body {body: 'b'}"), "");
    EXPECT_EQ(run.Try(2), "");
  }
}

}  // namespace
}  // namespace orrery::test
