// Stochastic equations.
#include <numeric>

#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

double MeanOf(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

std::string Fixed(const char* method, int substeps) {
  return absl::StrCat("method: ", method, ", substeps: ", substeps);
}

// The first variable of two systems with one seed has the same Wiener process, so the second system shows it.
TEST(Noise, GeometricBrownianMotionShowsTheStrongOrders) {
  for (const auto& [method, order] : {std::pair{"euler_maruyama", 0.5}, {"sriw1", 1.5}}) {
    const auto error = [method = method](int substeps) {
      const std::vector<double> x =
          Simulation("copies: 4000, variables: [{name: x, initial: 1, rate: x / 4, noise: x / 2}]",
                     Fixed(method, substeps), 1)
              .Step()
              .All("x");
      std::vector<double> w =
          Simulation("copies: 4000, variables: [{name: w, rate: 0, noise: 1}]", Fixed(method, substeps), 1)
              .Step()
              .All("w");
      for (size_t i = 0; i < w.size(); ++i) w[i] = std::abs(x[i] - std::exp(0.125 + w[i] / 2));
      return MeanOf(w);
    };
    EXPECT_NEAR(std::log2(error(16) / error(256)) / 4, order, 0.1) << method;
  }
}

// The mean of x less its exact solution on the same path is the weak error, with little scatter.
TEST(Noise, GeometricBrownianMotionShowsTheWeakOrders) {
  for (const auto& [method, order] : {std::pair{"euler_maruyama", 1.0}, {"sriw1", 2.0}}) {
    const auto error = [method = method](int substeps) {
      const std::vector<double> x =
          Simulation("copies: 50000, variables: [{name: x, initial: 1, rate: x, noise: x / 2}]",
                     Fixed(method, substeps), 1)
              .Step()
              .All("x");
      std::vector<double> w =
          Simulation("copies: 50000, variables: [{name: w, rate: 0, noise: 1}]", Fixed(method, substeps), 1)
              .Step()
              .All("w");
      for (size_t i = 0; i < w.size(); ++i) w[i] = x[i] - std::exp(0.875 + w[i] / 2);
      return MeanOf(w);
    };
    EXPECT_NEAR(std::log2(error(8) / error(32)) / 2, order, 0.15) << method;
  }
}

TEST(Noise, TheDefaultMethodGivesAStationaryVarianceWhateverTheStep) {
  for (const auto& [dt, steps] : {std::pair{0.01, 10}, {0.5, 1}}) {
    Simulation run(
        "copies: 10000, variables: [{name: x, rate: -50 * x, noise: 1e-8}], observe: {square: 1e18 * x^2}",
        "atol: 0", dt);
    EXPECT_NEAR(MeanOf(run.Step(steps).All("square")), 1, 0.05) << dt;
  }
}

// The chance is that of the inverse Gaussian distribution.
TEST(Noise, AFirstPassageHasItsDistribution) {
  Simulation run(
      "copies: 10000, variables: [{name: x, rate: 0.5, noise: 1}], events: [{name: hit, formula: x > 1, "
      "stop: true}]",
      "", 1);
  const auto normal = [](double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; };
  EXPECT_NEAR(MeanOf(run.Step().All("hit_count")), normal(-0.5) + std::numbers::e * normal(-1.5), 0.016);
}

TEST(Noise, ARootOfAVariableThatTouchesZeroKeepsItsMean) {
  Simulation run(
      "copies: 2000, variables: [{name: x, initial: 0.04, rate: 2 * (0.04 - x), noise: 'sqrt(max(x, 0)) / "
      "2'}]",
      "", 1);
  EXPECT_NEAR(MeanOf(run.Step().All("x")), 0.04, 0.004);
}

TEST(Noise, ACopyHasItsOwnPathOnAnyThreadsAndBesideAnyOthers) {
  const auto system = [](int copies) {
    return absl::StrCat("copies: ", copies, ", variables: [{name: x, rate: -x, noise: 1}]");
  };
  Simulation many(system(300), "", 0.5), threaded(system(300), "", 0.5, 3);
  EXPECT_EQ(many.Step(2).Hash(), threaded.Step(2).Hash());
  EXPECT_EQ(many.All("x")[1], Simulation(system(2), "", 0.5).Step(2).All("x")[1]);
  EXPECT_NE(many.All("x")[0], many.All("x")[1]);
}

}  // namespace
}  // namespace orrery::test
