// The step of MLS-MPM (Hu et al. 2018).
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/base/check.h"
#include "server/physics/mpm/body_contacts.h"
#include "server/physics/mpm/emission.h"
#include "server/physics/mpm/footprint.h"
#include "server/physics/mpm/mpm.h"
#include "server/physics/mpm/readout.h"
#include "server/physics/mpm/rebin.h"
#include "server/physics/mpm/state.h"
#include "server/physics/mpm/transfer.h"
#include "server/physics/mpm/tuning.h"

namespace orrery::mpm {
namespace {

class MpmSolver final : public MatterSolver {
 public:
  MpmSolver(MpmDef def, double planned_bytes, Executor& executor)
      : def_(std::move(def)),
        space_(def_),
        materials_(def_.materials.begin(), def_.materials.end()),
        planned_bytes_(planned_bytes),
        collider_set_(space_.spacing, def_.bodies),
        bodies_(space_, materials_, collider_set_),
        particles_(FillParticles(def_, space_, collider_set_, executor)),
        survey_(SurveyAtStart(def_, materials_)) {
    std::vector<uint32_t> counts(materials_.size());
    for (const Bin& bin : particles_.bins) counts[bin.material] += bin.count;
    for (size_t i = 0; i < materials_.size(); ++i) {
      emission_.emplace_back(def_.materials[i].emission, space_.spacing, counts[i], UINT32_MAX);
      const auto& model = def_.materials[i].model;
      groups_.push_back(readout().Describe(i, def_.materials[i].name));
      groups_.back().is_liquid =
          std::holds_alternative<WaterDef>(model) || std::holds_alternative<ViscousDef>(model);
    }
    FitGrid(Topology(particles_.bins, executor), executor);
  }

  void SetColliders(std::span<Collider> colliders, Executor& /*executor*/) override {
    collider_set_.SetColliders(colliders);
  }

  // Each exchange costs about one more substep.
  double ExchangeInterval() const override {
    const double substep = Longest().seconds;
    return std::clamp(1.0 / 240, substep, 8 * substep);
  }

  double Resolution() const override { return space_.spacing; }

  void StartStep(double duration, Executor& /*executor*/) override {
    step_ = duration;
    bodies_.Forget();
  }

  absl::Status Proceed(double duration, Executor& executor) override {
    const absl::Status status = CatchNoRoom("its particles and their contacts need ",
                                            [&] { return SimulateWithEmitters(duration, executor); });
    return status.ok() ? status : Failure(status);
  }

  void SetMemorySource(const MemorySource& source) override { memory_source_ = source; }

  double LargestStableSubstep() const override { return Longest().seconds; }
  size_t Rows(size_t group, size_t /*array*/) const override { return emission_[group].count(); }

  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    ORRERY_DCHECK(group < Groups().size() &&
                  (array < Groups()[group].arrays.size() || array == kPlacesInDomain));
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

  void HashState(StateHasher& hasher) const override {
    for (const EmittersAndSinks& emission : emission_) emission.HashState(hasher);
    hasher.AddValue(progress_);
    hasher.AddValue(survey_);
    hasher.Add(particles_.bins);
    hasher.Add(particles_.state.First(particles_.packets));
    hasher.Add(particles_.motion.First(particles_.packets));
  }

  void VisitState(Archive& archive, const StepTime& now) override {
    for (size_t material = 0; material < emission_.size(); ++material) {
      archive.EnterGroup(groups_[material].name);
      emission_[material].VisitState(archive);
    }
    archive.EnterGroup(groups_[0].name);
    archive.Value("substeps", "", progress_.substeps);
    archive.Value("max_speed", "m/s", survey_.fastest);
    archive.Value("max_square_wave_speed", "m^2/s^2", survey_.sound2);
    archive.Require(IsSane(progress_.substeps), "substeps");
    archive.Require(survey_.fastest >= 0 && survey_.sound2 >= 0, "max_speed");

    const bool has_caches = archive.HasCaches("mpm 1");
    if (has_caches) {
      archive.Value("time", kCache, progress_.time);
      archive.Value("stiffest", kCache, survey_.stiffest);
      archive.Value("reach", kCache, survey_.reach);
      archive.Require(IsAbout(progress_.time, now.time), "~time");
      archive.Require(survey_.stiffest < materials_.size() && IsWithin(survey_.reach, 0, kTileReach),
                      "~reach");
    } else if (archive.is_loading()) {
      progress_.time = now.time;
      survey_.reach = kHomeReach;
    }
    VisitParticles(archive, has_caches, def_, space_, emission_, particles_, [&] {
      Topology topology(particles_.bins, archive.executor());
      if (const absl::Status status = Ask(particles_.packets, particles_.bins, topology); !status.ok())
        throw NoRoom(status);
      FitGrid(std::move(topology), archive.executor());
    });
  }

