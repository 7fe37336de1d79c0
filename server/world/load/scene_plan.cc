#include "server/world/load/scene_plan.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "common/error_info.h"
#include "common/problems.h"
#include "common/text/byte_size.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/catalog.h"
#include "server/world/coupling/interactions.h"
#include "server/world/load/load_force_fields.h"
#include "server/world/load/load_probes.h"

namespace orrery {
namespace {

struct LoaderEntry {
  Loader load;
  const char* path;  // The field to report if the loader runs out of memory.
};

// Every solver, in step order. Those of matter come last.
constexpr std::array<LoaderEntry, 7> kLoaders = {{{LoadEquations, "equations"},
                                                  {LoadPointMasses, "point_masses"},
                                                  {LoadBodies, "bodies"},
                                                  {LoadLiquids, "liquids"},
                                                  {LoadMpm, "mpm"},
                                                  {LoadGridFluid, "grid_fluid"},
                                                  {LoadSoft, ""}}};

// A session's bookkeeping, its layout and its queue of small frames.
constexpr double kSessionBytes = 64 << 10;

// The part of kSessionBytes that is for a session's first few contacts.
constexpr int64_t kSessionMeteredBytes = 16 << 10;

// The bytes that planning may take without asking, so that a small scene gets its whole report however low
// the limit is.
constexpr int64_t kFreePlanningBytes = 4 << 20;

std::string Needs(const char* how, double bytes, const SceneLimits& limits) {
  return absl::StrCat("the scene needs ", how, FormatByteSize(bytes), " of memory, and the server's ",
                      limits.memory_flag, " is ", FormatByteSize(static_cast<double>(limits.memory_bytes)));
}

absl::Status AskForPlanning(int64_t used, const SceneLimits& limits) {
  const int64_t bytes = used - kFreePlanningBytes;
  if (bytes > limits.memory_bytes)
    return OverLimit(limits.memory_limit,
                     Needs("at least ", static_cast<double>(used), limits) + ". Make it smaller");
  if (bytes <= 0 || !limits.planning_memory) return absl::OkStatus();
  const absl::Status status = limits.planning_memory(bytes);
  return status.ok() ? status : Prefixed("checking the scene needs ", status);
}

// Adds each part's solvers to the plan. Returns the refusal of memory that has stopped it, which is also
// among the check's errors.
absl::Status LoadSolvers(const v1::Scene& scene, ScenePlan& plan, SceneCheck& check) {
  MemoryClaim for_bodies;
  for (const LoaderEntry& part : kLoaders) {
    try {
      for (SolverPlan& solver : part.load(scene, plan.setting, check)) {
        plan.frame_bytes += static_cast<int64_t>(std::min(solver.frame_bytes, 1e17));
        plan.model_bytes += static_cast<int64_t>(std::min(solver.model_bytes, 1e17));
        plan.metered_bytes += static_cast<int64_t>(std::min(solver.metered_bytes, 1e17));
        plan.report.mutable_groups()->Add(solver.groups.begin(), solver.groups.end());
        if (solver.catalog) {
          for_bodies.Resize(static_cast<size_t>(solver.catalog->bytes));
          plan.setting.catalog = solver.catalog;
          plan.setting.bodies = std::move(solver.bodies);
        }
        plan.solvers.push_back(std::move(solver));
      }
    } catch (const NoRoom& error) {
      check.Error(part.path, error.what());
      return error.refusal();
    }
  }
  return absl::OkStatus();
}

// Point masses that have nothing to meet go by themselves. The materials of `mpm` may have two solvers.
void JoinSolvers(const v1::Scene& scene, ScenePlan& plan) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(plan.solvers, holds); };
  plan.is_coupled = any([](const SolverPlan& own) { return own.kind && own.kind != MatterKind::kPoints; }) ||
                    (plan.setting.catalog && (!scene.point_masses().empty() ||
                                              !FieldsOn(plan.setting.force_fields, "bodies").empty()));
  for (int i = 0; i < scene.mpm().materials_size(); ++i) {
    const std::string& name = scene.mpm().materials(i).name();
    plan.group_order.push_back(name.empty() ? absl::StrCat("material", i) : name);
  }
  const std::vector<std::string>& names = plan.group_order;
  const auto place_of = [&](const v1::GroupEstimate& group) {
    return std::ranges::find(names, group.name()) - names.begin();
  };
  auto& groups = *plan.report.mutable_groups();
  const auto first = std::find_if(groups.begin(), groups.end(),
                                  [&](const auto& group) { return place_of(group) < std::ssize(names); });
  std::sort(first, first + std::ssize(names),
            [&](const auto& a, const auto& b) { return place_of(a) < place_of(b); });
}

