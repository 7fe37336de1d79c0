// The liquid's step.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/core/cell_sort.h"
#include "server/physics/core/memory_meter.h"
#include "server/physics/core/neighbor_lists.h"
#include "server/physics/liquid/contacts.h"
#include "server/physics/liquid/density_solver.h"
#include "server/physics/liquid/kernel.h"
#include "server/physics/liquid/liquid.h"
#include "server/physics/liquid/motion.h"
#include "server/physics/liquid/plumbing.h"
#include "server/physics/liquid/readout.h"
#include "server/physics/liquid/shear.h"
#include "server/physics/liquid/substep_size.h"
#include "server/physics/liquid/surface_tension.h"

namespace orrery {
namespace liquid {
namespace {

class LiquidSolver final : public CoupledSolver {
 public:
  LiquidSolver(TankDef def, Executor& executor)
      : def_(std::move(def)),
        tank_(def_),
        scenery_(def_.spacing, def_.bodies),
        bodies_(def_, tank_, scenery_),
        particles_(FillTank(def_, scenery_, tank_, traffic_, executor)),
        sort_(particles_.capacity, kRadius),
        neighbors_(particles_.capacity) {
    for (size_t liquid = 0; liquid < def_.liquids.size(); ++liquid)
      groups_.push_back(readout().Describe(liquid));
    FindNeighbors(executor);
    bodies_.Find(particles_, 0, executor);
    FinishStep(executor);
    motion_ = SurveyMotion(particles_, tank_, executor);
  }

  void Meet(std::span<Collider> colliders, Executor& /*executor*/) override { scenery_.Meet(colliders); }
  double ExchangeInterval() const override { return Longest(progress_.last_step).seconds; }

  double Grain() const override { return def_.spacing; }

  void StartStep(double duration, Executor& executor) override {
    executor.ForRanges(particles_.count, kStreamChunk, [&](size_t begin, size_t end) {
      std::fill_n(&particles_.impulse[begin], end - begin, 0.0f);
    });
    progress_.last_step = duration;
  }

  absl::Status Proceed(double duration, Executor& executor) override {
    for (double left = duration; left > 0;) {
      // Equal substeps for the rest of the time, planned anew after each.
      const SubstepSize size = Longest(left);
      if (progress_.last_step / size.seconds > static_cast<double>(max_substeps())) {
        return Failure(TooManySubsteps(
            absl::StrFormat("%s needs substeps of %.3g s, which is %s. Lower dt, or use a larger spacing",
                            Describe(size.limit), size.seconds, MoreSubstepsThan(max_substeps()))));
      }
      const double h = EqualPart(left, size.seconds);
      const absl::Status status = CatchNoRoom("its contacts and drops need ", [&] {
        Substep(h, executor);
        return absl::OkStatus();
      });
      if (!status.ok()) return Failure(status);
      left -= h;

      motion_ = SurveyMotion(particles_, tank_, executor);
      if (!std::isfinite(motion_.fastest)) {
        return Failure(
            absl::AbortedError("a particle's speed is no longer finite. Check the scene's units, and lower "
                               "vorticity_confinement"));
      }
    }
    return absl::OkStatus();
  }

  void FinishStep(Executor& executor) override {
    MeasureFields(particles_, neighbors_, tank_, bodies_, executor);
  }

  double LargestStableSubstep() const override { return ExchangeInterval(); }
  size_t Rows(size_t group, size_t /*array*/) const override { return traffic_[group].count(); }
  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    readout().ReadArray(group, array, stride, out, executor);
  }

  std::vector<double> Diagnostics(size_t group, Executor& executor) const override {
    return readout().Diagnostics(group, executor);
  }

  absl::Status Check(const Assignment& assignment) const override {
    return traffic_[assignment.group].Check(assignment);
  }
  void Assign(const Assignment& assignment, Executor& /*executor*/) override {
    traffic_[assignment.group].Assign(assignment);
  }

  void VisitState(Archive& archive, double time, Executor& /*executor*/) override {
    archive.Value("progress", progress_);
    archive.Require(AreSane(progress_.substeps, progress_.passes) && IsAbout(progress_.time, time) &&
                        IsWithin(progress_.last_step, 0, time) &&
                        IsWithin(progress_.viscous_time, 0, 2 * time),
                    "progress");
    archive.Value("motion", motion_);
    archive.Require(AreSane(motion_.fastest, motion_.depth) && motion_.fastest >= 0 && motion_.depth >= 0,
                    "motion");
    archive.Value("wet", wet_);
    archive.Require(AreSane(wet_.min, wet_.max), "wet");
    for (Traffic& traffic : traffic_) traffic.VisitState(archive);
    particles_.VisitState(archive, tank_, traffic_, motion_.fastest);
  }

