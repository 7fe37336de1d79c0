// One suite for all methods, and the classic hard problems.
#include "tests/support/comparison.h"
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

struct Nominal {
  std::string name;
  int order;
  int substeps;  // at which the order shows, above rounding

  friend std::ostream& operator<<(std::ostream& out, const Nominal& method) { return out << method.name; }
};

class EveryMethod : public testing::TestWithParam<Nominal> {
 protected:
  static std::string With(const std::string& more) {
    return absl::StrCat("method: ", GetParam().name, ", ", more);
  }
};

// Nonlinear, and dependent on time and velocity. The forcing makes x = exp(sin t) its solution.
constexpr const char* kForced =
    "coordinates: [{name: x, initial: 1, velocity: 1, force: '-x^2 - x * x_dot / 2 + exp(2 * sin(t)) * (1 + "
    "cos(t) / 2) + "
    "exp(sin(t)) * (cos(t)^2 - sin(t))'}]";

double ForcedError(Simulation& run) {
  return std::hypot(run["x"] - std::exp(std::sin(2)), run["x_dot"] - std::cos(2) * std::exp(std::sin(2)));
}

TEST_P(EveryMethod, HasItsOrder) {
  const auto error = [](int substeps) {
    return ForcedError(Simulation(kForced, With(absl::StrCat("substeps: ", substeps)), 2).Step());
  };
  const Nominal& method = GetParam();
  Comparison plot({.title = method.order <= 2 ? "Methods of order 1 and 2" : "Methods of order 4 to 8",
                   .setup = "a forced, nonlinear oscillator for 2 s",
                   .against = "its solution, exp(sin t)",
                   .x = "step (s)",
                   .y = "error at the end",
                   .log_x = true,
                   .log_y = true});
  Curve errors;
  for (const int substeps : {method.substeps / 4, method.substeps / 2, method.substeps, 2 * method.substeps})
    errors.emplace_back(2.0 / substeps, error(substeps));
  plot.Simulated(method.name, errors, Drawn::kJoinedDots);
  const auto [step, last] = errors.back();
  plot.Reference("its nominal slope", {{step, last}, {8 * step, last * std::pow(8, method.order)}});
  plot.ExpectNear(absl::StrCat("order of `", method.name, "`"), std::log2(errors[2].second / last),
                  method.order, method.order < 5 ? 0.2 : 0.7);
}

TEST_P(EveryMethod, AdaptsToATolerance) {
  const auto error = [](const char* tolerance) {
    return ForcedError(
        Simulation(kForced, With(absl::StrCat("rtol: ", tolerance, ", atol: ", tolerance)), 2).Step());
  };
  EXPECT_LT(error("1e-8"), error("1e-4") / 20);
  EXPECT_LT(error("1e-8"), GetParam().order == 1 ? 1e-3 : 2e-5);
}

TEST_P(EveryMethod, TakesNoFormulaPastTheEndOfAStep) {
  for (const char* steps : {"substeps: 7", "rtol: 1e-6"}) {
    Simulation run("coordinates: [{name: x, force: 'sqrt(1 - t)'}]", With(steps), 0.1);
    EXPECT_NEAR(run.Step(10)["x_dot"], 2.0 / 3, 0.01);
    EXPECT_THAT(run.Try(2), HasSubstr("sqrt(-1)"));
  }
}

TEST_P(EveryMethod, HoldsAMovingConstraintInPositionAndVelocity) {
  for (const char* steps : {"substeps: 5", "rtol: 1e-4, atol: 1e-4"}) {
    Simulation run(
        "copies: 9, coordinates: [{name: x, initial: 'cos(i)', mass: 2}, {name: y, initial: 'sin(i)', mass: "
        "3, force: -20}], "
        "constraints: ['(x - sin(t)^2)^2 + y^2 = 1'], "
        "observe: {gap: '(x - sin(t)^2)^2 + y^2 - 1', slip: '(x - sin(t)^2) * (x_dot - sin(2 * t)) + y * "
        "y_dot'}",
        With(steps), 0.02);
    for (int step = 0; step < 50; ++step) {
      ASSERT_THAT(run.Step().All("gap"), testing::Each(testing::DoubleNear(0, 1e-9)));
      ASSERT_THAT(run.All("slip"), testing::Each(testing::DoubleNear(0, 1e-9)));
    }
  }
}

