// The quadratic B-spline, with which probes weigh their samples. Its values at points one apart sum to 1
// wherever those lie, so a lattice of particles that slides past a probe leaves no ripple.
#pragma once

#include <algorithm>
#include <cmath>

namespace orrery::probes {

inline constexpr double kSplineReach = 1.5;

inline double Spline(double x) {
  const double rest = std::max(kSplineReach - std::abs(x), 0.0);
  return rest > 1 ? 0.75 - x * x : rest * rest / 2;
}

// Its integral from 0 to x.
inline double SplineIntegral(double x) {
  const double rest = std::max(kSplineReach - std::abs(x), 0.0);
  return rest > 1 ? x * (0.75 - x * x / 3) : std::copysign(0.5 - rest * rest * rest / 6, x);
}

// A spline around `center`, stretched by `width`, and scaled so that its integral between two walls is 1. So
// a fluid does not seem thinner beside a wall. The centre must lie between them.
class WalledSpline {
 public:
  WalledSpline(double center, double width, double low, double high)
      : center_(center),
        width_(width),
        integral_(width *
                  (SplineIntegral((high - center) / width) - SplineIntegral((low - center) / width))) {}

  double operator()(double x) const { return Spline((x - center_) / width_) / integral_; }

 private:
  double center_, width_, integral_;
};

}  // namespace orrery::probes
