#include "server/world/load/equations/delays.h"

namespace orrery {

using ode::Bank;
using ode::Expr;

Delays::Delays(const v1::Equations& in, SystemNames& names) : names_(names), graph_(*names.motion.graph) {
  for (int i = 0; i < in.variables_size(); ++i) {
    const SystemNames::Variable& variable = names.variables[i];
    const std::string& text = in.variables(i).history();
    if (!text.empty())
      histories_[i] = names.reader.Formula(variable.path + ".history", text, names.past, 0, variable.axes);
  }
  names.motion.delay = [this](Expr value, Expr lag) { return Delayed(value, lag); };
}

// The comparison with 0 is a switch, so the time at which the history ends is located.
Expr Delays::Recall(const ode::Graph::Node& node, Expr time) {
  const auto variable =
      std::ranges::upper_bound(names_.variables, node.first_row(), {}, &SystemNames::Variable::first) - 1;
  const size_t index = variable - names_.variables.begin();
  recalled_.insert(index);
  const Expr zero = graph_.Constant(0), has_begun = Less(zero, time);
  const Expr place = node.op == ode::Op::kLoad
                         ? Expr{&graph_, node.a}
                         : graph_.Constant(static_cast<double>(node.first_row() - variable->first));
  const Expr kept = graph_.Past(ode::Op::kPast, variable->first, place, Gate(has_begun, time));
  const auto history = histories_.find(index);
  if (history == histories_.end()) return kept;

  // Its sums would take the indices of those around the delay for their own.
  const ode::Domain domain = (place + time).domain();
  if (graph_.HasSum(history->second) && std::ranges::max(std::span(domain).subspan(ode::kAxes)) > 0)
    throw ode::FormulaError(1, "a delay inside a sum cannot recall a history that has a sum");
  ode::Exprs inputs = {graph_.Input(Bank::kTime, 0)}, images = {time};
  Expr rest = place;
  for (int axis = static_cast<int>(variable->axes.lengths.size()) - 1; axis >= 0; --axis) {
    const Expr length = graph_.Constant(variable->axes.lengths[axis]),
               outer = graph_.Apply(ode::Op::kFloor, rest / length);
    inputs.push_back(graph_.Index(axis, variable->axes.lengths[axis]));
    images.push_back(rest - length * outer);
    rest = outer;
  }
  return If(has_begun, kept,
            Gate(Less(graph_.Constant(-1), place), ode::Substitute({history->second}, inputs, images)[0]));
}

Expr Delays::Delayed(Expr value, Expr lag) {
  const Expr time = graph_.Input(Bank::kTime, 0) - lag;
  const bool is_constant = !lag.Reads(Bank::kTime) && !lag.Reads(Bank::kState);
  if (value.Reads(Bank::kState)) {
    times_.insert(time.id);
    are_constant_ = are_constant_ && is_constant;
    if (is_constant && lag.size() == 1) constant_lags_.insert(lag.id);
  }
  return ode::Rewrite({value}, [&](Expr own, const ode::Graph::Node& node, Expr a, Expr b) {
    if (node.is_past()) times_.insert(b.id);
    if (!node.reads_bank() || node.is_past()) return graph_.Rebuild(node, a, b);
    return node.bank() == Bank::kTime ? time : node.bank() == Bank::kState ? Recall(node, time) : own;
  })[0];
}

bool Delays::Recalls(const std::string& name) const {
  return std::ranges::any_of(recalled_, [&](size_t index) { return names_.variables[index].name == name; });
}

// The kink at t = 0 comes back after each delay, in a derivative that is one higher. The first few returns
// are located, and the control of the error sees to the rest.
void Delays::AddTo(ode::SystemFormulas& formulas, ode::EquationsDef& def) const {
  constexpr size_t kMostLags = 4;
  ode::Model& model = def.model;
  const bool are_parameters_set = std::ranges::any_of(def.parameters, &ode::ParameterDef::is_set);
  for (const int time : times_) formulas.delayed_times.push_back({&graph_, time});
  model.has_constant_delays = are_constant_ && !are_parameters_set;
  for (const size_t index : recalled_) {
    const SystemNames::Variable& variable = names_.variables[index];
    for (size_t block = 0; block <= model.state.sensitivities; ++block) {
      YieldPoint(variable.value.size());
      for (size_t i = 0; i < variable.value.size(); ++i)
        model.delayed_rows.push_back(
            static_cast<uint32_t>(variable.first + block * model.state.variables + i));
    }
  }
  if (constant_lags_.size() > kMostLags) return;
  const Expr t = graph_.Input(Bank::kTime, 0);
  for (const int first : constant_lags_) {
    for (const int second : constant_lags_) {
      for (const double count : {1, 2, 3})
        formulas.breaks.push_back(
            Less(graph_.Constant(count) * Expr{&graph_, first} + Expr{&graph_, second}, t));
    }
  }
}

}  // namespace orrery
