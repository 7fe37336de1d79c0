// Masses, Lagrangians, constraints and impacts, against closed forms.
#include "tests/support/comparison.h"
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

constexpr const char* kTight = "method: dop853, rtol: 1e-11, atol: 1e-11";
constexpr const char* kBob =
    "coordinates: [{name: x, initial: 1, mass: 2}, {name: y, mass: 2, force: '-2 * 9.81'}]";

TEST(Pendulum, TheConstrainedOneAgreesWithTheOneInItsAngle) {
  const double period = 4 * std::comp_ellint_1(std::sqrt(0.5)) / std::sqrt(kG);
  Simulation point(
      absl::StrCat(kBob,
                   ", constraints: ['x^2 + y^2 = 1'], events: [{name: low, formula: x, direction: falling}]"),
      "method: verlet, substeps: 10", 0.01);
  Simulation angle("coordinates: [{name: a, initial: pi / 2, force: '-9.81 * sin(a)'}]", "", 0.01);
  Curve pulls, expected, errors;
  for (int step = 0; step < 500; ++step) {
    ASSERT_NEAR(point.Step()["x"], std::sin(angle.Step()["a"]), 1e-4);
    // Released level, the rod pulls with three times the weight's part along it.
    const double pull = std::hypot(point["constraint_force_x"], point["constraint_force_y"]),
                 exact = -3 * 2 * kG * point["y"];
    pulls.emplace_back(point.time(), pull);
    expected.emplace_back(point.time(), exact);
    errors.emplace_back(point.time(), pull - exact);
  }
  Comparison plot({.title = "Pendulum as a constraint",
                   .setup = "2 kg on 1 m, released level, by `verlet` in steps of 1 ms",
                   .against = "the period from the elliptic integral, and the pull 3·m·g·cos θ",
                   .x = "time (s)",
                   .y = "the rod's pull (N)"});
  plot.Simulated("verlet", pulls);
  plot.Reference("3·m·g·cos θ", expected);
  for (const int half : {1, 2, 3, 4}) plot.Reference("half periods", {{half * period / 2, 0}}, Drawn::kDots);
  plot.ExpectNear("relative error of the period",
                  (point.All("low_times")[1] - point["low_times"]) / period - 1, 0, 1e-4);
  plot.ExpectBelow("largest error of the pull, N", Largest(errors), 1e-3);
}

TEST(DoublePendulum, ItsThreeFormsAgreeAndKeepTheirEnergy) {
  Simulation lagrange(
      "coordinates: [{name: a, initial: pi / 2}, {name: b, initial: pi / 2}], "
      "lagrangian: 'a_dot^2 + b_dot^2 / 2 + a_dot * b_dot * cos(a - b) + 9.81 * (2 * cos(a) + cos(b))'",
      kTight, 0.1);
  Simulation matrix(
      "coordinates: [{name: a, initial: pi / 2, force: '-b_dot^2 * sin(a - b) - 2 * 9.81 * sin(a)'}, "
      "{name: b, initial: pi / 2, force: 'a_dot^2 * sin(a - b) - 9.81 * sin(b)'}], mass_matrix: [[2, cos(a - "
      "b)], [cos(a - b), 1]]",
      kTight, 0.1);
  Simulation rods(
      "coordinates: [{name: x, initial: 1}, {name: y, force: -9.81}, {name: u, initial: 2}, {name: v, force: "
      "-9.81}], "
      "constraints: ['x^2 + y^2 = 1', '(u - x)^2 + (v - y)^2 = 1']",
      kTight, 0.1);
  EXPECT_NEAR(lagrange.Step(30)["b"], matrix.Step(30)["b"], 1e-7);
  EXPECT_NEAR(rods.Step(30)["u"], std::sin(lagrange["a"]) + std::sin(lagrange["b"]), 1e-7);
  EXPECT_NEAR(lagrange.Step(200)["energy"], 0, 1e-7);
}

