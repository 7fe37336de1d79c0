// The step of MLS-MPM (Hu et al. 2018).
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/mpm/footprint.h"
#include "server/physics/mpm/mpm.h"
#include "server/physics/mpm/readout.h"
#include "server/physics/mpm/rebin.h"
#include "server/physics/mpm/transfer.h"

namespace orrery::mpm {
namespace {

class MpmSolver final : public Solver {
 public:
  MpmSolver(MpmDef def, double planned_bytes, Executor& executor)
      : def_(std::move(def)),
        space_(def_),
        materials_(def_.materials.begin(), def_.materials.end()),
        planned_bytes_(planned_bytes),
        particles_(FillParticles(def_, space_, executor)),
        survey_(SurveyAtStart(def_, materials_)) {
    for (size_t i = 0; i < materials_.size(); ++i)
      groups_.push_back(readout().Describe(i, def_.materials[i].name));
    FitGrid(Topology(particles_.bins, executor), executor);
  }

  // Each transfer ends one substep and starts the next, so that one is sized from what the last transfer saw.
  absl::Status Advance(double duration, Executor& executor) override {
    double ending = 0;
    for (double left = duration;; left -= ending) {
      const SubstepSize size = LongestSubstep(space_, materials_, survey_);
      if (!(duration / size.seconds <= kMaxSubsteps)) {
        return Failure(
            absl::StrFormat("%s needs substeps of %.3g s, which is more than %d of them in a step. Lower dt, "
                            "or use a larger cell_size",
                            size.Cause(def_), size.seconds, kMaxSubsteps));
      }
      const double starting = left / std::max(std::ceil(left / size.seconds), 1.0);
      survey_ = Run({space_, materials_, particles_, grid_, walls_, ending, starting}, executor);
      if (starting == 0) return absl::OkStatus();

      const double fastest = grid_.Update(particles_.bins, materials_, space_, starting, executor);
      if (!std::isfinite(fastest)) return Failure("a speed is no longer finite. Check the scene's units");
      walls_.Apply(space_, starting, grid_, executor);
      if (survey_.reach + starting * fastest / space_.shortest_side > kTileReach - 0.01) {
        if (absl::Status status = Rebin(executor); !status.ok()) return status;
      }
      ending = starting;
      ++substeps_;
    }
  }

  void SetMemorySource(const MemorySource& source) override { memory_source_ = source; }

  double LargestStableSubstep() const override { return LongestSubstep(space_, materials_, survey_).seconds; }

  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    readout().ReadArray(group, array, stride, out, executor);
  }

  std::vector<double> Diagnostics(size_t group, Executor& executor) const override {
    return readout().Diagnostics(group, executor);
  }

  void VisitState(StateVisitor visit) override {
    visit("substeps", std::as_writable_bytes(std::span(&substeps_, 1)));
    visit("survey", std::as_writable_bytes(std::span(&survey_, 1)));
    visit("bins", std::as_writable_bytes(std::span(particles_.bins)));
    visit("state", std::as_writable_bytes(std::span(particles_.state.data(), particles_.packets)));
    visit("motion", std::as_writable_bytes(std::span(particles_.motion.data(), particles_.packets)));
  }

 private:
  // Scattered particles have a tile each, so they can need far more memory than they did together.
  absl::Status Rebin(Executor& executor) {
    Rebinning rebinning(particles_, executor);
    Topology topology(rebinning.bins(), executor);
    const double extra =
        Footprint(static_cast<double>(rebinning.packets()), static_cast<double>(rebinning.bins().size()),
                  static_cast<double>(topology.blocks.size())) -
        planned_bytes_;
    if (extra > 0 && memory_source_) {
      if (const absl::Status status = memory_source_(static_cast<int64_t>(extra)); !status.ok())
        return Failure(absl::StrCat("the particles have scattered so far that the grid needs ",
                                    status.message(), ". Use a larger cell_size or a smaller domain"));
    }
    rebinning.Apply(particles_, executor);
    FitGrid(std::move(topology), executor);
    return absl::OkStatus();
  }

  void FitGrid(Topology topology, Executor& executor) {
    grid_.Reshape(std::move(topology), executor);
    walls_ = Walls(particles_.bins, grid_.topology, space_, executor);
  }

  absl::Status Failure(const std::string& cause) const {
    const auto name = [](std::string* out, const GroupInfo& group) {
      absl::StrAppend(out, "\"", group.name, "\"");
    };
    return absl::AbortedError(absl::StrCat("mpm of ", absl::StrJoin(groups_, " and ", name), ": ", cause));
  }

  Readout readout() const { return {space_, materials_, particles_, substeps_}; }

  MpmDef def_;
  Space space_;
  std::vector<Material> materials_;
  double planned_bytes_;
  MemorySource memory_source_;
  Particles particles_;
  Survey survey_;
  int64_t substeps_ = 0;
  Grid grid_;
  Walls walls_;
  std::vector<GroupInfo> groups_;
};

}  // namespace

std::unique_ptr<Solver> MakeMpmSolver(const MpmDef& def, double planned_bytes, Executor& executor) {
  return std::make_unique<MpmSolver>(def, planned_bytes, executor);
}

}  // namespace orrery::mpm
