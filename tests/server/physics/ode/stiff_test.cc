// Stiff systems and algebraic variables.
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

// The problems and their reference solutions are from Mazzia and Magherini 2008, "Test set for initial value
// problem solvers", release 2.4.
struct Problem {
  std::string name, system;
  double duration;
  std::string atol;
  std::map<std::string, double> end;

  friend std::ostream& operator<<(std::ostream& out, const Problem& problem) { return out << problem.name; }
};

const Problem kHires = {
    "Hires",
    "variables: [{name: a, initial: 1, rate: -1.71*a + 0.43*b + 8.32*c + 0.0007}, {name: b, rate: 1.71*a - "
    "8.75*b}, "
    "{name: c, rate: -10.03*c + 0.43*d + 0.035*e}, {name: d, rate: 8.32*b + 1.71*c - 1.12*d}, "
    "{name: e, rate: -1.745*e + 0.43*f + 0.43*g}, {name: f, rate: -280*f*h + 0.69*d + 1.71*e - 0.43*f + "
    "0.69*g}, "
    "{name: g, rate: 280*f*h - 1.81*g}, {name: h, initial: 0.0057, rate: -280*f*h + 1.81*g}]",
    321.8122,
    "1e-12",
    {{"a", 0.7371312573325668e-3}, {"c", 0.5888729740967575e-4}, {"f", 0.6238968252742796e-2}}};

const Problem kRobertson = {
    "Robertson",
    "variables: [{name: a, initial: 1, rate: -0.04*a + 1e4*b*c}, {name: b, rate: 0.04*a - 1e4*b*c - "
    "3e7*b^2}, {name: c, rate: 3e7*b^2}]",
    1e11,
    "1e-18",
    {{"a", 0.2083340149701255e-7}, {"b", 0.8333360770334713e-13}, {"c", 0.9999999791665050}}};

const Problem kRobertsonWithAResidual = {"RobertsonWithAResidual",
                                         "variables: [{name: a, initial: 1, rate: -0.04*a + 1e4*b*c}, {name: "
                                         "b, rate: 0.04*a - 1e4*b*c - 3e7*b^2}, "
                                         "{name: c, initial: 0.5, residual: a + b + c - 1}]",
                                         1e11, "1e-14", kRobertson.end};

const Problem kOregonator = {
    "Oregonator",
    "variables: [{name: a, initial: 1, rate: 77.27 * (b + a * (1 - 8.375e-6*a - b))}, "
    "{name: b, initial: 2, rate: (c - (1 + a) * b) / 77.27}, {name: c, initial: 3, rate: 0.161 * (a - c)}]",
    360,
    "1e-10",
    {{"a", 1.000814870318523}, {"b", 1228.178521549917}, {"c", 132.0554942846706}}};

const Problem kVanDerPol = {"VanDerPol",
                            "coordinates: [{name: x, initial: 2, mass: 1e-6, force: (1 - x^2) * x_dot - x}]",
                            2,
                            "1e-10",
                            {{"x", 1.706167732170483}, {"x_dot", -0.8928097010247975}}};

const Problem kChemicalAkzoNobel = {
    "ChemicalAkzoNobel",
    "definitions: {root: 'sqrt(max(b, 0))', r1: 18.7 * a^4 * root, r2: 0.58*c*d, r3: 0.58/34.4*a*e, r4: "
    "0.09*a*d^2, r5: 0.42 * f^2 * root}, "
    "variables: [{name: a, initial: 0.444, rate: -2*r1 + r2 - r3 - r4}, {name: b, initial: 0.00123, rate: "
    "-r1/2 - r4 - r5/2 + 3.3 * (0.9/737 - b)}, "
    "{name: c, rate: r1 - r2 + r3}, {name: d, initial: 0.007, rate: -r2 + r3 - 2*r4}, {name: e, rate: r2 - "
    "r3 + r5}, "
    "{name: f, residual: 115.83*a*d - f}]",
    180,
    "1e-12",
    {{"a", 0.1150794920661702}, {"d", 0.3656156421249283e-3}, {"f", 0.4873531310307455e-2}}};

