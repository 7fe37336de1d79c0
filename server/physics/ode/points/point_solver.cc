// Steps a group of point masses, takes commands for it, and reports on it.
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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

class PointSolver final : public Solver {
 public:
  PointSolver(std::shared_ptr<const PointMassesDef> def, double dt, Executor& executor)
      : def_(std::move(def)),
        n_(3 * def_->points.size()),
        system_(*def_, dt),
        stepper_(system_, def_->integrator, 0, nullptr),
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

  absl::Status Advance(double duration, Executor& executor) override {
    const double start = static_cast<double>(progress_.steps) * duration;
    if (progress_.is_settled == 0)
      return Failure(start, absl::AbortedError(
                                "the rods cannot have their lengths with the points where they were put"));
    const Grid grid{start, static_cast<double>(progress_.steps + 1) * duration, def_->integrator.substeps};
    system_.Use(executor);
    system_.BeginOutputStep();
    if (progress_.push_has_ended != 0) system_.AfterStep(y_.data());
    std::optional<Breakdown> breakdown;
    if (!def_->integrator.tolerance && def_->walls.empty() && !def_->integrator.method->implicit) {
      breakdown = stepper_.March({y_.data(), 1}, grid, 0, grid.substeps, progress_.counters);
    } else {
      double t = start;
      const int64_t window = std::min(Patience::kWindow, Patience::kAttemptsOfSubstep * max_substeps());
      for (Patience patience(grid, max_substeps()); !breakdown && t < grid.end;) {
        breakdown =
            stepper_.Continue({y_.data(), 1, &t, &progress_.next_step}, grid, window, progress_.counters);
        if (breakdown || t >= grid.end || patience.Lasts(window, t)) continue;
        return Failure(t, TooManySubsteps(absl::StrCat(
                              "the step needs too many substeps: ", MoreSubstepsThan(max_substeps()),
                              ". If the springs are stiff, use implicit_euler or radau5; else lower "
                              "dt, or loosen the tolerance")));
      }
    }
    if (breakdown) return Failure(breakdown->t, absl::AbortedError(Explain(*breakdown)));
    ++progress_.steps;
    progress_.push_has_ended = system_.pushes() != lasting_forces_ ? 1 : 0;
    system_.pushes() = lasting_forces_;
    return absl::OkStatus();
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
    system_.Reactions(y_.data(), on_points, tensions);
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
    progress_.counters.VisitState(archive);
    vectors("position", "m", y_.data());
    vectors("velocity", "m/s", y_.data() + n_);
    vectors("force", "N", system_.pushes().data());
    vectors("lasting_force", "N", lasting_forces_.data());
    archive.Value("rods_hold", "", progress_.is_settled);

    const bool has_caches = archive.HasCaches("point masses 1");
    system_.constraints().VisitState(archive, has_caches);
    if (has_caches) {
      archive.Value("next_step", kCache, progress_.next_step);
      archive.Value("push_has_ended", kCache, progress_.push_has_ended);
      archive.Require(progress_.next_step >= 0, "~next_step");

    } else if (archive.is_loading()) {
      // Resolving the contacts of a copy finds which points stick, and leaves the state as it was saved.
      std::vector<double> copy = CopyOf(y_);
      system_.Use(archive.executor());
      system_.AfterStep(copy.data());
    }
  }

 private:
  struct Progress {
    int64_t steps = 0;
    Counters counters;
    double next_step = 0;
    int64_t push_has_ended = 0;  // Contacts are decided again, unless another push comes first.
    int64_t is_settled = 1;
  };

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
  const size_t n_;              // coordinates
  mutable PointSystem system_;  // reading forces uses its scratch memory
  Stepper stepper_;
  std::vector<double> y_, lasting_forces_;
  Progress progress_;

  std::vector<GroupInfo> groups_;
};

}  // namespace

std::unique_ptr<Solver> MakePointMassesSolver(std::shared_ptr<const PointMassesDef> def, double dt,
                                              Executor& executor) {
  return std::make_unique<PointSolver>(std::move(def), dt, executor);
}

}  // namespace orrery::ode
