// A fine mesh as particles of some size can tell it.
#pragma once

#include <array>
#include <vector>

#include "server/physics/core/triangle_mesh.h"

namespace orrery {

// Its triangles, with vertices merged where they lie about as close as `grain`. That opens no hole.
std::vector<std::array<Vec3, 3>> CoarseTriangles(const TriangleMesh& mesh, double grain);

}  // namespace orrery
