// A world, with its model and the resources that its tenant has set aside for it.
#pragma once

#include <memory>
#include <string>

#include "server/session/tenants.h"
#include "server/world/snapshot/snapshot.h"

namespace orrery {

// A snapshot that has been read as far as its state.
struct OpenedSnapshot {
  // One that a caller has sent is held to the limits on sizes.
  enum class Source { kCaller, kServer };

  // The bytes and the executor must outlive the result.
  static absl::StatusOr<OpenedSnapshot> Open(std::string_view bytes, Source source,
                                             const ServiceOptions& options, Executor& executor);

  snapshot::Reader reader;
  snapshot::Reader::Opening opening;
  Source source;
};

// Parses a scene that the server itself has serialised.
v1::Scene ParsedScene(const std::string& serialised, Executor& executor);

// RESOURCE_EXHAUSTED if it is over the limit.
absl::Status CheckSnapshotSize(int64_t bytes, const ServiceOptions& options);

// Planning takes memory for a while. That counts against the tenant's, except on a restart, where all the
// sessions that fitted must come back.
enum class Occasion { kCall, kRestart };

// Checks and costs a scene, within a tenant's limits.
ScenePlan PlanFor(Tenant& tenant, const v1::Scene& scene, const ServiceOptions& options, Executor& executor,
                  Occasion occasion = Occasion::kCall);

// The state of a session, for a fork or a reset.
struct SavedState {
  std::string bytes;  // A snapshot with no scene.
  std::shared_ptr<const Model> model;
};

// One thread at a time may call it.
class Simulation {
 public:
  // Builds a world of the model, at step 0 or in the state of a snapshot.
  static absl::StatusOr<std::unique_ptr<Simulation>> Build(std::shared_ptr<const Model> model,
                                                           OpenedSnapshot* snapshot, Tenant& tenant,
                                                           const ServiceOptions& options, Executor& executor);

  // INVALID_ARGUMENT unless the other model is of the same scene.
  absl::Status CheckSameScene(const Model& other, Executor& executor) const;

  // Gives it a new world, in a state that the server itself has saved, or at step 0 if that is empty. The new
  // layout follows the one with the given version. The old world goes first, so that no more memory is
  // needed; a failure may therefore leave none.
  absl::Status Reset(std::string_view state, int64_t layout_version, Executor& executor);

  // The part of its memory that is for frames, which may outlive the world.
  Budget::Reservation TakeFrameMemory() { return std::move(frame_memory_); }

  bool has_world() const { return world_ != nullptr; }
  World& world() const { return *world_; }
  const std::shared_ptr<const Model>& model() const { return model_; }

  // The part of its plan's estimate that it does not share with other sessions.
  int64_t state_bytes() const { return model_->plan().report.memory_bytes() - model_->plan().model_bytes; }

  // The memory that it holds beyond its plan's estimate.
  int64_t grown_bytes() const { return growth_ ? growth_.get_deleter().amount : 0; }

  double compute_seconds = 0;  // The time that its steps have taken since step 0.

 private:
  Simulation(std::shared_ptr<const Model> model, Tenant& tenant, const ServiceOptions& options)
      : tenant_(tenant), options_(options), model_(std::move(model)) {}

  MemorySource GrowthSource(bool is_loading);

  Tenant& tenant_;
  const ServiceOptions& options_;
  Budget::Reservation place_, memory_, frame_memory_, growth_;
  const std::shared_ptr<const Model> model_;
  std::unique_ptr<World> world_;
};

}  // namespace orrery
