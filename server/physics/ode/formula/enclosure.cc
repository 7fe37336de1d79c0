#include "server/physics/ode/formula/enclosure.h"

#include <algorithm>
#include <numbers>

#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// Beyond this argument, exp, tanh and erf are constant to the last digit, or negligible.
constexpr double kSaturation = 40;

// The most by which a denominator may change within a step, as a factor.
constexpr double kDenominatorRatio = 4;

struct Bounds {
  Expr low, high;
};

bool IsOfTimeAlone(Expr value) { return value.Reads(Bank::kTime) && !value.Reads(Bank::kState); }

Bounds Hull(std::initializer_list<Expr> values) {
  Bounds hull = {*values.begin(), *values.begin()};
  for (const Expr& value : values) {
    if (value != hull.low) hull.low = Min(hull.low, value);
    if (value != hull.high) hull.high = Max(hull.high, value);
  }
  return hull;
}

Bounds SizeWithin(const Bounds& a) {
  return {Max(a.low.graph->Constant(0), Max(a.low, -a.high)), Max(-a.low, a.high)};
}

// It is exact for an operation that is monotonic in each operand.
Bounds AtCorners(Op op, const Bounds& a, const Bounds& b) {
  Graph& g = *a.low.graph;
  if (b.low == b.high) return Hull({g.Apply(op, a.low, b.low), g.Apply(op, a.high, b.low)});
  if (a.low == a.high) return Hull({g.Apply(op, a.low, b.low), g.Apply(op, a.low, b.high)});
  return Hull({g.Apply(op, a.low, b.low), g.Apply(op, a.low, b.high), g.Apply(op, a.high, b.low),
               g.Apply(op, a.high, b.high)});
}

Bounds Enclose(Graph& g, const Graph::Node& node, const Bounds& a, const Bounds& b) {
  const Op op = node.op;
  const Expr zero = g.Constant(0), one = g.Constant(1);
  const auto rising = [&](const Bounds& x) {
    return Bounds{g.Rebuild(node, x.low, x.low), g.Rebuild(node, x.high, x.high)};
  };
  switch (op) {
    case Op::kAdd:
    case Op::kMin:
    case Op::kMax:
      return {g.Apply(op, a.low, b.low), g.Apply(op, a.high, b.high)};
    case Op::kSubtract:
      return {a.low - b.high, a.high - b.low};
    case Op::kMultiply:
      return node.a == node.b ? rising(SizeWithin(a)) : AtCorners(op, a, b);
    case Op::kDivide: {
      const Bounds quotient = AtCorners(op, a, b);
      if (b.low == b.high) return quotient;
      const Expr has_pole = g.Apply(Op::kLessOrEqual, b.low * b.high, zero), far = g.Constant(1e150);
      return {If(has_pole, -far, quotient.low), If(has_pole, far, quotient.high)};
    }
    case Op::kPower: {
      const Bounds corners = AtCorners(op, a, b);
      return Hull({corners.low, corners.high, g.Apply(op, Max(a.low, Min(zero, a.high)), b.low)});
    }
    case Op::kGate:
    case Op::kAtan2:
    case Op::kLess:
    case Op::kLessOrEqual:
      return AtCorners(op, a, b);
    case Op::kNegate:
    case Op::kAcos:
    case Op::kTan:
      return Hull({g.Apply(op, a.low), g.Apply(op, a.high)});
    case Op::kAbs:
    case Op::kCosh:
      return rising(SizeWithin(a));
    case Op::kSqrt:
    case Op::kLog:
      return rising({Max(a.low, zero), a.high});
    case Op::kSin:
    case Op::kCos: {
      // Taylor's formula about the middle.
      const Expr half = g.Constant(0.5), radius = half * (a.high - a.low),
                 middle = g.Apply(op, a.low + radius);
      const Expr reach = radius * (g.Apply(Op::kSqrt, one - middle * middle) + half * radius);
      return {Max(middle - reach, -one), Min(middle + reach, one)};
    }
    default:
      return rising(a);
  }
}

Bounds Clamped(Bounds bounds, double most) {
  Graph& g = *bounds.low.graph;
  for (Expr* end : {&bounds.low, &bounds.high}) *end = Max(g.Constant(-most), Min(*end, g.Constant(most)));
  return bounds;
}

// An argument may sweep over 2, and further by as much as it stays away from 0.
Expr SweepOfBend(Bounds argument, double saturation) {
  Graph& g = *argument.low.graph;
  argument = Clamped(argument, saturation);
  return (argument.high - argument.low) / (g.Constant(2) + SizeWithin(argument).low);
}

