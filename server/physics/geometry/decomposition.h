// Convex pieces that together come close to a mesh.
#pragma once

#include "server/physics/geometry/convex.h"
#include "server/physics/geometry/triangle_mesh.h"

namespace orrery {

inline constexpr size_t kMaxMeshPieces = 64;

// With a `thickness`, the mesh is a sheet that thick; with 0, a solid. The pieces are in the mesh's frame,
// and stand out from it by at most 1% of its diagonal, unless that takes too many. `axes` are worth cutting
// along.
std::vector<Convex> Decompose(const TriangleMesh& mesh, double thickness, const Quat& axes);

}  // namespace orrery
