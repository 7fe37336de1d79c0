// A stochastic Runge-Kutta method of strong order 1.5 and weak order 2: SRIW1 of Roessler 2010, SIAM J.
// Numer. Anal. 48:922. Those orders need each factor of dW to depend on no other variable with noise than its
// own. Otherwise they are those of Euler and Maruyama.
//
// The estimate of the error is that of Rackauckas and Nie 2017, Discrete Contin. Dyn. Syst. B 22:2731.
#include <numbers>

#include "server/physics/ode/method.h"

namespace orrery::ode {
namespace {

class Sriw1 final : public Method {
 public:
  using Method::Method;

  void Step(const Interval& step, const double* y, const double* rate, double* out) override {
    double *const g1 = Vector(0), *const g2 = Vector(1), *const g3 = Vector(2), *const g4 = Vector(3),
                  *const f2 = Vector(4);
    double *const w = Vector(5), *const z = Vector(6), *const point = Vector(7), *const error = Vector(8);
    for (size_t lane = 0; lane < shape_.lanes; ++lane) roots_[lane] = std::sqrt(step.h[lane]);
    system_.Noise(step.t, y, g1);
    system_.Draw(step.t, w, z);

    // From here on, z is the mean of W over the step, over the root of h.
    ForAll(step, [&](size_t i, double h, double root) {
      z[i] = (w[i] + std::numbers::inv_sqrt3 * z[i]) / 2;
      point[i] = y[i] + 0.75 * h * rate[i] + 1.5 * root * z[i] * g1[i];
    });
    system_.Rate(At(step, 0.75), point, f2);
    ForAll(step,
           [&](size_t i, double h, double root) { point[i] = y[i] + h / 4 * rate[i] + root / 2 * g1[i]; });
    system_.Noise(At(step, 0.25), point, g2);
    ForAll(step, [&](size_t i, double h, double root) { point[i] = y[i] + h * rate[i] - root * g1[i]; });
    system_.Noise(step.end, point, g3);
    ForAll(step, [&](size_t i, double h, double root) {
      point[i] = y[i] + h / 4 * rate[i] + root * (-5 * g1[i] + 3 * g2[i] + g3[i] / 2);
    });
    system_.Noise(At(step, 0.25), point, g4);

    ForAll(step, [&](size_t i, double h, double root) {
      const double second = (w[i] * w[i] - 1) / 2, third = w[i] * (w[i] * w[i] - 3) / 6;
      const double coarse =
          w[i] * ((4 * g2[i] + 2 * g3[i]) / 3 - g1[i]) + second * ((4 * g2[i] - g3[i]) / 3 - g1[i]);
      const double fine = z[i] * (2 * g1[i] - (4 * g2[i] + 2 * g3[i]) / 3) +
                          third * ((5 * g2[i] - 2 * g3[i]) / 3 - 2 * g1[i] + g4[i]);
      error[i] = h / 6 * std::abs(f2[i] - rate[i]);
      g4[i] = root * std::abs(fine);
      out[i] = y[i] + (h * (rate[i] + 2 * f2[i]) / 3 + root * (coarse + fine));
    });
  }

  // A variable that its noise carries through 0 is measured against that noise: its size counts as no less
  // than the step's random move over the root of the tolerance. Noise such as sqrt(x) is as rough on every
  // scale near 0, so its own error asks for no step shorter than the tolerance's share of the scene's.
  void Error(const Interval& step, const double* y, const double* /*rate*/, const double* out,
             double* error) override {
    const double *const factors = Vector(0), *const of_noise = Vector(3),
                        weight = 1 / std::sqrt(tolerance_->relative);
    const double pace = 1 / (tolerance_->relative * system_.output_step());
    double *const sizes = Vector(7), *const errors = Vector(8);
    ForAll(step, [&](size_t i, double h, double root) {
      sizes[i] = std::max(std::abs(out[i]), weight * root * std::abs(factors[i]));
      errors[i] += std::min(of_noise[i], tolerance_->Scale(y[i], sizes[i]) * (h * pace) * (h * pace));
    });
    ErrorNorm(shape_, *tolerance_, errors, y, sizes, error);
  }

 private:
  double* Vector(size_t index) { return &vectors_[index * shape_.size()]; }

  template <typename Visit>
  void ForAll(const Interval& step, const Visit& visit) const {
    for (size_t row = 0; row < shape_.size(); row += shape_.lanes) {
      for (size_t lane = 0; lane < shape_.lanes; ++lane) visit(row + lane, step.h[lane], roots_[lane]);
    }
  }

  Buffer<double> vectors_{9 * shape_.size()}, roots_{shape_.lanes};
};

}  // namespace

const MethodInfo kSriw1{.name = "sriw1",
                        .order = 2,
                        .estimate_order = 2,
                        .stages = 8,
                        .needs_rate = true,
                        .takes_noise = true,
                        .equations_only = true,
                        .make = Make<Sriw1>};

}  // namespace orrery::ode