const Problem kPollution = {
    "Pollution",
    "definitions: {r1: 0.35*y1, r2: 26.6*y2*y4, r3: 12300*y5*y2, r4: 8.6e-4*y7, r5: 8.2e-4*y7, r6: "
    "15000*y7*y6, r7: 1.3e-4*y9, "
    "r8: 24000*y9*y6, r9: 16500*y11*y2, r10: 9000*y11*y1, r11: 0.022*y13, r12: 12000*y10*y2, r13: 1.88*y14, "
    "r14: 16300*y1*y6, "
    "r15: 4.8e6*y3, r16: 3.5e-4*y4, r17: 0.0175*y4, r18: 1e8*y16, r19: 4.44e11*y16, r20: 1240*y17*y6, r21: "
    "2.1*y19, r22: 5.78*y19, "
    "r23: 0.0474*y1*y4, r24: 1780*y19*y1, r25: 3.12*y20}, variables: ["
    "{name: y1, rate: -r1-r10-r14-r23-r24+r2+r3+r9+r11+r12+r22+r25}, {name: y2, initial: 0.2, rate: "
    "-r2-r3-r9-r12+r1+r21}, "
    "{name: y3, rate: -r15+r1+r17+r19+r22}, {name: y4, initial: 0.04, rate: -r2-r16-r17-r23+r15}, {name: y5, "
    "rate: -r3+2*r4+r6+r7+r13+r20}, "
    "{name: y6, rate: -r6-r8-r14-r20+r3+2*r18}, {name: y7, initial: 0.1, rate: -r4-r5-r6+r13}, {name: y8, "
    "initial: 0.3, rate: r4+r5+r6+r7}, "
    "{name: y9, initial: 0.01, rate: -r7-r8}, {name: y10, rate: -r12+r7+r9}, {name: y11, rate: "
    "-r9-r10+r8+r11}, {name: y12, rate: r9}, "
    "{name: y13, rate: -r11+r10}, {name: y14, rate: -r13+r12}, {name: y15, rate: r14}, {name: y16, rate: "
    "-r18-r19+r16}, "
    "{name: y17, initial: 0.007, rate: -r20}, {name: y18, rate: r20}, {name: y19, rate: "
    "-r21-r22-r24+r23+r25}, {name: y20, rate: -r25+r24}]",
    60,
    "1e-14",
    {{"y1", 0.5646255480022769e-1}, {"y3", 0.4139734331099427e-8}, {"y4", 0.5523140207484359e-2}}};

// The capacitors' voltages p, q and r take the place of the singular mass matrix.
const Problem kTransistorAmplifier = {
    "TransistorAmplifier",
    "definitions: {y2: y1 - p, y5: y4 - q, y8: y7 - r, g1: 1e-6 * (exp((y2 - y3) / 0.026) - 1), g2: 1e-6 * "
    "(exp((y5 - y6) / 0.026) - 1), "
    "i1: (0.1 * sin(200*pi*t) - y1) / 1000, i2: (6 - y4) / 9000 - 0.99*g1, i3: (6 - y7) / 9000 - 0.99*g2}, "
    "variables: ["
    "{name: p, initial: -3, rate: i1 / 1e-6}, {name: y1, residual: i1 - (2*y2 - 6) / 9000 - 0.01*g1}, {name: "
    "y3, initial: 3, rate: (g1 - y3/9000) / 2e-6}, "
    "{name: q, initial: 3, rate: i2 / 3e-6}, {name: y4, initial: 6, residual: i2 - (2*y5 - 6) / 9000 - "
    "0.01*g2}, "
    "{name: y6, initial: 3, rate: (g2 - y6/9000) / 4e-6}, {name: r, initial: 6, rate: i3 / 5e-6}, {name: y7, "
    "initial: 6, residual: i3 - y8/9000}]",
    0.2,
    "1e-10",
    {{"y1", -0.5562145012262709e-2}, {"y3", 2.849958788608128}, {"y7", 4.770927631616772}}};

