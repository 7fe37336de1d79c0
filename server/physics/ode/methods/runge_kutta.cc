#include "server/physics/ode/methods/runge_kutta.h"

namespace orrery::ode {

RungeKutta::RungeKutta(System& system, const Tolerance* tolerance, Tableau tableau)
    : Method(system, tolerance), tableau_(std::move(tableau)) {
  while (later_.size() < tableau_.c.size()) AddStage();
  for (const std::vector<double>& weights : tableau_.a) terms_.push_back(TermsOf(weights));
  terms_.push_back(TermsOf(tableau_.b));
}

double* RungeKutta::AddStage() { return later_.emplace_back(NewVector()).data(); }

std::vector<Term> RungeKutta::TermsOf(std::span<const double> weights) const {
  std::vector<Term> terms = {{weights[0], nullptr}};
  for (size_t j = 1; j < weights.size(); ++j) {
    if (weights[j] != 0) terms.push_back({weights[j], later_[j - 1].data()});
  }
  return terms;
}

void RungeKutta::Step(const Interval& step, const double* y, const double* rate, double* out) {
  first_ = rate;
  for (size_t i = 0; i < tableau_.c.size(); ++i) {
    Combine(shape_, y, step.h, Filled(terms_[i]), point_.data());
    system_.Rate(At(step, tableau_.c[i]), point_.data(), later_[i].data());
  }
  Combine(shape_, y, step.h, Filled(terms_.back()), out);
}

void RungeKutta::NormOf(std::span<Term> terms, const Interval& step, const double* y, const double* out,
                        double* norm) {
  // Each lane's h is a factor of its norm.
  AddUp(shape_.size(), Filled(terms), error_.data());
  ErrorNorm(shape_, *tolerance_, error_.data(), y, out, norm);
  for (size_t lane = 0; lane < shape_.lanes; ++lane) norm[lane] *= step.h[lane];
}

}  // namespace orrery::ode
