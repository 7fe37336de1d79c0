#include <random>

#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

TEST(Events, TwoCloseCrossingsInOneStepAreBothFound) {
  std::mt19937 random(10);
  for (int trial = 0; trial < 60; ++trial) {
    const double first = static_cast<double>(1 + random() % 900) / 1000, gap = std::pow(10, -1 - trial % 6);
    Simulation run(absl::StrCat("variables: [{name: x, rate: 1}], events: [{name: e, formula: '(x - ", first,
                                ") * (x - ", first, " - ", gap, ") * (2 + sin(9 * x))'}]"),
                   trial % 2 == 0 ? "method: dop853, rtol: 1e-6" : "method: explicit_euler", 2);
    ASSERT_EQ(run.Step()["e_count"], 2) << first << " " << gap;
    EXPECT_NEAR(run.All("e_times")[0], first, 1e-12);
    EXPECT_NEAR(run.All("e_times")[1], first + gap, 1e-12);
  }
}

TEST(Events, AFastGuardIsCountedAndTheLatestCrossingsAreKept) {
  Simulation run(
      "variables: [{name: x, rate: 1}], events: [{name: up, formula: 'sin(100 * x)', direction: rising, "
      "keep: 2}]",
      "", 10);
  EXPECT_EQ(run.Step()["up_count"], 159);
  EXPECT_THAT(run.All("up_times"),
              testing::Pointwise(testing::DoubleNear(1e-12), {158 * M_PI / 50, 159 * M_PI / 50}));
}

TEST(Events, ACrossingAtTheEndOfAStepCountsOnce) {
  EXPECT_EQ(Simulation("variables: [{name: x, rate: 1}], events: [{name: e, formula: 't - 1'}]", "", 0.5)
                .Step(4)["e_count"],
            1);
}

TEST(Events, EachCopyStopsAtItsOwn) {
  Simulation run(
      "copies: 3, coordinates: [{name: z, initial: '1 + i', force: -2}], observe: {when: t}, events: [{name: "
      "land, formula: z, stop: true}]",
      "", 0.4);
  EXPECT_THAT(run.Step(4).All("when"),
              testing::Pointwise(testing::DoubleNear(1e-12), {1.0, std::sqrt(2), 1.6}));
  EXPECT_NEAR(run["z_dot"], -2, 1e-12);
  EXPECT_NEAR(run.All("land_states")[1], -2, 1e-12);
}

TEST(Events, AreFoundWhereTheFormulaHasAValueInPartOfTheStep) {
  for (const auto& [formula, time] : {std::pair{"log(x) + 3", std::exp(-3.0)},
                                      {"sqrt(0.7 - x) - 0.2", 0.66},
                                      {"sqrt(x - 0.3) - 0.2", 0.34}}) {
    Simulation run(
        absl::StrCat("variables: [{name: x, rate: 1}], events: [{name: e, formula: '", formula, "'}]"),
        "method: rk4", 1);
    EXPECT_NEAR(run.Step()["e_times"], time, 1e-12) << formula;
  }
}

}  // namespace
}  // namespace orrery::test
