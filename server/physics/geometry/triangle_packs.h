// Triangles in groups of eight, so that a point is measured against a group at once.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "server/physics/geometry/bvh.h"

namespace orrery {

struct TouchPlane {
  double Distance(const Vec3& point) const { return Dot(normal, point) - offset; }

  Vec3 normal;
  double offset = 0;
};

inline constexpr size_t kMostTouchPlanes = 4;
using TouchPlanes = absl::InlinedVector<TouchPlane, kMostTouchPlanes>;

struct alignas(32) TrianglePack {
  using Vectors = std::array<std::array<float, kMaxLanes>, 3>;

  Vectors corner, u, v;    // the first corner from the origin, and the edges from there
  Vectors dual_u, dual_v;  // whose products with an offset are its shares of those
  Vectors normal;
  Vectors inverse_squares;  // of u, v and v - u
  Vec3 origin;
};

// Near triangles share a pack. It appends the bounds of each.
std::vector<TrianglePack> PackTriangles(std::span<const std::array<Vec3, 3>> triangles,
                                        std::vector<Aabbf>& bounds);

// Through the nearest point of the packs within `reach`, and then each next that is `relief` in front of
// those.
TouchPlanes FindPlanes(std::span<const TrianglePack* const> packs, const Vec3& point, double reach,
                       double relief);

}  // namespace orrery
