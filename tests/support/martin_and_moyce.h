// The collapse of a column of water twice as high as wide: Martin and Moyce 1952, Phil. Trans. R. Soc. A
// 244:312.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace orrery::test {

// As tabulated by the Ocellaris and Lethe projects: the front's distance from the back wall in column widths
// a, against T = t sqrt(2 g / a).
inline constexpr std::array<double, 14> kDamTimes = {0.84, 1.19, 1.43, 1.63, 1.83, 1.98, 2.20,
                                                     2.32, 2.51, 2.65, 2.83, 2.98, 3.11, 3.33};
inline constexpr std::array<double, 14> kDamFronts = {1.22, 1.44, 1.67, 1.89, 2.11, 2.33, 2.56,
                                                      2.78, 3.00, 3.22, 3.44, 3.67, 3.89, 4.11};

// Their gate took time to lift. Lethe adds this to the simulated T.
inline constexpr double kGateLag = 0.175;

// The largest relative error of the front, m, that `step` returns after it has moved on by dt.
inline double WorstFrontError(double width, double dt, const std::function<double()>& step) {
  double worst = 0;
  for (int steps = 1;; ++steps) {
    const double front = step(), time = steps * dt * std::sqrt(2 * 9.81 / width) + kGateLag;
    if (time >= kDamTimes.back()) return worst;
    if (time < kDamTimes.front()) continue;
    const auto after = std::ranges::upper_bound(kDamTimes, time) - kDamTimes.begin();
    const double share = (time - kDamTimes[after - 1]) / (kDamTimes[after] - kDamTimes[after - 1]);
    const double error = front / width / std::lerp(kDamFronts[after - 1], kDamFronts[after], share) - 1;
    if (std::abs(error) > std::abs(worst)) worst = error;
  }
}

}  // namespace orrery::test
