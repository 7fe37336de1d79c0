// Keeps the pieces where their bodies are, and a pair for every two that may collide and whose loose bounds
// overlap.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/bvh.h"
#include "server/physics/parallel/chunk_buffers.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/rigid/model.h"
#include "server/physics/solver/archive.h"

namespace orrery::rigid {

class BroadPhase {
 public:
  explicit BroadPhase(Model& model) : model_(model) {}

  // A copy of `other`, for a copy of its model.
  BroadPhase(const BroadPhase& other, Model& model);

  // After bodies or joints have come or gone.
  void Rebuild();

  // Follows the bodies that are moving, for a next step of `dt`, and adds pairs. It drops those that have
  // parted.
  void Update(double dt, Executor& executor) { Update(model_.moving, dt, executor); }
  void Update(std::span<const uint32_t> bodies, double dt, Executor& executor);

  // Whether there have been more pairs than allowed, so that some are missing.
  bool is_crowded() const { return is_crowded_; }
  // Why they are missing, if that is for want of memory.
  const absl::Status& refusal() const { return refusal_; }

  size_t max_pairs() const { return max_pairs_; }

  // For a load with caches: the first puts every piece where its body is, and the second takes up the loaded
  // loose bounds and pairs.
  void PlacePieces(Executor& executor);
  void VisitCaches(Archive& archive);

  bool CanCollide(const Piece& first, const Piece& second) const;

  // Replace `found` by the pieces whose loose bounds are met, in order.
  void Find(const Aabbf& box, std::vector<uint32_t>& found) const;
  void FindMovable(const Aabbf& box, std::vector<uint32_t>& found) const;
  void FindAlong(const Vec3& from, const Vec3& travel, std::vector<uint32_t>& found) const;

 private:
  static void Place(const Body& body, Piece& piece);
  void Follow(uint32_t body, double dt);
  void BuildBvhs(Executor& executor);
  void DropParted(Executor& executor);
  void AddPairs(const std::vector<uint32_t>& left, Executor& executor);
  void FindPairs(uint32_t piece, std::vector<uint32_t>& near, MeteredVector<Pair>& pairs) const;

  Model& model_;
  size_t max_pairs_ = 0;
  bool is_crowded_ = false;
  absl::Status refusal_;
  Bvh fixed_, movable_;
  bool needs_bvhs_ = true;
  std::vector<uint32_t> walls_;
  std::vector<Aabbf> before_;  // the loose bounds at the last update
  std::vector<uint8_t> has_left_;
  ChunkBuffers<std::vector<uint32_t>> parted_;
  ChunkBuffers<MeteredVector<Pair>> found_;
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> jointed_;
};

}  // namespace orrery::rigid