const Problem kMedicalAkzoNobel = {
    "MedicalAkzoNobel",
    "definitions: {z: (j + 1) / 200 - 1}, observe: {u40: 'u[39]', u75: 'u[74]', v120: 'v[119]'}, variables: ["
    "{name: u, size: 200, outside: 'if(j < 0, 2 * (t <= 5), u[199])', "
    "rate: 'z^3 / 8 * (u[j+1] - u[j-1]) * 100 + z^4 / 16 * (u[j-1] - 2*u + u[j+1]) * 200^2 - 100*u*v'}, "
    "{name: v, size: 200, initial: 1, rate: -100*u*v}]",
    20,
    "1e-12",
    {{"u40", 0.2339942217046434e-3}, {"u75", 0.3595616017506735e-3}, {"v120", 0.99999973258552}}};

const Problem kRingModulator = {
    "RingModulator",
    "definitions: {in2: 2 * sin(20000*pi*t), d1: 'q * (exp(17.7493332 * (y3 - y5 - y7 - in2)) - 1)', d2: 'q "
    "* (exp(17.7493332 * (y6 - y4 - y7 - in2)) - 1)', "
    "d3: 'q * (exp(17.7493332 * (y4 + y5 + y7 + in2)) - 1)', d4: 'q * (exp(17.7493332 * (y7 - y3 - y6 + "
    "in2)) - 1)'}, parameters: {q: 40.67286402e-9}, variables: ["
    "{name: y1, rate: (y8 - y10/2 + y11/2 + y14 - y1/25000) / 1.6e-8}, {name: y2, rate: (y9 - y12/2 + y13/2 "
    "+ y15 - y2/25000) / 1.6e-8}, "
    "{name: y3, rate: (y10 - d1 + d4) / 2e-12}, {name: y4, rate: (d2 - y11 - d3) / 2e-12}, {name: y5, rate: "
    "(y12 + d1 - d3) / 2e-12}, "
    "{name: y6, rate: (d4 - y13 - d2) / 2e-12}, {name: y7, rate: (d1 + d2 - d3 - d4 - y7/50) / 1e-8}, {name: "
    "y8, rate: -y1 / 4.45}, {name: y9, rate: -y2 / 4.45}, "
    "{name: y10, rate: (y1/2 - y3 - 17.3*y10) / 5e-4}, {name: y11, rate: (y4 - y1/2 - 17.3*y11) / 5e-4}, "
    "{name: y12, rate: (y2/2 - y5 - 17.3*y12) / 5e-4}, "
    "{name: y13, rate: (y6 - y2/2 - 17.3*y13) / 5e-4}, {name: y14, rate: (sin(2000*pi*t) / 2 - y1 - "
    "86.3*y14) / 2e-3}, {name: y15, rate: (-y2 - 636.3*y15) / 2e-3}]",
    1e-3,
    "1e-9",
    {{"y1", -0.2339057358486745e-1}, {"y2", -0.7367485485540825e-2}}};

class TestSet : public testing::TestWithParam<Problem> {};

