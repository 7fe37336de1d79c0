// A step of the flow, and of what it carries.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/grid/field_state.h"
#include "server/physics/grid/grid.h"
#include "server/physics/grid/readout.h"
#include "server/physics/grid/substep_size.h"
#include "server/physics/grid/transport.h"

namespace orrery::grid {
namespace {

class GridSolver final : public MatterSolver, public Air {
 public:
  GridSolver(GridDef def, Executor& executor)
      : def_(std::move(def)),
        space_(def_),
        smoke_(def_.HasSmoke() ? Field(space_, 10, executor) : Field()),
        temperature_(def_.HasHeat() ? Field(space_, 11, executor) : Field()),
        flow_(def_, space_, smoke_, temperature_, executor) {
    for (const TracersDef& points : def_.tracers)
      tracers_.emplace_back(points, space_, flow_.obstacles().footprints());
    groups_ = readout().Describe();
  }

  void SetColliders(std::span<Collider> colliders, Executor& executor) override {
    if (!rule_) return Start(colliders, executor);
    if (flow_.SetColliders(colliders, executor)) progress_.age = 0;
  }

  double ExchangeInterval() const override {
    return rule_
        ->Longest(std::max(flow_.survey().pace, 2 * flow_.obstacles().Pace(progress_.duration)), HUGE_VAL)
        .seconds;
  }

  double Resolution() const override { return space_.finest; }

  void StartStep(double duration, Executor& /*executor*/) override {
    progress_.duration = duration;
    flow_.StartStep();
  }

  MatterBounds Bounds(Executor& /*executor*/) const override { return {def_.box, flow_.survey().speed}; }

  Fluid fluid() const override { return {def_.density, def_.viscosity}; }
  Aabb box() const override { return def_.box; }
  Vec3 cell() const override { return space_.ToWorld(space_.cell); }
  void SetAnchors(std::span<Anchor> anchors) override { anchors_ = anchors; }
  Vec3 VelocityAt(const Vec3& point) const override {
    Vec3 place = space_.ToOwn(point) - space_.origin;
    for (int axis = 0; axis < 3; ++axis)
      place[axis] = space_.Moves(axis) && place[axis] > 0
                        ? std::min(place[axis] / space_.cell[axis], 1.0 * space_.n[axis])
                        : 0;
    return space_.ToWorld(space_.Interpolate(place, flow_.velocity()));
  }

  // What is carried moves between the middles of substeps, by the velocity at their common end (Strang 1968).
  absl::Status Proceed(double duration, Executor& executor) override {
    ORRERY_DCHECK(static_cast<bool>(rule_));
    const double start = progress_.time, end = start + duration;
    const SubstepDriver driver{progress_.duration, max_substeps(), "Lower dt, or use fewer cells",
                               SubstepDriver::Plan::kAdaptiveBySum};
    flow_.anchors().Set(std::exchange(anchors_, {}), duration);
    bool is_implicit = false;
    const auto limit = [&](const Substep& next) {
      progress_.time = start + next.elapsed;
      const double pace = flow_.Pace(progress_.time, next.remaining, duration / 64, executor);
      // Substeps that viscosity alone keeps short will grow, so they do not count against the limit.
      const SubstepSize size = rule_->Longest(pace, progress_.age), settled = rule_->Longest(pace, HUGE_VAL);
      is_implicit = size.is_implicit;
      return SubstepLimit{.seconds = size.seconds, .cause = settled.cause, .sustained = settled.seconds};
    };
    const auto take = [&](const Substep& substep) {
      executor.WithWorkerPool(pool_size_, [&] {
        Carry(progress_.time - substep.previous / 2, progress_.time + substep.length / 2, executor);
        flow_.Substep(progress_.time, substep.length, is_implicit, executor);
      });
      progress_.age += substep.length;
      ++progress_.substeps;
      absl::Status status = CheckFlowAndMemory();
      if (status.ok() && substep.is_last()) Carry(end - substep.length / 2, end, executor);
      return status;
    };
    absl::Status status = CheckFlowAndMemory();
    if (status.ok())
      status = CatchNoRoom("its obstacles need ", [&] { return driver.Run(duration, limit, take); });
    progress_.time = end;
    for (const Field* const field : {&smoke_, &temperature_}) {
      if (*field != nullptr) flow_.obstacles().Empty(*field);
    }
    return status.ok() ? status : Failure(status);
  }

  void SetMemorySource(const MemorySource& source) override { memory_source_ = source; }

  double LargestStableSubstep() const override {
    return rule_->Longest(flow_.survey().pace, HUGE_VAL).seconds;
  }

  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  size_t Rows(size_t group, size_t array) const override { return readout().Rows(group, array); }

  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    ORRERY_DCHECK(group < Groups().size() && array < Groups()[group].arrays.size());
    readout().ReadRows(group, array, stride, out, executor);
  }

  void ReadCells(size_t array, const CellPick& pick, std::span<std::byte> out,
                 Executor& executor) const override {
    readout().ReadCells(array, pick, out, executor);
  }

  std::vector<double> Diagnostics(size_t group, Executor& executor) const override {
    return readout().Diagnostics(group, executor);
  }

