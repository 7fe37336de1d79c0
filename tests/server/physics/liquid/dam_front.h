// A dam break's front beside Martin and Moyce's, for the liquid and for MPM.
#pragma once

#include "tests/support/curve.h"
#include "tests/support/martin_and_moyce.h"

namespace orrery::test {

inline constexpr const char* kDamTimeAxis = "T = t·√(2g/a), with the gate's lag";
inline constexpr const char* kDamFrontAxis = "front / the column's width a";

struct DamFront {
  double error;  // the largest, as a share of their front
  Curve curve;
};

// `step` moves on by dt, and returns the front, m.
inline DamFront FollowFront(double width, double dt, const std::function<double()>& step) {
  DamFront result{};
  double time = 0;
  result.error = WorstFrontError(width, dt, [&] {
    const double front = step();
    time += dt;
    result.curve.emplace_back(time * std::sqrt(2 * 9.81 / width) + kGateLag, front / width);
    return front;
  });
  return result;
}

inline Curve MartinAndMoyceFront() {
  Curve curve;
  for (size_t i = 0; i < kDamTimes.size(); ++i) curve.emplace_back(kDamTimes[i], kDamFronts[i]);
  return curve;
}

}  // namespace orrery::test
