// Steps a group of point masses, takes commands for it, and reports on it.
#include <cstring>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/physics/ode/points/body_impacts.h"
#include "server/physics/ode/points/point_system.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/motion_totals.h"

namespace orrery::ode {
namespace {

enum Array : size_t { kPosition, kVelocity, kConstraintForce, kRodTension, kLinks };

GroupInfo Describe(const PointMassesDef& def) {
  const auto points = static_cast<int64_t>(def.points.size()), rods = static_cast<int64_t>(def.rods.size());
  GroupInfo info{
      .name = def.name,
      .arrays = {{"position", ElementType::kFloat64, {points, 3}, "m", true},
                 {"velocity", ElementType::kFloat64, {points, 3}, "m/s", true},
                 {"constraint_force", ElementType::kFloat64, {points, 3}, "N"},
                 {"rod_tension", ElementType::kFloat64, {rods}, "N"},
                 {"links", ElementType::kUint32, {rods + static_cast<int64_t>(def.springs.size()), 2}}},
      .diagnostics = MotionDiagnostics(),
      .point_radius = 0,
      .links = "links"};
  info.diagnostics.insert(
      info.diagnostics.end(),
      {{"evaluations", ""}, {"accepted_steps", ""}, {"rejected_steps", ""}, {"constraint_error", "m"}});
  return info;
}

class PointSolver final : public MatterSolver {
 public:
  PointSolver(std::shared_ptr<const PointMassesDef> def, double dt, Executor& executor)
      : def_(std::move(def)),
        n_(3 * def_->points.size()),
        dt_(dt),
        system_(*def_, dt),
        impacts_(*def_),
        stepper_(system_, def_->integrator),
        y_(2 * n_),
        lasting_forces_(n_),
        groups_({Describe(*def_)}) {
    for (size_t i = 0; i < def_->points.size(); ++i) {
      YieldPoint(20);
      Put(y_.data(), i, def_->points[i].position);
      Put(&y_[n_], i, def_->points[i].velocity);
    }
    FinishAssignments(executor);
  }

  void SetColliders(std::span<Collider> colliders, Executor& /*executor*/) override {
    impacts_.SetColliders(colliders);
  }
  double ExchangeInterval() const override {
    return impacts_.empty() ? HUGE_VAL : impacts_.LongestStep(OwnBounds());
  }
  double Resolution() const override { return 0; }

  void StartStep(double /*duration*/, Executor& executor) override {
    executor_ = &executor;
    system_.BeginOutputStep();
    elapsed_ = 0;
  }

  absl::Status Proceed(double duration, Executor& executor) override {
    const double start = Now();
    if (progress_.is_settled == 0)
      return Failure(start, absl::AbortedError(
                                "the rods cannot have their lengths with the points where they were put"));
    const bool is_last = dt_ - elapsed_ - duration < 1e-9 * dt_;
    const double end = is_last ? static_cast<double>(progress_.steps + 1) * dt_ : start + duration;
    const double substeps =
        std::ceil(static_cast<double>(def_->integrator.substeps) * (duration / dt_) * (1 - 1e-12));
    const std::vector<double> before = impacts_.empty() ? std::vector<double>() : CopyOf(y_);
    const std::vector<double> commanded = loads_.empty() ? std::vector<double>() : CopyOf(system_.pushes());
    for (size_t i = 0; i < loads_.size(); ++i) system_.pushes()[i] += loads_[i];
    system_.Use(executor);
    system_.SetTime(start);
    if (std::exchange(progress_.push_has_ended, 0) != 0 || !loads_.empty()) system_.Meet(y_.data());
    if (absl::Status status = Integrate({start, end, static_cast<int64_t>(substeps)}); !status.ok())
      return status;
    system_.SetTime(end);
    if (!std::exchange(loads_, {}).empty()) system_.pushes() = commanded;
    elapsed_ += duration;
    if (!impacts_.empty() && impacts_.Resolve(before.data(), y_.data(), duration))
      FinishAssignments(executor);
    return absl::OkStatus();
  }

