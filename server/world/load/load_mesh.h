// The meshes of bodies, fills and cloths.
#pragma once

#include "server/physics/geometry/triangle_mesh.h"
#include "server/world/load/loader.h"

namespace orrery {

// A mesh where its fields put it, still numbered as it was given.
struct PlacedMesh {
  std::vector<Vec3> vertices;
  std::vector<TriangleMesh::Corners> triangles;
};

// What a mesh is for. ColliderSet may well be far larger than the domain, and matter may not.
enum class MeshUse { kCollider, kMatter };

// After errors, it is of no use.
PlacedMesh PlaceMesh(const std::string& path, const v1::Shape::Mesh& in, MeshUse use,
                     const std::optional<Aabb>& domain, SceneCheck& check);

// The same, repaired. Null after errors.
std::shared_ptr<const TriangleMesh> LoadMesh(const std::string& path, const v1::Shape::Mesh& in, MeshUse use,
                                             const std::optional<Aabb>& domain, SceneCheck& check);

// A sentence about millimetres, if a mesh with these bounds is many times the domain's size.
std::string UnitHint(const Aabb& bounds, const Aabb& domain);

}  // namespace orrery
