// The meshes of bodies, fills and cloths.
#pragma once

#include "server/physics/geometry/triangle_mesh.h"
#include "server/world/load/loader.h"

namespace orrery {

// What a mesh's up axis, scale, rotation and offset do to its vertices.
struct MeshFrame {
  Vec3 Place(const Vec3& vertex) const { return pose * (scale * (upright * vertex)); }

  Mat3 upright;
  double scale = 1;
  Pose pose;
};

// A mesh after its scale, rotation and offset, with its vertices and triangles numbered as they were given.
struct PlacedMesh {
  std::vector<Vec3> vertices;
  std::vector<TriangleMesh::Corners> triangles;
  MeshFrame frame = {};
};

// What a mesh is for. A collider may well be far larger than the domain, and matter may not.
enum class MeshUse { kCollider, kMatter };

// Checks and transforms a mesh. After errors, the result is of no use.
PlacedMesh PlaceMesh(const std::string& path, const v1::Shape::Mesh& in, MeshUse use,
                     const std::optional<Aabb>& domain, SceneCheck& check);

// As PlaceMesh, and then welds and orients the mesh. Returns null after errors.
std::shared_ptr<const TriangleMesh> LoadMesh(const std::string& path, const v1::Shape::Mesh& in, MeshUse use,
                                             const std::optional<Aabb>& domain, SceneCheck& check);

// Returns a hint about millimetres if a mesh with these bounds is many times the domain's size, or else "".
std::string UnitHint(const Aabb& bounds, const Aabb& domain);

}  // namespace orrery
