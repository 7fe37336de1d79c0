// Convex hulls, by Qhull.
#pragma once

#include "client/assets/mesh_file.h"

namespace orrery::assets::mjcf {

// Returns the hull of a mesh's vertices, with its triangles facing out. It takes the furthest vertex first,
// and stops at `max_vertices`, which is at least 4. Throws a Failure if they all lie in a plane.
Mesh ConvexHullOf(const Mesh& mesh, int max_vertices);

}  // namespace orrery::assets::mjcf
