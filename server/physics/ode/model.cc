#include "server/physics/ode/model.h"

#include <map>

namespace orrery::ode {
namespace {

Exprs Inputs(Graph& graph, Bank bank, size_t first, size_t count) {
  Exprs inputs;
  for (size_t i = 0; i < count; ++i) inputs.push_back(graph.Input(bank, first + i));
  return inputs;
}

Exprs Joined(const Matrix& parts) {
  Exprs all;
  for (const Exprs& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

template <typename Operation>
Exprs Each(const Exprs& a, const Exprs& b, Operation operation) {
  Exprs result;
  for (size_t i = 0; i < a.size(); ++i) result.push_back(operation(a[i], b[i]));
  return result;
}

// The rates of change in time, when `inputs` change at `rates`.
Exprs AlongMotion(const Exprs& roots, const Exprs& inputs, const Exprs& rates) {
  Graph& graph = *inputs[0].graph;
  return Derivatives(roots, Joined({inputs, {graph.Input(Bank::kTime, 0)}}),
                     Joined({rates, {graph.Constant(1)}}));
}

Exprs SumsOfSizes(const Matrix& gradients, const Exprs& vector) {
  Graph& graph = *vector[0].graph;
  Exprs sums;
  for (const Exprs& gradient : gradients) {
    Expr sum = graph.Constant(0);
    for (size_t i = 0; i < vector.size(); ++i) sum = sum + graph.Apply(Op::kAbs, gradient[i] * vector[i]);
    sums.push_back(sum);
  }
  return sums;
}

// G times `directions`. A constraint that is switched off has a row and a column of the identity instead.
Matrix Coupling(const Matrix& gradients, const Matrix& directions, const Exprs& on) {
  Matrix coupling(on.size());
  for (size_t j = 0; j < on.size(); ++j) {
    for (size_t i = 0; i < on.size(); ++i)
      coupling[j].push_back(on[i] * on[j] * Dot(gradients[i], directions[j]));
    coupling[j][j] = coupling[j][j] + (on[j].graph->Constant(1) - on[j]);
  }
  return coupling;
}

// Returns the accelerations with the constraints' forces, and adds the contacts' guards.
Exprs Constrain(const Mechanics& mechanics, const Factors& mass, const Exprs& free, Exprs& guards,
                Exprs& margins, Model& model) {
  Graph& graph = *free[0].graph;
  const size_t n = free.size();
  const Exprs q = Inputs(graph, Bank::kState, 0, n), u = Inputs(graph, Bank::kState, n, n);
  const Exprs &gaps = mechanics.constraints, &on = mechanics.switches;
  const Matrix gradients = Transposed(Jacobian(gaps, q));
  Matrix directions;
  for (const Exprs& gradient : gradients) directions.push_back(mass.Solve(gradient));
  const Factors coupling(Coupling(gradients, directions, on));
  const auto solve = [&](const Factors& factors, const Exprs& right) {
    return factors.Solve(Each(on, right, std::multiplies()));
  };

  const Exprs speeds = AlongMotion(gaps, q, u);
  const Exprs strays = AlongMotion(speeds, Joined({q, u}), Joined({u, free}));
  Exprs multipliers = solve(coupling, strays);
  for (Expr& multiplier : multipliers) multiplier = -multiplier;

  Matrix anchored;
  const Exprs here = Joined({q, {graph.Input(Bank::kTime, 0)}});
  for (const Exprs& direction : directions)
    anchored.push_back(Substitute(direction, here, Inputs(graph, Bank::kExtra, 0, n + 1)));
  model.position_fix = Program(Times(anchored, solve(Factors(Coupling(gradients, anchored, on)), gaps)));
  model.velocity_fix = Program(Times(directions, solve(coupling, speeds)));
  model.constraint_health = Program(coupling.health());
  model.constraint_forces = Times(gradients, multipliers);
  const Exprs sizes = SumsOfSizes(gradients, q);
  const Exprs ones(on.size(), graph.Constant(1));
  model.contact = Program(Joined({gaps, sizes, speeds, SumsOfSizes(gradients, u), strays,
                                  Joined(Coupling(gradients, directions, ones)), Joined(directions)}));

  model.constraints = gaps.size();
  for (size_t k = 0; k < gaps.size(); ++k) {
    model.switch_rows.push_back(on[k].Is(1) ? -1 : graph[on[k].id].b);
    if (on[k].Is(1)) continue;
    // The margin keeps the guard of a contact that has just opened above rounding.
    guards.push_back(on[k] * multipliers[k] + (ones[k] - on[k]) * gaps[k]);
    margins.push_back(graph.Constant(1e-12) + graph.Constant(1e-13) * sizes[k]);
  }
  return Each(free, Times(directions, multipliers), std::plus());
}

void AddRates(const Exprs& rates, const Exprs& guards, const Exprs& margins, bool with_jacobian,
              Model& model) {
  const Exprs state = Inputs(*rates[0].graph, Bank::kState, 0, rates.size());
  model.size = rates.size();
  model.rates = rates;
  model.rate = Program(rates);
  if (with_jacobian) model.jacobian = Program(Joined(Jacobian(rates, state)));
  model.traits.guards = guards.size();
  model.guards = Program(Joined({Each(guards, margins, std::plus()), AlongMotion(guards, state, rates)}));
}

}  // namespace

// With the momenta p = dL/du: M = dp/du, and M u' = dL/dq - (dp/dq) u - dp/dt.
void AddLagrangian(Expr lagrangian, Mechanics& mechanics) {
  const size_t n = mechanics.force.size();
  const Exprs q = Inputs(*lagrangian.graph, Bank::kState, 0, n),
              u = Inputs(*lagrangian.graph, Bank::kState, n, n);
  const Exprs momenta = Joined(Jacobian({lagrangian}, u));
  mechanics.mass = Jacobian(momenta, u);
  const Exprs force = Each(Joined(Jacobian({lagrangian}, q)), AlongMotion(momenta, q, u), std::minus());
  mechanics.force = Each(mechanics.force, force, std::plus());
}

Expr EnergyOf(Expr lagrangian, size_t coordinates) {
  const Exprs u = Inputs(*lagrangian.graph, Bank::kState, coordinates, coordinates);
  return Derivatives({lagrangian}, u, u)[0] - lagrangian;
}

void Model::Fuse(const Tableau& tableau, double step_size) {
  if (traits.constrained || traits.guards > 0 || (rate.code.size() + 4 * size) * tableau.b.size() > 3000)
    return;
  Graph& graph = *rates[0].graph;
  const Exprs state = Inputs(graph, Bank::kState, 0, size);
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
  step = Program(advance(tableau.b), /*in_place=*/true);
  step_evaluations = static_cast<int>(stages.size());
}

Model Model::FirstOrder(const Exprs& rates, const Exprs& events, bool with_jacobian) {
  Model model;
  AddRates(rates, events, Exprs(events.size(), rates[0].graph->Constant(0)), with_jacobian, model);
  return model;
}

Model Model::SecondOrder(const Mechanics& mechanics, const Exprs& events, bool with_jacobian) {
  Graph& graph = *mechanics.force[0].graph;
  const size_t n = mechanics.force.size();
  const Exprs u = Inputs(graph, Bank::kState, n, n);
  const Factors mass(mechanics.mass);
  const Exprs free = mass.Solve(mechanics.force);

  Model model{.traits = {.second_order = true,
                         .constrained = !mechanics.constraints.empty(),
                         .forces_need_velocity = DependsOn(free, u)}};
  model.free_rate = Program(Joined({u, free}));
  model.mass_health = Program(mass.health());
  Exprs guards = events, margins(events.size(), graph.Constant(0));
  const Exprs accelerations =
      model.traits.constrained ? Constrain(mechanics, mass, free, guards, margins, model) : free;
  AddRates(Joined({u, accelerations}), guards, margins, with_jacobian, model);
  return model;
}

}  // namespace orrery::ode
