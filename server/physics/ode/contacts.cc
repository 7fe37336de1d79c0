// Inequality constraints. A contact that is closed is an equality, until its force would pull. An impact
// follows Newton's law for all touching contacts at once (Moreau 1988, "Unilateral contact and dry friction
// in finite freedom dynamics").
#include <algorithm>
#include <cmath>

#include "server/physics/ode/formula_system.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

enum class Role { kAbsent, kPushes, kHolds };

// The last rows of a problem are those of friction. Each has a coefficient, and the row of its constraint.
struct Frictions {
  std::span<const double> coefficients;
  std::span<const size_t> constraints;
};

// The x for which A x + b is 0 where it holds; and where it pushes, x >= 0, A x + b >= 0, and one of them is
// 0. Friction brings its row as near to 0 as its bound allows. By projected Gauss-Seidel.
std::vector<double> SolveComplementarity(const double* a, const std::vector<double>& b,
                                         const std::vector<Role>& roles, const Frictions& frictions = {}) {
  constexpr int kMaxSweeps = 2000;
  const size_t m = b.size(), first = roles.size();
  std::vector<double> x(m);
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    double change = 0, size = 0;
    for (size_t i = 0; i < first + frictions.constraints.size(); ++i) {
      if (i < first && roles[i] == Role::kAbsent) continue;
      YieldPoint(m);
      double residual = b[i];
      for (size_t j = 0; j < m; ++j) residual += a[i * m + j] * x[j];
      const double most =
          i < first ? HUGE_VAL
                    : std::abs(frictions.coefficients[i - first]) * x[frictions.constraints[i - first]];
      const double least = i < first && roles[i] == Role::kPushes ? 0 : -most;
      const double next = std::min(std::max(x[i] - residual / a[i * m + i], least), most);
      change += std::abs(next - x[i]);
      size += std::abs(x[i] = next);
    }
    if (!(change > 1e-15 * size)) break;
  }
  return x;
}

}  // namespace

// Before the velocities change. The impact is the projection onto the contacts that take part, and a share
// more.
void FormulaSystem::BounceSensitivities(const double* t, double* y, std::span<const double> impulses) {
  if (model_.state.sensitivities == 0) return;
  for (size_t k = 0; k < model_.constraints; ++k) {
    if (model_.switch_rows[k] >= 0) parameters_[model_.switch_rows[k]] = impulses[k] > 0 ? 1 : 0;
  }
  std::vector<double> fix(half().rows);
  velocity_fix_.Run(t, y, fix.data());
  for (size_t i = model_.state.variables; i < fix.size(); ++i)
    y[fix.size() + i] -= (1 + model_.restitution) * fix[i];
}

void FormulaSystem::Collide(const double* t, double* y) {
  const size_t m = model_.constraints, rows = m + model_.rubbing.size(), n = model_.state.variables;
  const double *const gap = work_.data(), *const size = gap + rows, *const speed = gap + 2 * rows;
  const double *const stray = gap + 4 * rows, *const coupling = gap + 5 * rows,
                      *const directions = coupling + rows * rows;
  const Frictions frictions = {{gap + m, gap + rows}, model_.rubbing};
  const auto push = [&](const std::vector<double>& amounts, double* vector) {
    for (size_t k = 0; k < rows; ++k) {
      for (size_t i = 0; i < n && amounts[k] != 0; ++i) vector[i] += directions[k * n + i] * amounts[k];
    }
    contact_.Run(t, y, work_.data());
  };
  const auto margin = [&](size_t k) { return 1e-12 + 1e-13 * size[k]; };

  contact_.Run(t, y, work_.data());
  std::vector<Role> roles(m);
  bool clear = false;
  for (int pass = 0; pass < 20 && !clear; ++pass) {
    for (size_t k = 0; k < m; ++k)
      roles[k] = model_.switch_rows[k] < 0 ? Role::kHolds : gap[k] <= margin(k) ? Role::kPushes : roles[k];
    push(SolveComplementarity(coupling, {gap, gap + rows}, roles), y);
    clear = true;
    for (size_t k = 0; k < m; ++k) clear = clear && gap[k] > -0.1 * margin(k);
  }
  if (!clear) troubles[0] = Trouble::kProjection;

  std::vector<double> right(speed, speed + rows);
  for (size_t k = 0; k < m; ++k)
    right[k] += roles[k] == Role::kPushes ? model_.restitution * std::min(speed[k], 0.0) : 0;
  const std::vector<double> impulses = SolveComplementarity(coupling, right, roles, frictions);
  BounceSensitivities(t, y, impulses);
  push(impulses, y + half().rows);

  // Bounces shrink without end, so one that would be too short to matter, or too low to resolve, is the last.
  // The force that presses a contact may come through the others. Friction tries to end a slip in as short a
  // time.
  const double instant = 1e-7 * output_step_;
  right.assign(stray, stray + rows);
  for (size_t k = m; k < rows; ++k) right[k] += speed[k] / instant;
  const std::vector<double> forces = SolveComplementarity(coupling, right, roles, frictions);
  for (size_t k = 0; k < m; ++k) {
    const double pull = coupling[k * rows + k] * forces[k];
    const bool rests = speed[k] <= instant * pull || speed[k] * speed[k] <= 100 * margin(k) * pull;
    if (roles[k] == Role::kPushes && !rests) roles[k] = Role::kAbsent;
  }
  const std::vector<double> resting = SolveComplementarity(coupling, right, roles, frictions);
  for (size_t k = 0; k < m; ++k) {
    if (model_.switch_rows[k] >= 0) parameters_[model_.switch_rows[k]] = resting[k] > 0 ? 1 : 0;
  }
  ProjectVelocities(t, y);
}

}  // namespace orrery::ode