Setting LoadSetting(const v1::Scene& scene, SceneCheck& check) {
  Setting setting;
  if (scene.has_dt()) setting.dt = check.Number("dt", scene.dt(), {1e-30, 1e30, "s"});
  setting.gravity = check.Vector("gravity", scene.gravity(), {-1e9, 1e9, "m/s^2"}, setting.gravity);
  if (scene.has_domain()) {
    const size_t errors = check.error_count();
    const Aabb box = check.Corners("domain", scene.domain().min(), scene.domain().max());
    if (check.error_count() == errors) setting.domain = box;
    setting.wall_friction = check.Number("domain.friction", scene.domain().friction(), {0, 100});
  }
  if (scene.has_ground()) {
    const v1::Ground& in = scene.ground();
    setting.ground = {
        .position = check.Number("ground.height", in.height(), kCoordinates),
        .friction = in.has_friction() ? check.Number("ground.friction", in.friction(), {0, 100}) : 0.5,
        .restitution = check.Number("ground.restitution", in.restitution(), {0, 1})};
    if (setting.domain && setting.ground->position >= setting.domain->max.z) {
      check.Error("ground.height", "must be below the top of the domain");
    }
  }
  return setting;
}

void CheckSize(const std::vector<SolverPlan>& solvers, double bytes, const SceneLimits& limits,
               SceneCheck& check) {
  const auto max_bytes = static_cast<double>(limits.memory_bytes);
  if (bytes > max_bytes) {
    const std::string cause = Needs("", bytes, limits);
    const auto largest = std::ranges::max_element(solvers, {}, &SolverPlan::bytes);
    if (largest == solvers.end()) return check.Error("", cause);
    return check.Error(largest->size_path,
                       absl::StrCat(cause, ". ", largest->advise(max_bytes - (bytes - largest->bytes))));
  }
  for (const SolverPlan& solver : solvers) {
    if (solver.too_large) check.Error(solver.too_large->path(), solver.too_large->message());
  }
}

}  // namespace

std::vector<Wall> Setting::Walls() const {
  std::vector<Wall> walls;
  const bool stands_on_ground = StandsOnGround();
  if (stands_on_ground) walls.push_back(*ground);
  for (int axis = 0; axis < 3 && domain; ++axis) {
    if (axis != 2 || !stands_on_ground) walls.push_back({axis, 1, domain->min[axis], wall_friction});
    walls.push_back({axis, -1, domain->max[axis], wall_friction});
  }
  return walls;
}

ScenePlan PlanScene(const v1::Scene& scene, const SceneLimits& limits, Executor& executor) {
  executor.Yield();
  const YieldScope yielding(executor);
  const auto meter =
      std::make_shared<MemoryMeter>([&limits](int64_t used) { return AskForPlanning(used, limits); });
  const MeterScope metering(meter);
  SceneCheck check(limits.substeps);
  ScenePlan plan{
      .name = scene.name(), .metered_bytes = kSessionMeteredBytes, .max_substeps = limits.substeps};
  check.Label("name", scene.name());
  if (scene.has_steps()) {
    plan.steps =
        static_cast<int64_t>(check.Number("steps", static_cast<double>(scene.steps()), {0, kMaxSteps}));
  }
  plan.setting = LoadSetting(scene, check);
  plan.setting.force_fields = LoadForceFields(scene, check);
  if (!scene.robots().empty())
    check.Error(
        "robots",
        "the server opens no files. The orrery CLI reads URDF and MJCF for you; another client sends bodies "
        "and joints");

  const absl::Status refusal = LoadSolvers(scene, plan, check);
  if (check.error_count() == 0) {
    CheckFieldGroups(scene, plan.report, check);
    JoinSolvers(scene, plan);
  }
  const double probe_bytes = LoadProbes(scene, plan, check);

  // A model keeps its scene, for snapshots, and what the loaders have claimed and kept.
  const int64_t kept = static_cast<int64_t>(scene.ByteSizeLong()) + meter->used();
  plan.model_bytes += kept;
  double bytes = kSessionBytes + probe_bytes + static_cast<double>(kept);
  for (const SolverPlan& solver : plan.solvers) bytes += solver.bytes;
  // This visits every message, so it waits until the loaders have bounded their number.
  if (check.error_count() == 0) check.NoUnknownFields("", scene);

  const bool valid = check.error_count() == 0;
  if (valid) {
    plan.report.set_memory_bytes(static_cast<int64_t>(std::min(bytes, 9e18)));
    CheckSize(plan.solvers, bytes, limits, check);
    WarnOfUncoupled(scene, plan.setting, check);
    if (plan.solvers.empty()) check.Warn("", "the scene has nothing to simulate");
  }
  // Warnings are reported even beside an error, since they may hint at its cause.
  plan.report.mutable_warnings()->Add(check.warnings().begin(), check.warnings().end());
  plan.report.mutable_errors()->Add(check.errors().begin(), check.errors().end());
  if (check.error_count() == 0) return plan;
  if (!refusal.ok() && check.error_count() == 1) {
    plan.status = WithInfo(StatusWithProblems(refusal.code(), check.errors()), InfoOf(refusal));
    return plan;
  }
  if (!valid && !check.is_only_over_limits()) {
    plan.status = StatusWithProblems(absl::StatusCode::kInvalidArgument, check.errors());
    return plan;
  }
  v1::ErrorInfo info;
  const bool lacks_memory = bytes > static_cast<double>(limits.memory_bytes);
  info.set_limit(!valid ? v1::LIMIT_SUBSTEPS : lacks_memory ? limits.memory_limit : v1::LIMIT_SCENE_SIZE);
  plan.status = WithInfo(StatusWithProblems(absl::StatusCode::kResourceExhausted, check.errors()), info);
  return plan;
}

}  // namespace orrery
