// The part of SystemLoader that reads the masses, forces and constraints of a second-order system.
#include "absl/strings/str_cat.h"
#include "server/world/load/equations/system_loader.h"

namespace orrery {

using ode::Expr;
using ode::Exprs;

bool SystemLoader::ReadsVelocities(Expr value) const {
  return ode::ReadsRowsFrom({value}, def_.model.state.half());
}

Expr SystemLoader::WithoutVelocities(const std::string& path, Expr value) {
  if (ReadsVelocities(value)) check_.Error(path, "may depend on coordinates and time, but not on velocities");
  return value;
}

ode::Matrix SystemLoader::LoadMass() {
  const int n = in_.coordinates_size();
  ode::Matrix mass(n, Exprs(n, graph_.Constant(0)));
  const bool full = !in_.mass_matrix().empty(), derived = !in_.lagrangian().empty();
  for (int i = 0; i < n; ++i) {
    const std::string path = names_.variables[i].path + ".mass";
    if ((full || derived) && !in_.coordinates(i).mass().empty())
      check_.Error(path, "is not allowed beside a mass_matrix or a lagrangian");
    mass[i][i] = WithoutVelocities(
        path, FormulaFor(names_.variables[i], "mass", in_.coordinates(i).mass(), names_.motion, 1));
  }
  if (full && derived) check_.Error(At("mass_matrix"), "is not allowed beside a lagrangian");
  if (full && in_.mass_matrix_size() != n * n) {
    check_.Error(At("mass_matrix"), absl::StrCat("must have ", n, " rows of ", n, " formulas, not ",
                                                 in_.mass_matrix_size(), " in all"));
    return mass;
  }
  for (int i = 0; i < in_.mass_matrix_size(); ++i) {
    const std::string path = Indexed(At("mass_matrix"), i);
    mass[i % n][i / n] =
        WithoutVelocities(path, names_.reader.Formula(path, in_.mass_matrix(i), names_.motion));
  }
  return mass;
}

void SystemLoader::LoadConstraints(ode::Mechanics& mechanics) {
  for (int i = 0; i < in_.constraints_size(); ++i) {
    const std::string path = Indexed(At("constraints"), i);
    const size_t errors = check_.error_count();
    const ode::Relation relation = names_.reader.Relation(path, in_.constraints(i), names_.motion);
    mechanics.constraints.push_back(WithoutVelocities(path, relation.gap));
    if (errors == check_.error_count() && !relation.gap.Reads(ode::Bank::kState))
      check_.Error(path, "mentions no coordinate");
    mechanics.switches.push_back(relation.is_equality
                                     ? graph_.Constant(1)
                                     : graph_.Input(ode::Bank::kParameter, def_.model.parameters.events++));
  }
}

void SystemLoader::LoadFriction(ode::Mechanics& mechanics) {
  if (!in_.friction().empty() && !in_.sensitivities().empty())
    check_.Error(At("friction"), "is not allowed beside sensitivities");
  for (int i = 0; i < in_.friction_size(); ++i) {
    const v1::ConstraintFriction& in = in_.friction(i);
    const std::string path = Indexed(At("friction"), i);
    const size_t errors = check_.error_count();
    const auto constraint = static_cast<size_t>(in.constraint());
    if (constraint >= mechanics.switches.size() || mechanics.switches[constraint].Is(1)) {
      check_.Error(path + ".constraint", "must be the place of an inequality in constraints, from 0");
    } else if (std::ranges::count(mechanics.frictions, constraint, &ode::Mechanics::Friction::constraint) >
               0) {
      check_.Error(path + ".constraint", "has its friction already");
    }
    const Expr coefficient = names_.reader.Formula(path + ".coefficient", in.coefficient(), names_.motion);
    const Expr slip = names_.reader.Formula(path + ".slip", in.slip(), names_.motion);
    if (errors != check_.error_count()) continue;
    if (graph_[coefficient.id].op == ode::Op::kConstant)
      check_.Number(path + ".coefficient", graph_[coefficient.id].value, {0, 1e6});
    const Exprs slopes = ode::Joined(ode::Jacobian({slip}, mechanics.velocities));
    if (!ReadsVelocities(slip) || ode::ReadsRowsFrom(slopes, def_.model.state.half()))
      check_.Error(path + ".slip", "must be linear in the coordinates' rates, as x_dot - r * a_dot is");
    mechanics.frictions.push_back({constraint, WithoutVelocities(path + ".coefficient", coefficient), slip});
  }
}

void SystemLoader::LoadMechanics() {
  const int n = in_.coordinates_size();
  ode::Mechanics& mechanics = formulas_.mechanics.emplace(ode::Mechanics{.mass = LoadMass()});
  for (int i = 0; i < n; ++i) {
    mechanics.positions.push_back(names_.variables[i].value);
    mechanics.velocities.push_back(names_.variables[n + i].value);
    mechanics.force.push_back(
        FormulaFor(names_.variables[i], "force", in_.coordinates(i).force(), names_.motion, 0));
  }
  if (!names_.motion.arrays.empty()) {
    for (const auto& [field, is_given] : {std::pair{"mass_matrix", !in_.mass_matrix().empty()},
                                          {"lagrangian", !in_.lagrangian().empty()},
                                          {"constraints", !in_.constraints().empty()},
                                          {"friction", !in_.friction().empty()}}) {
      if (is_given)
        check_.Error(
            At(field),
            "is not allowed beside an array of coordinates. Give each coordinate its mass and its force");
    }
    for (int i = 0; i < n; ++i)
      mechanics.force[i] =
          graph_.Spread(mechanics.force[i] / mechanics.mass[i][i], mechanics.positions[i].domain());
    mechanics.mass.clear();
    return;
  }
  LoadConstraints(mechanics);
  LoadFriction(mechanics);
  if (in_.lagrangian().empty()) return;
  const Expr lagrangian = names_.reader.Formula(At("lagrangian"), in_.lagrangian(), names_.motion);
  ode::AddLagrangian(lagrangian, mechanics);
  if (!names_.reader.IsClaimed("energy"))
    outputs_.push_back({"energy", "", ode::EnergyOf(lagrangian, mechanics.velocities), {}, false});
}

}  // namespace orrery
