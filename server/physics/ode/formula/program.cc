#include "server/physics/ode/formula/program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "server/physics/ode/formula/algebra.h"
#include "server/physics/ode/formula/loops.h"
#include "server/physics/ode/formula/native.h"
#include "server/physics/parallel/yield.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/ode/formula/program.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::ode::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

double Recall(Op op, double row, double time, Past* past) {
  if (row < 0) return 0;
  return op == Op::kPast ? past->ValueAt(static_cast<size_t>(row), time)
                         : past->RateAt(static_cast<size_t>(row), time);
}

void RunWide(const Program& program, double* const* banks, size_t lanes, Past* past) {
  const hn::CappedTag<double, kLaneBlock> tag;
  const auto zero = hn::Zero(tag), one = hn::Set(tag, 1);
  constexpr size_t kWidth = hn::MaxLanes(tag);
  for (const Program::Instruction& step : program.code) {
    const auto row = [&](Program::Row r) { return banks[static_cast<size_t>(r.bank)] + r.index * lanes; };
    double* const out = row(step.out);
    const double *const a = row(step.a), *const b = row(step.b);
#define ORRERY_EACH(expression)                                               \
  for (size_t block = 0; block < lanes; block += kLaneBlock) {                \
    _Pragma("GCC unroll 8") for (size_t i = 0; i < kLaneBlock; i += kWidth) { \
      const auto x = hn::LoadU(tag, a + block + i);                           \
      [[maybe_unused]] const auto y = hn::LoadU(tag, b + block + i);          \
      hn::StoreU((expression), tag, out + block + i);                         \
    }                                                                         \
  }                                                                           \
  break
    // clang-format off
    switch (step.op) {
      case Op::kAdd: ORRERY_EACH(x + y);
      case Op::kSubtract: ORRERY_EACH(x - y);
      case Op::kMultiply: ORRERY_EACH(x * y);
      case Op::kDivide: ORRERY_EACH(x / y);
      case Op::kCopy: ORRERY_EACH(x);
      case Op::kNegate: ORRERY_EACH(hn::Neg(x));
      case Op::kSqrt: ORRERY_EACH(hn::Sqrt(x));
      case Op::kAbs: ORRERY_EACH(hn::Abs(x));
      case Op::kMin: ORRERY_EACH(hn::IfThenElse(x == x, hn::IfThenElse(x < y, x, y), x));
      case Op::kMax: ORRERY_EACH(hn::IfThenElse(x == x, hn::IfThenElse(x > y, x, y), x));
      case Op::kLess: ORRERY_EACH(hn::IfThenElseZero(x < y, one));
      case Op::kLessOrEqual: ORRERY_EACH(hn::IfThenElseZero(x <= y, one));
      case Op::kGate: ORRERY_EACH(hn::IfThenZeroElse(x == zero, x * y));
      case Op::kPast:
      case Op::kPastRate:
        YieldPoint(20 * lanes);
        for (size_t i = 0; i < lanes; ++i) out[i] = Recall(step.op, a[i], b[i], past);
        break;
      default:
        YieldPoint(20 * lanes);
        if (const auto function = FunctionOf(step.op)) {
          math::ApplyToRow(*function, a, b, lanes, out);
        } else {
          for (size_t i = 0; i < lanes; ++i) out[i] = Evaluate(step.op, a[i], b[i]);
        }
    }
      // clang-format on
#undef ORRERY_EACH
  }
}

}  // namespace orrery::ode::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::ode {

HWY_EXPORT(RunWide);

namespace {

void RunNarrow(const Program& program, double* const* banks, Past* past) {
  for (const Program::Instruction& step : program.code) {
    const auto cell = [&](Program::Row r) -> double& { return banks[static_cast<size_t>(r.bank)][r.index]; };
    const double a = cell(step.a), b = cell(step.b);
    const Op op = step.op;
    cell(step.out) = op == Op::kMultiply                      ? a * b
                     : op == Op::kAdd                         ? a + b
                     : op == Op::kSubtract                    ? a - b
                     : op == Op::kPast || op == Op::kPastRate ? HWY_STATIC_DISPATCH(Recall)(op, a, b, past)
                                                              : Evaluate(op, a, b);
  }
}

// An instruction has no room for a first row, so that is added to the place.
Exprs WithRowsOfPast(const Exprs& results) {
  return Rewrite(results, [](Expr own, const Graph::Node& node, Expr a, Expr b) {
    Graph& graph = *own.graph;
    if (!node.is_past()) return graph.Rebuild(node, a, b);
    const Expr first = graph.Constant(static_cast<double>(node.first_row()));
    return graph.Past(node.op, 0, If(Less(a, graph.Constant(0)), a, a + first), b);
  });
}

}  // namespace

