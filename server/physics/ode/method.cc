#include "server/physics/ode/method.h"

#include <array>

#include "server/physics/parallel/yield.h"

namespace orrery::ode {

const double* Method::Ones() {
  static constexpr auto kOnes = [] {
    std::array<double, kMaxTileLanes> ones{};
    ones.fill(1);
    return ones;
  }();
  return kOnes.data();
}

std::span<const MethodInfo* const> AllMethods() {
  static constexpr std::array kAll = {&kExplicitEuler,    &kImplicitEuler, &kSymplecticEuler, &kMidpoint,
                                      &kImplicitMidpoint, &kVerlet,        &kPositionBased,   &kRk4,
                                      &kYoshida4,         &kDopri5,        &kDop853,          &kRadau5};
  return kAll;
}

void ErrorNorm(Shape shape, const Tolerance& tolerance, const double* difference, const double* y,
               const double* out, double* norm) {
  YieldPoint(5 * shape.size());
  std::fill_n(norm, shape.lanes, 0.0);
  for (size_t row = 0; row < shape.size(); row += shape.lanes) {
    for (size_t lane = 0, i = row; lane < shape.lanes; ++lane, ++i) {
      const double scaled = difference[i] / tolerance.Scale(y[i], out[i]);
      norm[lane] += scaled * scaled;
    }
  }
  for (size_t lane = 0; lane < shape.lanes; ++lane)
    norm[lane] = std::sqrt(norm[lane] / static_cast<double>(shape.rows));
}

}  // namespace orrery::ode
