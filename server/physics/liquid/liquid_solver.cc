// The liquid's step.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/core/cell_sort.h"
#include "server/physics/core/neighbor_lists.h"
#include "server/physics/liquid/contacts.h"
#include "server/physics/liquid/density_solver.h"
#include "server/physics/liquid/kernel.h"
#include "server/physics/liquid/liquid.h"
#include "server/physics/liquid/motion.h"
#include "server/physics/liquid/readout.h"
#include "server/physics/liquid/shear.h"
#include "server/physics/liquid/substep_size.h"
#include "server/physics/liquid/surface_tension.h"

namespace orrery {
namespace liquid {
namespace {

class LiquidSolver final : public Solver {
 public:
  LiquidSolver(TankDef def, Executor& executor)
      : def_(std::move(def)),
        tank_(def_),
        particles_(FillTank(def_, tank_, executor)),
        sort_(particles_.count, kRadius),
        neighbors_(particles_.count) {
    for (size_t liquid = 0; liquid < def_.liquids.size(); ++liquid)
      groups_.push_back(readout().Describe(liquid));
    FindNeighbors(executor);
    MeasureFields(particles_, neighbors_, tank_, executor);
    motion_ = SurveyMotion(particles_, tank_, executor);
  }

  absl::Status Advance(double duration, Executor& executor) override {
    if (particles_.count == 0) return absl::OkStatus();
    executor.ForRanges(particles_.count, kStreamChunk, [&](size_t begin, size_t end) {
      std::fill_n(&particles_.impulse[begin], end - begin, 0.0f);
    });
    progress_.last_step = duration;
    for (double left = duration; left > 0;) {
      // Equal substeps for the rest of the step, planned anew after each.
      const SubstepSize size = LongestSubstep(tank_, motion_);
      if (duration / size.seconds > kMaxSubsteps) {
        return Failure(
            absl::StrFormat("%s needs substeps of %.3g s, which is more than %d of them in a step. Lower dt, "
                            "or use a larger spacing",
                            Describe(size.limit), size.seconds, kMaxSubsteps));
      }
      const double h = left / std::max(std::ceil(left / size.seconds), 1.0);
      Substep(static_cast<float>(h), executor);
      left -= h;
      motion_ = SurveyMotion(particles_, tank_, executor);
      if (!std::isfinite(motion_.fastest)) {
        return Failure(
            "a particle's speed is no longer finite. Check the scene's units, and lower "
            "vorticity_confinement");
      }
    }
    MeasureFields(particles_, neighbors_, tank_, executor);
    return absl::OkStatus();
  }

  double LargestStableSubstep() const override { return LongestSubstep(tank_, motion_).seconds; }

  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    readout().ReadArray(group, array, stride, out, executor);
  }

  std::vector<double> Diagnostics(size_t group, Executor& executor) const override {
    return readout().Diagnostics(group, executor);
  }

  void VisitState(StateVisitor visit) override {
    const auto visit_array = [&](std::string_view name, auto& buffer) {
      visit(name, std::as_writable_bytes(std::span(buffer.data(), particles_.count)));
    };
    visit("progress", std::as_writable_bytes(std::span(&progress_, 1)));
    visit("motion", std::as_writable_bytes(std::span(&motion_, 1)));
    visit_array("position", particles_.position);
    visit_array("velocity", particles_.velocity);
    visit_array("id", particles_.id);
    visit_array("support", particles_.support);
    visit_array("density", particles_.density);
    visit_array("impulse", particles_.impulse);
  }

 private:
  // Macklin and Mueller 2013, algorithm 1, with the forces applied before the density solve, which then has
  // the last word.
  void Substep(float h, Executor& executor) {
    Predict(particles_, tank_, h, executor);
    FindNeighbors(executor);
    ApplySurfaceTension(h, executor);
    ApplyViscosity(h, executor);
    ApplyContacts(h, executor);
    ApplyConfinement(h, executor);
    const DensitySolve solve = SolveDensity(particles_, neighbors_, tank_, h, executor);
    UpdateVelocities(particles_, solve.predicted, tank_, h, executor);
    ApplyWallFriction(h, executor);

    ++progress_.substeps;
    progress_.passes += solve.passes;
  }

  void FindNeighbors(Executor& executor) {
    sort_.Sort(particles_.position.data(), executor);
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
  // squared.
  void ApplyViscosity(float h, Executor& executor) {
    constexpr double kLeastSpread = 0.002;
    progress_.viscous_time += h;
    if (progress_.viscous_time * tank_.largest_viscosity < kLeastSpread) return;
    FindViscousChange(particles_, neighbors_, tank_,
                      static_cast<float>(std::exchange(progress_.viscous_time, 0)), executor);
    Kick(particles_, tank_, h, executor);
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

  absl::Status Failure(const std::string& cause) const {
    const auto name = [](std::string* out, const GroupInfo& group) {
      absl::StrAppend(out, "\"", group.name, "\"");
    };
    return absl::AbortedError(absl::StrCat("liquid ", absl::StrJoin(groups_, " or ", name), ": ", cause));
  }

  Readout readout() const { return {def_, tank_, particles_, progress_}; }

  TankDef def_;
  Tank tank_;
  Particles particles_;
  Progress progress_;
  Motion motion_;
  CellSort sort_;
  NeighborLists neighbors_;
  std::vector<GroupInfo> groups_;
};

}  // namespace
}  // namespace liquid

std::unique_ptr<Solver> MakeLiquidSolver(const TankDef& tank, Executor& executor) {
  return std::make_unique<liquid::LiquidSolver>(tank, executor);
}

}  // namespace orrery
