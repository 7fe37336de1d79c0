// The solver of the material point method: its state, and when it lays its grid. See lagrangian_step.h.
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/base/check.h"
#include "server/physics/mpm/emission.h"
#include "server/physics/mpm/footprint.h"
#include "server/physics/mpm/grains.h"
#include "server/physics/mpm/implicit_step.h"
#include "server/physics/mpm/mpm.h"
#include "server/physics/mpm/readout.h"
#include "server/physics/mpm/rebin.h"
#include "server/physics/mpm/state.h"
#include "server/physics/mpm/thin_walls.h"
#include "server/physics/mpm/tuning.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/particles/material_group.h"

namespace orrery::mpm {
namespace {

class MpmSolver final : public MatterSolver, public SheetConsumer {
 public:
  MpmSolver(MpmDef def, double planned_bytes, Executor& executor)
      : def_(std::move(def)),
        space_(def_),
        materials_(def_.materials.begin(), def_.materials.end()),
        planned_bytes_(planned_bytes),
        collider_set_(space_.spacing, def_.bodies),
        pieces_(def_, collider_set_),
        particles_(FillParticles(def_, space_, pieces_, collider_set_, executor)),
        survey_(SurveyAtStart(def_, materials_)) {
    std::vector<uint32_t> counts(materials_.size());
    for (const Bin& bin : particles_.bins) counts[bin.material] += bin.count;
    for (size_t i = 0; i < materials_.size(); ++i) {
      emission_.emplace_back(def_.materials[i].emission, space_.spacing, counts[i], UINT32_MAX);
      groups_.push_back(DescribeMaterial(def_.materials[i].name, materials_[i].phase == Phase::kLiquid,
                                         space_.spacing, emission_[i]));
    }
    FindExtent();
  }

  void SetColliders(std::span<Collider> colliders, Executor& /*executor*/) override {
    collider_set_.SetColliders(colliders);
  }

  double ExchangeInterval() const override { return std::max(1.0 / 240, Longest().seconds); }

  double Resolution() const override { return space_.spacing; }

  void StartStep(double duration, Executor& /*executor*/) override {
    step_ = duration;
    substeps_at_step_ = progress_.substeps;
  }

  absl::Status Proceed(double duration, Executor& executor) override {
    absl::Status status;
    lagrangian_.SetLoaded(has_loads_ ? duration : 0);
    executor.WithWorkerPool(pool_size_, [&] {
      status = CatchNoRoom("its particles and their contacts need ",
                           [&] { return SimulateWithEmitters(duration, executor); });
    });
    if (std::exchange(has_loads_, false)) ClearLoads(particles_, executor);
    return status.ok() ? status : Failure(status);
  }

  MatterBounds Bounds(Executor& executor) const override {
    MatterBounds bounds = {BoundsOfParticles(space_, particles_, executor),
                           std::numbers::sqrt3 * survey_.fastest};
    for (const EmittersAndSinks& emission : emission_) bounds.Add(emission.Bounds(progress_.time));
    return bounds;
  }

  void ListGrains(const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains,
                  Executor& /*executor*/) const override {
    mpm::ListGrains(space_, materials_, particles_, box, kinds, grains);
  }

  void LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, double /*h*/,
                  Executor& /*executor*/) override {
    survey_.Add({.fastest = mpm::LoadGrains(grains, loads, particles_)});
    has_loads_ |= !grains.empty();
  }

  void SetSheets(DeformableBoundary* sheets) override { lagrangian_.sheets().SetSheets(sheets); }
  double LongestAmongSheets() const override { return 1.0 / 60; }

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
    hasher.AddValue(std::array{survey_.fastest, survey_.sound2, double{survey_.reach}});
    lagrangian_.sheets().HashState(hasher);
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

