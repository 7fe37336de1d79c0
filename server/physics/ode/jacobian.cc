// The part of FormulaSystem that linearises it, and solves for its algebraic variables.
#include "server/physics/ode/formula_system.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// The root of the precision, at which a difference quotient is best.
constexpr double kNudge = 1.5e-8;

double LargestSize(std::span<const double> values) {
  double largest = 0;
  for (const double value : values)
    largest = std::isnan(value) ? HUGE_VAL : std::max(largest, std::abs(value));
  return largest;
}

}  // namespace

// An infinite slope, as of sqrt(x) at 0, would stop Newton's method where it stands. Without it, it still
// moves. The shares of sliding switches are no formulas, so with those it takes differences.
void FormulaSystem::Differentiate(const double* t, const double* y, bool follows_sliding,
                                  MeteredVector<double>& entries) {
  const auto& [pattern, groups] = *model_.sparsity;
  const size_t n = shape.rows;
  Resize(entries, pattern.rows.size());
  Resize(direction_, n + 1);
  Resize(slope_, n);
  const bool takes_differences = follows_sliding && !sliding_.empty();
  std::vector<double> base(takes_differences ? n : 0), point(y, y + base.size());
  if (takes_differences) Rate(t, y, base.data());
  const double least = takes_differences ? 1e-3 * LargestSize({y, n}) + 1e-8 : 0;

  for (size_t group = 0; group < groups.size(); ++group) {
    const std::span<const int> columns(&groups.rows[groups.starts[group]],
                                       groups.starts[group + 1] - groups.starts[group]);
    if (takes_differences) {
      for (const int column : columns) point[column] += kNudge * (std::abs(y[column]) + least);
      Rate(t, point.data(), slope_.data());
      AddUp(n, {{1, slope_.data()}, {-1, base.data()}}, slope_.data());
    } else {
      for (const int column : columns) direction_[column] = 1;
      tangent_.Run(t, y, slope_.data(), direction_.data());
    }
    for (const int column : columns) {
      YieldPoint(2 * static_cast<size_t>(pattern.starts[column + 1] - pattern.starts[column]));
      const double scale = takes_differences ? 1 / (std::exchange(point[column], y[column]) - y[column]) : 1;
      direction_[column] = 0;
      for (int i = pattern.starts[column]; i < pattern.starts[column + 1]; ++i) {
        const double entry = scale * slope_[pattern.rows[i]];
        entries[i] = std::isfinite(entry) ? entry : 0;
      }
    }
  }
}

// An explicit step's cost is taken to follow the Jacobian's entries. The weights of a substitution and of a
// factorisation's share are as measured on diffusion in one and two dimensions.
double FormulaSystem::ImplicitCost() {
  if (implicit_cost_) return *implicit_cost_;
  const linear::Pattern& pattern = model_.sparsity->pattern;
  if (pattern.size() <= Sparsity::kMostDense) return 0;
  try {
    const linear::AssemblyTree tree(pattern);
    double entries = 0;
    for (const linear::AssemblyTree::Front& front : tree.fronts) entries += 1.0 * front.pivots * front.size;
    implicit_cost_ = (1.5 * entries + tree.work / 100) / static_cast<double>(pattern.rows.size());
  } catch (const linear::TooDense&) {
    implicit_cost_ = HUGE_VAL;
  }
  return *implicit_cost_;
}

// A linear system keeps its factors.
void FormulaSystem::Linearize(const double* t, const double* y) {
  Differentiate(t, y, /*follows_sliding=*/true, next_jacobian_);
  if (std::ranges::equal(std::as_bytes(std::span(jacobian_)), std::as_bytes(std::span(next_jacobian_))))
    return;
  jacobian_.swap(next_jacobian_);
  real_shift_.reset();
  complex_shift_.reset();
}

void FormulaSystem::Factor(double shift) {
  if (std::exchange(real_shift_, shift) != shift) real_.Factor(shift, model_.masses, jacobian_);
}

void FormulaSystem::Factor(std::complex<double> shift) {
  if (std::exchange(complex_shift_, shift) != shift) complex_.Factor(shift, model_.masses, jacobian_);
}

