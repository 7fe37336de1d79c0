#include <numbers>

#include "server/world/load/load_integrator.h"
#include "tests/server/physics/ode/points.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

using std::numbers::pi;
using testing::HasSubstr;

constexpr const char* kWeightless = "gravity: [0, 0, 0]";

class PointMethods : public testing::TestWithParam<std::string> {
 protected:
  static int Order() {
    return (*std::ranges::find(ode::AllMethods(), GetParam(), &ode::MethodInfo::name))->order;
  }
  static std::string Fixed(int substeps) {
    return absl::StrCat("method: ", GetParam(), ", substeps: ", substeps);
  }
};

INSTANTIATE_TEST_SUITE_P(All, PointMethods, testing::ValuesIn(MethodsForPoints()),
                         [](const auto& test) { return test.param; });

// The reduced mass is 3/4, so x'' + 0.8 x' + 16 x = 0.
TEST_P(PointMethods, ADampedSpringFollowsItsClosedForm) {
  const auto error = [&](int substeps) {
    Simulation run(
        PointsPlan("points: [{}, {position: [0.9, 0, 1.2], mass: 3}], springs: [{b: 1, stiffness: 12, "
                   "rest_length: 1, damping: 0.6}]",
                   Fixed(substeps), 1, kWeightless));
    run.Step();
    EXPECT_NEAR(run.Count("momentum_z"), 0, 1e-12);
    const double w = std::sqrt(16 - 0.16);
    const double stretch = 0.5 * std::exp(-0.4) * (std::cos(w) + 0.4 / w * std::sin(w));
    const double speed = -0.5 * std::exp(-0.4) * 16 / w * std::sin(w);
    return std::hypot(Norm(run.Row("position", 1) - run.Row("position", 0)) - 1 - stretch,
                      (run.Row("velocity", 1) - run.Row("velocity", 0)).z / 0.8 - speed);
  };
  const int substeps = Order() > 5 ? 6 : Order() > 2 ? 32 : 256;
  const double order = std::log2(error(substeps) / error(2 * substeps));
  Comparison plot({.title = "Two masses on a damped spring",
                   .setup = "by each of the twelve methods",
                   .against = "its closed form",
                   .x = "the method's nominal order",
                   .y = "measured order"});
  plot.Reference("nominal", {{0.5, 0.5}, {8.5, 8.5}});
  plot.Simulated("a method", {{Order(), order}}, Drawn::kDots);
  plot.ExpectNear(absl::StrCat("order of those of order ", Order()), order, Order(), Order() < 5 ? 0.2 : 0.7);
}

// A conical pendulum at 60 degrees from the vertical, on a rod of 1 m.
TEST_P(PointMethods, ARodHoldsItsLengthAndReportsItsTension) {
  const double radius = std::sqrt(0.75), spin = std::sqrt(2 * kGravity);
  Simulation run(PointsPlan(absl::StrFormat("points: [{fixed: true}, {position: [%.17g, 0, -0.5], velocity: "
                                            "[0, %.17g, 0], mass: 2}], rods: [{b: 1}]",
                                            radius, radius * spin),
                            Fixed(Order() == 1 ? 2000 : 100), 0.1));
  for (int step = 0; step < 5; ++step) {
    EXPECT_LT(run.Step().Count("constraint_error"), 1e-12);
    EXPECT_NEAR(Dot(run.Row("position", 1), run.Row("velocity", 1)), 0, 1e-12);
  }
  const double tolerance = Order() == 1 ? 2e-3 : Order() == 2 ? 2e-5 : 1e-9;
  EXPECT_NEAR(run.Row("position", 1).x, radius * std::cos(spin / 2), tolerance);
  EXPECT_NEAR(run["rod_tension"], 4 * kGravity, 100 * tolerance);
}

TEST(PointMasses, ABracedFrameWithRodsToSpareTumblesAsARigidBody) {
  std::string points, rods;
  for (int i = 0; i < 8; ++i) {
    const Vec3 p{(i & 1) - 0.5, (i & 2) - 1.0, 0.75 * (i & 4) - 1.5}, v = Cross({0.3, 2, 0.1}, p);
    absl::StrAppendFormat(&points, "{position: [%g, %g, %g], velocity: [%g, %g, %g]},", p.x, p.y, p.z, v.x,
                          v.y, v.z);
    for (int j = 0; j < i; ++j) absl::StrAppendFormat(&rods, "{a: %d, b: %d},", i, j);
  }
  for (const char* integrator : {"", "method: verlet, substeps: 100", "method: radau5, rtol: 1e-8",
                                 "method: implicit_midpoint, substeps: 100"}) {
    Simulation run(
        PointsPlan(absl::StrCat("points: [", points, "], rods: [", rods, "]"), integrator, 0.1, kWeightless));
    const double energy = run.Energy(), spin = run.Count("angular_momentum_y");
    EXPECT_NEAR(run.Step(20).Energy() / energy, 1, 1e-5) << integrator;
    EXPECT_NEAR(run.Count("angular_momentum_y") / spin, 1, 1e-5) << integrator;
    EXPECT_LT(run.Count("constraint_error"), 1e-12) << integrator;
  }
}

