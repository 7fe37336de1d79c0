// The constant part of a simulation, which follows from the scene alone: its checked definitions with their
// hulls, BVHs and compiled formulas. The sessions of one scene share it, so a fork or a reset only has to
// make a new state.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "server/world/load/scene_plan.h"
#include "server/world/world.h"

namespace orrery {

// Any thread may use it.
class Model {
 public:
  // The plan's status must be OK. `scene` is the one that it was made from, serialised.
  Model(ScenePlan plan, std::string scene) : plan_(std::move(plan)), scene_(std::move(scene)) {}

  const ScenePlan& plan() const { return plan_; }
  const std::string& scene() const { return scene_; }

  // A world at step 0, which may outlive the model. It asks `memory` for what it needs beyond the plan.
  absl::StatusOr<std::unique_ptr<World>> NewWorld(MemorySource memory, Executor& executor) const;

 private:
  const ScenePlan plan_;
  const std::string scene_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const v1::Layout> layout_;  // The layout at step 0, once a world has made it.
};

}  // namespace orrery
