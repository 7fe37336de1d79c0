// Order 5, with an estimate of order 4. Dormand and Prince 1980, J. Comput. Appl. Math. 6:19; Hairer I,
// section II.5.
#include "server/physics/ode/methods/runge_kutta.h"

namespace orrery::ode {
namespace {

Tableau Dopri5Tableau() {
  return {.c = {1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1},
          .a = {{1.0 / 5},
                {3.0 / 40, 9.0 / 40},
                {44.0 / 45, -56.0 / 15, 32.0 / 9},
                {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
                {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656}},
          .b = {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}};
}

class Dopri5 final : public RungeKutta {
 public:
  Dopri5(System& system, const Tolerance* tolerance) : RungeKutta(system, tolerance, Dopri5Tableau()) {}

  // The estimate needs f at the end, which is also the next step's first stage.
  void Error(const Interval& step, const double* y, const double* /*rate*/, const double* out,
             double* error) override {
    system_.Rate(step.end, out, end_rate_);
    NormOf(difference_, step, y, out, error);
  }

  const double* EndRate() const override { return end_rate_; }

 private:
  const std::vector<double> difference_ = {71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                           -17253.0 / 339200, 22.0 / 525, -1.0 / 40};
  double* end_rate_ = AddStage();
};

}  // namespace

const MethodInfo kDopri5{.name = "dopri5",
                         .order = 5,
                         .estimate_order = 5,
                         .stages = 6,
                         .needs_rate = true,
                         .tableau = Dopri5Tableau,
                         .make = Make<Dopri5>};

}  // namespace orrery::ode
