// Convex hulls with a limit on their vertices, for searches that try thousands of them.
//
// The method is Quickhull (Barber, Dobkin and Huhdanpaa 1996, ACM Trans. Math. Softw. 22:469), which adds the
// farthest point first and so can stop early. Unlike Qhull, it snaps the points to a grid on which every
// orientation test is exact in 64-bit integers. So it needs no merging of facets, and no input can break it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "server/physics/math/vec3.h"

namespace orrery {

struct CoarseHull {
  std::vector<Vec3> vertices;                      // They are among the given points.
  std::vector<std::array<uint32_t, 3>> triangles;  // Each is anticlockwise as seen from outside.
  double volume = 0;
  Vec3 centroid;
};

// Adds points until none is more than `slack` (m) beyond a face, or `most_vertices` have been added. The
// grid's spacing is a millionth of the points' extent. Returns nothing if they are coplanar to within about
// that.
std::optional<CoarseHull> FindCoarseHull(std::span<const Vec3> points, double slack, size_t most_vertices);

}  // namespace orrery
