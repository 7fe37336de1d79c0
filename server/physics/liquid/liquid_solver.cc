// The liquid's step.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/liquid/contacts.h"
#include "server/physics/liquid/crush.h"
#include "server/physics/liquid/density_solver.h"
#include "server/physics/liquid/emission.h"
#include "server/physics/liquid/kernel.h"
#include "server/physics/liquid/liquid.h"
#include "server/physics/liquid/motion.h"
#include "server/physics/liquid/readout.h"
#include "server/physics/liquid/shear.h"
#include "server/physics/liquid/state.h"
#include "server/physics/liquid/substep_size.h"
#include "server/physics/liquid/surface_tension.h"
#include "server/physics/liquid/tuning.h"
#include "server/physics/particles/cell_sort.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery {
namespace liquid {
namespace {

class LiquidSolver final : public MatterSolver {
 public:
  LiquidSolver(TankDef def, Executor& executor)
      : def_(std::move(def)),
        tank_(def_),
        collider_set_(def_.spacing, def_.bodies),
        bodies_(def_, tank_, collider_set_),
        particles_(FillTank(def_, collider_set_, tank_, emission_, executor)),
        sort_(particles_.capacity, kRadius),
        neighbors_(particles_.capacity) {
    for (size_t liquid = 0; liquid < def_.liquids.size(); ++liquid)
      groups_.push_back(DescribeLiquid(def_, liquid, emission_[liquid]));
    FindNeighbors(executor);
    bodies_.Find(particles_, 0, executor);
    FinishStep(executor);
    motion_ = SurveyMotion(particles_, tank_, executor);
  }

  void SetColliders(std::span<Collider> colliders, Executor& /*executor*/) override {
    ORRERY_DCHECK(std::ranges::is_sorted(colliders, {}, &Collider::id));
    collider_set_.SetColliders(colliders);
  }
  double ExchangeInterval() const override { return Longest(progress_.last_step).seconds; }

  double Resolution() const override { return def_.spacing; }

  void StartStep(double duration, Executor& executor) override {
    executor.ForRanges(particles_.count, kStreamChunk, [&](size_t begin, size_t end) {
      std::fill_n(&particles_.impulse[begin], end - begin, 0.0f);
    });
    progress_.last_step = duration;
  }

  absl::Status Proceed(double duration, Executor& executor) override {
    const SubstepDriver driver{progress_.last_step, max_substeps(), "Lower dt, or use a larger spacing"};
    const auto limit = [&](const Substep& next) { return Longest(next.remaining); };
    const auto take = [&](const Substep& substep) {
      if (const std::optional<Crush> crush = TakeSubstep(substep.length, executor)) return Crushed(*crush);
      motion_ = SurveyMotion(particles_, tank_, executor);
      if (std::isfinite(motion_.fastest)) return absl::OkStatus();
      return absl::AbortedError(
          "a particle's speed is no longer finite. Check the scene's units, and lower vorticity_confinement");
    };
    const absl::Status status =
        CatchNoRoom("its contacts and drops need ", [&] { return driver.Run(duration, limit, take); });
    return status.ok() ? status : Failure(status);
  }

  void FinishStep(Executor& executor) override {
    MeasureFields(particles_, neighbors_, tank_, bodies_, executor);
  }

  MatterBounds Bounds(Executor& executor) const override {
    MatterBounds bounds =
        executor.Reduce(particles_.count, kStreamChunk, MatterBounds(), [&](size_t begin, size_t end) {
          MatterBounds part = {.speed = def_.spacing * motion_.fastest};
          for (size_t i = begin; i < end; ++i) part.box = part.box.Including(PositionOf(i));
          return part;
        });
    for (const EmittersAndSinks& emission : emission_) bounds.Add(emission.Bounds(progress_.time));
    return bounds;
  }

  void ListGrains(const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains,
                  Executor& /*executor*/) const override {
    for (uint32_t i = 0; i < particles_.count && (kinds & Grain::kDrop) != 0; ++i) {
      YieldPoint(10);
      if (!Contains(box, PositionOf(i))) continue;
      const size_t liquid = &tank_.MaterialOf(particles_.id[i]) - tank_.materials.data();
      MakeRoom(grains);
      grains.push_back(CubeOf(Grain::kDrop, PositionOf(i), def_.spacing * particles_.velocity[i].xyz(),
                              def_.spacing, def_.liquids[liquid].density, {liquid, particles_.id[i], i}));
    }
  }

