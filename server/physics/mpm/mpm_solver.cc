// The step of MLS-MPM (Hu et al. 2018).
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/mpm/body_contacts.h"
#include "server/physics/mpm/footprint.h"
#include "server/physics/mpm/mpm.h"
#include "server/physics/mpm/readout.h"
#include "server/physics/mpm/rebin.h"
#include "server/physics/mpm/repack.h"
#include "server/physics/mpm/transfer.h"

namespace orrery::mpm {
namespace {

// Pressures take longer than this to scatter much.
constexpr int kSubstepsOfEvening = 8;

class MpmSolver final : public CoupledSolver {
 public:
  MpmSolver(MpmDef def, double planned_bytes, Executor& executor)
      : def_(std::move(def)),
        space_(def_),
        materials_(def_.materials.begin(), def_.materials.end()),
        planned_bytes_(planned_bytes),
        scenery_(space_.spacing, def_.bodies),
        bodies_(space_, materials_, scenery_),
        particles_(FillParticles(def_, space_, scenery_, executor)),
        survey_(SurveyAtStart(def_, materials_)) {
    std::vector<uint32_t> counts(materials_.size());
    for (const Bin& bin : particles_.bins) counts[bin.material] += bin.count;
    for (size_t i = 0; i < materials_.size(); ++i) {
      traffic_.emplace_back(def_.materials[i].traffic, space_.spacing, counts[i], UINT32_MAX);
      groups_.push_back(readout().Describe(i, def_.materials[i].name));
    }
    FitGrid(Topology(particles_.bins, executor), executor);
  }

  void Meet(std::span<Collider> colliders, Executor& /*executor*/) override { scenery_.Meet(colliders); }

  // Each exchange costs about one more substep.
  double ExchangeInterval() const override {
    const double substep = Longest().seconds;
    return std::clamp(1.0 / 240, substep, 8 * substep);
  }

  double Grain() const override { return space_.spacing; }

  void StartStep(double duration, Executor& /*executor*/) override {
    step_ = duration;
    bodies_.Forget();
  }

  absl::Status Proceed(double duration, Executor& executor) override {
    try {
      return SimulateWithTraffic(duration, executor);
    } catch (const NoRoom& error) {
      return Failure(Prefixed("its particles and their contacts need ", error.refusal()));
    }
  }

  void SetMemorySource(const MemorySource& source) override { memory_source_ = source; }

  double LargestStableSubstep() const override { return Longest().seconds; }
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

  void VisitState(Archive& archive, double time, Executor& executor) override {
    for (Traffic& traffic : traffic_) traffic.VisitState(archive);
    archive.Value("progress", progress_);
    archive.Require(IsSane(progress_.substeps) && IsAbout(progress_.time, time), "progress");
    archive.Value("survey", survey_);
    archive.Require(AreSane(survey_.fastest, survey_.sound2) && survey_.fastest >= 0 && survey_.sound2 >= 0 &&
                        survey_.stiffest < materials_.size() && IsWithin(survey_.reach, 0, kTileReach),
                    "survey");
    const auto make_room = [&](size_t packets) {
      Topology topology(particles_.bins, executor);
      if (const absl::Status status = Ask(packets, particles_.bins, topology); !status.ok())
        throw NoRoom(status);
      FitGrid(std::move(topology), executor);
    };
    particles_.VisitState(archive, space_, traffic_, make_room, executor);
  }

 private:
  struct Progress {
    double time = 0;
    int64_t substeps = 0;
  };

  // Of the bodies that may reach a tile soon.
  double BodySpeed() const { return particles_.bins.empty() ? 0 : scenery_.FastestNear(extent_, 1.0 / 60); }

  SubstepSize Longest() const {
    Survey survey = survey_;
    survey.Add({.fastest = BodySpeed()});
    return LongestSubstep(space_, materials_, survey);
  }

