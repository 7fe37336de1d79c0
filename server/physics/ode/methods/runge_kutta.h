// Any explicit Runge-Kutta method, from its Butcher tableau. "Hairer I" in the files beside this one is
// Hairer, Norsett and Wanner, Solving Ordinary Differential Equations I, 2nd edition, 1993.
#pragma once

#include <vector>

#include "server/physics/ode/method.h"

namespace orrery::ode {

class RungeKutta : public Method {
 public:
  RungeKutta(System& system, const Tolerance* tolerance, Tableau tableau);

  void Step(const Interval& step, const double* y, const double* rate, double* out) override;

 protected:
  // The stages that have weights. The first stage is only known in a step, so its term must come first, and
  // is then filled in by Filled.
  std::vector<Term> TermsOf(std::span<const double> weights) const;
  std::span<const Term> Filled(std::span<Term> terms) const {
    terms[0].vector = first_;
    return terms;
  }

  // For each lane, the norm of h times the sum of those terms.
  void NormOf(std::span<Term> terms, const Interval& step, const double* y, const double* out, double* norm);

  // Room for a stage beyond the tableau's.
  double* AddStage();

  // Where the tableau's last stage was taken, and its value.
  const double* last_point() const { return point_.data(); }
  const double* last_stage() const { return later_[tableau_.c.size() - 1].data(); }

 private:
  Tableau tableau_;
  const double* first_ = nullptr;
  std::vector<Buffer<double>> later_;
  Buffer<double> point_ = NewVector(), error_ = NewVector();
  std::vector<std::vector<Term>> terms_;  // Of each later stage, and then of the result.
};

template <Tableau (*kCoefficients)()>
std::unique_ptr<Method> MakeRungeKutta(System& system, const Tolerance* tolerance) {
  return std::make_unique<RungeKutta>(system, tolerance, kCoefficients());
}

}  // namespace orrery::ode
