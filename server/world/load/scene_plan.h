// A scene, checked and costed, from which a world can be built.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "orrery/v1/service.pb.h"
#include "server/physics/probes/probes.h"
#include "server/world/load/loader.h"

namespace orrery {

// The most steps that a scene or a call may ask for.
inline constexpr int64_t kMaxSteps = 1'000'000'000'000;

struct SceneLimits {
  int64_t memory_bytes;
  int64_t substeps = kDefaultMaxSubsteps;
  const char* memory_flag = "--max-memory";
  v1::Limit memory_limit = v1::LIMIT_MEMORY;

  // Grants the memory that planning itself takes, as for meshes, until PlanScene returns. It may be empty.
  // Planning never claims much more than `memory_bytes`.
  MemorySource planning_memory;
};

struct ScenePlan {
  // INVALID_ARGUMENT, or RESOURCE_EXHAUSTED for a scene that is only too large, with the report's errors.
  absl::Status status;
  v1::ValidateSceneResponse report;

  std::string name;
  int64_t steps = 100;
  int64_t frame_bytes = 0;    // The part of the memory that is for frames.
  int64_t model_bytes = 0;    // The part that the sessions of this scene share.
  int64_t metered_bytes = 0;  // The part that claims may use before the world has to ask for more.
  int64_t max_substeps = kDefaultMaxSubsteps;
  Setting setting;
  std::vector<SolverPlan> solvers;  // In the order in which they step.
  bool is_coupled = false;          // Whether an exchange steps the bodies and the matter.
  // Groups that follow each other in this order, whichever solvers they belong to.
  std::vector<std::string> group_order;
  std::shared_ptr<const probes::ProbesDef> probes;  // Null if there are none.
};

// Checks a scene and estimates its cost. It may pause or be abandoned, as the executor decides.
ScenePlan PlanScene(const v1::Scene& scene, const SceneLimits& limits, Executor& executor);

// As above, on one core and without pauses.
inline ScenePlan PlanScene(const v1::Scene& scene, const SceneLimits& limits) {
  FixedCores core(1);
  Executor executor(core);
  return PlanScene(scene, limits, executor);
}

}  // namespace orrery