  void LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, double h,
                  Executor& executor) override {
    const Vec3 margin = {0.5, 0.5, 0.5};
    for (size_t i = 0; i < grains.size(); ++i) {
      YieldPoint(10);
      Float4 &position = particles_.position[grains[i].slot], &velocity = particles_.velocity[grains[i].slot];
      velocity =
          ToFloat4(velocity.xyz() + (loads[i].jump.xyz() + h * loads[i].acceleration.xyz()) / def_.spacing,
                   velocity.w);
      const Vec3 from = position.xyz(), to = from + loads[i].shift.xyz() / def_.spacing;
      position = ToFloat4(Min(Max(to, Min(margin, from)), Max(tank_.size.xyz() - margin, from)), position.w);
    }
    motion_ = SurveyMotion(particles_, tank_, executor);
  }

  double LargestStableSubstep() const override { return ExchangeInterval(); }
  size_t Rows(size_t group, size_t /*array*/) const override { return emission_[group].count(); }
  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    readout().ReadArray(group, array, stride, out, executor);
  }

  std::vector<double> Diagnostics(size_t group, Executor& executor) const override {
    return readout().Diagnostics(group, executor);
  }

  absl::Status Check(const Assignment& assignment) const override {
    return emission_[assignment.group].Check(assignment);
  }
  void Assign(const Assignment& assignment, Executor& /*executor*/) override {
    emission_[assignment.group].Assign(assignment);
  }

  void HashState(StateHasher& hasher) const override { state_.Hash(hasher); }
  void VisitState(Archive& archive, const StepTime& now) override { state_.Visit(archive, now); }

 private:
  Vec3 PositionOf(size_t particle) const {
    return def_.domain.min + def_.spacing * particles_.position[particle].xyz();
  }

  // Emitters and the bodies that may reach the liquid within `time` count among its speeds.
  SubstepLimit Longest(double time) const {
    Motion motion = motion_;
    const auto include = [&](double speed) {
      motion.fastest = std::max(motion.fastest, speed / def_.spacing);
    };
    for (const EmittersAndSinks& emission : emission_)
      include(emission.Fastest(progress_.time, progress_.time + time));
    if (particles_.count > 0) {
      const Aabb wet = {def_.domain.min + def_.spacing * wet_.min, def_.domain.min + def_.spacing * wet_.max};
      include(collider_set_.FastestNear(wet.Grown(def_.spacing),
                                        std::min(time, LongestSubstep(tank_, motion).seconds)));
    }
    return LongestSubstep(tank_, motion);
  }

  // Macklin and Mueller 2013, algorithm 1, with the forces applied before the density solve, which then has
  // the last word. It stops half way if it finds the liquid crushed.
  std::optional<Crush> TakeSubstep(double duration, Executor& executor) {
    const auto h = static_cast<float>(duration);
    const EmissionStages stages{def_, tank_, particles_, emission_};
    stages.Steer(executor);
    Predict(particles_, tank_, h, executor);
    stages.Run(progress_.time, progress_.time + duration, collider_set_, executor);
    progress_.time += duration;
    FindNeighbors(executor);
    if (particles_.count == 0) {
      bodies_.Find(particles_, duration, executor);
      bodies_.Finish();
      return std::nullopt;
    }

    ApplySurfaceTension(h, executor);
    const double viscous_time = ApplyViscosity(h, executor);
    ApplyContacts(h, executor);
    ApplyConfinement(h, executor);

    bodies_.Find(particles_, duration, executor);
    bodies_.Separate(particles_, nullptr, executor);
    if (has_emitters_) {
      MeasureStartDensity(particles_, neighbors_, tank_, bodies_, h, executor);
      stages.FindSlack(duration, executor);
    }
    const DensitySolve solve =
        SolveDensity(particles_, neighbors_, tank_, bodies_, h, has_emitters_, executor);
    if (const std::optional<Crush> crush = SeekCrush(solve, executor)) return crush;
    bodies_.Separate(particles_, solve.predicted, executor);
    UpdateVelocities(particles_, solve.predicted, tank_, h, executor);
    bodies_.Finish();
    if (viscous_time > 0) bodies_.Drag(particles_, viscous_time);
    ApplyWallFriction(h, executor);
    stages.Steer(executor);
    ++progress_.substeps;
    progress_.passes += solve.passes;
    return std::nullopt;
  }

