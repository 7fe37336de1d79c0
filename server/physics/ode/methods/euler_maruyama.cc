// y1 = y + h f(t, y) + g(t, y) dW. Of strong order 1/2 and weak order 1. Maruyama 1955; Kloeden and Platen
// 1992, "Numerical solution of stochastic differential equations", section 9.1.
#include "server/physics/ode/method.h"

namespace orrery::ode {
namespace {

class EulerMaruyama final : public Method {
 public:
  using Method::Method;

  void Step(const Interval& step, const double* y, const double* rate, double* out) override {
    system_.Noise(step.t, y, factors_.data());
    system_.Draw(step.t, normals_.data(), nullptr);
    for (size_t lane = 0; lane < shape_.lanes; ++lane) {
      const double h = step.h[lane], root = std::sqrt(h);
      for (size_t i = lane; i < shape_.size(); i += shape_.lanes)
        out[i] = y[i] + (h * rate[i] + root * normals_[i] * factors_[i]);
    }
  }

 private:
  Buffer<double> factors_ = NewVector(), normals_ = NewVector();
};

}  // namespace

const MethodInfo kEulerMaruyama{.name = "euler_maruyama",
                                .order = 1,
                                .stages = 2,
                                .needs_rate = true,
                                .takes_noise = true,
                                .equations_only = true,
                                .make = Make<EulerMaruyama>};

}  // namespace orrery::ode
