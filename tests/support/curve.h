// Points in a plane, for the plots of docs/validation.md.
#pragma once

#include <cmath>
#include <functional>
#include <utility>
#include <vector>

namespace orrery::test {

using Curve = std::vector<std::pair<double, double>>;

inline Curve Sampled(double from, double to, const std::function<double(double)>& function) {
  constexpr int kIntervals = 240;
  Curve curve;
  for (int i = 0; i <= kIntervals; ++i) {
    const double x = std::lerp(from, to, 1.0 * i / kIntervals);
    curve.emplace_back(x, function(x));
  }
  return curve;
}

inline Curve Level(double from, double to, double y) { return {{from, y}, {to, y}}; }

// The largest |y|, or NaN if there is one.
inline double Largest(const Curve& curve) {
  double largest = 0;
  for (const auto& [x, y] : curve) {
    if (std::isnan(y) || std::abs(y) > largest) largest = std::abs(y);
  }
  return largest;
}

}  // namespace orrery::test