  void FinishStep(Executor& /*executor*/) override {
    ++progress_.steps;
    elapsed_ = 0;
    progress_.push_has_ended = system_.pushes() != lasting_forces_ ? 1 : 0;
    system_.pushes() = lasting_forces_;
  }

  MatterBounds Bounds(Executor& /*executor*/) const override { return OwnBounds(); }

  void ListGrains(const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains,
                  Executor& /*executor*/) const override {
    for (uint32_t i = 0; i < def_->points.size() && (kinds & Grain::kBall) != 0; ++i) {
      YieldPoint(30);
      const PointDef& point = def_->points[i];
      const Vec3 position = At(y_.data(), i);
      if (!Contains(box.Grown(point.radius), position)) continue;
      const double volume = 4 * std::numbers::pi / 3 * point.radius * point.radius * point.radius;
      grains.push_back({.position = position,
                        .mass = point.fixed ? Grain::kHeldMass : point.mass,
                        .velocity = ToFloat3(At(&y_[n_], i)),
                        .volume = static_cast<float>(volume),
                        .size = static_cast<float>(math::Cbrt(volume / kSandPacking)),
                        .diameter = static_cast<float>(2 * point.radius),
                        .id = i,
                        .slot = i,
                        .kind = Grain::kBall});
    }
  }

  void LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, double /*h*/,
                  Executor& executor) override {
    bool has_jumped = false;
    for (size_t i = 0; i < grains.size(); ++i) {
      YieldPoint(20);
      const uint32_t point = grains[i].slot;
      const Vec3 jump = loads[i].jump.xyz(), shift = loads[i].shift.xyz(),
                 acceleration = loads[i].acceleration.xyz();
      if (def_->points[point].fixed) continue;
      Add(y_.data(), point, shift);
      Add(&y_[n_], point, jump);
      has_jumped |= Square(jump) + Square(shift) > 0;
      if (Square(acceleration) == 0) continue;
      loads_.resize(n_);
      Add(loads_.data(), point, def_->points[point].mass * acceleration);
    }
    if (has_jumped) FinishAssignments(executor);
  }

  double LargestStableSubstep() const override { return HUGE_VAL; }

  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t /*group*/, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    const auto copy_rows = [&](const auto* values, size_t width) {
      const size_t bytes = width * sizeof(*values);
      for (size_t row = 0; row * bytes < out.size(); ++row)
        std::memcpy(&out[row * bytes], values + row * stride * width, bytes);
    };
    if (array <= kVelocity) return copy_rows(&y_[array * n_], 3);
    if (array == kLinks) {
      std::vector<uint32_t> ends;
      for (const auto* links : {&def_->springs, &def_->rods}) {
        for (const Link& link : *links) ends.insert(ends.end(), {link.a, link.b});
      }
      return copy_rows(ends.data(), 2);
    }
    std::vector<double> on_points, tensions;
    system_.Use(executor);
    try {
      system_.Reactions(y_.data(), on_points, tensions);
    } catch (const BadForceField&) {
      // The next step reports it.
      on_points.assign(n_, NAN);
      tensions.assign(def_->rods.size(), NAN);
    }
    array == kConstraintForce ? copy_rows(on_points.data(), 3) : copy_rows(tensions.data(), 1);
  }

  std::vector<double> Diagnostics(size_t /*group*/, Executor& executor) const override {
    MotionTotals totals;
    for (size_t i = 0; i < def_->points.size(); ++i) {
      YieldPoint(20);
      totals.AddPoint(def_->points[i].mass, At(y_.data(), i), At(&y_[n_], i));
    }
    totals.potential_energy = system_.forces().PotentialEnergy(y_.data(), executor);
    std::vector<double> values = totals.Values();
    for (const int64_t count :
         {progress_.counters.evaluations, progress_.counters.accepted, progress_.counters.rejected})
      values.push_back(static_cast<double>(count));
    values.push_back(system_.constraints().rods().LargestError(y_.data()));
    return values;
  }

