#include "server/world/scene_plan.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "common/problems.h"
#include "common/text/byte_size.h"
#include "server/world/interactions.h"

namespace orrery {
namespace {

// Every solver, in step order.
constexpr std::array<Loader, 7> kLoaders = {LoadEquations, LoadPointMasses, LoadBodies, LoadLiquids,
                                            LoadMpm,       LoadGridFluid,   LoadSoft};

// A session's bookkeeping, its layout and its queue of small frames.
constexpr double kSessionBytes = 64 << 10;

Setting LoadSetting(const v1::Scene& scene, SceneCheck& check) {
  Setting setting;
  if (scene.has_dt()) setting.dt = check.Number("dt", scene.dt(), {1e-30, 1e30, "s"});
  setting.gravity = check.Vector("gravity", scene.gravity(), {-1e9, 1e9, "m/s^2"}, setting.gravity);
  if (scene.has_domain()) {
    const size_t errors = check.error_count();
    const Box box = check.Corners("domain", scene.domain().min(), scene.domain().max());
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
    const std::string cause =
        absl::StrCat("the scene needs ", FormatByteSize(bytes), " of memory, and the server's ",
                     limits.memory_flag, " is ", FormatByteSize(max_bytes));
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
  const bool stands_on_ground = ground && (!domain || ground->position >= domain->min.z);
  if (stands_on_ground) walls.push_back(*ground);
  for (int axis = 0; axis < 3 && domain; ++axis) {
    if (axis != 2 || !stands_on_ground) walls.push_back({axis, 1, domain->min[axis], wall_friction});
    walls.push_back({axis, -1, domain->max[axis], wall_friction});
  }
  return walls;
}

ScenePlan PlanScene(const v1::Scene& scene, const SceneLimits& limits, Executor& executor) {
  executor.Yield();
  SceneCheck check(limits.substeps);
  ScenePlan plan{.name = scene.name(), .max_substeps = limits.substeps};
  check.Label("name", scene.name());
  if (scene.has_steps()) {
    plan.steps =
        static_cast<int64_t>(check.Number("steps", static_cast<double>(scene.steps()), {0, kMaxSteps}));
  }
  plan.setting = LoadSetting(scene, check);
  if (!scene.robots().empty())
    check.Error("robots",
                "the server opens no files. The orrery CLI reads URDF for you; another client sends bodies "
                "and joints");

  // A session keeps its scene, for snapshots.
  double bytes = kSessionBytes + static_cast<double>(scene.ByteSizeLong());
  for (const Loader load : kLoaders) {
    for (SolverPlan& solver : load(scene, plan.setting, check)) {
      bytes += solver.bytes;
      plan.frame_bytes += static_cast<int64_t>(std::min(solver.frame_bytes, 1e17));
      plan.report.mutable_groups()->Add(solver.groups.begin(), solver.groups.end());
      if (solver.catalog) {
        plan.setting.catalog = solver.catalog;
        plan.setting.bodies = std::move(solver.bodies);
      }
      plan.solvers.push_back(std::move(solver));
    }
  }
  // This visits every message, so it waits until the loaders have bounded their number.
  if (check.error_count() == 0) check.NoUnknownFields("", scene);

  const bool valid = check.error_count() == 0;
  if (valid) {
    plan.report.set_memory_bytes(static_cast<int64_t>(std::min(bytes, 9e18)));
    CheckSize(plan.solvers, bytes, limits, check);
    WarnOfStrangers(scene, plan.setting, check);
    if (plan.solvers.empty()) check.Warn("", "the scene has nothing to simulate");
  }
  // Beside an error they may hint at its cause.
  plan.report.mutable_warnings()->Add(check.warnings().begin(), check.warnings().end());
  plan.report.mutable_errors()->Add(check.errors().begin(), check.errors().end());
  if (check.error_count() == 0) return plan;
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
