#include "server/physics/ode/points/point_system.h"

namespace orrery::ode {
namespace {

// Returns how many impacts an output step locates. Each takes some steps of the whole group, and a frame that
// rattles can have them without end. Beyond these, points meet the walls after each step.
int MostImpacts(const PointMassesDef& def) {
  const auto points = static_cast<int>(def.points.size());
  const bool is_small =
      def.points.size() <= Constraints::kFewPoints && def.rods.size() <= Constraints::kFewRods;
  if (!is_small && !def.integrator.tolerance) return 0;
  const int most = is_small ? 1000 : std::max(std::min(1000 + 16 * points, 4'000'000 / points), 100);
  return def.rods.empty() ? most : most / 10;
}

Traits TraitsOf(const PointMassesDef& def) {
  const bool rubs = std::ranges::any_of(def.walls, [](const Wall& wall) { return wall.friction > 0; });
  const bool damps = std::ranges::any_of(def.springs, [](const Link& spring) { return spring.damping > 0; });
  return {.second_order = true,
          .constrained = !def.rods.empty(),
          .contacts = def.points.size() * def.walls.size(),
          .has_linear_guards = true,
          .halves_failed_steps = true,
          .has_one_scale = true,
          .forces_need_velocity = rubs || damps || (!def.rods.empty() && !def.walls.empty())};
}

}  // namespace

PointSystem::PointSystem(const PointMassesDef& def, double dt)
    : System({6 * def.points.size(), 1}, TraitsOf(def)),
      def_(def),
      dt_(dt),
      most_impacts_(MostImpacts(def)),
      forces_(def),
      constraints_(def, dt / static_cast<double>(def.integrator.substeps)),
      pushes_(half().size()),
      applied_(half().size()) {
  if (def.integrator.implicit() != nullptr) jacobian_.emplace(def, constraints_);
}

void PointSystem::Evaluate(const double* y, double* rate, bool with_rods) {
  const size_t n = half().size();
  ++evaluations;
  std::copy_n(y + n, n, rate);
  forces_.Accelerate(y, pushes_.data(), rate + n, *executor_);
  constraints_.Accelerate(y, rate + n, with_rods, *executor_);
}

void PointSystem::Rate(const double* t, const double* y, double* rate) {
  SetTime(*t);
  Evaluate(y, rate, true);
}

void PointSystem::FreeRate(const double* t, const double* y, double* rate) {
  SetTime(*t);
  Evaluate(y, rate, false);
}

void PointSystem::ProjectPositions(const double* /*t*/, double* y, const double* /*anchor_t*/,
                                   const double* anchor) {
  if (!constraints_.ProjectPositions(y, anchor, *executor_)) troubles[0] = Trouble::kProjection;
}

void PointSystem::Linearize(const double* y, bool moved) {
  if (!def_.rods.empty()) {
    forces_.Accelerate(y, pushes_.data(), applied_.data(), *executor_);
    constraints_.Accelerate(y, applied_.data(), true, *executor_);
  }
  jacobian_->Linearize(y, applied_.data(), moved);
}

void PointSystem::Factor(double shift) {
  executor_->Yield();
  jacobian_->Factor(shift);
}

void PointSystem::Factor(std::complex<double> shift) {
  executor_->Yield();
  jacobian_->Factor(shift);
}

void PointSystem::Meet(double* y) {
  const double resolution =
      LocatesCrossings() ? 2e-7 * dt_ : dt_ / static_cast<double>(def_.integrator.substeps);
  const auto applied = [&]() -> const std::vector<double>& {
    forces_.Accelerate(y, pushes_.data(), applied_.data(), *executor_);
    return applied_;
  };
  if (!constraints_.Meet(y, applied, resolution, *executor_)) troubles[0] = Trouble::kProjection;
}

bool PointSystem::Settle(double* y) {
  troubles[0] = Trouble::kNone;
  constraints_.Release();
  ProjectPositions(nullptr, y, nullptr, nullptr);
  constraints_.ProjectVelocities(y);
  BeginOutputStep();
  Meet(y);
  return troubles[0] == Trouble::kNone;
}

double PointSystem::LargestAcceleration(const double* y, Executor& executor) {
  std::vector<double> all(applied_.size());
  forces_.Accelerate(y, pushes_.data(), all.data(), executor);
  double square = 0;
  for (size_t i = 0; i < def_.points.size(); ++i) square = std::max(square, Square(At(all.data(), i)));
  return std::sqrt(square);
}

void PointSystem::Reactions(const double* y, std::vector<double>& on_points, std::vector<double>& tensions) {
  forces_.Accelerate(y, pushes_.data(), applied_.data(), *executor_);
  on_points = applied_;
  constraints_.Accelerate(y, on_points.data(), true, *executor_);
  for (size_t i = 0; i < on_points.size(); ++i)
    on_points[i] = def_.points[i / 3].mass * (on_points[i] - applied_[i]);
  tensions = constraints_.multipliers();
  for (size_t k = 0; k < tensions.size(); ++k) tensions[k] *= def_.rods[k].length;
}

}  // namespace orrery::ode