 private:
  struct Progress {
    double time = 0;
    int64_t substeps = 0;
  };

  // Of the bodies that may reach a tile soon.
  double BodySpeed() const {
    return particles_.bins.empty() ? 0 : collider_set_.FastestNear(extent_, 1.0 / 60);
  }

  SubstepLimit Longest() const {
    Survey survey = survey_;
    survey.Add({.fastest = BodySpeed()});
    return LongestSubstep(def_, space_, materials_, survey);
  }

  SubstepDriver Driver() const { return {step_, max_substeps(), "Lower dt, or use a larger cell_size"}; }

  // Emitters and sinks act between spans of substeps: often enough for each layer of an emitter, and for a
  // sink that is one cell thick.
  absl::Status SimulateWithEmitters(double duration, Executor& executor) {
    if (std::ranges::all_of(emission_, &EmittersAndSinks::is_empty)) return Simulate(duration, executor);
    double fastest = 0;
    const auto limit = [&](const Substep& next) {
      fastest = 0;
      for (const EmittersAndSinks& emission : emission_)
        fastest = std::max(fastest, emission.Fastest(progress_.time, progress_.time + next.remaining));
      const double for_layers = space_.spacing / fastest;
      const double for_sinks =
          space_.shortest_side / (survey_.fastest + std::sqrt(Norm(space_.gravity) * space_.shortest_side));
      return SubstepLimit{
          .seconds = std::max(std::min(for_layers, for_sinks), step_ / static_cast<double>(max_substeps())),
          .cause = "an emitter's speed",
          .sustained = for_layers};
    };
    return Driver().Run(duration, limit, [&](const Substep& span) {
      const double from = progress_.time;
      absl::Status status = Simulate(span.length, executor);
      if (status.ok()) EmitAndRemove(from, fastest, executor);
      return status;
    });
  }

  void EmitAndRemove(double since, double emitter_speed, Executor& executor) {
    collider_set_.Place(0);
    std::optional<Topology> topology;
    const auto make_room = [&](const Particles& next) {
      topology.emplace(next.bins, executor);
      if (const absl::Status status = Ask(next.packets, next.bins, *topology); !status.ok())
        throw NoRoom(status);
    };
    if (!RunEmittersAndSinks(since, progress_.time, space_, collider_set_, grid_, emission_, particles_,
                             make_room, executor))
      return;
    for (uint32_t i = 0; i < emission_.size(); ++i)
      survey_.Add(emission_[i].count() > 0 ? SurveyAtRest(materials_, i) : Survey());
    survey_.Add({.fastest = emitter_speed});
    FitGrid(*std::move(topology), executor);
  }

  // One pass over the particles gathers the end of one substep from the grid, and scatters the start of the
  // next. So a substep is sized from what the pass before it saw, and one more pass ends the last substep.
  absl::Status Simulate(double duration, Executor& executor) {
    progress_.time += duration;
    const auto transfer = [&](double ending, double starting) {
      const bool evens_volumes = ending > 0 && progress_.substeps % kTuning.volume_averaging_period == 0;
      survey_ =
          Run({space_, materials_, particles_, grid_, walls_, emission_, ending, starting, evens_volumes},
              executor);
    };
    const auto limit = [&](const Substep& /*next*/) { return Longest(); };
    return Driver().Run(duration, limit, [&](const Substep& substep) {
      transfer(substep.previous, substep.length);
      if (absl::Status status = UpdateGrid(substep.length, executor); !status.ok()) return status;
      ++progress_.substeps;
      if (substep.is_last()) transfer(substep.length, 0);
      return absl::OkStatus();
    });
  }

