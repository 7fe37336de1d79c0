#include "server/physics/ode/mechanics.h"

namespace orrery::ode {
namespace {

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

void Constrain(const Mechanics& mechanics, const Factors& mass, size_t anchor_time_row, Dynamics& dynamics) {
  const Exprs &q = mechanics.positions, &u = mechanics.velocities, &gaps = mechanics.constraints,
              &on = mechanics.switches;
  Graph& graph = *q[0].graph;
  const Exprs free = dynamics.free;
  Matrix gradients = Transposed(Jacobian(gaps, q)), directions;
  for (const Exprs& gradient : gradients) directions.push_back(mass.Solve(gradient));
  const Factors coupling(Coupling(gradients, directions, on));
  const auto solve = [&](const Factors& factors, const Exprs& right) {
    return factors.Solve(Each(on, right, std::multiplies()));
  };

  Exprs speeds = AlongMotion(gaps, q, u), anchors;
  for (size_t i = 0; i < q.size(); ++i) anchors.push_back(graph.Input(Bank::kExtra, i));
  anchors.push_back(graph.Input(Bank::kExtra, anchor_time_row));
  Matrix anchored;
  for (const Exprs& direction : directions)
    anchored.push_back(Substitute(direction, Joined({q, {graph.Input(Bank::kTime, 0)}}), anchors));
  dynamics.position_fix = Times(anchored, solve(Factors(Coupling(gradients, anchored, on)), gaps));
  dynamics.velocity_fix = Times(directions, solve(coupling, speeds));
  dynamics.constraint_health = coupling.health();

  // Friction tilts the force of its constraint. Its slip is one more row for impacts.
  Matrix forces = gradients, pushes = directions, all_gradients = gradients, all_directions = directions;
  Exprs values = gaps;
  for (const auto& [constraint, coefficient, slip] : mechanics.frictions) {
    const Exprs& tangent = all_gradients.emplace_back(Joined(Jacobian({slip}, u)));
    const Exprs& direction = all_directions.emplace_back(mass.Solve(tangent));
    const auto tilt = [share = coefficient * graph.Apply(Op::kSign, slip)](Expr a, Expr b) {
      return a - share * b;
    };
    forces[constraint] = Each(forces[constraint], tangent, tilt);
    pushes[constraint] = Each(pushes[constraint], direction, tilt);
    values.push_back(coefficient);
    speeds.push_back(slip);
  }
  const Exprs strays = AlongMotion(speeds, Joined({q, u}), Joined({u, free}));
  Exprs multipliers =
      solve(mechanics.frictions.empty() ? coupling : Factors(Coupling(gradients, pushes, on)), strays);
  for (Expr& multiplier : multipliers) multiplier = -multiplier;
  dynamics.accelerations = Each(free, Times(pushes, multipliers), std::plus());
  dynamics.constraint_forces = Times(forces, multipliers);
  if (!mechanics.frictions.empty())
    dynamics.free = Each(dynamics.accelerations, Times(directions, multipliers), std::minus());

  const Exprs sizes = SumsOfSizes(all_gradients, q), ones(values.size(), graph.Constant(1));
  dynamics.contact = Joined({values, sizes, speeds, SumsOfSizes(all_gradients, u), strays,
                             Joined(Coupling(all_gradients, all_directions, ones)), Joined(all_directions)});
  for (size_t k = 0; k < gaps.size(); ++k) {
    // The margin keeps the guard of a contact that has just opened above rounding.
    const Expr margin = graph.Constant(1e-12) + graph.Constant(1e-13) * sizes[k];
    if (!on[k].Is(1))
      dynamics.guards.push_back(on[k] * multipliers[k] + (ones[k] - on[k]) * gaps[k] + margin);
  }
}

}  // namespace

// With the momenta p = dL/du: M = dp/du, and M u' = dL/dq - (dp/dq) u - dp/dt.
void AddLagrangian(Expr lagrangian, Mechanics& mechanics) {
  const Exprs &q = mechanics.positions, &u = mechanics.velocities;
  const Exprs momenta = Joined(Jacobian({lagrangian}, u));
  mechanics.mass = Jacobian(momenta, u);
  const Exprs force = Each(Joined(Jacobian({lagrangian}, q)), AlongMotion(momenta, q, u), std::minus());
  mechanics.force = Each(mechanics.force, force, std::plus());
}

Expr EnergyOf(Expr lagrangian, const Exprs& velocities) {
  return Derivatives({lagrangian}, velocities, velocities)[0] - lagrangian;
}

Dynamics::Dynamics(const Mechanics& mechanics, size_t anchor_time_row)
    : accelerations(mechanics.force), free(mechanics.force) {
  if (mechanics.mass.empty()) return;
  const Factors mass(mechanics.mass);
  accelerations = free = mass.Solve(mechanics.force);
  mass_health = mass.health();
  if (!mechanics.constraints.empty()) Constrain(mechanics, mass, anchor_time_row, *this);
}

}  // namespace orrery::ode