TEST_P(TestSet, EachStiffMethodReachesItsReferenceDigits) {
  const Problem& problem = GetParam();
  for (const char* method : {"''", "radau5", "rodas4", "bdf"}) {
    Simulation run(problem.system, absl::StrCat("method: ", method, ", rtol: 1e-9, atol: ", problem.atol),
                   problem.duration);
    ASSERT_EQ(run.Try(1), "") << method;
    for (const auto& [name, value] : problem.end)
      EXPECT_NEAR(run[name] / value, 1, 1e-5) << method << " " << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Stiff, TestSet,
                         testing::Values(kHires, kRobertson, kRobertsonWithAResidual, kOregonator, kVanDerPol,
                                         kChemicalAkzoNobel, kPollution, kTransistorAmplifier,
                                         kMedicalAkzoNobel, kRingModulator),
                         testing::PrintToStringParamName());

TEST(Stiffness, TheDefaultFollowsAFastDecayInFewSteps) {
  for (const char* copies : {"1", "20"}) {
    Simulation run(
        absl::StrCat("copies: ", copies, ", variables: [{name: y, rate: -1e7 * (y - cos(t)) - sin(t)}]"), "",
        2.5);
    EXPECT_NEAR(run.Step(4).All("y").back(), std::cos(10), 1e-7);
    EXPECT_LT(run.Count("accepted_steps") / std::stod(copies), 500);
  }
}

// An implicit step of this oscillator takes more evaluations than the six of dopri5.
TEST(Stiffness, TheDefaultReturnsToAnExplicitMethod) {
  const char* const system =
      "coordinates: [{name: x, initial: 1, force: -x}, {name: y, initial: 1, force: '-1e6 * (t < 1) * y_dot "
      "- y'}]";
  Simulation run(system, "", 50),
      plain("coordinates: [{name: x, initial: 1, force: -x}, {name: y, initial: 1, force: -y}]",
            "method: dopri5", 50);
  const auto later_steps = [](Simulation& own) {
    const double before = own.Step().Count("accepted_steps");
    return own.Step().Count("accepted_steps") - before;
  };
  EXPECT_NEAR(later_steps(run) / later_steps(plain), 1, 0.1);
  EXPECT_LT(run.Count("accepted_steps"), 3000);
  EXPECT_NEAR(run["x"], std::cos(100), 1e-6);
}

TEST(Stiffness, ANamedMethodAdaptsUnlessItHasSubsteps) {
  for (const char* method : {"dopri5", "dop853", "radau5", "rodas4", "bdf"}) {
    const char* const decay = "variables: [{name: y, initial: 1, rate: -y}]";
    EXPECT_NEAR(Simulation(decay, absl::StrCat("method: ", method), 3).Step()["y"], std::exp(-3), 1e-7)
        << method;
    EXPECT_EQ(
        Simulation(decay, absl::StrCat("substeps: 7, method: ", method), 3).Step().Count("accepted_steps"), 7)
        << method;
  }
}

TEST(Residuals, TheStartIsConsistentWhateverTheSizeOfOtherVariables) {
  for (const char* size : {"1e-20", "1", "6e23"})
    EXPECT_NEAR(Simulation(absl::StrCat("variables: [{name: n, initial: ", size,
                                        ", rate: 0}, {name: z, initial: 10, residual: z^3 + z - 2}]"),
                           "", 1)["z"],
                1, 1e-12);
}

TEST(Residuals, ADiodeSwitchesAsItsExplicitFormDoes) {
  Simulation implicit(
      "variables: [{name: v, rate: c - v}, {name: c, residual: 'c - if(sin(t) > v, 100 * (sin(t) - v), 0)'}]",
      "", 2.5);
  Simulation plain("variables: [{name: v, rate: '100 * max(sin(t) - v, 0) - v'}]", "", 10);
  EXPECT_NEAR(implicit.Step(4)["v"], plain.Step()["v"], 1e-7);
}

TEST(Residuals, WhatCannotWorkIsNamed) {
  const char* const system = "variables: [{name: x, rate: z}, {name: z, residual: z - 1}]";
  EXPECT_THAT(RefusalOf(system, "method: rk4"), HasSubstr("rk4 takes no residual"));
  EXPECT_THAT(RefusalOf("variables: [{name: x, rate: 1, residual: x}]"), HasSubstr("variables[0]"));
}

}  // namespace
}  // namespace orrery::test