  absl::Status UpdateGrid(double h, Executor& executor) {
    double fastest = grid_.Update(particles_.bins, materials_, space_, h, executor);
    if (!std::isfinite(fastest))
      return absl::AbortedError("a speed is no longer finite. Check the scene's units");
    if (!collider_set_.colliders().empty()) {
      const double of_bodies = BodySpeed();
      bodies_.Apply(h, 1.5 * std::min(fastest, 2 * survey_.fastest + 0.01 * space_.spacing / h) + of_bodies,
                    particles_, grid_, executor);
      fastest += of_bodies + 0.1 * space_.shortest_side / h;
    }
    walls_.Apply(space_, h, grid_, executor);
    const bool may_leave_tile = survey_.reach + h * fastest / space_.shortest_side > kTileReach - 0.01;
    return may_leave_tile ? Rebin(executor) : absl::OkStatus();
  }

  // Scattered particles have a tile each, so they can need far more memory than they did together.
  absl::Status Ask(size_t packets, const std::vector<Bin>& bins, const Topology& topology) const {
    const double extra = Footprint(static_cast<double>(packets), static_cast<double>(bins.size()),
                                   static_cast<double>(topology.blocks.size())) -
                         planned_bytes_;
    return extra > 0 && memory_source_ ? memory_source_(static_cast<int64_t>(extra)) : absl::OkStatus();
  }

  // The same, with the solver's own words for a refusal.
  absl::Status Claim(size_t packets, const std::vector<Bin>& bins, const Topology& topology) const {
    const absl::Status status = Ask(packets, bins, topology);
    return status.ok()
               ? status
               : Reworded(status,
                          absl::StrCat("the particles have scattered so far that the grid needs ",
                                       status.message(), ". Use a larger cell_size or a smaller domain"));
  }

  absl::Status Rebin(Executor& executor) {
    Rebinning rebinning(particles_, executor);
    Topology topology(rebinning.bins(), executor);
    if (absl::Status status = Claim(rebinning.packets(), rebinning.bins(), topology); !status.ok())
      return status;
    rebinning.Apply(particles_, executor);
    FitGrid(std::move(topology), executor);
    return absl::OkStatus();
  }

  void FitGrid(Topology topology, Executor& executor) {
    grid_.Reshape(std::move(topology), executor);
    walls_ = Walls(particles_.bins, grid_.topology, space_, executor);
    bodies_.Forget();
    extent_ = {space_.box.max, space_.box.min};
    for (const Bin& bin : particles_.bins) extent_ = extent_.Including(space_.Center(bin.tile));
    extent_ = extent_.Grown(kTileReach * std::max({space_.cell.x, space_.cell.y, space_.cell.z}));
  }

  absl::Status Failure(const absl::Status& cause) const {
    const auto name = [](std::string* out, const GroupInfo& group) {
      absl::StrAppend(out, "\"", group.name, "\"");
    };
    return Prefixed(absl::StrCat("mpm of ", absl::StrJoin(groups_, " and ", name), ": "), cause);
  }

  Readout readout() const { return {space_, materials_, particles_, progress_.substeps, emission_}; }

  MpmDef def_;
  Space space_;
  std::vector<Material> materials_;
  double planned_bytes_;
  MemorySource memory_source_;
  ColliderSet collider_set_;
  BodyContacts bodies_;
  Particles particles_;
  std::vector<EmittersAndSinks> emission_;  // of each material
  Aabb extent_;                             // of the tiles
  Survey survey_;
  Progress progress_;
  double step_ = 0;  // s
  Grid grid_;
  Walls walls_;
  std::vector<GroupInfo> groups_;
};

}  // namespace

std::unique_ptr<Solver> MakeMpmSolver(const MpmDef& def, double planned_bytes, Executor& executor) {
  return std::make_unique<MpmSolver>(def, planned_bytes, executor);
}

}  // namespace orrery::mpm
