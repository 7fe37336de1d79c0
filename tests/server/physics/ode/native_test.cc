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
  constexpr size_t kRows = 5, kLanes = 48;
  constexpr std::array kOps = {Op::kAdd,    Op::kSubtract, Op::kMultiply, Op::kDivide,
                               Op::kNegate, Op::kAbs,      Op::kSqrt};
  std::mt19937 random(3);
  for (int trial = 0; trial < 200; ++trial) {
    ode::Graph graph;
    ode::Exprs parts = {graph.Constant(0.3), graph.Constant(1.7), graph.Input(ode::Bank::kTime, 0)};
    for (size_t row = 0; row < kRows; ++row) parts.push_back(graph.Input(ode::Bank::kState, row));
    for (int i = 0; i < 2 * trial; ++i) {
      const Op op = kOps[random() % kOps.size()];
      const ode::Expr a = parts[random() % parts.size()], b = parts[random() % parts.size()];
      parts.push_back(op <= Op::kDivide ? graph.Apply(op, a, b)
                                        : graph.Apply(op, op == Op::kSqrt ? graph.Apply(Op::kAbs, a) : a));
    }
    ode::Exprs results(kRows, graph.Constant(0));
    for (size_t i = parts.size(); i-- > 3;) results[i % kRows] = results[i % kRows] + parts[i];
    const ode::Program program(results);
    if (GetParam().starts_with("avx")) {
      ASSERT_NE(ode::NativeCode::For(program, kLanes), nullptr);
    }

    ode::Numbers state((kRows + 1) * kLanes), first(kRows * kLanes), later(first.size());
    for (double& value : state) value = std::uniform_real_distribution(-2.0, 2.0)(random);
    ode::Machine machine(program, nullptr, kLanes);
    machine.Run(&state[kRows * kLanes], state.data(), first.data());
    for (int run = 0; run < 100; ++run) machine.Run(&state[kRows * kLanes], state.data(), later.data());
    for (size_t i = 0; i < first.size(); ++i)
      ASSERT_TRUE(first[i] == later[i] || (std::isnan(first[i]) && std::isnan(later[i]))) << trial;
  }
}

INSTANTIATE_TEST_SUITE_P(Simd, Native, EveryTarget());

}  // namespace
}  // namespace orrery::test
