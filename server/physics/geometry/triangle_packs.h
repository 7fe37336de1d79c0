// Triangles in SIMD packs of eight, so that a point's distance to all of a pack is found at once.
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

  Vectors corner, u, v;  // The first corner relative to `origin`, and the two edges from it.
  // The dual basis: its dot products with an offset are the barycentric coordinates along u and v.
  Vectors dual_u, dual_v;
  Vectors normal;
  Vectors inverse_squares;  // The inverse squared lengths of u, v and v - u.
  Vec3 origin;
};

// Packs triangles that are near each other together, and appends the AABB of each pack to `bounds`.
std::vector<TrianglePack> PackTriangles(std::span<const std::array<Vec3, 3>> triangles,
                                        std::vector<Aabbf>& bounds);

// Returns the square of the distance to a pack.
float SquareDistanceTo(const TrianglePack& pack, const Vec3& point);

// Returns the tangent plane at the closest point of the packs within `reach`, followed by those at the next
// closest points that are more than `min_protrusion` (m) in front of the earlier planes.
TouchPlanes FindPlanes(std::span<const TrianglePack* const> packs, const Vec3& point, double reach,
                       double min_protrusion);

}  // namespace orrery
