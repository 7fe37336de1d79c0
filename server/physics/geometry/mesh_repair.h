// The steps that make a surface of a list of triangles.
#pragma once

#include "server/physics/geometry/triangle_mesh.h"

namespace orrery {

using Triangles = std::vector<TriangleMesh::Corners>;

// Along its normal, and as long as its area.
inline Vec3 AreaOf(const std::vector<Vec3>& at, const TriangleMesh::Corners& t) {
  return 0.5 * Cross(at[t[1]] - at[t[0]], at[t[2]] - at[t[0]]);
}

// Joins vertices that differ only by rounding. Drops the triangles that repeat or have no area, and the
// vertices that are then unused.
void Weld(std::vector<Vec3>& vertices, Triangles& triangles);

// Triangles that hang together by their edges.
struct Shell {
  std::vector<uint32_t> triangles;
  double area = 0;
  double dissent = 0;  // the area that faced the other way than its neighbours
};

// Makes neighbours face the same way: that which most of their area did.
std::vector<Shell> OrientShells(const std::vector<Vec3>& vertices, Triangles& triangles);

struct Hole {
  std::vector<std::array<uint32_t, 2>> edges;  // as the triangles around it run
  uint32_t triangle = 0;                       // one of those
  Vec3 center;
  double area = 0;
};

std::vector<Hole> FindHoles(const std::vector<Vec3>& vertices, const Triangles& triangles);

}  // namespace orrery
