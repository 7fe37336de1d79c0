// The smoothing kernel. Lengths are in spacings, so a particle's volume is 1, and so is the density at rest.
#pragma once

namespace orrery::liquid {

// W(r) = a t^2 + b t^4 + c t^8 with t = R^2 - r^2. As a polynomial in r^2 it needs no square root and no
// division. Unlike the usual t^3, it keeps the two properties that make the cubic spline good: its sum hardly
// differs between packings of equal volume, so the liquid flows freely, and it rises when particles pair up,
// so they do not (Dehnen and Aly 2012, MNRAS 425:1068). A particle has about 33 neighbours.
inline constexpr float kRadius = 2.0f;

namespace kernel_internal {

constexpr double kRadius2 = double{kRadius} * kRadius;
constexpr double kFourth = 5.86 / (kRadius2 * kRadius2);
constexpr double kEighth = 2.87 / (kRadius2 * kRadius2 * kRadius2 * kRadius2 * kRadius2 * kRadius2);

constexpr double Shape(double r2) {
  const double t = r2 < kRadius2 ? kRadius2 - r2 : 0;
  return t * t * (1 + t * t * (kFourth + kEighth * t * t * t * t));
}

// -(d Shape / dr) / r
constexpr double Slope(double r2) {
  const double t = r2 < kRadius2 ? kRadius2 - r2 : 0;
  return t * (4 + t * t * (8 * kFourth + 16 * kEighth * t * t * t * t));
}

// The sum of term(x, y, z, r^2) over the lattice that fills start on.
template <typename Term>
constexpr double LatticeSum(Term term) {
  double sum = 0;
  for (int x = -2; x <= 2; ++x) {
    for (int y = -2; y <= 2; ++y) {
      for (int z = -2; z <= 2; ++z) sum += term(x, y, z, x * x + y * y + z * z);
    }
  }
  return sum;
}

// That lattice has the density at rest, less a margin for rounding.
constexpr double kScale = (1 - 2e-5) / LatticeSum([](int, int, int, double r2) { return Shape(r2); });

constexpr double kStiffness =
    kScale * kScale * LatticeSum([](int, int, int, double r2) { return r2 * Slope(r2) * Slope(r2); });

}  // namespace kernel_internal

inline constexpr float kKernelA = kernel_internal::kScale;
inline constexpr float kKernelB = kernel_internal::kScale * kernel_internal::kFourth;
inline constexpr float kKernelC = kernel_internal::kScale * kernel_internal::kEighth;

// The sum of |grad W|^2 over a particle's neighbours in the lattice.
inline constexpr float kLatticeStiffness = kernel_internal::kStiffness;

// However hard it hits, no particle's centre gets nearer to a wall than this.
inline constexpr float kWallGap = 0.25f;

}  // namespace orrery::liquid
