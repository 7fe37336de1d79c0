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
    case Op::kLess: return a < b ? 1 : 0;
    case Op::kLessOrEqual: return a <= b ? 1 : 0;
    case Op::kGate: return a == 0 ? 0 : a * b;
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

bool Expr::Reads(Bank bank) const { return ((*graph)[id].banks >> static_cast<unsigned>(bank) & 1U) != 0; }

const Domain& Expr::domain() const { return graph->DomainOf(id); }

size_t SizeOf(const Domain& domain) {
  size_t size = 1;
  for (const int count : domain) size = std::min(size * std::max(count, 1), Graph::kMaxElements + 1);
  return size;
}

Domain Union(Domain a, const Domain& b) {
  for (int depth = 0; depth < kDepths; ++depth) a[depth] = std::max(a[depth], b[depth]);
  return a;
}

int Graph::DomainNumber(const Domain& domain) {
  if (SizeOf(domain) > kMaxElements) throw TooComplex();
  const auto [found, is_new] = domain_numbers_.try_emplace(domain, domains_.size());
  if (is_new) domains_.push_back(&found->first);
  return found->second;
}

Expr Graph::Intern(Node node) {
  Spend(8);
  // A node and its entry in the table, while both of those are being doubled.
  constexpr size_t kNodeBytes = 144, kNodesAtOnce = 256;
  if (nodes_.size() % kNodesAtOnce == 0) memory_.Resize(kNodeBytes * nodes_.size());
  node.banks = node.reads_bank() ? 1U << static_cast<unsigned>(node.bank()) : 0;
  if (!node.is_leaf()) node.banks |= nodes_[node.a].banks | nodes_[node.b].banks;
  if (!node.is_leaf() && node.op != Op::kSum && node.op != Op::kSpread) {
    const int first = nodes_[node.a].domain, second = nodes_[node.b].domain;
    node.domain = first == second ? first : DomainNumber(Union(*domains_[first], *domains_[second]));
  }
  const auto [found, is_new] =
      ids_.try_emplace({node.op, node.a, node.b, std::bit_cast<uint64_t>(node.value)}, nodes_.size());
  if (is_new) nodes_.push_back(node);
  if (nodes_.size() > kMaxNodes + lent_) throw TooComplex();
  return {this, found->second};
}

Expr Graph::Index(int depth, int count) {
  Domain domain{};
  domain[depth] = count;
  return Intern({Op::kIndex, depth, count, 0, DomainNumber(domain)});
}

Expr Graph::PlaceIn(const Domain& domain) {
  Expr place = Constant(0);
  for (int depth = 0; depth < kDepths; ++depth) {
    if (domain[depth] > 0) place = place * Constant(domain[depth]) + Index(depth, domain[depth]);
  }
  return place;
}

Expr Graph::Load(Bank bank, size_t first, Expr place) {
  if (const Node node = nodes_[place.id]; node.op == Op::kConstant)
    return node.value < 0 ? Constant(0) : Input(bank, first + static_cast<size_t>(node.value));
  return Intern(
      {Op::kLoad, place.id, place.id, static_cast<double>(first * kBanks + static_cast<size_t>(bank))});
}

Expr Graph::Past(Op op, size_t first, Expr place, Expr time) {
  return Intern(
      {op, place.id, time.id, static_cast<double>(first * kBanks + static_cast<size_t>(Bank::kState))});
}

Expr Graph::Sum(Expr body, Expr index) {
  const Node own = nodes_[index.id];
  Domain domain = body.domain();
  if (std::exchange(domain[own.a], 0) == 0) return Constant(own.b) * body;
  return Intern({Op::kSum, body.id, body.id, static_cast<double>(index.id), DomainNumber(domain)});
}

Expr Graph::Spread(Expr value, const Domain& domain) {
  const int number = DomainNumber(Union(domain, value.domain()));
  if (number == nodes_[value.id].domain) return value;
  return Intern({Op::kSpread, value.id, value.id, static_cast<double>(number), number});
}

Expr Graph::Rebuild(const Node& node, Expr a, Expr b) {
  if (node.is_leaf()) return Intern(node);
  if (node.is_past()) return Past(node.op, node.first_row(), a, b);
  if (node.op == Op::kLoad) return Load(node.bank(), node.first_row(), a);
  if (node.op == Op::kSum) return Sum(a, {this, static_cast<int>(node.value)});
  if (node.op == Op::kSpread) return Spread(a, *domains_[node.domain]);
  return Apply(node.op, a, b);
}

Expr Graph::Moved(const Node& node, Bank bank, size_t first) {
  if (node.is_past()) return Past(node.op, first, {this, node.a}, {this, node.b});
  return node.op == Op::kInput ? Input(bank, first) : Load(bank, first, {this, node.a});
}

void Graph::Spend(size_t work) {
  constexpr size_t kMaxWork = 60'000'000;
  YieldPoint(10 * work);
  work_ += work;
  if (work_ > kMaxWork) throw TooComplex();
}

bool Graph::Lend(size_t nodes) {
  if (lent_ + nodes > kMaxNodes) return false;
  lent_ += nodes;
  return true;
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
    case Op::kGate:
      if (left.op == Op::kConstant || b.Is(0) || b.Is(1)) return a * b;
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
    if (!nodes_[id].is_leaf()) needed[nodes_[id].a] = needed[nodes_[id].b] = 1;
  }
  return {order.rbegin(), order.rend()};
}

bool Graph::HasSum(Expr value) {
  return std::ranges::any_of(Reach({&value, 1}), [&](int id) { return (*this)[id].op == Op::kSum; });
}

}  // namespace orrery::ode