 private:
  // Emitters and the bodies that may reach the liquid within `time` count among its speeds.
  SubstepSize Longest(double time) const {
    Motion motion = motion_;
    const auto include = [&](double speed) {
      motion.fastest = std::max(motion.fastest, speed / def_.spacing);
    };
    for (const Traffic& traffic : traffic_) include(traffic.Fastest(progress_.time, progress_.time + time));
    if (particles_.count > 0) {
      const Box wet = {def_.domain.min + def_.spacing * wet_.min, def_.domain.min + def_.spacing * wet_.max};
      include(scenery_.FastestNear(wet.Grown(def_.spacing),
                                   std::min(time, LongestSubstep(tank_, motion).seconds)));
    }
    return LongestSubstep(tank_, motion);
  }

  // Macklin and Mueller 2013, algorithm 1, with the forces applied before the density solve, which then has
  // the last word.
  void Substep(double duration, Executor& executor) {
    const auto h = static_cast<float>(duration);
    const Plumbing plumbing{def_, tank_, particles_, traffic_};
    plumbing.Steer(executor);
    Predict(particles_, tank_, h, executor);
    plumbing.Run(progress_.time, progress_.time + duration, scenery_, executor);
    progress_.time += duration;
    FindNeighbors(executor);
    if (particles_.count == 0) {
      bodies_.Find(particles_, duration, executor);
      return bodies_.Finish();
    }

    ApplySurfaceTension(h, executor);
    const double viscous_time = ApplyViscosity(h, executor);
    ApplyContacts(h, executor);
    ApplyConfinement(h, executor);

    bodies_.Find(particles_, duration, executor);
    bodies_.Separate(particles_, nullptr, executor);
    const DensitySolve solve = SolveDensity(particles_, neighbors_, tank_, bodies_, h, executor);
    plumbing.Cushion(solve.predicted, duration, executor);
    bodies_.Separate(particles_, solve.predicted, executor);
    UpdateVelocities(particles_, solve.predicted, tank_, h, executor);
    bodies_.Finish();
    if (viscous_time > 0) bodies_.Drag(particles_, viscous_time);
    ApplyWallFriction(h, executor);
    ++progress_.substeps;
    progress_.passes += solve.passes;
  }

  void FindNeighbors(Executor& executor) {
    sort_.Resize(particles_.count);
    neighbors_.Resize(particles_.count);
    sort_.Sort(particles_.position.data(), executor);
    wet_ = particles_.count > 0 ? sort_.bounds() : Box();
    particles_.Reorder(sort_.order(), executor);
    neighbors_.Build(particles_.position.data(), sort_, executor);
  }

  bool AnyLiquidHas(double Material::*property) const {
    return std::ranges::any_of(tank_.materials,
                               [&](const Material& material) { return material.*property > 0; });
  }

  void ApplySurfaceTension(float h, Executor& executor) {
    if (!AnyLiquidHas(&Material::surface_tension)) return;
    FindSurfaceTensionChange(particles_, sort_, neighbors_, tank_, h, executor);
    Kick(particles_, tank_, h, executor);
  }

  // Water's viscosity does next to nothing in one substep, so it is saved up until it has spread this far,
  // squared. Returns the time for which it was applied.
  double ApplyViscosity(float h, Executor& executor) {
    constexpr double kLeastSpread = 0.002;
    progress_.viscous_time += h;
    if (progress_.viscous_time * tank_.largest_viscosity < kLeastSpread) return 0;
    FindViscousChange(particles_, neighbors_, tank_, static_cast<float>(progress_.viscous_time), executor);
    Kick(particles_, tank_, h, executor);
    return std::exchange(progress_.viscous_time, 0);
  }

  void ApplyContacts(float h, Executor& executor) {
    if (Norm(tank_.gravity) == 0) return;
    FindContactChange(particles_, neighbors_, tank_, h, executor);
    Kick(particles_, tank_, h, executor);
  }

  void ApplyWallFriction(float h, Executor& executor) {
    if (tank_.wall_friction == 0) return;
    FindFrictionChange(particles_, neighbors_, tank_, h, executor);
    Kick(particles_, tank_, h, executor);
  }

  void ApplyConfinement(float h, Executor& executor) {
    if (!AnyLiquidHas(&Material::vorticity_confinement)) return;
    FindConfinementChange(particles_, neighbors_, tank_, h, executor);
    Kick(particles_, tank_, h, executor);
  }

  absl::Status Failure(const absl::Status& cause) const {
    const auto name = [](std::string* out, const GroupInfo& group) {
      absl::StrAppend(out, "\"", group.name, "\"");
    };
    return Prefixed(absl::StrCat("liquid ", absl::StrJoin(groups_, " or ", name), ": "), cause);
  }

  Readout readout() const { return {def_, tank_, particles_, progress_, traffic_}; }

  TankDef def_;
  Tank tank_;
  Scenery scenery_;
  BodyContacts bodies_;
  std::vector<Traffic> traffic_;  // of each liquid
  Particles particles_;
  Progress progress_;
  Motion motion_;
  Box wet_;  // holds the particles, as they were last sorted
  CellSort sort_;
  NeighborLists neighbors_;
  std::vector<GroupInfo> groups_;
};

}  // namespace
}  // namespace liquid

std::unique_ptr<CoupledSolver> MakeLiquidSolver(const TankDef& tank, Executor& executor) {
  return std::make_unique<liquid::LiquidSolver>(tank, executor);
}

}  // namespace orrery
