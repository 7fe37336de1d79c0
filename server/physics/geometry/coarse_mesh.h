// A fine mesh as particles of some size can tell it.
#pragma once

#include <array>
#include <vector>

#include "server/physics/geometry/triangle_mesh.h"

namespace orrery {

// Its triangles, with vertices merged where they lie about as close as `spacing`. That opens no hole.
std::vector<std::array<Vec3, 3>> CoarseTriangles(const TriangleMesh& mesh, double spacing);

}  // namespace orrery
