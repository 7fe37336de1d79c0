// Mesh repair: welds a triangle soup, orients it consistently, and finds its holes.
#pragma once

#include "server/physics/geometry/triangle_mesh.h"

namespace orrery {

using Triangles = std::vector<TriangleMesh::Corners>;

// Returns a triangle's vector area: along its normal, with its area as the length.
inline Vec3 AreaOf(const std::vector<Vec3>& at, const TriangleMesh::Corners& t) {
  return 0.5 * Cross(at[t[1]] - at[t[0]], at[t[2]] - at[t[0]]);
}

// Joins vertices that differ only by rounding. Drops the triangles that repeat or have no area, and the
// vertices that are then unused.
void Weld(std::vector<Vec3>& vertices, Triangles& triangles);

// A connected component of triangles that share edges.
struct Shell {
  std::vector<uint32_t> triangles;
  double area = 0;
  double flipped_area = 0;  // The area of the triangles that OrientShells had to reverse, m^2.
};

// Gives neighbouring triangles the same winding order: the one that most of their area had.
std::vector<Shell> OrientShells(const std::vector<Vec3>& vertices, Triangles& triangles);

struct Hole {
  std::vector<std::array<uint32_t, 2>> edges;  // The boundary edges, directed as in their triangles.
  uint32_t triangle = 0;                       // One of the triangles on the boundary.
  Vec3 center;
  double area = 0;
};

std::vector<Hole> FindHoles(const std::vector<Vec3>& vertices, const Triangles& triangles);

}  // namespace orrery
