#include "server/physics/ode/formula/graph.h"

#include <bit>
#include <cmath>

#include "server/physics/parallel/yield.h"

namespace orrery::ode {

double Evaluate(Op op, double a, double b) {
  // clang-format off
  switch (op) {
    case Op::kAdd: return a + b;
    case Op::kSubtract: return a - b;
    case Op::kMultiply: return a * b;
    case Op::kDivide: return a / b;
    case Op::kMin: return a < b || std::isnan(a) ? a : b;
    case Op::kMax: return a > b || std::isnan(a) ? a : b;
    case Op::kNegate: return -a;
    case Op::kSqrt: return std::sqrt(a);
    case Op::kAbs: return std::abs(a);
    case Op::kSign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Op::kFloor: return std::floor(a);
    case Op::kCeil: return std::ceil(a);
    case Op::kConstant: case Op::kInput: case Op::kCopy: return a;
    default: return math::Apply(*FunctionOf(op), a, b);
  }
  // clang-format on
}

bool Expr::Is(double value) const { return (*graph)[id].op == Op::kConstant && (*graph)[id].value == value; }

Expr Graph::Intern(const Node& node) {
  Spend(8);
  // A node and its entry in the table, while both of those are being doubled.
  constexpr size_t kNodeBytes = 128, kNodesAtOnce = 256;
  if (nodes_.size() % kNodesAtOnce == 0) memory_.Resize(kNodeBytes * nodes_.size());
  const auto [found, is_new] =
      ids_.try_emplace({node.op, node.a, node.b, std::bit_cast<uint64_t>(node.value)}, nodes_.size());
  if (is_new) nodes_.push_back(node);
  if (nodes_.size() > kMaxNodes) throw TooComplex();
  return {this, found->second};
}

void Graph::Spend(size_t work) {
  constexpr size_t kMaxWork = 60'000'000;
  YieldPoint(10 * work);
  work_ += work;
  if (work_ > kMaxWork) throw TooComplex();
}

// Nothing is regrouped, so a formula rounds as it was written.
Expr Graph::Apply(Op op, Expr a, Expr b) {
  Spend(1);
  const Node left = nodes_[a.id], right = nodes_[b.id];
  if (left.op == Op::kConstant && right.op == Op::kConstant)
    return Constant(Evaluate(op, left.value, right.value));
  switch (op) {
    case Op::kAdd:
      if (a.Is(0) || b.Is(0)) return a.Is(0) ? b : a;
      if (right.op == Op::kNegate) return a - Expr{this, right.a};
      if (left.op == Op::kNegate) return b - Expr{this, left.a};
      break;
    case Op::kSubtract:
      if (a.Is(0) || b.Is(0)) return a.Is(0) ? -b : a;
      if (a == b) return Constant(0);
      if (right.op == Op::kNegate) return a + Expr{this, right.a};
      break;
    case Op::kMultiply:
      if (a.Is(0) || b.Is(1)) return a;
      if (b.Is(0) || a.Is(1)) return b;
      if (a.Is(-1) || b.Is(-1)) return a.Is(-1) ? -b : -a;
      break;
    case Op::kDivide:
      if (a.Is(0) || b.Is(1)) return a;
      break;
    case Op::kNegate:
      if (left.op == Op::kNegate) return {this, left.a};
      break;
    case Op::kPower:
      // Products and roots run on SIMD vectors, which pow does not.
      if (right.op == Op::kConstant && std::abs(right.value) <= 16 && std::fmod(right.value, 0.5) == 0) {
        const double size = std::abs(right.value);
        Expr power = WholePower(a, static_cast<int>(size));
        if (size != std::floor(size)) power = power * Apply(Op::kSqrt, a);
        return right.value < 0 ? Constant(1) / power : power;
      }
      break;
    default:
      break;
  }
  if ((op == Op::kAdd || op == Op::kMultiply) && a.id > b.id) std::swap(a, b);
  return Intern({op, a.id, b.id});
}

Expr Graph::WholePower(Expr base, int exponent) {
  if (exponent == 0) return Constant(1);
  const Expr half = WholePower(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

std::vector<int> Graph::Reach(std::span<const Expr> roots) {
  int last = -1;
  for (const Expr& root : roots) last = std::max(last, root.id);
  Spend(roots.size() + last / 2 + 1);
  std::vector<char> needed(last + 1);
  for (const Expr& root : roots) needed[root.id] = 1;
  std::vector<int> order;
  for (int id = last; id >= 0; --id) {
    if (needed[id] == 0) continue;
    order.push_back(id);
    if (nodes_[id].op > Op::kInput) needed[nodes_[id].a] = needed[nodes_[id].b] = 1;
  }
  return {order.rbegin(), order.rend()};
}

}  // namespace orrery::ode
