// Axis-aligned bounding boxes (AABBs), in double and in single precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "server/physics/math/float4.h"
#include "server/physics/math/vec3.h"

namespace orrery {

// A box includes its faces. It has no padding, so it can be hashed as bytes.
template <typename Point>
struct BasicAabb {
  // A box that overlaps nothing, and to which Include adds the first box unchanged.
  static constexpr BasicAabb Empty() { return {{1e30f, 1e30f, 1e30f}, {-1e30f, -1e30f, -1e30f}}; }

  bool Overlaps(const BasicAabb& other) const {
    return min.x <= other.max.x && other.min.x <= max.x && min.y <= other.max.y && other.min.y <= max.y &&
           min.z <= other.max.z && other.min.z <= max.z;
  }

  bool Contains(const BasicAabb& other) const {
    return min.x <= other.min.x && min.y <= other.min.y && min.z <= other.min.z && other.max.x <= max.x &&
           other.max.y <= max.y && other.max.z <= max.z;
  }

  void Include(const BasicAabb& other) {
    min = {std::min(min.x, other.min.x), std::min(min.y, other.min.y), std::min(min.z, other.min.z)};
    max = {std::max(max.x, other.max.x), std::max(max.y, other.max.y), std::max(max.z, other.max.z)};
  }

  // This lets Executor::Reduce find the union of boxes.
  void Add(const BasicAabb& other) { Include(other); }

  BasicAabb Including(const Point& point) const {
    BasicAabb larger = *this;
    larger.Include({point, point});
    return larger;
  }

  BasicAabb Grown(double margin) const {
    return {min - Point{margin, margin, margin}, max + Point{margin, margin, margin}};
  }

  Point min{}, max{};  // m
};

using Aabb = BasicAabb<Vec3>;
using Aabbf = BasicAabb<Float3>;

// Rounds each corner to the nearest float.
inline Aabbf ToAabbf(const Vec3& min, const Vec3& max) { return {ToFloat3(min), ToFloat3(max)}; }

// Rounds away from the centre, so that the result contains the box. Infinite sides become very large ones.
inline Aabbf RoundedOutward(const Aabb& box) {
  Aabbf rounded;
  for (int axis = 0; axis < 3; ++axis) {
    const double low = std::clamp(box.min[axis], -1e29, 1e29), high = std::clamp(box.max[axis], -1e29, 1e29);
    rounded.min[axis] = static_cast<float>(low - 2e-7 * std::abs(low));
    rounded.max[axis] = static_cast<float>(high + 2e-7 * std::abs(high));
  }
  return rounded;
}

inline Aabb BoundsOfPoints(std::span<const Vec3> points) {
  Aabb box = points.empty() ? Aabb() : Aabb{points[0], points[0]};
  for (const Vec3& point : points) box.Include({point, point});
  return box;
}

// Whether the segment from `from` to `from + travel` passes through the box, by the slab test (Kay and
// Kajiya 1986).
inline bool SegmentMeets(const Aabbf& box, const Vec3& from, const Vec3& travel) {
  double enter = 0, leave = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const double scale = travel[axis] == 0 ? 1e200 : 1 / travel[axis];
    const double low = (box.min[axis] - 1e-12 - from[axis]) * scale,
                 high = (box.max[axis] + 1e-12 - from[axis]) * scale;
    enter = std::max(enter, std::min(low, high));
    leave = std::min(leave, std::max(low, high));
  }
  return enter <= leave;
}

}  // namespace orrery