TEST(Start, AViolatedConstraintOrASingularMassIsNamed) {
  EXPECT_THAT(RefusalOf(absl::StrCat(kBob, ", constraints: ['x^2 + y^2 = 4']")),
              HasSubstr("constraints[0]: the starting position"));
  EXPECT_THAT(RefusalOf(absl::StrCat(kBob, ", constraints: ['x = 1', 'y >= 1']")),
              HasSubstr("constraints[1]: the starting position"));
  EXPECT_THAT(RefusalOf(absl::StrCat(kBob, ", constraints: ['y = t']")),
              HasSubstr("constraints[0]: the starting velocity"));
  EXPECT_THAT(RefusalOf(absl::StrCat(kBob, ", constraints: ['x = 1', '2 * x = 2']")),
              HasSubstr("constraints[1]: its gradient is 0, or it repeats"));
  EXPECT_THAT(RefusalOf("coordinates: [{name: x, mass: 0}]"),
              HasSubstr("coordinates[0]: the mass matrix is singular"));
  EXPECT_THAT(RefusalOf("coordinates: [{name: x}, {name: y}], mass_matrix: [1, 2, 2, 4]"),
              HasSubstr("coordinates[1]: the mass matrix is singular"));
  EXPECT_THAT(RefusalOf("coordinates: [{name: x}, {name: y}], lagrangian: 'x_dot^2 - y'"),
              HasSubstr("singular"));
}

TEST(Impacts, ABallBouncesAsAGeometricSeriesAndComesToRest) {
  const double e = 0.8, fall = std::sqrt(2 / kG), rest = fall * (1 + e) / (1 - e);
  for (const char* method :
       {"", "method: verlet", "method: rk4", "method: radau5, rtol: 1e-8", "method: midpoint, rtol: 1e-6"}) {
    SCOPED_TRACE(method);
    Simulation ball(
        "coordinates: [{name: z, initial: 1, mass: 3, force: '-3 * 9.81'}], constraints: ['z >= 0'], "
        "restitution: 0.8",
        method, rest / 9);
    // Two ninths of the way it is in its first flight.
    const double flown = 2 * rest / 9 - fall;
    EXPECT_NEAR(ball.Step(2)["z"], e * kG * fall * flown - kG * flown * flown / 2, 1e-9);
    EXPECT_NEAR(ball.Step(8)["z"], 0, 1e-11);
    EXPECT_NEAR(ball["z_dot"], 0, 1e-11);
    EXPECT_NEAR(ball["constraint_force_z"], 3 * kG, 1e-9);
    EXPECT_LT(ball.Count("accepted_steps"), 500);
  }
}

TEST(Copies, AConstrainedOneHasTheSameBitsBesideOthers) {
  const std::string system =
      "coordinates: [{name: x, initial: cos(i)}, {name: y, initial: sin(i), force: -9.81 - y_dot}], "
      "constraints: ['x^2 + y^2 = 1'], copies: ";
  for (const char* method : {"method: verlet", "method: yoshida4", "method: rk4"})
    EXPECT_EQ(Simulation(system + "1", method, 0.05).Step(100)["x"],
              Simulation(system + "9", method, 0.05).Step(100)["x"])
        << method;
}

TEST(Copies, ABadStartOfALateOneIsRefused) {
  EXPECT_THAT(RefusalOf("copies: 100, coordinates: [{name: z, initial: 50 - i}], constraints: ['z >= 0']"),
              HasSubstr("copy 51"));
}

TEST(Copies, AStepThatStandsStillFailsWithoutWaitingForThemAll) {
  Simulation run(
      "copies: 2000, coordinates: [{name: x}], constraints: ['x >= t - 3.135', 'x <= 0.01'], restitution: 1",
      "", 0.1);
  EXPECT_THAT(run.Try(100), HasSubstr("at t = 3.14"));
}

TEST(Impacts, WallsThatCloseInAreAFailure) {
  for (const char* restitution : {"0", "1"}) {
    Simulation run(
        absl::StrCat("coordinates: [{name: x}], constraints: ['x >= t - 0.05', 'x <= 0.01'], restitution: ",
                     restitution),
        "", 0.1);
    EXPECT_THAT(run.Try(2), HasSubstr(*restitution == '0' ? "the constraints could not be met"
                                                          : "too many substeps, impacts or switches"));
  }
}

TEST(Impacts, EqualMassesSwapVelocitiesAndAStackRests) {
  Simulation pair(
      "coordinates: [{name: a, velocity: 2}, {name: b, initial: 3}], constraints: ['a <= b - 1'], "
      "restitution: 1",
      "", 5);
  EXPECT_NEAR(pair.Step()["a"], 2, 1e-9);
  EXPECT_NEAR(pair["b"], 11, 1e-9);
  Simulation stack(
      "coordinates: [{name: a, initial: 0.5, force: -10}, {name: b, initial: 2, force: -10}], "
      "constraints: ['a >= 0', 'b >= a + 1'], restitution: 0.5",
      "", 1);
  EXPECT_NEAR(stack.Step(10)["b"], 1, 1e-9);
  EXPECT_NEAR(stack["constraint_force_b"], 10, 1e-9);
}

}  // namespace
}  // namespace orrery::test
