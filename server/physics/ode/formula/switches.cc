#include "server/physics/ode/formula/switches.h"

namespace orrery::ode {
namespace {

bool IsKink(Op op) { return op == Op::kAbs || op == Op::kMin || op == Op::kMax; }
bool IsRounding(Op op) { return op == Op::kFloor || op == Op::kCeil; }
bool IsComparison(Op op) { return op == Op::kLess || op == Op::kLessOrEqual; }

// The guard is left - right. Formulas that switch at the same place, such as x < y and sign(2 * (x - y)),
// must get the same one.
struct Difference {
  Expr left, right;
  bool is_reversed = false;
};

Difference Simplest(Difference own) {
  Graph& graph = *own.left.graph;
  while (true) {
    if (own.left.Is(0) || (!own.right.Is(0) && own.left.id > own.right.id))
      own = {own.right, own.left, !own.is_reversed};
    if (!own.right.Is(0)) return own;
    const Graph::Node node = graph[own.left.id];
    if (node.op == Op::kSubtract) {
      own = {{&graph, node.a}, {&graph, node.b}, own.is_reversed};
    } else if (node.op == Op::kNegate) {
      own = {{&graph, node.a}, own.right, !own.is_reversed};
    } else if (node.op == Op::kMultiply &&
               (graph[node.a].op == Op::kConstant || graph[node.b].op == Op::kConstant)) {
      const auto [factor, rest] =
          graph[node.a].op == Op::kConstant ? std::pair(node.a, node.b) : std::pair(node.b, node.a);
      own = {{&graph, rest}, own.right, own.is_reversed != (graph[factor].value < 0)};
    } else {
      return own;
    }
  }
}

}  // namespace

std::optional<SwitchLocker::Side> SwitchLocker::SideOf(Expr own, const Graph::Node& node, bool may_add) {
  Graph& graph = *own.graph;
  const bool is_rounding = IsRounding(node.op), is_kink = IsKink(node.op);
  if (!is_rounding && !is_kink && !IsComparison(node.op) && node.op != Op::kSign) return std::nullopt;
  if (!own.Reads(Bank::kState) && !own.Reads(Bank::kTime)) return std::nullopt;
  const bool has_two = node.op < Op::kCopy;
  Difference difference = {{&graph, node.a}, has_two ? Expr{&graph, node.b} : graph.Constant(0)};
  if (!is_rounding) difference = Simplest(difference);
  const std::pair key = {(difference.left - difference.right).id, is_rounding};
  const Domain domain = Expr{&graph, key.first}.domain();

  if (!firsts_.contains(key)) {
    if (!may_add) return std::nullopt;
    const Expr left = locked_.at(difference.left.id),
               right = difference.right.Is(0) ? difference.right : locked_.at(difference.right.id);
    const Expr guard = left - right;
    const bool is_wanted = is_kink ? policy_.locks_kinks : policy_.locks_jumps;
    if (guard.Reads(Bank::kState) ? !is_wanted : !guard.Reads(Bank::kTime)) return std::nullopt;
    if (has_whole_levels_.size() + SizeOf(domain) > Graph::kMaxElements / kSwitchRows) throw TooComplex();
    firsts_[key] = first_row_ + kSwitchRows * has_whole_levels_.size();
    has_whole_levels_.insert(has_whole_levels_.end(), SizeOf(domain), is_rounding ? 1 : 0);
    guards_.push_back(graph.Spread(guard, domain));
    const Graph::Node top = graph[guard.id];
    const bool cancels = top.op == Op::kAdd || top.op == Op::kSubtract;
    sizes_.push_back(
        graph.Spread(cancels ? Abs(Expr{&graph, top.a}) + Abs(Expr{&graph, top.b}) : Abs(guard), domain));
  }
  const auto row = [&](SwitchRow which) {
    return graph.Load(Bank::kParameter, firsts_[key] + which,
                      graph.Constant(kSwitchRows) * graph.PlaceIn(domain));
  };
  return Side{row(difference.is_reversed ? kBelow : kAbove), row(difference.is_reversed ? kAbove : kBelow),
              row(kLevel), row(kSlides)};
}

// The side is that of a - b, or of a alone.
Expr SwitchLocker::ValueOn(const Side& side, const Graph::Node& node, Expr a, Expr b) {
  // clang-format off
  switch (node.op) {
    case Op::kLess: return side.below;
    case Op::kLessOrEqual: return a.graph->Constant(1) - side.above;
    case Op::kSign: return side.above - side.below;
    case Op::kAbs: return (side.above - side.below) * a;
    case Op::kMin: return If(side.below, a, b);
    case Op::kMax: return If(side.above, a, b);
    case Op::kFloor: return side.level - side.below;
    default: return side.level + side.above;
  }
  // clang-format on
}

Exprs SwitchLocker::Lock(const Exprs& roots) {
  Exprs results = Rewrite(roots, [&](Expr own, const Graph::Node& node, Expr a, Expr b) {
    if (const auto known = locked_.find(own.id); known != locked_.end()) return known->second;
    const std::optional<Side> side = SideOf(own, node, /*may_add=*/true);
    const bool is_same = node.is_leaf() || (a.id == node.a && b.id == node.b);
    const Expr value = side ? ValueOn(*side, node, a, b) : is_same ? own : own.graph->Rebuild(node, a, b);
    return locked_[own.id] = value;
  });
  for (size_t i = 0; i < roots.size(); ++i)
    results[i] = roots[i].graph->Spread(results[i], roots[i].domain());
  return results;
}

Exprs SwitchLocker::WithShares(const Exprs& roots) {
  if (firsts_.empty()) return roots;
  return Rewrite(roots, [&](Expr own, const Graph::Node& node, Expr a, Expr b) {
    const Expr written = own.graph->Rebuild(node, a, b);
    const std::optional<Side> side = IsKink(node.op) ? std::nullopt : SideOf(own, node, /*may_add=*/false);
    return side ? If(side->slides, ValueOn(*side, node, a, b), written) : written;
  });
}

}  // namespace orrery::ode
