#include "server/physics/ode/methods/runge_kutta.h"

namespace orrery::ode {

RungeKutta::RungeKutta(System& system, const Tolerance* tolerance, Tableau tableau)
    : Method(system, tolerance), tableau_(std::move(tableau)) {
  while (later_.size() < tableau_.c.size()) AddStage();
}

double* RungeKutta::AddStage() { return later_.emplace_back(NewVector()).data(); }

std::span<const Term> RungeKutta::Terms(std::span<const double> weights) {
  terms_.clear();
  for (size_t j = 0; j < weights.size(); ++j) {
    if (weights[j] != 0) terms_.push_back({weights[j], j == 0 ? first_ : later_[j - 1].data()});
  }
  return terms_;
}

void RungeKutta::Step(const Interval& step, const double* y, const double* rate, double* out) {
  first_ = rate;
  for (size_t i = 0; i < tableau_.c.size(); ++i) {
    Combine(shape_, y, step.h, Terms(tableau_.a[i]), point_.data());
    system_.Rate(At(step, tableau_.c[i]), point_.data(), later_[i].data());
  }
  Combine(shape_, y, step.h, Terms(tableau_.b), out);
}

void RungeKutta::NormOf(const std::vector<double>& weights, const Interval& step, const double* y,
                        const double* out, double* norm) {
  // Each lane's h is a factor of its norm.
  AddUp(shape_.size(), Terms(weights), error_.data());
  ErrorNorm(shape_, *tolerance_, error_.data(), y, out, norm);
  for (size_t lane = 0; lane < shape_.lanes; ++lane) norm[lane] *= step.h[lane];
}

}  // namespace orrery::ode
