// The value of a field at a point, from scattered samples, by moving least squares with a linear basis
// (Lancaster and Salkauskas 1981). A weighted mean would belong to the samples' centroid, which at a wall or
// a surface lies well inside the fluid. The fit carries it from there to the point along the field's slope.
#pragma once

#include <array>

#include "server/physics/math/vec3.h"

namespace orrery::probes {

class LinearFit {
 public:
  // `offset` leads from the point to the sample, in widths of the spline that weighs it.
  void Add(const Vec3& offset, const Vec3& value);

  bool empty() const { return weight_ < 1e-9; }

  // It is 0 if there are no samples.
  Vec3 Value() const;

  // The same for a pressure, which is the values' x. Its slope does not go on into the air above a surface,
  // so it is below 0 only as far as a sample is.
  double Pressure() const { return std::max(Value().x, least_); }

 private:
  // Weighted sums, but for the last.
  double weight_ = 0;
  Vec3 offset_, value_;
  std::array<Vec3, 3> offset_offset_ = {}, value_offset_ = {};
  double least_ = 0;
};

}  // namespace orrery::probes
