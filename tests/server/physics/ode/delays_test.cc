// Equations with delays.
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

TEST(Delays, EachMethodFollowsTheMethodOfSteps) {
  for (const char* integrator : {"", "method: dop853", "method: radau5", "method: rodas4", "method: bdf",
                                 "method: rk4, substeps: 100"})
    EXPECT_NEAR(
        Simulation("variables: [{name: x, initial: 1, rate: '-delay(x, 1)'}]", integrator, 2.5).Step(2)["x"],
        19.0 / 120, 2e-7)
        << integrator;
}

// The reference is the classical Runge-Kutta method on a grid that fits the delay, with Hermite's cubic
// between its points.
TEST(Delays, MackeyAndGlassMatchAnIndependentIntegration) {
  constexpr int kLag = 1700, kSteps = 20'000;
  constexpr double kH = 0.01;
  const auto rate = [](double now, double then) { return 0.2 * then / (1 + std::pow(then, 10)) - 0.1 * now; };
  std::vector<double> x = {1.2}, slopes;
  for (int i = 0; i < kSteps; ++i) {
    const int k = i - kLag;
    const double a = k < 0 ? 1.2 : x[k], b = k < 0 ? 1.2 : x[k + 1],
                 middle = k < 0 ? 1.2 : (a + b) / 2 + kH * (slopes[k] - slopes[k + 1]) / 8;
    const double k1 = rate(x[i], a), k2 = rate(x[i] + kH / 2 * k1, middle),
                 k3 = rate(x[i] + kH / 2 * k2, middle);
    slopes.push_back(k1);
    x.push_back(x[i] + kH * (k1 + 2 * k2 + 2 * k3 + rate(x[i] + kH * k3, b)) / 6);
  }
  const char* const system =
      "variables: [{name: x, initial: 1.2, rate: '0.2 * delay(x, 17) / (1 + delay(x, 17)^10) - 0.1 * x'}]";
  EXPECT_NEAR(Simulation(system, "", 10).Step(20)["x"], x.back(), 2e-6);
  EXPECT_NEAR(Simulation(system, "rtol: 1e-12, atol: 1e-12", 200).Step()["x"], x.back(), 1e-9);
}

TEST(Delays, OneMayDependOnTheTimeOrTheState) {
  EXPECT_NEAR(
      Simulation("variables: [{name: x, initial: 1, rate: 'x / 2 + exp(t / 2) / 2 * delay(x, t / 2)'}]", "",
                 3)
              .Step()["x"] /
          std::exp(3),
      1, 1e-7);
  EXPECT_NEAR(
      Simulation(
          "variables: [{name: y, history: sin(t), rate: 'cos(t) + delay(y, 1 + y^2) - sin(t - 1 - y^2)'}]",
          "", 8)
          .Step()["y"],
      std::sin(8), 2e-6);
}

TEST(Delays, OneThatIsFarShorterThanAStepCostsNoMoreSteps) {
  Simulation run("variables: [{name: x, initial: 1, history: exp(-t), rate: '-exp(-1e-6) * delay(x, 1e-6)'}]",
                 "", 3);
  EXPECT_NEAR(run.Step()["x"], std::exp(-3), 1e-8);
  EXPECT_LT(run.Count("accepted_steps"), 100);
}

TEST(Delays, AShortPulseComesBack) {
  Simulation run(
      "variables: [{name: x, rate: '1e6 * (1 < t < 1.001) - 1e6 * (1.001 < t < 1.002)'}, {name: y, rate: "
      "'delay(x, 7.3)'}]",
      "", 20);
  EXPECT_NEAR(run.Step()["y"], 1, 1e-6);
}

TEST(Delays, ANegativeOneIsNamed) {
  EXPECT_THAT(Simulation("variables: [{name: x, rate: 'delay(x, 1 - t)'}]", "", 0.5).Try(4),
              testing::HasSubstr("a delay is negative"));
}

}  // namespace
}  // namespace orrery::test
