#include "server/physics/ode/formula/native.h"

#include <array>
#include <cmath>
#include <random>

#include "server/physics/ode/rows.h"
#include "tests/support/every_target.h"

namespace orrery::test {
namespace {

using ode::Op;
using Native = OnEveryTarget;

// The longer programs have more values alive than there are registers.
TEST_P(Native, GivesTheInterpretersBits) {
  constexpr size_t kRows = 5;
  constexpr std::array kOps = {Op::kAdd,  Op::kSubtract, Op::kMultiply, Op::kDivide, Op::kNegate, Op::kAbs,
                               Op::kSqrt, Op::kSin,      Op::kTanh,     Op::kGate,   Op::kAtan2};
  std::mt19937 random(3);
  for (int trial = 0; trial < 200; ++trial) {
    const size_t lanes = trial % 3 == 0 ? 1 : 48;
    ode::Graph graph;
    ode::Exprs parts = {graph.Constant(0.3), graph.Constant(1.7), graph.Input(ode::Bank::kTime, 0)};
    for (size_t row = 0; row < kRows; ++row) parts.push_back(graph.Input(ode::Bank::kState, row));
    for (int i = 0; i < 2 * trial; ++i) {
      const Op op = kOps[random() % (trial % 2 == 0 ? kOps.size() : 7)];
      const ode::Expr a = parts[random() % parts.size()], b = parts[random() % parts.size()];
      parts.push_back(op < Op::kCopy ? graph.Apply(op, a, b)
                                     : graph.Apply(op, op == Op::kSqrt ? graph.Apply(Op::kAbs, a) : a));
    }
    ode::Exprs results(kRows, graph.Constant(0));
    for (size_t i = parts.size(); i-- > 3;) results[i % kRows] = results[i % kRows] + parts[i];
    const ode::Program program(results);
    if (GetParam().starts_with("avx")) {
      ASSERT_NE(ode::NativeCode::For(program, lanes), nullptr);
    }

    ode::Numbers state((kRows + 1) * lanes), first(kRows * lanes), later(first.size());
    for (double& value : state) value = std::uniform_real_distribution(-2.0, 2.0)(random);
    ode::Machine machine(program, nullptr, lanes);
    machine.Run(&state[kRows * lanes], state.data(), first.data());
    for (int run = 0; run < (lanes == 1 ? 1100 : 100); ++run)
      machine.Run(&state[kRows * lanes], state.data(), later.data());
    for (size_t i = 0; i < first.size(); ++i)
      ASSERT_TRUE(first[i] == later[i] || (std::isnan(first[i]) && std::isnan(later[i]))) << trial;
  }
}

INSTANTIATE_TEST_SUITE_P(Simd, Native, EveryTarget());

}  // namespace
}  // namespace orrery::test