    const bool has_caches = archive.HasCaches("mpm 2");
    if (has_caches) {
      archive.Value("time", kCache, progress_.time);
      archive.Value("stiffest", kCache, survey_.stiffest);
      archive.Value("reach", kCache, survey_.reach);
      archive.Value("implicit_step", kCache, progress_.implicit_step);
      archive.Value("next_implicit_try", kCache, progress_.next_implicit_try);
      lagrangian_.sheets().VisitCaches(archive);
      archive.Require(IsAbout(progress_.time, now.time), "~time");
      archive.Require(progress_.implicit_step >= 0, "~implicit_step");
      archive.Require(survey_.stiffest < materials_.size() && IsWithin(survey_.reach, 0, kFarthestReach),
                      "~reach");
    } else if (archive.is_loading()) {
      progress_.time = now.time;
      survey_.reach = kHomeReach;
    }
    VisitParticles(archive, has_caches, def_, space_, pieces_, emission_, particles_, [&] {
      if (const absl::Status status = Ask(particles_, Topology(particles_.bins, archive.executor()));
          !status.ok())
        throw NoRoom(status);
      FindExtent();
    });
  }

 private:
  struct Progress {
    double time = 0;
    int64_t substeps = 0;
    double implicit_step = 0;       // The longest that may be tried, s. With 0, any.
    int64_t next_implicit_try = 0;  // None is tried before so many substeps.
  };

  // Of the bodies that may reach a tile soon.
  double BodySpeed() const {
    return particles_.bins.empty() ? 0 : collider_set_.FastestNear(extent_, 1.0 / 60);
  }

  SubstepLimit Longest() const {
    Survey survey = survey_;
    survey.Add({.fastest = BodySpeed()});
    return LongestSubstep(def_, space_, survey);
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
    const auto make_room = [&](const Particles& next) {
      if (const absl::Status status = Ask(next, Topology(next.bins, executor)); !status.ok())
        throw NoRoom(status);
    };
    if (!RunEmittersAndSinks(since, progress_.time, space_, pieces_, collider_set_, grid_, emission_,
                             particles_, make_room, executor))
      return;
    for (uint32_t i = 0; i < emission_.size(); ++i)
      survey_.Add(emission_[i].count() > 0 ? SurveyAtRest(materials_, i) : Survey());
    survey_.Add({.fastest = emitter_speed});
    FindExtent();
  }

  // An implicit step may come at any time, so the limit on substeps is for those that are really taken.
  absl::Status Simulate(double duration, Executor& executor) {
    progress_.time += duration;
    const auto limit = [&](const Substep& /*next*/) {
      SubstepLimit longest = Longest();
      if (longest.group.empty() || progress_.substeps - substeps_at_step_ >= max_substeps()) return longest;
      longest.sustained = longest.seconds * kMostImplicitGain;
      return longest;
    };
    return Driver().Run(duration, limit, [&](Substep& substep) {
      const absl::Status status = Take(substep, executor);
      if (!status.ok() || std::isfinite(survey_.fastest)) return status;
      return absl::AbortedError("a speed is no longer finite. Check the scene's units");
    });
  }

  absl::Status Take(Substep& substep, Executor& executor) {
    ++progress_.substeps;
    while (!lagrangian_.is_laid()) {
      if (absl::Status status = Lay(substep.remaining, executor); !status.ok()) return status;
      const double implicit = ImplicitLength(substep);
      if (implicit == 0) break;
      if (TryImplicit(implicit, substep.length, executor)) {
        substep.length = implicit;
        survey_ = lagrangian_.Finish(executor);
        return absl::OkStatus();
      }
      lagrangian_.Drop();
    }
    // A substep is sized from what the one before it saw.
    const Survey survey = lagrangian_.Substep(substep.length, executor);
    survey_.sound2 = survey.sound2;
    survey_.stiffest = survey.stiffest;
    if (substep.is_last() || lagrangian_.IsWorn(body_speed_)) survey_ = lagrangian_.Finish(executor);
    return absl::OkStatus();
  }

  // That of the implicit step to try, or 0 if explicit substeps are cheaper.
  double ImplicitLength(const Substep& substep) const {
    if (progress_.substeps < progress_.next_implicit_try || particles_.bins.empty() ||
        lagrangian_.sheets().has_rows())
      return 0;
    const double travel = lagrangian_.most_travel() * space_.shortest_side / 2;
    const double longest = std::min(travel / (survey_.fastest + body_speed_),
                                    progress_.implicit_step > 0 ? progress_.implicit_step : HUGE_VAL);
    const double length = EqualPart(substep.remaining, longest);
    return length > kTuning.least_implicit_gain * substep.length ? length : 0;
  }

