#include "server/physics/ode/method.h"

#include <array>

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
                                      &kYoshida4,         &kDopri5,        &kDop853,          &kRadau5,
                                      &kRodas4,           &kBdf,           &kEulerMaruyama,   &kSriw1};
  return kAll;
}

}  // namespace orrery::ode
