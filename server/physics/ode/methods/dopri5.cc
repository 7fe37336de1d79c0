// Order 5, with an estimate of order 4. Dormand and Prince 1980, J. Comput. Appl. Math. 6:19; Hairer I,
// section II.5.
#include <array>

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

  // The last two stages have the same time, so they differ by about df/dy times the distance between their
  // points (Hairer II, section IV.2).
  void Stiffness(const Interval& step, const double* out, double* products) override {
    SquareDistances(shape_, end_rate_, last_stage(), products);
    SquareDistances(shape_, out, last_point(), distances_.data());
    for (size_t lane = 0; lane < shape_.lanes; ++lane)
      products[lane] =
          distances_[lane] > 0 ? step.h[lane] * step.h[lane] * products[lane] / distances_[lane] : 0;
  }

  // Of order 4: the Hermite cubic through both ends, and a quartic that vanishes there with its slope (Hairer
  // I, section II.6).
  bool Interpolate(const Interval& step, const double* y, double share, double* out) override {
    if (tolerance_ == nullptr) return false;
    constexpr std::array kQuartic = {-12715105075.0 / 11282082432,  0.0,
                                     87487479700.0 / 32700410799,   -10690763975.0 / 1880347072,
                                     701980252875.0 / 199316789632, -1453857185.0 / 822651844,
                                     69997945.0 / 29380423};
    const double rest = 1 - share;
    for (size_t i = 0; i < dense_.size(); ++i)
      dense_[i].weight =
          share * share * ((i < b_.size() ? b_[i] : 0) * (3 - 2 * share) + rest * rest * kQuartic[i]);
    dense_.front().weight += share * rest * rest;
    dense_.back().weight -= share * share * rest;
    Combine(shape_, y, step.h, Filled(dense_), out);
    return true;
  }

 private:
  const std::vector<double> b_ = Dopri5Tableau().b;
  Buffer<double> distances_{shape_.lanes};
  double* end_rate_ = AddStage();
  std::vector<Term> difference_ = TermsOf(std::vector<double>{71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920,
                                                              -17253.0 / 339200, 22.0 / 525, -1.0 / 40});
  std::vector<Term> dense_ = TermsOf(std::vector<double>(7, 1));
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
