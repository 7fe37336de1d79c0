// Switches in formulas, and events that set values.
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

TEST(Switches, TheFlowSlidesAlongACurveAndLeavesItWhenItMust) {
  Simulation circle(
      "variables: [{name: x, initial: 2, rate: -y - x * sign(x^2 + y^2 - 1)}, {name: y, rate: x - y * "
      "sign(x^2 + y^2 - 1)}]",
      "", 50);
  EXPECT_NEAR(circle.Step()["x"], std::cos(50), 1e-6);
  EXPECT_NEAR(circle["y"], std::sin(50), 1e-6);
  EXPECT_NEAR(Simulation("variables: [{name: v, rate: t - sign(v)}]", "", 3).Step()["v"], 2, 1e-10);
  EXPECT_NEAR(Simulation("variables: [{name: x, initial: -3.2, rate: 0.5 - floor(x)}]", "", 10).Step()["x"],
              1, 1e-10);
}

TEST(Switches, EachElementOfAnArraySticksByItself) {
  Simulation run(
      "coordinates: [{name: x, size: 10, initial: 1, force: (1 + j / 10) * (-25 * x - 3 * sign(x_dot))}]", "",
      1);
  EXPECT_THAT(run.Step(3).All("x"), testing::Each(testing::DoubleNear(0.04, 1e-7)));
}

TEST(Switches, AComparisonAtItsLevelIsAsWritten) {
  Simulation run("variables: [{name: x, rate: x > 0}, {name: y, rate: y >= 0}]", "", 2);
  EXPECT_EQ(run.Step()["x"], 0);
  EXPECT_NEAR(run["y"], 2, 1e-12);
}

TEST(Switches, EachOfAHundredShortPulsesCounts) {
  EXPECT_NEAR(
      Simulation("variables: [{name: y, rate: 'if(mod(t, 1) < 0.001, 1000, 0)'}]", "", 99.5).Step()["y"], 100,
      1e-7);
}

TEST(Switches, OtherLanguagesGetHints) {
  for (const auto& [formula, hint] : {std::pair{"x[1]", "give a variable a size"},
                                      {"x(t-1)", "delay(x, 1)"},
                                      {"x > 0 ? 1 : 2", "if(a, b, c)"},
                                      {"x > 0 && x < 1", "write and"}})
    EXPECT_THAT(RefusalOf(absl::StrCat("variables: [{name: x, rate: '", formula, "'}]")), HasSubstr(hint));
}

TEST(Events, AConditionOfAnyFormFiresWhereItBecomesTrue) {
  for (const char* condition : {"1 < t < 1.0001", "x > 1 and x < 1.0001", "x == 1", "not x < 1",
                                "x > 7 or t >= 1", "mod(t + 9, 10) == 0"}) {
    Simulation run(
        absl::StrCat("variables: [{name: x, rate: 1}], events: [{name: e, formula: '", condition, "'}]"), "",
        0.3);
    EXPECT_EQ(run.Step(10)["e_count"], 1) << condition;
    EXPECT_NEAR(run["e_times"], 1, 1e-12) << condition;
  }
}

TEST(Events, SetEvaluatesAllBeforeItAssignsAny) {
  Simulation run(
      "variables: [{name: a, initial: 1, rate: 0}, {name: b, initial: 2, rate: 0}], events: [{formula: t > "
      "0.5, set: {a: b, b: a}}]",
      "", 1);
  EXPECT_EQ(run.Step()["a"], 2);
  EXPECT_EQ(run["b"], 1);
}

TEST(Events, DosesComeAtTheirTimesAndChangeAParameter) {
  Simulation run(
      "parameters: {k: 1}, variables: [{name: x, rate: -k * x}], events: [{name: dose, times: [0, 1, 2, "
      "2.1], set: {x: x + 1, k: 2 * k}}]",
      "", 0.7);
  EXPECT_EQ(run.Step(3)["k"], 16);
  EXPECT_NEAR(run["x"], 1 + std::exp(-0.8) * (1 + std::exp(-4) * (1 + std::exp(-2))), 1e-7);
  EXPECT_NEAR(run.All("dose_x")[1], std::exp(-2), 1e-7);
}

TEST(Events, EndlessChatterAndValuesThatAreNotFiniteAreNamed) {
  const auto failure = [](const char* set) {
    return Simulation(
               absl::StrCat(
                   "coordinates: [{name: z, initial: 1, force: -2}], events: [{name: bounce, formula: z, ",
                   set, "}]"),
               "", 4)
        .Try(1);
  };
  EXPECT_THAT(failure("set: {z_dot: -z_dot / 2}"), HasSubstr("the event bounce chatters"));
  EXPECT_THAT(failure("set: {z_dot: 0}"), HasSubstr("the event bounce chatters"));
  EXPECT_THAT(failure("set: {z_dot: sqrt(z_dot)}, stop: true"),
              HasSubstr("the event bounce sets a value that is not"));
}

}  // namespace
}  // namespace orrery::test