  void HashState(StateHasher& hasher) const override {
    hasher.AddValue(progress_);
    flow_.HashState(hasher);
    hasher.Add(smoke_.Values(space_));
    hasher.Add(temperature_.Values(space_));
    for (const Tracers& points : tracers_) points.HashState(hasher);
  }

  void VisitState(Archive& archive, const StepTime& now) override {
    archive.Value("substeps", "", progress_.substeps);
    archive.Value("advections", "", progress_.carries);
    archive.Value("last_step", "s", progress_.duration);
    archive.Value("time_since_jolt", "s", progress_.age);
    archive.Require(AreSane(progress_.substeps, progress_.carries), "substeps");
    archive.Require(IsWithin(progress_.duration, 0, now.time), "last_step");
    archive.Require(IsWithin(progress_.age, 0, 2 * now.time), "time_since_jolt");

    const bool has_caches = archive.HasCaches("grid fluid 2");
    if (archive.is_loading()) progress_.time = now.time;
    if (has_caches) archive.Value("time", kCache, progress_.time);
    archive.Require(IsAbout(progress_.time, now.time), "~time");
    flow_.VisitState(archive, has_caches, now.time);
    VisitField(archive, has_caches, "smoke", "", space_, kCenters, smoke_);
    VisitField(archive, has_caches, "temperature", "K", space_, kCenters, temperature_);
    for (Tracers& points : tracers_) points.VisitState(archive);
  }

 private:
  struct Progress {
    double time = 0, duration = 0;
    double age = 0;  // since the flow was started or jolted
    int64_t substeps = 0, carries = 0;
  };

  struct Largest {
    void Add(const Largest& part) { value = std::max(value, part.value); }

    float value = 0;
  };

  void Start(std::span<Collider> colliders, Executor& executor) {
    flow_.Start(colliders, executor);
    SetFirst(def_.initial_smoke, 0, 1, smoke_, executor);
    rule_.emplace(def_, space_,
                  SetFirst(def_.initial_temperature, -kMaxValue, kMaxValue, temperature_, executor));
    flow_.sources().Paint(-HUGE_VAL, 0, smoke_, temperature_, executor);
    flow_.FindFirstPressure(executor);
    for (Tracers& points : tracers_) points.Scatter(executor);
  }

  // Returns the largest value, either way from 0.
  double SetFirst(const Formula& formula, float low, float high, float* field, Executor& executor) {
    if (!formula.evaluate) return 0;
    const auto error = Sample(formula, 0, space_, {space_.Cells(), kCenters, space_.stride}, field, executor);
    if (!error_) error_ = error;
    return space_
        .ReduceRows<Largest>(space_.Cells(), executor,
                             [&](const Row& row, Largest& largest) {
                               for (int i = 0; i < row.count; ++i) {
                                 float& value = field[row.at + i];
                                 value = flow_.obstacles().footprints().IsSolid({i, row.j, row.k})
                                             ? 0
                                             : std::clamp(value, low, high);
                                 largest.Add({std::abs(value)});
                               }
                             })
        .value;
  }

  void Carry(double from, double to, Executor& executor) {
    if (smoke_ == nullptr && temperature_ == nullptr && tracers_.empty()) return;
    const double pieces = std::clamp<double>(std::ceil((to - from) * flow_.survey().pace), 1, 1000),
                 h = (to - from) / pieces;
    for (int piece = 0; piece < pieces; ++piece) {
      const bool backwards = progress_.carries++ % 2 == 1;
      for (const Field* const field : {&smoke_, &temperature_}) {
        if (*field == nullptr) continue;
        flow_.obstacles().Extend(*field);
        grid::Carry(*field, flow_.velocity(), h, backwards, space_, flow_.scratch(), executor);
      }
      for (Tracers& points : tracers_) points.Carry(flow_.velocity(), h, executor);
    }
    flow_.sources().Paint(from, to, smoke_, temperature_, executor);
  }

  absl::Status CheckFlowAndMemory() const {
    if (const std::optional<std::string> cause = error_ ? error_ : flow_.Failure())
      return absl::AbortedError(*cause);
    const auto extra = static_cast<int64_t>(flow_.ExtraBytes());
    const absl::Status status = extra > 0 && memory_source_ ? memory_source_(extra) : absl::OkStatus();
    return status.ok() ? status : Prefixed("its obstacles need ", status);
  }

  absl::Status Failure(const absl::Status& cause) const {
    return Prefixed(absl::StrCat("grid fluid \"", def_.name, "\": "), cause);
  }

  Readout readout() const {
    return {def_, space_, flow_, smoke_, temperature_, tracers_, progress_.substeps, progress_.duration};
  }

  const GridDef def_;
  const Space space_;
  Field smoke_, temperature_;
  Flow flow_;
  std::span<Anchor> anchors_;
  std::vector<Tracers> tracers_;
  std::optional<SubstepRule> rule_;  // once it has started
  Progress progress_;
  std::optional<std::string> error_;
  MemorySource memory_source_;
  int pool_size_ = 1;
  std::vector<GroupInfo> groups_;
};

}  // namespace

std::unique_ptr<Solver> MakeGridSolver(const GridDef& def, Executor& executor) {
  return std::make_unique<GridSolver>(def, executor);
}

}  // namespace orrery::grid