TEST(PointMasses, AnEllipseHasKeplersPeriod) {
  // From the far end, with a total mass of 5 and G = 2.
  const double axis = 1 / (2 / 3.0 - 1 / 10.0), period = 2 * pi * std::sqrt(axis * axis * axis / 10);
  const auto orbit = [](double dt) {
    return PointsPlan(
        "gravitation: 2, points: [{mass: 4, velocity: [0, -0.2, 0]}, {position: [3, 0, 0], "
        "velocity: [0, 0.8, 0]}]",
        "method: dop853, rtol: 1e-12, atol: 1e-12", dt, kWeightless);
  };
  Simulation run(orbit(period)), traced(orbit(period / 40));
  EXPECT_NEAR(run.Energy(), -2 * 4 / (2 * axis), 1e-12);

  Comparison plot({.title = "Two masses in orbit",
                   .setup = "by `dop853` at a tolerance of 1e-12",
                   .against = "Kepler's ellipse and period",
                   .x = "x from the heavier (m)",
                   .y = "y from the heavier (m)"});
  Curve path, ellipse;
  for (int step = 0; step < 40; ++step) {
    traced.Step();
    const Vec3 apart = traced.Row("position", 1) - traced.Row("position", 0);
    path.emplace_back(apart.x, apart.y);
  }
  const double focus = 3 - axis, minor = std::sqrt(axis * axis - focus * focus);
  for (int i = 0; i <= 120; ++i)
    ellipse.emplace_back(focus + axis * std::cos(i * pi / 60), minor * std::sin(i * pi / 60));
  plot.Simulated("at equal times", path, Drawn::kDots);
  plot.Reference("Kepler", ellipse);
  plot.ExpectBelow("distance from the start after a period, m",
                   Norm(run.Step().Row("position", 1) - Vec3{3, 0, 0}), 1e-8);
}

TEST(PointMasses, AStiffNetHangsAtSixtyStepsASecond) {
  for (const double stiffness : {1e3, 1e6}) {
    Simulation run(PointsPlan(Net(12, stiffness, 0, 0, true), "method: implicit_euler", 1.0 / 60));
    for (double energy = 0; run.Count("accepted_steps") < 400; energy = run.Energy())
      ASSERT_LT(run.Step().Energy(), energy + 1e-9);
    // The springs at a corner carry a quarter of the weight.
    double lift = 0;
    for (const size_t neighbor : {1, 12}) {
      const Vec3 across = run.Row("position", neighbor);
      lift -= stiffness * (Norm(across) - 1 / 11.0) * across.z / Norm(across);
    }
    EXPECT_NEAR(lift / (kGravity / 4 * 140 / 144), 1, 0.02);
  }
}

TEST(PointMasses, HaveTheSameBitsOnAnyNumberOfThreads) {
  const ScenePlan plan = PointsPlan(Net(50, 1, 0.001, 0.01, false) + ", gravitation: 0.01", "method: verlet",
                                    0.005, "ground: {}");
  EXPECT_EQ(Simulation(plan, 1).Step(5).Hash(), Simulation(plan, 3).Step(5).Hash());
}

TEST(PointMasses, TakePushesAndValues) {
  Simulation run(PointsPlan("points: [{mass: 2}, {position: [1, 0, 0], mass: 2}], rods: [{b: 1}]", "", 0.5,
                            kWeightless));
  EXPECT_EQ(run.Command("push {group: 's' point: 1 impulse: [4, 0, 0] force: [8, 0, 0]}"), "");
  EXPECT_NEAR(run["velocity"], 1, 1e-12);
  EXPECT_NEAR(run.Step(2)["velocity"], 2, 1e-9);
  EXPECT_EQ(run.Command("set {group: 's' name: 'force' copy: 0 values: [-4, 0, 0]}"), "");
  EXPECT_NEAR(run.Step(4)["velocity"], 0, 1e-9);
  EXPECT_NEAR(run["rod_tension"], 2, 1e-9);
  EXPECT_EQ(run.Command("set {group: 's' name: 'position' values: [0, 0, 0, 0, 3, 0]}"), "");
  EXPECT_NEAR(run.Row("position", 0).y, 1, 1e-9);
  EXPECT_THAT(run.Command("push {group: 's' point: 2}"),
              HasSubstr("push.point: must be the number of a point"));
  EXPECT_THAT(run.Command("push {group: 's' point: -1}"), HasSubstr("push.point"));
  EXPECT_THAT(run.Command("push {group: 's' force: 1}"), HasSubstr("push.force: must have 3"));
  EXPECT_THAT(run.Command("set {group: 's' name: 'velocity' values: 1}"), HasSubstr("set.values"));
}

TEST(PointMasses, BadInputIsNamed) {
  for (const auto& [group, message] : std::vector<std::pair<std::string, std::string>>{
           {"points: []", "points: is required"},
           {"points: [{mass: 0}]", "points[0].mass: must be positive"},
           {"points: [{position: [0, 0, -1]}]", "points[0].position: is 1 m below the ground"},
           {"points: [{}], springs: [{b: 1}]", "springs[0].b: must be the number of a point"},
           {"points: [{}], rods: [{}]", "rods[0]: joins point 0 to itself"},
           {"points: [{}, {}], rods: [{b: 1}]", "rods[0]: has no length"},
           {"points: [{}, {position: [1, 0, 0], velocity: [1, 0, 0]}], rods: [{b: 1}]",
            "rods[0]: the starting velocities"},
           {"points: [{}, {}], gravitation: 1", "points[1].position: is that of point 0"}}) {
    EXPECT_THAT(std::string(PointsPlan(group, "", 1, "ground: {}").status.message()), HasSubstr(message));
  }
}

TEST(PointMasses, FailuresGiveTheTimeAndTheCause) {
  Simulation stiff(PointsPlan(Net(3, 1e9, 0, 0, true), "method: rk4", 0.1));
  EXPECT_THAT(stiff.Try(100), HasSubstr("the step is too long for the springs"));
  Simulation crash(PointsPlan("points: [{}, {position: [1, 0, 0]}], gravitation: 1", "", 0.1, kWeightless));
  EXPECT_THAT(crash.Try(100), testing::AllOf(HasSubstr("t = 0.785398"), HasSubstr("two points met")));
}

}  // namespace
}  // namespace orrery::test