class SweepFinder {
 public:
  explicit SweepFinder(const Exprs& roots)
      : g_(*roots[0].graph), order_(g_.Reach(roots)), weights_(order_.back() + 1, g_.Constant(0)) {
    for (const Expr& root : roots) weights_[root.id] = g_.Constant(1);
  }

  Exprs Find() {
    WeighBranches();
    std::map<Domain, Expr> largest;
    for (const int id : order_) {
      YieldPoint(20);
      const Graph::Node node = g_[id];
      const bool is_of_time = IsOfTimeAlone({&g_, id});
      if (!is_of_time && !(node.op == Op::kDivide && IsOfTimeAlone({&g_, node.b}))) continue;
      if (is_of_time) Note(id, node);
      const std::optional<Expr> own = SweepOf(node);
      if (!own) continue;
      // One that has no value counts as 0.
      const Expr sweep = Gate(weights_[id], Gate(Less(g_.Constant(0), *own), *own));
      const auto [entry, is_new] = largest.try_emplace(sweep.domain(), sweep);
      if (!is_new) entry->second = Max(entry->second, sweep);
    }
    Exprs sweeps;
    for (const auto& [domain, sweep] : largest) sweeps.push_back(sweep);
    return sweeps;
  }

 private:
  // A node's weight is 0 if it is only needed behind gates that are shut throughout the step, and else 1.
  void WeighBranches() {
    const auto open = [&](int id, Expr weight) {
      Expr& own = weights_[id];
      own = own.Is(0) || weight.Is(1) ? weight : own.Is(1) || own == weight ? own : Max(own, weight);
    };
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Graph::Node node = g_[*id];
      if (node.is_leaf() || !Expr{&g_, *id}.Reads(Bank::kTime)) continue;
      const Expr gate = {&g_, node.a}, weight = weights_[*id];
      const bool can_shut =
          node.op == Op::kGate && !gate.Reads(Bank::kTime) && !gate.Reads(Bank::kState) && gate.size() == 1;
      open(node.a, weight);
      open(node.b, can_shut ? weight * Less(g_.Constant(0), Abs(gate)) : weight);
    }
  }

  Bounds BoundsOf(int id) const {
    const auto found = bounds_.find(id);
    return found != bounds_.end() ? found->second : Bounds{{&g_, id}, {&g_, id}};
  }

  void Note(int id, const Graph::Node& node) {
    if (node.is_leaf()) {
      bounds_[id] = {{&g_, id}, g_.Input(Bank::kExtra, 0)};
      return;
    }
    // An exponential that has saturated no longer shapes a denominator.
    const bool saturates = node.op == Op::kExp || node.op == Op::kCosh || node.op == Op::kSinh;
    const Bounds own = Enclose(
        g_, node, saturates ? Clamped(BoundsOf(node.a), kSaturation) : BoundsOf(node.a), BoundsOf(node.b));
    bounds_[id] = own;
  }

  std::optional<Expr> SweepOf(const Graph::Node& node) const {
    if (node.is_leaf()) return std::nullopt;
    const Bounds a = BoundsOf(node.a), b = BoundsOf(node.b);
    switch (node.op) {
      case Op::kSin:
      case Op::kCos:
      case Op::kTan:
        return (a.high - a.low) * g_.Constant(std::numbers::inv_pi);
      case Op::kExp:
      case Op::kSinh:
      case Op::kCosh:
      case Op::kTanh:
      case Op::kErf:
        return SweepOfBend(a, kSaturation);
      case Op::kAtan:
      case Op::kAsinh:
        return SweepOfBend(a, 1e300);
      case Op::kPower: {
        const Bounds size = SizeWithin(a);
        return SweepOfBend(
            AtCorners(Op::kMultiply, {g_.Apply(Op::kLog, size.low), g_.Apply(Op::kLog, size.high)}, b),
            kSaturation);
      }
      case Op::kDivide:
        if (b.low == b.high) return std::nullopt;
        return SizeWithin(b).high / (g_.Constant(kDenominatorRatio) * SizeWithin(b).low);
      default:
        return std::nullopt;
    }
  }

  Graph& g_;
  const std::vector<int> order_;
  Exprs weights_;
  absl::flat_hash_map<int, Bounds> bounds_;
};

}  // namespace

Exprs Sweeps(const Exprs& roots) {
  return std::ranges::any_of(roots, [](Expr root) { return root.Reads(Bank::kTime); })
             ? SweepFinder(roots).Find()
             : Exprs();
}

}  // namespace orrery::ode
