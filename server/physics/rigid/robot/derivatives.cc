// The derivatives of a step, by central differences. So they are those of the step that is really taken, with
// its contacts, limits and friction, and in the lanes several of its copies cost as much as one.
#include "server/physics/rigid/robot/robot_solver.h"

namespace orrery::rigid {

std::vector<double> RobotSolver::FindDerivative(bool is_by_controls, Executor& executor) const {
  // The constraints are solved this much more closely than in a step, so that their error is not divided by
  // the difference. The general solver keeps its tolerances, and so needs a wider difference.
  constexpr double kPrecision = 1e-7, kLaneDifference = 1e-6, kGeneralDifference = 1e-4;
  const Skeleton& skeleton = robots().skeleton;
  const Articulation& all = robots().all;
  const Coordinates start = ReadState();
  const size_t dofs = all.dofs.size(), columns = is_by_controls ? all.controls.size() : 2 * dofs;

  // The copies' memory is not metered, and commands may have added bodies since the scene was planned.
  const Model& present = Structure().model();
  if (!is_in_lanes() && std::max(Rows(0, body_array::kId), present.pieces.size() / 100) > kMostDerivedBodies)
    return std::vector<double>(2 * dofs * columns, std::nan(""));

  // Returns a copy with one input moved, and by how much.
  const auto vary = [&](size_t column, double sign) {
    std::unique_ptr<RobotSolver> copy(new RobotSolver(*this));
    Coordinates state = start;
    const auto put_state = [&] {
      std::vector<double> positions, velocities;
      for (const uint32_t place : all.positions) positions.push_back(state.positions[place]);
      for (const uint32_t dof : all.dofs) velocities.push_back(state.velocities[dof]);
      copy->SetState(all, positions, velocities);
    };
    put_state();
    double move = sign * (copy->is_in_lanes() ? kLaneDifference : kGeneralDifference);
    if (is_by_controls) {
      const Control& control = all.controls[column];
      std::vector<double> controls = controls_;
      const double input = std::clamp(controls[column], control.min, control.max);
      controls[column] = std::clamp(input + move * std::max(std::abs(input), 1.0), control.min, control.max);
      move = controls[column] - input;
      copy->Drive(all, controls, {});
    } else {
      if (column < dofs) Displace(skeleton, all.dofs[column], move, state.positions);
      if (column >= dofs) state.velocities[all.dofs[column - dofs]] += move;
      put_state();
    }
    copy->FinishEdits(executor);
    return std::pair(std::move(copy), move);
  };

  std::vector<double> derivative(2 * dofs * columns);
  const size_t run = is_in_lanes() ? kMostTogether / 2 : 1;
  for (size_t first = 0; first < columns; first += run) {
    std::vector<std::pair<std::unique_ptr<RobotSolver>, double>> copies;
    std::vector<RobotSolver*> solvers;
    for (size_t column = first; column < std::min(first + run, columns); ++column) {
      for (const double sign : {-1.0, 1.0})
        solvers.push_back(copies.emplace_back(vary(column, sign)).first.get());
    }
    AdvanceTogether(solvers, kPrecision);
    for (size_t i = 0; i < copies.size(); i += 2) {
      const bool has_stepped = solvers[i]->Advance(model_->def->dt, executor).ok() &&
                               solvers[i + 1]->Advance(model_->def->dt, executor).ok();
      const double width = copies[i + 1].second - copies[i].second;
      const double scale = !has_stepped ? std::nan("") : width > 0 ? 1 / width : 0;
      const Coordinates low = solvers[i]->ReadState(), high = solvers[i + 1]->ReadState();
      const std::vector<double> change = Displacement(skeleton, low.positions, high.positions);
      for (size_t row = 0, column = first + i / 2; row < dofs; ++row) {
        const uint32_t dof = all.dofs[row];
        derivative[row * columns + column] = scale * change[dof];
        derivative[(dofs + row) * columns + column] = scale * (high.velocities[dof] - low.velocities[dof]);
      }
    }
  }
  return derivative;
}

}  // namespace orrery::rigid
