// Simplifies a mesh to the detail that particles of a given size can resolve.
#pragma once

#include <array>
#include <vector>

#include "server/physics/geometry/triangle_mesh.h"

namespace orrery {

// Returns the mesh's triangles after merging vertices that are within about `spacing` (m) of each other.
// Merging opens no hole.
std::vector<std::array<Vec3, 3>> CoarseTriangles(const TriangleMesh& mesh, double spacing);

}  // namespace orrery
