// Approximate convex decomposition: covers a mesh with a few convex hulls, so that GJK and EPA can collide
// it.
//
// The method is greedy splitting by axis-aligned planes, after V-HACD (Mamou 2016, Game Engine Gems 3). The
// piece with the greatest concavity is split next, until all are within the tolerance.
#pragma once

#include "server/physics/geometry/convex.h"
#include "server/physics/geometry/triangle_mesh.h"

namespace orrery {

inline constexpr size_t kMaxMeshPieces = 64;

// With a `thickness` (m), the mesh is a sheet that thick; with 0, a solid. The pieces are in the mesh's
// frame, and stand out from it by at most 1% of its diagonal, unless that takes too many. `axes` suggests the
// directions of the cuts, such as the principal axes.
std::vector<Convex> Decompose(const TriangleMesh& mesh, double thickness, const Quat& axes);

}  // namespace orrery
