// Builds the meshes of a scene's dynamic bodies on all cores, since convex decomposition is most of the time
// that a robot takes to load. The result of loading is the same with and without it.
#pragma once

#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "orrery/v1/scene.pb.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/geometry/triangle_mesh.h"
#include "server/physics/parallel/executor.h"

namespace orrery {

struct BuiltMesh {
  std::shared_ptr<const TriangleMesh> mesh;
  Shape shape;
};

// While it lives, LoadShape on this thread takes the scene's meshes from it.
class ParallelMeshScope {
 public:
  ParallelMeshScope(const v1::Scene& scene, Executor& executor);
  ~ParallelMeshScope();
  ParallelMeshScope(const ParallelMeshScope&) = delete;
  ParallelMeshScope& operator=(const ParallelMeshScope&) = delete;

  // Returns what one of the scene's messages makes for a dynamic body, and the caller claims its memory from
  // then on. It is null if there is no scope, or if the mesh has errors or is beyond the scene's limits. The
  // first call builds all meshes, and may throw NoRoom.
  static const BuiltMesh* Find(const v1::Shape::Mesh& mesh, const std::optional<Aabb>& domain);

 private:
  struct Entry {
    const v1::Shape::Mesh* message;
    BuiltMesh built;
    MemoryClaim claim;
  };

  void ListMeshes();
  void BuildAll(const std::optional<Aabb>& domain);

  const v1::Scene& scene_;
  Executor& executor_;
  ParallelMeshScope* const outer_;
  bool has_built_ = false;
  std::vector<Entry> entries_;  // There is one for each distinct mesh.
  absl::flat_hash_map<const v1::Shape::Mesh*, size_t> numbers_;
};

}  // namespace orrery
