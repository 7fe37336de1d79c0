#include "server/world/bodies/parallel_meshes.h"

#include <atomic>

#include "server/physics/parallel/yield.h"
#include "server/world/bodies/load_shape.h"
#include "server/world/load/load_mesh.h"

namespace orrery {
namespace {

constinit thread_local ParallelMeshScope* current_mesh_scope = nullptr;

// Each mesh makes at least one piece, so more of them than a scene's pieces need not be listed.
void GatherMeshes(const v1::Shape& shape, std::vector<const v1::Shape::Mesh*>& meshes) {
  YieldPoint(20);
  if (shape.has_mesh() && std::ssize(meshes) < kMaxSceneMeshPieces) meshes.push_back(&shape.mesh());
  for (const v1::Shape::Part& part : shape.compound().parts()) GatherMeshes(part.shape(), meshes);
}

}  // namespace

ParallelMeshScope::ParallelMeshScope(const v1::Scene& scene, Executor& executor)
    : scene_(scene), executor_(executor), outer_(std::exchange(current_mesh_scope, this)) {}

ParallelMeshScope::~ParallelMeshScope() { current_mesh_scope = outer_; }

const BuiltMesh* ParallelMeshScope::Find(const v1::Shape::Mesh& mesh, const std::optional<Aabb>& domain) {
  ParallelMeshScope* const scope = current_mesh_scope;
  if (scope == nullptr) return nullptr;
  if (!std::exchange(scope->has_built_, true)) {
    scope->ListMeshes();
    scope->BuildAll(domain);
  }
  const auto found = scope->numbers_.find(&mesh);
  if (found == scope->numbers_.end()) return nullptr;
  Entry& entry = scope->entries_[found->second];
  entry.claim.Resize(0);
  return entry.built.mesh ? &entry.built : nullptr;
}

void ParallelMeshScope::ListMeshes() {
  std::vector<const v1::Shape::Mesh*> meshes;
  for (const v1::Body& body : scene_.bodies()) {
    YieldPoint(20);
    if (!body.fixed() && !body.kinematic() && !HasCourse(body)) GatherMeshes(body.shape(), meshes);
  }
  // The loader builds a lone mesh as soon by itself.
  if (meshes.size() < 2) return;
  absl::flat_hash_map<std::string, size_t> known;
  for (const v1::Shape::Mesh* mesh : meshes) {
    std::string key = mesh->SerializeAsString();
    YieldPoint(1000 + 5 * key.size());
    const auto [number, is_new] = known.try_emplace(std::move(key), entries_.size());
    if (is_new) entries_.push_back({mesh});
    numbers_[mesh] = number->second;
  }
}

void ParallelMeshScope::BuildAll(const std::optional<Aabb>& domain) {
  std::atomic<int64_t> pieces = 0;
  executor_.ForEach(entries_.size(), [&](size_t i) {
    if (pieces > kMaxSceneMeshPieces) return;
    Entry& entry = entries_[i];
    const size_t mesh_bytes = kBytesOfMessageByte * entry.message->ByteSizeLong();
    entry.claim.Resize(mesh_bytes);
    SceneCheck unreported;
    entry.built.mesh = LoadMesh("", *entry.message, MeshUse::kMatter, domain, unreported);
    if (!entry.built.mesh) return;
    entry.built.shape = MakeMesh(*entry.built.mesh, /*is_dynamic=*/true);
    entry.claim.Resize(mesh_bytes + kMeshHullBytes * entry.built.shape.pieces.size());
    pieces += std::ssize(entry.built.shape.pieces);
  });
}

}  // namespace orrery