  absl::Status Check(const Assignment& assignment) const override {
    const auto refuse = [](const auto&... parts) {
      return absl::InvalidArgumentError(absl::StrCat(parts...));
    };
    const size_t points = def_->points.size(), count = assignment.values.size();
    const std::string& name = assignment.name;
    if (assignment.row.value_or(0) >= points)
      return refuse(assignment.is_push ? "point" : "copy", ": must be the number of a point, from 0 to ",
                    points - 1);
    if (assignment.is_push) return absl::OkStatus();
    if (name != "position" && name != "velocity" && name != "force")
      return refuse("name: must be position, velocity or force for point masses");
    if (count != 3 && (assignment.row || count != n_))
      return refuse("values: must have 3 numbers, or 3 for each point, not ", count);
    return absl::OkStatus();
  }

  void Assign(const Assignment& assignment, Executor& /*executor*/) override {
    const size_t first = assignment.row.value_or(0), last = assignment.row ? first + 1 : def_->points.size();
    double* const pushes = system_.pushes().data();
    for (size_t i = first; i < last; ++i) {
      YieldPoint(10);
      const Vec3 value =
          At(assignment.values.data(), assignment.values.size() == n_ && !assignment.row ? i : 0);
      if (assignment.is_push) {
        Add(pushes, i, value);
        Add(&y_[n_], i, def_->points[i].weight() * At(assignment.values.data(), 1));
      } else if (assignment.name == "force") {
        Put(pushes, i, At(pushes, i) - At(lasting_forces_.data(), i) + value);
        Put(lasting_forces_.data(), i, value);
      } else {
        Put(&y_[assignment.name == "position" ? 0 : n_], i, value);
      }
    }
  }

  void FinishAssignments(Executor& executor) override {
    system_.Use(executor);
    progress_.push_has_ended = 0;
    progress_.is_settled = system_.Settle(y_.data()) ? 1 : 0;
  }

  void HashState(StateHasher& hasher) const override {
    hasher.AddValue(progress_);
    hasher.Add(y_);
    hasher.Add(system_.pushes());
    hasher.Add(lasting_forces_);
    system_.constraints().HashState(hasher);
  }

  void VisitState(Archive& archive, const StepTime& now) override {
    const auto vectors = [&](const char* name, const char* unit, double* values) {
      archive.Rows(
          name, unit, def_->points.size(), [&](size_t i) { return At(values, i); },
          [&](size_t i, const Vec3& value) { Put(values, i, value); });
    };
    if (archive.is_loading()) progress_.steps = now.step;
    system_.SetTime(Now());
    progress_.counters.VisitState(archive);
    vectors("position", "m", y_.data());
    vectors("velocity", "m/s", y_.data() + n_);
    vectors("force", "N", system_.pushes().data());
    vectors("lasting_force", "N", lasting_forces_.data());
    archive.Value("rods_hold", "", progress_.is_settled);

    const bool has_caches = archive.HasCaches("point masses 2");
    system_.constraints().VisitState(archive, has_caches);
    if (has_caches) {
      archive.Value("next_step", kCache, progress_.next_step);
      archive.Value("stiffness", kCache, progress_.stiffness);
      archive.Value("push_has_ended", kCache, progress_.push_has_ended);
      archive.Require(progress_.next_step >= 0, "~next_step");
    } else if (archive.is_loading()) {
      // Resolving the contacts of a copy finds which points stick, and leaves the state as it was saved.
      std::vector<double> copy = CopyOf(y_);
      system_.Use(archive.executor());
      system_.Meet(copy.data());
    }
  }

 private:
  struct Progress {
    int64_t steps = 0;
    Counters counters;
    double next_step = 0;
    std::array<double, kStiffnessRows> stiffness = {};
    int64_t push_has_ended = 0;  // Contacts are decided again, unless another push comes first.
    int64_t is_settled = 1;
  };