void FormulaSystem::SlopeInTime(const double* t, const double* y, double* slope) {
  const size_t n = shape.rows;
  if (!model_.rate.Reads(Bank::kTime) && !model_.guards.Reads(Bank::kTime)) {
    std::fill_n(slope, n, 0.0);
  } else if (sliding_.empty()) {
    direction_[n] = 1;
    tangent_.Run(t, y, slope, direction_.data());
    direction_[n] = 0;
  } else {
    const double later = *t + kNudge * std::max(*t, output_step_);
    Rate(t, y, slope_.data());
    Rate(&later, y, slope);
    for (size_t i = 0; i < n; ++i) slope[i] = (slope[i] - slope_[i]) / (later - *t);
  }
  for (size_t i = 0; i < n; ++i) slope[i] = std::isfinite(slope[i]) ? slope[i] : 0;
}

void FormulaSystem::WriteJacobian(const double* t, const double* y, double* matrix) {
  const linear::Pattern& pattern = model_.sparsity->pattern;
  const size_t n = shape.rows;
  Differentiate(t, y, /*follows_sliding=*/true, next_jacobian_);
  std::fill_n(matrix, n * n, 0.0);
  for (size_t column = 0; column < n; ++column) {
    for (int i = pattern.starts[column]; i < pattern.starts[column + 1]; ++i)
      matrix[pattern.rows[i] * n + column] = next_jacobian_[i];
  }
}

// The matrix has rows of the identity for the other variables, and -J for the residuals.
void FormulaSystem::FactorResiduals(const double* t, const double* y) {
  const linear::Pattern& pattern = model_.sparsity->pattern;
  Differentiate(t, y, /*follows_sliding=*/false, residual_jacobian_);
  for (size_t i = 0; i < pattern.rows.size(); ++i)
    residual_jacobian_[i] *= 1 - model_.masses[pattern.rows[i]];
  residuals_.Factor(1, model_.masses, residual_jacobian_);
}

// Newton's method, whose step is halved until the next one would be shorter (Deuflhard 2004, "Newton methods
// for nonlinear problems", section 3.3). That test does not depend on the scales of the residuals.
void FormulaSystem::SolveResiduals(const double* t, double* y) {
  constexpr int kMostIterations = 200, kMostHalvings = 60;
  if (!traits.has_residuals) return;
  const size_t n = shape.rows;
  std::vector<double> move(n), trial(n), next(n);
  const auto find_move = [&](const double* at, std::vector<double>& result) {
    HeldRate(t, at, result.data());
    for (size_t i = 0; i < n; ++i) result[i] = model_.masses[i] == 0 ? result[i] : 0;
    residuals_.Solve(result.data());
    // A variable that has all its digits does not count.
    double length = 0;
    for (size_t i = 0; i < n; ++i) {
      result[i] = model_.masses[i] == 0 ? result[i] : 0;
      if (!(std::abs(result[i]) <= 1e-12 * std::abs(at[i])))
        length = std::isnan(result[i]) ? HUGE_VAL : std::max(length, std::abs(result[i]));
    }
    return length;
  };
  double length = HUGE_VAL;
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    FactorResiduals(t, y);
    length = find_move(y, move);
    if (!std::isfinite(length)) break;
    const double negligible = 1e-16 * std::min(LargestSize({y, n}), 1.0);
    const bool is_converged = length <= negligible;
    int halvings = 0;
    for (; halvings < kMostHalvings; ++halvings) {
      AddUp(n, {{1, y}, {std::ldexp(1, -halvings), move.data()}}, trial.data());
      if (is_converged || find_move(trial.data(), next) < length) break;
      // Only rounding is left.
      if (length <= 1e4 * negligible) return;
    }
    if (halvings == kMostHalvings) break;
    std::ranges::copy(trial, y);
    if (is_converged) return;
  }
  // The rounding of large terms can stir a small variable.
  if (!(length <= 1e-10 * std::min(LargestSize({y, n}), 1e4))) troubles[0] = Trouble::kResiduals;
}

// Turns f into y'. The algebraic variables change so that the residuals stay as they are.
void FormulaSystem::CompleteRate(const double* t, const double* y, double* rate) {
  if (!traits.has_residuals) return;
  const size_t n = shape.rows;
  FactorResiduals(t, y);
  direction_[n] = 1;
  tangent_.Run(t, y, slope_.data(), direction_.data());
  direction_[n] = 0;
  for (size_t i = 0; i < n; ++i) rate[i] = model_.masses[i] == 0 ? slope_[i] : rate[i];
  residuals_.Solve(rate);
}

}  // namespace orrery::ode
