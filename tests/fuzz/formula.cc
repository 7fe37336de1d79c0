// The formula parser, and what becomes of a formula: its derivatives, and a program that is run.
#include <array>

#include "server/physics/ode/formula/algebra.h"
#include "server/physics/ode/formula/parser.h"
#include "server/physics/ode/formula/program.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace orrery::ode;  // NOLINT(google-build-using-namespace)
  Graph graph;
  Scope scope{&graph, {}, [&](const Domain& /*domain*/) { return graph.Constant(0.25); }};
  scope.freeze = std::identity();
  scope.arrays["u"] = {.axes = {{5}, {"j"}}, .is_periodic = {false}, .outside = "u[0] + j"};
  Exprs inputs;
  for (const char* name : {"x", "y", "x_dot", "t", "k", "l", "θ"})
    inputs.push_back(scope.names[name] = graph.Input(Bank::kState, inputs.size()));
  for (const bool is_relation : {false, true}) {
    try {
      const Expr formula =
          is_relation ? ParseRelation({data, size}, scope).gap : ParseFormula({data, size}, scope);
      const Program program({formula, Jacobian({formula}, inputs)[0][0]});
      std::array<double, 7 * kLaneBlock> state = {0.5, -2, 1e300};
      std::array<double, 2 * kLaneBlock> out = {};
      Machine machine(program, nullptr, program.loops ? 1 : kLaneBlock);
      machine.Run(state.data(), state.data(), out.data());
    } catch (const FormulaError& error) {
      if (error.column > size + 1) std::abort();
    } catch (const TooComplex&) {
      return 0;
    }
  }
  return 0;
}
