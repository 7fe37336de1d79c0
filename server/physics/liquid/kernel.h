// The smoothing kernel, and what a wall adds to the density. Lengths are in spacings, so a particle's volume
// is 1, and so is the density at rest.
#pragma once

namespace orrery::liquid {

// W(r) = a t^3 + b t^7 with t = R^2 - r^2. As a polynomial in r^2 it needs no square root and no division.
// Unlike the usual t^3 alone, it keeps the two properties that make the cubic spline good: its sum differs by
// only 0.2% between packings of equal volume, so the liquid flows freely, and it rises when particles pair up,
// so they do not (Dehnen and Aly 2012, MNRAS 425:1068). A particle has about 28 neighbours.
inline constexpr float kRadius = 1.9f;

namespace kernel_internal {

constexpr double kRadius2 = double{kRadius} * kRadius;
constexpr double kPeak = 1.3 / (kRadius2 * kRadius2 * kRadius2 * kRadius2);  // b / a

constexpr double Shape(double r2) {
  const double t = kRadius2 - r2;
  return t * t * t * (1 + kPeak * t * t * t * t);
}

// -(d Shape / dr) / r
constexpr double Slope(double r2) {
  const double t = kRadius2 - r2;
  return t * t * (6 + 14 * kPeak * t * t * t * t);
}

// The lattice that fills start on has the density at rest, less a margin for rounding.
constexpr double kScale = (1 - 2e-5) / (Shape(0) + 6 * Shape(1) + 12 * Shape(2) + 8 * Shape(3));

// What the next layer of that lattice adds, and how fast that falls with its distance.
constexpr double kLayer = kScale * (Shape(1) + 4 * Shape(2) + 4 * Shape(3));
constexpr double kLayerSlope = kScale * (Slope(1) + 4 * Slope(2) + 4 * Slope(3));

}  // namespace kernel_internal

inline constexpr float kKernelA = kernel_internal::kScale;
inline constexpr float kKernelB = kernel_internal::kScale * kernel_internal::kPeak;

// The sum of |grad W|^2 over a particle's neighbours in the lattice.
inline constexpr float kLatticeStiffness = [] {
  using namespace kernel_internal;  // NOLINT(google-build-using-namespace)
  return kScale * kScale * (6 * Slope(1) * Slope(1) + 24 * Slope(2) * Slope(2) + 24 * Slope(3) * Slope(3));
}();

// A wall is a mirror: at distance d, a particle sees a layer of images at distance 2d. The parabola
// kWallHeight * (kWallReach - d)^2 has that layer's density and slope at d = 1/2, so a liquid at rest takes the
// same room beside a wall as elsewhere.
inline constexpr float kWallReach = 0.5 + kernel_internal::kLayer / kernel_internal::kLayerSlope;
inline constexpr float kWallHeight = kernel_internal::kLayer / ((kWallReach - 0.5) * (kWallReach - 0.5));

// Where two walls meet, both count the images in the corner: this many times the product of their densities.
inline constexpr float kWallOverlap = [] {
  using namespace kernel_internal;  // NOLINT(google-build-using-namespace)
  return kScale * (Shape(2) + 2 * Shape(3)) / (kLayer * kLayer);
}();

// However hard it hits, no particle's centre gets nearer to a wall than this.
inline constexpr float kWallGap = 0.25f;

}  // namespace orrery::liquid
