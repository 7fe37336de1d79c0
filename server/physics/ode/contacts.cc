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

// The x for which A x + b is 0 where it holds; and where it pushes, x >= 0, A x + b >= 0, and one of them is
// 0. By projected Gauss-Seidel.
std::vector<double> SolveComplementarity(const double* a, const std::vector<double>& b,
                                         const std::vector<Role>& roles) {
  constexpr int kMaxSweeps = 2000;
  const size_t m = b.size();
  std::vector<double> x(m);
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    double change = 0, size = 0;
    for (size_t i = 0; i < m; ++i) {
      if (roles[i] == Role::kAbsent) continue;
      YieldPoint(m);
      double residual = b[i];
      for (size_t j = 0; j < m; ++j) residual += a[i * m + j] * x[j];
      const double next = std::max(x[i] - residual / a[i * m + i], roles[i] == Role::kPushes ? 0 : -HUGE_VAL);
      change += std::abs(next - x[i]);
      size += std::abs(x[i] = next);
    }
    if (!(change > 1e-15 * size)) break;
  }
  return x;
}

}  // namespace

void FormulaSystem::Switch(size_t contact, const double* t, double* y, double output_step) {
  // The switches have consecutive rows.
  const int row =
      *std::ranges::find_if(model_.switch_rows, [](int r) { return r >= 0; }) + static_cast<int>(contact);
  if (parameters_[row] == 0) return Collide(t, y, output_step);
  parameters_[row] = 0;
}

void FormulaSystem::Collide(const double* t, double* y, double output_step) {
  const size_t m = model_.constraints, n = half().rows;
  const double *const gap = work_.data(), *const size = gap + m, *const speed = gap + 2 * m;
  const double *const stray = gap + 4 * m, *const coupling = gap + 5 * m,
                      *const directions = coupling + m * m;
  const auto push = [&](const std::vector<double>& amounts, double* vector) {
    for (size_t k = 0; k < m; ++k) {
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
    push(SolveComplementarity(coupling, {gap, gap + m}, roles), y);
    clear = true;
    for (size_t k = 0; k < m; ++k) clear = clear && gap[k] > -0.1 * margin(k);
  }
  if (!clear) troubles[0] = Trouble::kProjection;

  std::vector<double> right(m);
  for (size_t k = 0; k < m; ++k)
    right[k] = speed[k] + (roles[k] == Role::kPushes ? restitution_ * std::min(speed[k], 0.0) : 0);
  push(SolveComplementarity(coupling, right, roles), y + n);

  // Bounces shrink without end, so one that would be too short to matter, or too low to resolve, is the last.
  // The force that presses a contact may come through the others.
  const std::vector<double> forces = SolveComplementarity(coupling, {stray, stray + m}, roles);
  for (size_t k = 0; k < m; ++k) {
    const double pull = coupling[k * m + k] * forces[k];
    const bool rests = speed[k] <= 1e-7 * output_step * pull || speed[k] * speed[k] <= 100 * margin(k) * pull;
    if (roles[k] == Role::kPushes && !rests) roles[k] = Role::kAbsent;
  }
  const std::vector<double> resting = SolveComplementarity(coupling, {stray, stray + m}, roles);
  for (size_t k = 0; k < m; ++k) {
    if (model_.switch_rows[k] >= 0) parameters_[model_.switch_rows[k]] = resting[k] > 0 ? 1 : 0;
  }
  ProjectVelocities(t, y);
}

}  // namespace orrery::ode
