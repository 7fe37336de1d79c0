#include "server/physics/ode/methods/one_stage.h"

namespace orrery::ode {

// The unknown is the point p = y + c h f(p). A change d of it solves (I / (c h) - J) d = f(p) - (p - y) / (c
// h).
void OneStage::Step(const Interval& step, const double* y, const double* /*rate*/, double* out) {
  const size_t n = shape_.rows;
  const double shift = 1 / (c_ * *step.h);
  const double* const t = At(step, c_);
  std::copy_n(y, n, point_.data());
  const int patience = system_.traits.halves_failed_steps ? 20 : NewtonWatch::kMaxIterations;
  constexpr size_t kLarge = 1000;  // Beyond this, a factorisation costs many iterations.
  NewtonWatch watch;
  bool converged = false, is_fresh = false;
  for (int iteration = 0; !converged && iteration < patience && AllFinite(point_.data(), n); ++iteration) {
    const bool refreshes = iteration < 2 || (watch.contraction() > 0.01 && !(n > kLarge && watch.is_near()));
    if (refreshes) {
      is_fresh ? system_.Relinearize(t, point_.data()) : system_.Linearize(t, point_.data());
      system_.Factor(shift);
    }
    is_fresh = refreshes;
    system_.Rate(t, point_.data(), change_.data());
    if (iteration == 0 && !AllFinite(change_.data(), n)) {  // That is the formulas' fault, and not Newton's.
      std::copy_n(change_.data(), n, out);
      return;
    }
    for (size_t i = 0; i < n; ++i) move_[i] = point_[i] - y[i];
    system_.ApplyMass(move_.data());
    for (size_t i = 0; i < n; ++i) change_[i] -= shift * move_[i];
    system_.Solve(change_.data());
    for (size_t i = 0; i < n; ++i) {
      point_[i] += change_[i];
      watch.Add(point_[i], change_[i]);
    }
    converged = watch.Converged() || (system_.traits.has_one_scale && n > kLarge && watch.is_at_rounding());
  }
  if (!converged && AllFinite(y, n)) system_.troubles[0] = Trouble::kNewton;
  for (size_t i = 0; i < n; ++i) out[i] = c_ == 1 ? point_[i] : y[i] + (point_[i] - y[i]) / c_;
}

}  // namespace orrery::ode
