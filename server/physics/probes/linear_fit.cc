#include "server/physics/probes/linear_fit.h"

#include "server/physics/probes/spline.h"

namespace orrery::probes {

void LinearFit::Add(const Vec3& offset, const Vec3& value) {
  const double weight = Spline(offset.x) * Spline(offset.y) * Spline(offset.z);
  if (weight == 0) return;
  weight_ += weight;
  offset_ += weight * offset;
  value_ += weight * value;
  for (int axis = 0; axis < 3; ++axis) {
    offset_offset_[axis] += weight * offset[axis] * offset;
    value_offset_[axis] += weight * value[axis] * offset;
  }
  least_ = std::min(least_, value.x);
}

// With the centroid c and the offsets' covariance C, the value is mean(v) - cov(v, offset) C^-1 c.
Vec3 LinearFit::Value() const {
  // Samples in a sheet or a line say nothing of the slope across it. This variance, about a hundredth of that
  // of the samples at a wall, makes that slope 0 (Tikhonov regularisation).
  constexpr double kRidge = 5e-4;
  if (empty()) return {};
  const Vec3 centroid = offset_ / weight_;
  std::array<Vec3, 3> covariance;
  for (int axis = 0; axis < 3; ++axis) {
    covariance[axis] = offset_offset_[axis] / weight_ - centroid[axis] * centroid;
    covariance[axis][axis] += kRidge;
  }
  const auto& [a, b, c] = covariance;
  const Vec3 lever =
      Vec3{Dot(centroid, Cross(b, c)), Dot(centroid, Cross(c, a)), Dot(centroid, Cross(a, b))} /
      Dot(a, Cross(b, c));
  Vec3 value = value_ / weight_;
  for (int axis = 0; axis < 3; ++axis)
    value[axis] -= Dot(value_offset_[axis] / weight_ - value[axis] * centroid, lever);
  return value;
}

}  // namespace orrery::probes
