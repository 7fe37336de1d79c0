// Derivatives by parameters, against central differences.
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

struct Varied {
  std::string name, system;  // It has the parameter p, and the value x.

  friend std::ostream& operator<<(std::ostream& out, const Varied& varied) { return out << varied.name; }
};

class Sensitivity : public testing::TestWithParam<Varied> {};

TEST_P(Sensitivity, MatchesADifferenceQuotient) {
  const auto at = [](const char* p, const char* more, const char* integrator, const char* array) {
    return Simulation(absl::StrCat("parameters: {p: ", p, "}, ", more, GetParam().system), integrator, 0.9)
        .Step(3)[array];
  };
  const char* const tight = "rtol: 1e-12, atol: 1e-12";
  const double slope = (at("1.10001", "", tight, "x") - at("1.09999", "", tight, "x")) / 2e-5;
  ASSERT_GT(std::abs(slope), 1e-3);
  for (const char* integrator : {"", "method: radau5", "method: bdf, rtol: 1e-10"})
    EXPECT_NEAR(at("1.1", "sensitivities: [p], ", integrator, "dx_dp"), slope, 1e-5 * (1 + std::abs(slope)))
        << integrator;
}

INSTANTIATE_TEST_SUITE_P(
    Through, Sensitivity,
    testing::Values(
        Varied{"AStart", "variables: [{name: x, initial: p^2, rate: -p * x^2}]"},
        Varied{"AReset",
               "variables: [{name: x, rate: 2 * p - x}], events: [{formula: x > p^2, set: {x: p / 5}}]"},
        Varied{"ACompoundCondition",
               "variables: [{name: y, rate: p}, {name: x, rate: 0}], events: [{formula: y > 1 and t > 0.1, "
               "set: {x: t}}]"},
        Varied{"AParameterThatIsSet",
               "variables: [{name: x, rate: p}], events: [{formula: x > 1, set: {p: -p * t}}]"},
        Varied{"ASwitchInTime", "variables: [{name: x, rate: 'if(t < p, 1, -x)'}]"},
        Varied{"DryFriction", "coordinates: [{name: x, initial: 1, force: -25 * x - 3 * p * sign(x_dot)}]"},
        Varied{"Impacts",
               "coordinates: [{name: z, initial: 1, force: -4 * p}, {name: x, velocity: 0.3}], constraints: "
               "[z >= x^2 / 10], restitution: 0.8"},
        Varied{"AConstraint",
               "coordinates: [{name: x, initial: p}, {name: y, force: -9}], constraints: [x^2 + y^2 = p^2]"},
        Varied{"ADelay", "variables: [{name: x, initial: 1, history: 0.5, rate: '-delay(x, p)'}]"},
        Varied{"AResidual",
               "variables: [{name: y, initial: 1, rate: -x}, {name: x, residual: x^3 + p * x - y}]"},
        Varied{"AnArray",
               "variables: [{name: u, size: 12, initial: 1, rate: 'p * (u[j-1] - 2 * u + u[j+1])'}], "
               "observe: {x: 'sum(u^2)'}"}),
    testing::PrintToStringParamName());

TEST(Sensitivities, ThoseThatCannotBeFollowedAreRefused) {
  EXPECT_THAT(RefusalOf("parameters: {rate: 1}, sensitivities: [rat], variables: [{name: x, rate: rate}]"),
              testing::HasSubstr("Did you mean"));
  EXPECT_THAT(RefusalOf("parameters: {p: 1}, sensitivities: [p], variables: [{name: x, rate: 'delay(x, "
                        "p)'}], events: [{times: [1], set: {x: 1}}]"),
              testing::HasSubstr("through a delay"));
}

}  // namespace
}  // namespace orrery::test