TEST_P(EveryMethod, GivesACopyInATileWhatItGetsAlone) {
  for (const char* steps : {"substeps: 50", "rtol: 1e-5, atol: 1e-5"}) {
    const auto swing = [](const std::string& start) {
      return "coordinates: [{name: x, initial: '" + start + "', force: '-sin(x)'}]";
    };
    Simulation many(swing("i / 128") + ", copies: 301", With(steps), 0.5);
    Simulation threaded(swing("i / 128") + ", copies: 301", With(steps), 0.5, 3);
    EXPECT_EQ(many.Step(3).Hash(), threaded.Step(3).Hash());
    EXPECT_EQ(many.All("x").back(), Simulation(swing("300 / 128"), With(steps), 0.5).Step(3)["x"]);
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, EveryMethod,
                         testing::Values(Nominal{"explicit_euler", 1, 400}, Nominal{"implicit_euler", 1, 400},
                                         Nominal{"symplectic_euler", 1, 400},
                                         Nominal{"position_based", 1, 400}, Nominal{"midpoint", 2, 100},
                                         Nominal{"implicit_midpoint", 2, 100}, Nominal{"verlet", 2, 100},
                                         Nominal{"rk4", 4, 80}, Nominal{"yoshida4", 4, 80},
                                         Nominal{"dopri5", 5, 40}, Nominal{"radau5", 5, 20},
                                         Nominal{"dop853", 8, 8}, Nominal{"rodas4", 4, 80},
                                         Nominal{"bdf", 2, 200}),
                         testing::PrintToStringParamName());

constexpr const char* kOscillator =
    "coordinates: [{name: x, initial: 1, force: -x}], observe: {energy: 'x^2 + x_dot^2'}";

TEST(Oscillator, EulersMethodsScaleItsEnergyByOnePlusHSquared) {
  Comparison plot({.title = "Euler's methods on an oscillator",
                   .setup = "explicit and implicit, with h = 0.3",
                   .against = "a factor of 1 + h² in each step",
                   .x = "steps",
                   .y = "energy / its first"});
  for (const auto& [method, factor] : {std::pair{"explicit_euler", 1.09}, {"implicit_euler", 1 / 1.09}}) {
    Simulation run(kOscillator, absl::StrCat("method: ", method), 0.3);
    Curve energies, expected;
    for (int step = 1; step <= 20; ++step) {
      energies.emplace_back(step, run.Step()["energy"]);
      expected.emplace_back(step, std::pow(factor, step));
    }
    plot.Simulated(method, energies, Drawn::kDots);
    plot.Reference("times or over 1 + h²", expected);
    plot.ExpectNear("relative error after 20 steps", energies.back().second / expected.back().second - 1, 0,
                    1e-13);
  }
}

TEST(Oscillator, SymplecticMethodsDoNotDriftInAMillionSteps) {
  Comparison plot({.title = "Symplectic methods on an oscillator",
                   .setup = "a million steps of 0.1, seen every 10,000",
                   .against = "the conservation of energy",
                   .x = "millions of steps",
                   .y = "|change of energy| / its first",
                   .log_y = true});
  for (const auto& [method, ripple] : {std::pair{"symplectic_euler", 0.053},
                                       {"verlet", 0.0026},
                                       {"yoshida4", 1e-5},
                                       {"implicit_midpoint", 1e-10}}) {
    Simulation run(kOscillator, absl::StrCat("method: ", method, ", substeps: 10000"), 1000);
    Curve changes;
    for (int step = 1; step <= 100; ++step)
      changes.emplace_back(step / 100.0, std::abs(run.Step()["energy"] - 1));
    plot.Simulated(method, changes);
    plot.ExpectBelow(absl::StrCat("largest change, `", method, "`"), Largest(changes), ripple);
  }
}

// The values and the counts are from SciPy 1.10's solve_ivp.
TEST(HardProblems, TheArenstorfOrbitCloses) {
  const std::string orbit =
      "parameters: {m: 0.012277471}, coordinates: ["
      "{name: x, initial: 0.994, force: 'x + 2 * y_dot - (1 - m) * (x + m) / ((x + m)^2 + y^2)^1.5 - m * (x "
      "- 1 + m) / ((x - 1 + m)^2 + y^2)^1.5'},"
      "{name: y, velocity: -2.00158510637908252, force: 'y - 2 * x_dot - (1 - m) * y / ((x + m)^2 + y^2)^1.5 "
      "- m * y / ((x - 1 + m)^2 + y^2)^1.5'}]";
  constexpr double kPeriod = 17.06521656015796;
  Comparison plot({.title = "Arenstorf orbit",
                   .setup = "one period, at a tolerance of 1e-10",
                   .against = "its return to the start",
                   .x = "x / the Moon's distance",
                   .y = "y / the Moon's distance"});
  plot.Reference("start", {{0.994, 0}}, Drawn::kDots);
  for (const auto& [method, evaluations, error] :
       {std::tuple{"dopri5", 4772, 3.3e-6}, {"dop853", 2870, 1.3e-6}}) {
    const std::string integrator = absl::StrCat("method: ", method, ", rtol: 1e-10, atol: 1e-10");
    Simulation run(orbit, integrator, kPeriod), traced(orbit, integrator, kPeriod / 600);
    Curve path = {{traced["x"], traced["y"]}};
    for (int step = 0; step < 600; ++step) {
      traced.Step();
      path.emplace_back(traced["x"], traced["y"]);
    }
    plot.Simulated(method, path);
    run.Step();
    plot.ExpectBelow(absl::StrCat("error at the end, `", method, "`"),
                     std::max({std::abs(run["x"] - 0.994), std::abs(run["y"]), std::abs(run["x_dot"]),
                               std::abs(run["y_dot"] + 2.00158510637908252)}),
                     1.05 * error);
    EXPECT_LE(run.Count("evaluations"), 1.2 * evaluations);
  }
}

constexpr const char* kRobertson =
    "variables: [{name: a, initial: 1, rate: '-0.04 * a + 1e4 * b * c'}, {name: b, rate: '0.04 * a - 1e4 * b "
    "* c - 3e7 * b^2'}, {name: c, rate: '3e7 * b^2'}]";

TEST(HardProblems, RobertsonsReaction) {
  Simulation run(kRobertson, "method: radau5, rtol: 1e-8, atol: 1e-12", 40);
  EXPECT_NEAR(run.Step()["a"], 0.71582706872, 1e-9);
  EXPECT_NEAR(run["b"], 9.185534765e-6, 1e-13);
  EXPECT_LE(run.Count("accepted_steps"), 1.2 * 233);
  for (const char* method : {"method: radau5", "method: implicit_euler"}) {
    EXPECT_NEAR(Simulation(kRobertson, method, 0.1).Step(400)["a"], 0.71582706872, 1e-3) << method;
  }
}

TEST(HardProblems, VanDerPolsOscillator) {
  Simulation run("coordinates: [{name: x, initial: 2, force: '1000 * (1 - x^2) * x_dot - x'}]",
                 "method: radau5, rtol: 1e-8, atol: 1e-8", 2000);
  EXPECT_NEAR(run.Step()["x"], 1.706167732170469, 1e-8);
  EXPECT_LE(run.Count("accepted_steps"), 1.2 * 1854);
}

TEST(HardProblems, LorenzWithTheDefaultIntegrator) {
  Simulation run(
      "variables: [{name: x, initial: 1, rate: '10 * (y - x)'}, {name: y, initial: 1, rate: 'x * (28 - z) - "
      "y'}, {name: z, initial: 1, rate: 'x * y - 8 / 3 * z'}]",
      "", 5);
  EXPECT_NEAR(run.Step()["z"], 23.924129572104, 1e-6);
}

TEST(Failures, GiveTheTimeAndTheCause) {
  const std::string square = "variables: [{name: x, initial: 1, rate: x^2}]";
  EXPECT_THAT(Simulation(square, "", 0.3).Try(9),
              AllOf(HasSubstr("step 4"), HasSubstr("step size collapsed, with x = ")));
  EXPECT_THAT(Simulation(square, "method: rk4", 0.1).Try(99), HasSubstr("x became infinite"));
  EXPECT_THAT(Simulation(square, "method: implicit_euler", 0.3).Try(9),
              HasSubstr("at t = 0 s, Newton's method found no solution"));
  EXPECT_THAT(
      Simulation("copies: 40, variables: [{name: x, initial: '37 - i', rate: 'sqrt(x)'}]", "", 1).Try(1),
      HasSubstr("copy 38: at t = 0 s, the rate of x"));
  EXPECT_THAT(RefusalOf(square, "method: verlet"), AllOf(HasSubstr("second-order"), HasSubstr("rk4")));
}

TEST(Copies, GetTheirOwnParametersAndSeededRandomNumbers) {
  Simulation run(
      "copies: 5000, copy_parameters: {k: 'random()'}, variables: [{name: x, initial: '1 + k', rate: '-k * "
      "x'}]",
      "", 1);
  const std::vector<double> k = run.All("k"), x = run.Step().All("x");
  for (size_t i = 0; i < k.size(); ++i) ASSERT_NEAR(x[i], (1 + k[i]) * std::exp(-k[i]), 1e-8);
  EXPECT_NEAR(std::ranges::count_if(k, [](double value) { return value < 0.25; }), 1250, 120);
}

}  // namespace
}  // namespace orrery::test
