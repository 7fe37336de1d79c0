#include "server/physics/ode/formula/indexing.h"

#include <cmath>

#include "server/physics/ode/formula/loops.h"

namespace orrery::ode {

std::optional<Expr> Indexing::Find(std::string_view name) const {
  const auto found =
      std::find_if(bound.rbegin(), bound.rend(), [&](const auto& own) { return own.first == name; });
  return found != bound.rend() ? std::optional(found->second) : std::nullopt;
}

std::vector<int> Indexing::Key() const {
  std::vector<int> key = {sums};
  for (const auto& [name, value] : bound) {
    key.insert(key.end(), name.begin(), name.end());
    key.insert(key.end(), {0, value.id});
  }
  for (size_t axis = 0; element && axis < element->place.size(); ++axis)
    key.insert(key.end(), {0, element->lengths[axis], element->place[axis].id});
  return key;
}

std::optional<std::pair<double, double>> RangeOfWholeNumbers(Expr subscript) {
  std::pair range = {HUGE_VAL, -HUGE_VAL};
  bool are_whole = true;
  Tabulate(subscript, subscript.domain(), [&](std::span<const double> values) {
    for (const double value : values) {
      are_whole = are_whole && std::abs(value) < 1e9 && value == static_cast<int>(value);
      range = {std::min(range.first, value), std::max(range.second, value)};
    }
  });
  return are_whole ? std::optional(range) : std::nullopt;
}

Expr ElementOf(const StateArray& array, Exprs subscripts, std::span<const std::pair<double, double>> ranges,
               absl::FunctionRef<Expr(const Exprs&)> outside) {
  Graph& graph = *subscripts[0].graph;
  Expr place = graph.Constant(0), is_inside = graph.Constant(1);
  for (size_t axis = 0; axis < subscripts.size(); ++axis) {
    Expr& subscript = subscripts[axis];
    const Expr length = graph.Constant(array.axes.lengths[axis]);
    const bool is_under = ranges[axis].first < 0, is_over = ranges[axis].second >= array.axes.lengths[axis];
    if (array.is_periodic[axis]) {
      if (is_under || is_over) subscript = subscript - length * graph.Apply(Op::kFloor, subscript / length);
    } else {
      if (is_under) is_inside = is_inside * Less(graph.Constant(-1), subscript);
      if (is_over) is_inside = is_inside * Less(subscript, length);
    }
    place = place * length + subscript;
  }
  const Expr value = graph.Load(Bank::kState, array.first, If(is_inside, place, graph.Constant(-1)));
  return is_inside.Is(1) ? value : value + Gate(graph.Constant(1) - is_inside, outside(subscripts));
}

}  // namespace orrery::ode