  double Now() const { return static_cast<double>(progress_.steps) * dt_ + elapsed_; }

  MatterBounds OwnBounds() const {
    MatterBounds bounds;
    for (size_t i = 0; i < def_->points.size(); ++i) {
      YieldPoint(10);
      const Vec3 position = At(y_.data(), i);
      bounds.Add({Aabb{position, position}.Grown(def_->points[i].radius), Norm(At(&y_[n_], i))});
    }
    system_.SetTime(Now());
    bounds.acceleration = system_.LargestAcceleration(y_.data(), *executor_);
    return bounds;
  }

  absl::Status Integrate(const Grid& grid) {
    std::optional<Breakdown> breakdown;
    if (!def_->integrator.tolerance && def_->walls.empty() && !def_->integrator.method->implicit) {
      breakdown = stepper_.March({y_.data(), 1}, grid, 0, grid.substeps, progress_.counters);
    } else {
      double t = grid.start;
      const int64_t window = std::min(Patience::kWindow, Patience::kAttemptsOfSubstep * max_substeps());
      for (Patience patience(grid, max_substeps()); !breakdown && t < grid.end;) {
        breakdown =
            stepper_.Continue({y_.data(), 1, &t, &progress_.next_step,
                               def_->integrator.when_stiff != nullptr ? progress_.stiffness.data() : nullptr},
                              grid, window, progress_.counters);
        if (breakdown || t >= grid.end || patience.Lasts(window, t)) continue;
        return Failure(t, TooManySubsteps(absl::StrCat(
                              "the step needs too many substeps: ", MoreSubstepsThan(max_substeps()),
                              ". If the springs are stiff, use implicit_euler or radau5; else lower "
                              "dt, or loosen the tolerance")));
      }
    }
    if (breakdown) return Failure(breakdown->t, absl::AbortedError(Explain(*breakdown)));
    return absl::OkStatus();
  }

  std::string Explain(const Breakdown& breakdown) const {
    if (breakdown.trouble != Trouble::kNone) return TroubleText(breakdown);
    const auto speed = [](double value) { return std::isfinite(value) ? std::abs(value) : HUGE_VAL; };
    const size_t point =
        (std::ranges::max_element(std::span(y_).subspan(n_), {}, speed) - std::span(y_).subspan(n_).begin()) /
        3;
    const char* const encounter = def_->gravitation > 0 ? ", or two points met under gravitation" : "";
    if (breakdown.step_collapsed)
      return absl::StrCat("the step size collapsed, with point ", point, " the fastest: the motion blows up",
                          encounter);
    return absl::StrCat("the motion of point ", point,
                        " is no longer finite: the step is too long for the springs", encounter,
                        ". Use more substeps, or an implicit method");
  }

  absl::Status Failure(double t, const absl::Status& cause) const {
    return Prefixed(absl::StrFormat("point masses \"%s\": at t = %.9g s, ", def_->name, t), cause);
  }

  const std::shared_ptr<const PointMassesDef> def_;
  const size_t n_;  // coordinates
  const double dt_;
  mutable PointSystem system_;  // reading forces uses its scratch memory
  BodyImpacts impacts_;
  Stepper stepper_;
  std::vector<double> y_, lasting_forces_;
  Progress progress_;
  std::vector<double> loads_;     // The forces of other matter in the next coupling step, or none.
  double elapsed_ = 0;            // Of the present step, s.
  Executor* executor_ = nullptr;  // That of the present step.

  std::vector<GroupInfo> groups_;
};

}  // namespace

std::unique_ptr<Solver> MakePointMassesSolver(std::shared_ptr<const PointMassesDef> def, double dt,
                                              Executor& executor) {
  return std::make_unique<PointSolver>(std::move(def), dt, executor);
}

}  // namespace orrery::ode