// A scratch row is used again once its value has been read for the last time, so that few stay in the cache.
Program::Program(const Exprs& results, bool in_place) : outputs(results.size()), in_place(in_place) {
  if (results.empty()) return;
  Graph& graph = *results[0].graph;
  const std::vector<int> order = graph.Reach(results);
  const auto has = [&](auto holds) {
    return std::ranges::any_of(order, [&](int id) { return holds(graph[id]); });
  };
  for (const Expr& result : results) banks |= graph[result.id].banks;
  if (has([](const Graph::Node& node) { return node.domain != 0; })) {
    loops = std::make_shared<const Loops>(results);
    outputs = SizeOf(results);
    work = loops->work;
    return;
  }
  if (has([](const Graph::Node& node) { return node.is_past() && node.first_row() > 0; })) {
    *this = Program(WithRowsOfPast(results), in_place);
    return;
  }
  std::vector<std::optional<Row>> rows(order.back() + 1);
  std::vector<int> last_reader(rows.size());
  for (const int id : order) {
    YieldPoint(20);
    const Graph::Node& node = graph[id];
    if (node.op == Op::kInput) {
      rows[id] = {static_cast<Bank>(node.a), static_cast<uint32_t>(node.b)};
    } else if (node.op == Op::kConstant) {
      rows[id] = {Bank::kScratch, static_cast<uint32_t>(scratch_rows++)};
      constants.push_back(node.value);
    } else {
      last_reader[node.a] = last_reader[node.b] = id;
    }
  }
  std::vector<Instruction> copies;
  for (uint32_t i = 0; i < results.size(); ++i) {
    std::optional<Row>& row = rows[results[i].id];
    if (!row && in_place) {
      row = {Bank::kScratch, static_cast<uint32_t>(scratch_rows++)};
      last_reader[results[i].id] = -1;
    }
    if (row) copies.push_back({Op::kCopy, {Bank::kOutput, i}, *row, *row});
    if (!row) row = {Bank::kOutput, i};
  }

  code.reserve(copies.size() +
               std::ranges::count_if(order, [&](int id) { return graph[id].op > Op::kInput; }));
  std::vector<Row> unused;
  for (const int id : order) {
    YieldPoint(20);
    const Graph::Node& node = graph[id];
    if (node.op <= Op::kInput) continue;
    const auto release = [&](int operand) {
      const Row row = *rows[operand];
      if (last_reader[operand] == id && row.bank == Bank::kScratch && row.index >= constants.size())
        unused.push_back(row);
    };
    release(node.a);
    if (node.b != node.a) release(node.b);
    if (!rows[id]) {
      if (unused.empty()) unused.push_back({Bank::kScratch, static_cast<uint32_t>(scratch_rows++)});
      rows[id] = unused.back();
      unused.pop_back();
    }
    code.push_back({node.op, *rows[id], *rows[node.a], *rows[node.b]});
  }
  code.insert(code.end(), copies.begin(), copies.end());
  work = code.size();
}

Machine::Machine(Machine&& other) noexcept = default;
Machine::~Machine() = default;

Machine::Machine(const Program& program, const double* parameters, size_t lanes, Past* past)
    : program_(program),
      lanes_(lanes),
      parameters_(parameters),
      past_(past),
      rows_(program.scratch_rows * lanes) {
  YieldPoint(program.constants.size() * lanes);
  for (size_t i = 0; i < program.constants.size(); ++i)
    std::fill_n(&rows_[i * lanes], lanes, program.constants[i]);
}

void Machine::Run(const double* time, const double* state, double* out, const double* extra,
                  const double* sums) {
  if (program_.loops) {
    if (!loops_) loops_ = std::make_unique<LoopMachine>(*program_.loops, parameters_, past_);
    return loops_->Run(time, state, out, extra);
  }
  // In the order of Bank. Only scratch and output are written.
  const std::array<double*, kBanks> banks = {const_cast<double*>(state),
                                             const_cast<double*>(time),
                                             const_cast<double*>(extra),
                                             const_cast<double*>(parameters_),
                                             rows_.data(),
                                             out,
                                             const_cast<double*>(sums)};
  YieldPoint((program_.code.size() + 4) * (4 + lanes_ / 8));
  // Translating costs about as much as so many runs.
  const int hot = lanes_ == 1 ? 1000 : 50;
  if (runs_ < hot && ++runs_ == hot) native_ = NativeCode::For(program_, lanes_);
  if (native_) return native_->Run(banks.data());
  if (lanes_ == 1) return RunNarrow(program_, banks.data(), past_);
  HWY_DYNAMIC_DISPATCH(RunWide)(program_, banks.data(), lanes_, past_);
}

}  // namespace orrery::ode
#endif