  // A liquid that fills its space and is squeezed has no solution, and the solve's attempts at one would set
  // it boiling. A small pocket in a large liquid does not keep the solve from converging, so that is looked
  // for from time to time.
  std::optional<Crush> SeekCrush(const DensitySolve& solve, Executor& executor) {
    const auto may_press = [](const Collider& body) { return body.is_dynamic() || body.motion.IsMoving(); };
    if (!has_emitters_ && std::ranges::none_of(collider_set_.colliders(), may_press)) return std::nullopt;
    const double calm_substep =
        std::min(progress_.last_step, LongestSubstep(tank_, {0, motion_.depth}).seconds);
    const double tolerance = std::max(tank_.tolerance, TankDef().tolerance);
    const bool has_converged = solve.passes < kTuning.max_iterations;
    const CrushLimits limits = {
        .compression = has_converged ? tolerance + kTuning.crushed_compression : tolerance,
        .yielding_compression = tolerance + kTuning.crushed_compression,
        .load = kTuning.crushing_load / (calm_substep * calm_substep)};
    const bool is_overloaded =
        bodies_.FindPressers(particles_, [](uint32_t) { return true; }).load > limits.load;
    if (has_converged && !is_overloaded && progress_.substeps % kTuning.crush_interval != 0)
      return std::nullopt;
    MeasureDensity(particles_, neighbors_, tank_, bodies_, executor);
    return FindCrush(particles_, neighbors_, bodies_, limits, executor);
  }

  // With no body to blame, it names the nearest emitter.
  absl::Status Crushed(const Crush& crush) const {
    std::string name = "the body that presses on it";
    double least = HUGE_VAL;
    for (size_t liquid = 0; liquid < emission_.size(); ++liquid) {
      for (const Opening& opening : emission_[liquid].FlowingOpenings()) {
        const double distance = Norm(def_.domain.min + def_.spacing * crush.center - opening.def->position);
        if (distance >= least) continue;
        least = distance;
        name = absl::StrCat("liquids[", liquid, "].emitters[", opening.number, "]");
      }
    }
    if (crush.body) name = DescribeBody(def_, collider_set_.colliders()[*crush.body].id);
    return absl::AbortedError(
        "it is closed in with no free surface, and is being crushed. Give it an opening, or stop " + name);
  }

  void FindNeighbors(Executor& executor) {
    ORRERY_DCHECK(particles_.count <= particles_.capacity);
    sort_.Resize(particles_.count);
    neighbors_.Resize(particles_.count);
    sort_.Sort(particles_.position.data(), executor);
    wet_ = particles_.count > 0 ? sort_.bounds() : Aabb();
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
    progress_.viscous_time += h;
    if (progress_.viscous_time * tank_.largest_viscosity < kTuning.least_diffusion_number) return 0;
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

  Readout readout() const { return {def_, tank_, particles_, progress_, emission_}; }

  TankDef def_;
  const bool has_emitters_ = std::ranges::any_of(
      def_.liquids, [](const LiquidDef& liquid) { return !liquid.emission.emitters.empty(); });
  Tank tank_;
  ColliderSet collider_set_;
  BodyContacts bodies_;
  std::vector<EmittersAndSinks> emission_;  // of each liquid
  Particles particles_;
  Progress progress_;
  Motion motion_;
  Aabb wet_;  // holds the particles, as they were last sorted
  CellSort sort_;
  NeighborLists neighbors_;
  std::vector<GroupInfo> groups_;
  const State state_{def_, tank_, particles_, progress_, motion_, wet_, emission_};
};

}  // namespace
}  // namespace liquid

std::unique_ptr<MatterSolver> MakeLiquidSolver(const TankDef& tank, Executor& executor) {
  return std::make_unique<liquid::LiquidSolver>(tank, executor);
}

}  // namespace orrery