  // Tries that fail cost at most an eighth of the explicit substeps that follow them.
  bool TryImplicit(double length, double explicit_substep, Executor& executor) {
    constexpr double kMostEvaluations = 1e5, kPatience = 8;
    const double least = kTuning.least_implicit_gain * explicit_substep;
    const ImplicitStep::Outcome outcome =
        ImplicitStep(matter_, lagrangian_, length, explicit_substep, executor)
            .Try(static_cast<int>(std::min(length / explicit_substep, kMostEvaluations)));
    progress_.implicit_step = length * outcome.growth;
    if (progress_.implicit_step < 2 * least) {
      progress_.implicit_step = 0;
      if (!outcome.is_taken)
        progress_.next_implicit_try =
            progress_.substeps +
            static_cast<int64_t>(kPatience * (outcome.evaluations + kTuning.least_implicit_gain));
    }
    return outcome.is_taken;
  }

  // `time` is the most that the grid will be used for.
  absl::Status Lay(double time, Executor& executor) {
    collider_set_.Place(0);
    const MeteredVector<uint8_t> sides = FindSides(space_, particles_, collider_set_, executor);
    const bool has_sides =
        std::ranges::any_of(particles_.bins, [](const Bin& bin) { return bin.field % kSides != 0; });
    std::optional<Rebinning> rebinning;
    if (survey_.reach > kTileReach - 0.01f || has_sides || !sides.empty())
      rebinning.emplace(particles_, sides, executor);
    const Particles& next = rebinning ? rebinning->next() : particles_;
    Topology topology(next.bins, executor);
    if (const absl::Status status = Ask(next, topology); !status.ok())
      return Reworded(status, absl::StrCat("the particles have scattered so far that the grid needs ",
                                           status.message(), ". Use a larger cell_size or a smaller domain"));
    if (rebinning) {
      rebinning->Apply(particles_, spare_, executor);
      survey_.reach = kHomeReach;
      FindExtent();
    }
    grid_.Reshape(std::move(topology), particles_.bins, materials_);
    body_speed_ = std::max(BodySpeed(), lagrangian_.sheets().CatchUp(extent_, executor));
    const double travel = 2 * time * (survey_.fastest + body_speed_ + time * Norm(space_.gravity));
    const double most = kTuning.max_travel_at_bodies * space_.shortest_side;
    return lagrangian_.Lay(collider_set_, {time, std::clamp(travel, most / 4, most)}, executor);
  }

  // Scattered particles have a tile each, so they can need far more memory than they did together.
  absl::Status Ask(const Particles& particles, const Topology& topology) const {
    const double extra =
        Footprint(static_cast<double>(particles.packets), static_cast<double>(particles.bins.size()),
                  static_cast<double>(topology.blocks.size())) -
        planned_bytes_;
    return extra > 0 && memory_source_ ? memory_source_(static_cast<int64_t>(extra)) : absl::OkStatus();
  }

  void FindExtent() {
    extent_ = {space_.box.max, space_.box.min};
    YieldPoint(10 * particles_.bins.size());
    for (const Bin& bin : particles_.bins) extent_ = extent_.Including(space_.Center(bin.tile));
    extent_ = extent_.Grown(kFarthestReach * std::max({space_.cell.x, space_.cell.y, space_.cell.z}));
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
  Pieces pieces_;
  Particles particles_;
  std::vector<EmittersAndSinks> emission_;  // of each material
  Aabb extent_;                             // of the tiles
  Survey survey_;
  Progress progress_;
  double step_ = 0;  // s
  int64_t substeps_at_step_ = 0;
  double body_speed_ = 0;  // Of those near when the grid was laid, m/s.
  bool has_loads_ = false;
  int pool_size_ = 1;
  Buffer<Packet> spare_;
  Grid grid_;
  const Matter matter_ = {space_, materials_, emission_, particles_, grid_};
  LagrangianStep lagrangian_{matter_};
  std::vector<GroupInfo> groups_;
};

}  // namespace

std::unique_ptr<Solver> MakeMpmSolver(const MpmDef& def, double planned_bytes, Executor& executor) {
  return std::make_unique<MpmSolver>(def, planned_bytes, executor);
}

}  // namespace orrery::mpm
