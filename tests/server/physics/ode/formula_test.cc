#include <random>

#include "absl/strings/str_replace.h"
#include "server/physics/ode/formula/algebra.h"
#include "server/physics/ode/formula/parser.h"
#include "server/physics/ode/formula/program.h"
#include "tests/support/every_target.h"
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

// A formula of x, and its derivative, in each lane.
std::vector<double> ValuesAndSlopes(const std::string& text, const std::vector<double>& x) {
  ode::Graph graph;
  const ode::Expr input = graph.Input(ode::Bank::kState, 0);
  const ode::Expr f = ode::ParseFormula(text, {&graph, {{"x", input}}});
  const ode::Program program({f, ode::Jacobian({f}, {input})[0][0]});
  std::vector<double> out(2 * x.size());
  ode::Machine(program, nullptr, x.size()).Run(nullptr, x.data(), out.data());
  return out;
}

double At(const std::string& text, double x) { return ValuesAndSlopes(text, {x})[0]; }

TEST(Formula, OperatorsBindAsInMathematics) {
  EXPECT_EQ(At("-x^2", 3), -9);
  EXPECT_EQ(At("2^x^2", 3), 512);
  EXPECT_EQ(At("2 ** -x * 4", 3), 0.5);
  EXPECT_EQ(At("12 / x / 2 - 1 - -1", 3), 2);
  EXPECT_EQ(At("x^-1.5 + .5e1 * mod(-x, 3)", 4), 10.125);
  EXPECT_EQ(At("2 · x − π", 3), 6 - M_PI);
}

TEST(Formula, AnErrorGivesTheColumnAndTheNearestName) {
  const auto refusal = [](const std::string& rate) {
    return RefusalOf("parameters: {ωmega: 1}, variables: [{name: x, rate: '" + rate + "'}]");
  };
  EXPECT_THAT(refusal("ωmega * ωmeag"), testing::AllOf(HasSubstr("variables[0].rate: column 9 "),
                                                       HasSubstr("Did you mean \"ωmega\"?")));
  EXPECT_THAT(refusal("sqtr(x)"), HasSubstr("Did you mean \"sqrt"));
  EXPECT_THAT(refusal("2x"), HasSubstr("column 2 "));
  EXPECT_THAT(refusal("(x + 1"), HasSubstr("a ) is missing"));
  EXPECT_THAT(refusal("max(x)"), HasSubstr("two arguments"));
  EXPECT_THAT(refusal("random()"), HasSubstr("starting values only"));
  EXPECT_THAT(refusal(std::string(5000, '(')), HasSubstr("100 deep"));
  EXPECT_THAT(refusal(std::string(30'000, 'x')), HasSubstr("20000 bytes"));
}

using Formulas = OnEveryTarget;

TEST_P(Formulas, DerivativesMatchDifferencesAndTilesMatchSingleCopies) {
  const std::vector<std::string> forms = {"A + B",
                                          "A - B",
                                          "A * B",
                                          "A / (2 + sin(B))",
                                          "-A",
                                          "A^3",
                                          "(2 + cos(A))^tanh(B)",
                                          "sqrt(1 + A^2)",
                                          "abs(A - 9)",
                                          "exp(tanh(A))",
                                          "log(1 + A^2)",
                                          "tan(sin(A))",
                                          "asin(sin(A) / 2)",
                                          "acos(cos(A) / 2)",
                                          "atan(A)",
                                          "sinh(sin(A))",
                                          "cosh(sin(A))",
                                          "asinh(A)",
                                          "acosh(2 + A^2)",
                                          "atanh(sin(A) / 2)",
                                          "erf(A)",
                                          "atan2(A, 2 + sin(B))",
                                          "min(A, B + 0.1)",
                                          "max(A, B + 0.1)",
                                          "(1 + A^2)^-2.5"};
  std::mt19937 random(9);
  for (int trial = 0; trial < 400; ++trial) {
    std::vector<std::string> parts = {"x", "0.7", "(1.3 * x)"};
    for (int depth = 0; depth < 4; ++depth) {
      parts.push_back("(" +
                      absl::StrReplaceAll(forms[random() % forms.size()],
                                          {{"A", parts.back()}, {"B", parts[random() % parts.size()]}}) +
                      ")");
    }
    std::vector<double> x(ode::kLaneBlock);
    for (double& value : x) value = std::uniform_real_distribution<double>(-1, 1)(random);
    const std::vector<double> tile = ValuesAndSlopes(parts.back(), x);
    for (const size_t lane : {0, 15}) {
      ASSERT_EQ(ValuesAndSlopes(parts.back(), {x[lane]}), (std::vector{tile[lane], tile[x.size() + lane]}))
          << parts.back();
    }
    const double difference = (At(parts.back(), x[0] + 1e-6) - At(parts.back(), x[0] - 1e-6)) / 2e-6;
    ASSERT_NEAR(tile[x.size()], difference, 1e-6 * (1 + std::abs(difference) + std::abs(tile[0])))
        << parts.back();
  }
}

INSTANTIATE_TEST_SUITE_P(Simd, Formulas, EveryTarget());

}  // namespace
}  // namespace orrery::test