  absl::Status SimulateWithTraffic(double duration, Executor& executor) {
    if (std::ranges::all_of(traffic_, &Traffic::is_still)) return Simulate(duration, executor);
    for (double left = duration; left > 0;) {
      // Often enough for each layer of an emitter, and for a sink that is a cell thick.
      double fastest = 0;
      for (const Traffic& traffic : traffic_)
        fastest = std::max(fastest, traffic.Fastest(progress_.time, progress_.time + left));
      if (AreTooMany(step_ * fastest / space_.spacing))
        return TooMany("an emitter's speed", space_.spacing / fastest);
      const double span = EqualPart(
          left, std::max(std::min(space_.spacing / fastest,
                                  space_.shortest_side / (survey_.fastest + std::sqrt(Norm(space_.gravity) *
                                                                                      space_.shortest_side))),
                         step_ / static_cast<double>(max_substeps())));
      const double from = progress_.time;
      if (absl::Status status = Simulate(span, executor); !status.ok()) return status;
      left -= span;

      scenery_.Place(0);
      std::optional<Topology> topology;
      const auto make_room = [&](const Particles& next) {
        topology.emplace(next.bins, executor);
        if (const absl::Status status = Ask(next.packets, next.bins, *topology); !status.ok())
          throw NoRoom(status);
      };
      if (!RunTraffic(from, progress_.time, space_, scenery_, grid_, traffic_, particles_, make_room,
                      executor))
        continue;
      for (uint32_t i = 0; i < traffic_.size(); ++i)
        survey_.Add(traffic_[i].count() > 0 ? SurveyAtRest(materials_, i) : Survey());
      survey_.Add({.fastest = fastest});
      FitGrid(*std::move(topology), executor);
    }
    return absl::OkStatus();
  }

  // Each transfer ends one substep and starts the next, so that one is sized from what the last transfer saw.
  absl::Status Simulate(double duration, Executor& executor) {
    progress_.time += duration;
    double ending = 0;
    for (double left = duration;; left -= ending) {
      const SubstepSize size = Longest();
      if (AreTooMany(step_ / size.seconds)) return TooMany(size.Cause(def_), size.seconds);
      const double starting = EqualPart(left, size.seconds);
      survey_ = Run({space_, materials_, particles_, grid_, walls_, traffic_, ending, starting,
                     ending > 0 && progress_.substeps % kSubstepsOfEvening == 0},
                    executor);
      if (starting == 0) return absl::OkStatus();

      double fastest = grid_.Update(particles_.bins, materials_, space_, starting, executor);
      if (!std::isfinite(fastest))
        return Failure(absl::AbortedError("a speed is no longer finite. Check the scene's units"));
      if (!scenery_.colliders().empty()) {
        const double of_bodies = BodySpeed();
        bodies_.Apply(
            starting,
            1.5 * std::min(fastest, 2 * survey_.fastest + 0.01 * space_.spacing / starting) + of_bodies,
            particles_, grid_, executor);
        fastest += of_bodies + 0.1 * space_.shortest_side / starting;
      }
      walls_.Apply(space_, starting, grid_, executor);
      if (survey_.reach + starting * fastest / space_.shortest_side > kTileReach - 0.01) {
        if (absl::Status status = Rebin(executor); !status.ok()) return status;
      }
      ending = starting;
      ++progress_.substeps;
    }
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
               : Failure(Reworded(
                     status, absl::StrCat("the particles have scattered so far that the grid needs ",
                                          status.message(), ". Use a larger cell_size or a smaller domain")));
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

  absl::Status TooMany(const std::string& cause, double substep) const {
    return Failure(TooManySubsteps(
        absl::StrFormat("%s needs substeps of %.3g s, which is %s. Lower dt, or use a larger cell_size",
                        cause, substep, MoreSubstepsThan(max_substeps()))));
  }

  absl::Status Failure(const absl::Status& cause) const {
    const auto name = [](std::string* out, const GroupInfo& group) {
      absl::StrAppend(out, "\"", group.name, "\"");
    };
    return Prefixed(absl::StrCat("mpm of ", absl::StrJoin(groups_, " and ", name), ": "), cause);
  }

  Readout readout() const { return {space_, materials_, particles_, progress_.substeps, traffic_}; }

  MpmDef def_;
  Space space_;
  std::vector<Material> materials_;
  double planned_bytes_;
  MemorySource memory_source_;
  Scenery scenery_;
  BodyContacts bodies_;
  Particles particles_;
  std::vector<Traffic> traffic_;  // of each material
  Box extent_;                    // of the tiles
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
