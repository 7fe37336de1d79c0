// Arrays of variables, and sums.
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

// The order in space, from the errors in the middle of a rod of 19 and of 39 points.
double OrderOnARod(const std::string& fields, const char* integrator, double duration, double exact) {
  const auto error = [&](int n) {
    Simulation run(
        absl::StrCat(
            "parameters: {n: ", n,
            "}, definitions: {x: (j + 1) / (n + 1), bend: '(u[j-1] - 2 * u + u[j+1]) * (n + 1)^2'}, ",
            fields),
        integrator, duration);
    return run.Step().All("u")[n / 2] - exact;
  };
  return std::log2(error(19) / error(39));
}

TEST(Arrays, TheHeatEquationIsOfTheSecondOrderInSpace) {
  for (const char* integrator :
       {"", "method: radau5", "method: rodas4", "method: bdf", "method: rk4, substeps: 500"})
    EXPECT_NEAR(OrderOnARod("variables: [{name: u, size: n, initial: sin(pi * x), rate: bend}]", integrator,
                            0.1, std::exp(-0.1 * kPi * kPi)),
                2, 0.01)
        << integrator;
}

TEST(Arrays, TheWaveEquationIsOfTheSecondOrderInSpace) {
  for (const char* integrator : {"", "method: radau5", "method: yoshida4, substeps: 500"})
    EXPECT_NEAR(OrderOnARod("coordinates: [{name: u, size: n, initial: sin(pi * x), force: bend}]",
                            integrator, 1.3, std::cos(1.3 * kPi)),
                2, 0.01)
        << integrator;
}

TEST(Arrays, AModeOfAPeriodicSheetDecaysAtItsRate) {
  for (const char* integrator : {"", "method: radau5", "method: bdf"}) {
    Simulation run(
        "variables: [{name: u, size: [32, 24], periodic: true, initial: sin(2*pi*j/32) * cos(2*pi*k/24), "
        "rate: 'u[j-1, k] + u[j+1, k] + u[j, k-1] + u[j, k+1] - 4 * u'}], observe: {peak: 'u[8, 0]'}",
        integrator, 5);
    EXPECT_NEAR(run.Step()["peak"],
                std::exp(-20 * (std::pow(std::sin(kPi / 32), 2) + std::pow(std::sin(kPi / 24), 2))), 1e-7)
        << integrator;
  }
}

TEST(Arrays, ALongRodIsSolvedInAsFewStepsAsAShortOne) {
  Simulation run(
      "parameters: {n: 20000}, variables: [{name: u, size: n, outside: 'if(j < 0, 1, u[n-1])', initial: 1 - "
      "sin(pi * (j + 1) / (2*n + 1)), "
      "rate: '(u[j-1] - 2 * u + u[j+1]) * (n + 0.5)^2'}]",
      "rtol: 1e-7", 0.4);
  EXPECT_NEAR(run.Step().All("u").back(), 1 - std::exp(-0.1 * kPi * kPi), 1e-5);
  EXPECT_LT(run.Count("accepted_steps"), 200);
}

// The problem and its reference are those of Mazzia and Magherini 2008, "Test set for initial value problem
// solvers".
TEST(Arrays, ThePleiadesReachTheirReference) {
  Simulation run(
      "definitions: {pull: 'if(m == j, 0, (m + 1) / hypot(x[m] - x, y[m] - y)^3)'}, coordinates: ["
      "{name: x, size: 7, initial: [3, 3, -1, -3, 2, -2, 2], velocity: [0, 0, 0, 0, 0, 1.75, -1.5], force: "
      "'sum(m, pull * (x[m] - x))'}, "
      "{name: y, size: 7, initial: [3, -3, 2, 0, 0, -4, 4], velocity: [0, 0, 0, -1.25, 1, 0, 0], force: "
      "'sum(m, pull * (y[m] - y))'}]",
      "method: dop853, rtol: 1e-12, atol: 1e-12", 3);
  EXPECT_NEAR(run.Step().All("x")[0], 0.3706139143970502, 1e-8);
  EXPECT_NEAR(run.All("x")[1], 3.237284092057233, 1e-8);
}

TEST(Arrays, EachNeuronOfAnArrayFiresByItself) {
  Simulation run(
      "variables: [{name: v, size: 30, rate: 2 + floor(j / 2) / 10 - v}, {name: fired, size: 30, rate: 0}, "
      "{name: all, rate: 0}], "
      "events: [{name: spike, formula: v > 1, set: {v: 0, fired: fired + 1, all: all + 1}}]",
      "", 2.5);
  const std::vector<double> fired = run.Step(2).All("fired");
  for (int j = 0; j < 30; ++j)
    EXPECT_EQ(fired[j], std::floor(5 / std::log(1 + 1 / (1 + std::floor(j / 2.0) / 10)))) << j;
  EXPECT_EQ(run["all"], run["spike_count"]);
}

TEST(Arrays, SumsAndListsHaveTheirValues) {
  Simulation run(
      "definitions: {w: [2, 3, 5]}, variables: [{name: u, size: 3, initial: [1, 10, 100], rate: 0}, {name: "
      "r, initial: 'sum(m, 1, 10000, random())', rate: 0}], "
      "observe: {a: 'sum(u)', b: 'sum(w * u)', c: 'sum(m, w[m] * u[2 - m])', d: 'sum(m, 1, 4, m^2)', e: "
      "'sum(m, (m <= j) * u[m])'}",
      "", 1);
  EXPECT_THAT((std::array{run["a"], run["b"], run["c"], run["d"]}), ElementsAre(111, 532, 235, 30));
  EXPECT_THAT(run.All("e"), ElementsAre(1, 11, 111));
  EXPECT_NEAR(run["r"], 5000, 120);
}

TEST(Arrays, WhatHasNoMeaningIsRefused) {
  for (const auto& [rate, cause] : {std::pair{"u[j / 2]", "whole number"},
                                    {"u[u]", "an index may depend only"},
                                    {"u[j + sum(m, 1, 3, m)]", "cannot hold a sum"},
                                    {"u[j, 1]", "one index"},
                                    {"[1, 2]", "has 2 entries"},
                                    {"sum(p, 1, 3, p)", "is taken"},
                                    {"sum(m, 0, j, m)", "cannot depend on an index"}})
    EXPECT_THAT(
        RefusalOf(absl::StrCat("parameters: {p: 1}, variables: [{name: u, size: 9, rate: '", rate, "'}]")),
        HasSubstr(cause));
  for (const char* size : {"0", "2.5", "1e9", "[1e5, 1e5]", "[2, 2, 2]"})
    EXPECT_THAT(RefusalOf(absl::StrCat("variables: [{name: u, size: ", size, ", rate: 0}]")),
                HasSubstr("variables[0].size"));
}

TEST(Arrays, CopiesHaveTheSameBitsOnAnyThreads) {
  const char* const system =
      "copies: 5, variables: [{name: u, size: 50, initial: random(), rate: '1e4 * (u[j-1] - 2 * u + u[j+1]) "
      "+ 1e4 * (j == 0 or j == 49)'}]";
  Simulation one(system, "", 1), three(system, "", 1, 3);
  EXPECT_EQ(one.Step(2).Hash(), three.Step(2).Hash());
  EXPECT_THAT(one.All("u"), Each(DoubleNear(1, 1e-7)));
}

}  // namespace
}  // namespace orrery::test
