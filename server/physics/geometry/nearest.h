// The nearest points of a point and a triangle, and of two edges (Ericson 2005, Real-Time Collision
// Detection, 5.1).
#pragma once

#include <array>

#include "server/physics/math/vec3.h"

namespace orrery {

// Signed barycentric weights of four corners. The weighted sum of the corners is the vector from the closest
// point of the second primitive to that of the first.
struct Nearest {
  std::array<double, 4> weights;
  bool is_inside;  // Whether both closest points are interior, and not on a boundary.
};

inline double ShareAlong(const Vec3& edge, const Vec3& offset) {
  return std::clamp(Dot(edge, offset) / (Square(edge) + 1e-300), 0.0, 1.0);
}

// at[0] is the point, and at[1] to at[3] are the triangle's corners.
inline Nearest NearestOnTriangle(const std::array<Vec3, 4>& at) {
  const Vec3 u = at[2] - at[1], v = at[3] - at[1], offset = at[0] - at[1];
  const double uu = Square(u), vv = Square(v), uv = Dot(u, v), scale = 1 / (uu * vv - uv * uv);
  const double s = scale * (vv * Dot(u, offset) - uv * Dot(v, offset)),
               t = scale * (uu * Dot(v, offset) - uv * Dot(u, offset));
  if (s >= 0 && t >= 0 && s + t <= 1) return {{1, s + t - 1, -s, -t}, true};
  Nearest nearest = {{1, -1, 0, 0}, false};
  double least = HUGE_VAL;
  for (size_t from = 1; from < 4; ++from) {
    const size_t to = from % 3 + 1;
    const double share = ShareAlong(at[to] - at[from], at[0] - at[from]);
    const double square = Square(at[0] - at[from] - share * (at[to] - at[from]));
    if (square >= least) continue;
    least = square;
    nearest.weights = {1, 0, 0, 0};
    nearest.weights[from] = share - 1;
    nearest.weights[to] = -share;
  }
  return nearest;
}

// Returns the point of the triangle abc that is closest to `point`, by its Voronoi regions.
inline Vec3 NearestOf(const Vec3& a, const Vec3& b, const Vec3& c, const Vec3& point) {
  const Vec3 ab = b - a, ac = c - a, offset = point - a;
  const double d1 = Dot(ab, offset), d2 = Dot(ac, offset);
  if (d1 <= 0 && d2 <= 0) return a;
  const double across = Dot(ab, ac), d3 = d1 - Square(ab), d4 = d2 - across, d5 = d1 - across,
               d6 = d2 - Square(ac);
  if (d3 >= 0 && d4 <= d3) return b;
  if (d6 >= 0 && d5 <= d6) return c;
  const double for_a = d3 * d6 - d5 * d4, for_b = d5 * d2 - d1 * d6, for_c = d1 * d4 - d3 * d2;
  if (for_c <= 0 && d1 >= 0 && d3 <= 0) return a + d1 / (d1 - d3) * ab;
  if (for_b <= 0 && d2 >= 0 && d6 <= 0) return a + d2 / (d2 - d6) * ac;
  if (for_a <= 0 && d4 >= d3 && d5 >= d6) return b + (d4 - d3) / (d4 - d3 + d5 - d6) * (c - b);
  return a + 1 / (for_a + for_b + for_c) * (for_b * ab + for_c * ac);
}

// The edges run from at[0] to at[1], and from at[2] to at[3].
inline Nearest NearestOfEdges(const std::array<Vec3, 4>& at) {
  const Vec3 u = at[1] - at[0], v = at[3] - at[2], offset = at[2] - at[0];
  const double uu = Square(u), vv = Square(v), uv = Dot(u, v), cross = uu * vv - uv * uv;
  const bool are_skew = cross > 1e-4 * uu * vv;
  double s = are_skew ? std::clamp((vv * Dot(u, offset) - uv * Dot(v, offset)) / cross, 0.0, 1.0) : 0.5;
  const double t = ShareAlong(v, s * u - offset);
  s = ShareAlong(u, offset + t * v);
  return {{1 - s, s, t - 1, -t}, are_skew && s > 0 && s < 1 && t > 0 && t < 1};
}

}  // namespace orrery
