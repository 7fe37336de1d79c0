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
  // For each lane, the norm of h times the stages under `weights`.
  void NormOf(const std::vector<double>& weights, const Interval& step, const double* y, const double* out,
              double* norm);

  // Room for a stage beyond the tableau's.
  double* AddStage();

  std::span<const Term> Terms(std::span<const double> weights);

  // Where the tableau's last stage was taken, and its value.
  const double* last_point() const { return point_.data(); }
  const double* last_stage() const { return later_[tableau_.c.size() - 1].data(); }

 private:
  Tableau tableau_;
  const double* first_ = nullptr;
  std::vector<Buffer<double>> later_;
  Buffer<double> point_ = NewVector(), error_ = NewVector();
  std::vector<Term> terms_;
};

template <Tableau (*kCoefficients)()>
std::unique_ptr<Method> MakeRungeKutta(System& system, const Tolerance* tolerance) {
  return std::make_unique<RungeKutta>(system, tolerance, kCoefficients());
}

}  // namespace orrery::ode
