#include "server/physics/ode/model_builder.h"

#include <map>

#include "server/physics/ode/formula/enclosure.h"

namespace orrery::ode {

Exprs ModelBuilder::Sensitivities(const Exprs& values, size_t parameter, bool is_in_jump) const {
  const ParameterLayout& rows = model_.parameters;
  const size_t own = (rows.contacts - rows.own) / (1 + by_.size());
  const Expr shift =
      is_in_jump ? graph_.Input(Bank::kParameter, rows.shifts + parameter) : graph_.Constant(0);
  return Tangents(values, [&](const Graph::Node& node) {
    const Bank bank = node.bank();
    const size_t row = node.first_row();
    // In a jump, Bank::kExtra is the anchor of a projection.
    if (bank == Bank::kTime || (is_in_jump && bank == Bank::kExtra && row == model_.state.half()))
      return shift;
    if (bank == Bank::kState || (is_in_jump && bank == Bank::kExtra))
      return graph_.Moved(node, bank, row + (1 + parameter) * model_.state.variables);
    if (bank != Bank::kParameter || row >= rows.own + own) return graph_.Constant(0);
    return row < rows.own ? graph_.Constant(row == by_[parameter] ? 1 : 0)
                          : graph_.Input(bank, row + (1 + parameter) * own);
  });
}

Exprs ModelBuilder::WithSensitivities(const Exprs& values, bool is_in_jump) const {
  Matrix parts = {values};
  for (size_t parameter = 0; parameter < by_.size(); ++parameter)
    parts.push_back(Sensitivities(values, parameter, is_in_jump));
  return Joined(parts);
}

// The rates of change, when the state has those of Bank::kExtra.
Exprs ModelBuilder::Along(const Exprs& values, Expr time_rate) const {
  return Tangents(values, [&](const Graph::Node& node) {
    if (node.bank() == Bank::kTime) return time_rate;
    return node.bank() == Bank::kState && !node.is_past() ? graph_.Moved(node, Bank::kExtra, node.first_row())
                                                          : graph_.Constant(0);
  });
}

// Returns the rates as written, and adds the contacts' guards.
Exprs ModelBuilder::BuildMechanics(const Mechanics& mechanics, Exprs& guards) {
  const Dynamics dynamics(mechanics, model_.state.half());
  const Exprs velocities = WithSensitivities(mechanics.velocities);
  model_.traits.forces_need_velocity = ReadsRowsFrom(dynamics.free, model_.state.half());
  model_.mass_health = Program(dynamics.mass_health);
  if (model_.traits.constrained) {
    model_.free_rate = Program(locker_->Lock(Joined({velocities, WithSensitivities(dynamics.free)})));
    model_.position_fix = Program(WithSensitivities(dynamics.position_fix, /*is_in_jump=*/true));
    model_.velocity_fix = Program(WithSensitivities(dynamics.velocity_fix, /*is_in_jump=*/true));
    model_.constraint_health = Program(dynamics.constraint_health);
    model_.contact = Program(dynamics.contact);
  }
  model_.constraints = mechanics.constraints.size();
  for (const Expr& on : mechanics.switches) model_.switch_rows.push_back(on.Is(1) ? -1 : graph_[on.id].b);
  for (const Mechanics::Friction& friction : mechanics.frictions)
    model_.rubbing.push_back(friction.constraint);
  constraint_forces_ = dynamics.constraint_forces;
  guards = Joined({guards, locker_->Lock(dynamics.guards)});
  return Joined({velocities, WithSensitivities(dynamics.accelerations)});
}

void ModelBuilder::BuildGuards(const Exprs& guards) {
  const auto with_rates = [&](const Exprs& values) {
    return Joined({values, Along(values, graph_.Constant(1))});
  };
  model_.guards = Program(with_rates(guards));
  model_.switch_sizes = Program(locker_->sizes());

  // A switch that only the sensitivities have may read them, and they have no derivatives of their own.
  Matrix parts;
  const StateLayout& state = model_.state;
  const Exprs plain =
      by_.empty() ? Exprs() : Rewrite(guards, [&](Expr /*own*/, const Graph::Node& node, Expr a, Expr b) {
        const bool is_derivative = node.reads_bank() && node.bank() == Bank::kState &&
                                   node.first_row() % state.half() >= state.variables;
        return is_derivative ? graph_.Spread(graph_.Constant(0), a.domain()) : graph_.Rebuild(node, a, b);
      });
  for (size_t parameter = 0; parameter < by_.size(); ++parameter) {
    Exprs derivatives = Sensitivities(plain, parameter);
    for (size_t i = 0; i < guards.size(); ++i)
      derivatives[i] = graph_.Spread(derivatives[i], guards[i].domain());
    parts.push_back(with_rates(derivatives));
  }
  model_.guard_sensitivities = Program(Joined(parts));
}

// A small system gets one for frames. One that is not needed must not cost a scene its room in the graph.
void ModelBuilder::BuildJacobian(const Exprs& rates, const IntegratorDef& integrator) {
  const bool is_needed = integrator.method->implicit;
  if (!is_needed && integrator.when_stiff == nullptr && model_.state.size() > kMostShownJacobian) return;
  if (!graph_.Lend(5 * graph_.Reach(rates).size()) && !is_needed) return;
  model_.sparsity = Sparsity::Of(rates);
  if (model_.sparsity)
    model_.tangent = Program(Along(rates, graph_.Input(Bank::kExtra, model_.state.size())));
}

// Makes `step`, if the system is small.
void ModelBuilder::Fuse(const Exprs& rates, const Tableau& tableau, double step_size) {
  const size_t size = model_.state.size();
  if ((model_.rate.work + 4 * size) * tableau.b.size() > 3000) return;
  Graph& graph = graph_;
  Exprs state;
  for (size_t row = 0; row < size; ++row) state.push_back(graph.Input(Bank::kState, row));
  const Expr t = graph.Input(Bank::kTime, 0), h = graph.Constant(step_size);
  Matrix stages = {rates};
  // Stages of equal weight are added first, which saves multiplications.
  const auto advance = [&](const std::vector<double>& weights) {
    Exprs result;
    for (size_t i = 0; i < size; ++i) {
      std::map<double, Expr> sums;
      for (size_t j = 0; j < weights.size(); ++j) {
        if (weights[j] == 0) continue;
        const auto [sum, is_new] = sums.insert({weights[j], stages[j][i]});
        if (!is_new) sum->second = sum->second + stages[j][i];
      }
      Expr change = graph.Constant(0);
      for (const auto& [weight, sum] : sums) change = change + graph.Constant(weight) * h * sum;
      result.push_back(state[i] + change);
    }
    return result;
  };
  for (size_t i = 0; i < tableau.c.size(); ++i) {
    const Expr time = tableau.c[i] == 1 ? graph.Input(Bank::kExtra, 0) : t + graph.Constant(tableau.c[i]) * h;
    stages.push_back(Substitute(rates, Joined({state, {t}}), Joined({advance(tableau.a[i]), {time}})));
  }
  model_.step = Program(advance(tableau.b), /*in_place=*/true);
  model_.step_evaluations = static_cast<int>(stages.size());
}

void ModelBuilder::Build(const SystemFormulas& formulas, const IntegratorDef& integrator, size_t copies,
                         double dt) {
  Traits& traits = model_.traits;
  ParameterLayout& rows = model_.parameters;
  traits.second_order = formulas.mechanics.has_value();
  traits.constrained = formulas.mechanics && !formulas.mechanics->constraints.empty();
  traits.events = SizeOf(formulas.events);
  traits.contacts = rows.events - rows.contacts;
  traits.guards_need_rate = true;
  traits.has_residuals = !model_.masses.empty();
  traits.has_noise = !formulas.noises.empty();
  traits.has_delays = !formulas.delayed_times.empty();
  rows.shifts = rows.events + kEventRows * traits.events;
  rows.switches = rows.shifts + by_.size();

  // A kink costs a step only some order, which the control of its error makes up for. To locate it pays
  // unless many others come at other times. A path with noise crosses a level infinitely often.
  const bool has_many_kinks = model_.has_arrays || CanShareLanes(model_, integrator, copies);
  locker_.emplace(rows.switches, SwitchPolicy{!traits.has_noise,
                                              !traits.has_noise && integrator.tolerance && !has_many_kinks});

  Exprs guards = formulas.events;
  const Exprs written =
      formulas.mechanics ? BuildMechanics(*formulas.mechanics, guards) : WithSensitivities(formulas.rates);
  graph_.Lend(graph_.Reach(written).size());
  const Exprs rates = locker_->Lock(written), noises = locker_->Lock(WithSensitivities(formulas.noises));
  locker_->Lock(formulas.breaks);
  guards = Joined({guards, locker_->guards()});
  model_.has_whole_levels = locker_->has_whole_levels();
  traits.switches = model_.has_whole_levels.size();
  rows.end = rows.switches + kSwitchRows * traits.switches;

  model_.rate = Program(rates);
  if (rates != written) model_.written_rate = Program(written);
  model_.written_scratch_rows = (rates != written ? model_.written_rate : model_.rate).scratch_rows;
  model_.noise = Program(noises);
  model_.delayed_times = Program(formulas.delayed_times);
  if (integrator.tolerance) model_.sweeps = Program(Sweeps(Joined({rates, noises, guards})));
  traits.limits_steps =
      traits.has_delays || (traits.has_noise && !model_.events.empty()) || model_.sweeps.outputs > 0;
  BuildGuards(guards);
  BuildJacobian(rates, integrator);
  const bool is_plain =
      !traits.constrained && !traits.has_delays && traits.guards() == 0 && !model_.has_arrays;
  if (is_plain && integrator.method->tableau != nullptr && !integrator.tolerance)
    Fuse(rates, integrator.method->tableau(), dt / static_cast<double>(integrator.substeps));
}

bool CanShareLanes(const Model& model, const IntegratorDef& integrator, size_t copies) {
  const Traits& traits = model.traits;
  return copies >= kLaneBlock / 2 && !integrator.method->implicit && traits.events + traits.contacts == 0 &&
         !traits.has_delays && !model.has_arrays;
}

}  // namespace orrery::ode
