// The part of FormulaSystem that keeps a state on its constraints.
#include <bitset>

#include "absl/strings/str_format.h"
#include "server/physics/ode/formula_system.h"
#include "server/physics/ode/method.h"

namespace orrery::ode {

void FormulaSystem::ProjectPositions(const double* t, double* y, const double* anchor_t,
                                     const double* anchor) {
  constexpr int kMaxIterations = 50;
  const size_t size = half().size();
  bool settled = !traits.constrained;
  std::bitset<kMaxTileLanes> is_done;  // A copy must not get further moves for the sake of its neighbours.
  for (int iteration = 1; !settled && iteration <= kMaxIterations; ++iteration) {
    std::copy_n(anchor != nullptr ? anchor : y, size, anchor_.data());
    std::copy_n(anchor != nullptr ? anchor_t : t, shape.lanes, &anchor_[size]);
    position_fix_.Run(t, y, work_.data(), anchor_.data());
    settled = true;
    for (size_t lane = 0; lane < shape.lanes; ++lane) {
      if (is_done[lane]) continue;
      double change = 0, largest = 0;
      for (size_t i = lane; i < size; i += shape.lanes) {
        change += std::abs(work_[i]);
        largest += std::abs(y[i]);
        y[i] -= work_[i];
      }
      // Newton's method doubles the digits, so a move this small has left only rounding.
      is_done[lane] = change <= 1e-11 * largest || !std::isfinite(largest);
      if (is_done[lane]) continue;
      if (std::isfinite(change) && iteration < kMaxIterations) {
        settled = false;
      } else if (!(change < 1e-13)) {
        troubles[lane] = Trouble::kProjection;
      }
    }
  }
}

void FormulaSystem::ProjectVelocities(const double* t, double* y) {
  if (!traits.constrained) return;
  velocity_fix_.Run(t, y, work_.data());
  for (size_t i = 0; i < half().size(); ++i) y[half().size() + i] -= work_[i];
}

std::optional<Fault> FormulaSystem::FindSingularity(const double* t, const double* y) {
  for (const Program* health : {&model_.mass_health, &model_.constraint_health}) {
    MachineFor(*health).Run(t, y, work_.data());
    for (size_t i = 0; i < health->outputs * shape.lanes; ++i) {
      if (std::abs(work_[i]) > 1e-13 && std::isfinite(work_[i])) continue;
      const size_t lane = i % shape.lanes, row = i / shape.lanes;
      if (health == &model_.mass_health) {
        return Fault{lane, absl::StrFormat("coordinates[%d]", row),
                     "the mass matrix is singular: this coordinate has no mass of its own"};
      }
      return Fault{lane, absl::StrFormat("constraints[%d]", row),
                   "its gradient is 0, or it repeats the constraints before it"};
    }
  }
  return std::nullopt;
}

std::optional<Fault> FormulaSystem::FindViolation(const double* t, const double* y) {
  contact_.Run(t, y, work_.data());
  const size_t block = (model_.constraints + model_.rubbing.size()) * shape.lanes;
  for (size_t i = 0; i < model_.constraints * shape.lanes; ++i) {
    const bool is_equality = model_.switch_rows[i / shape.lanes] < 0;
    const double gap = work_[i], speed = work_[2 * block + i];
    const auto fault = [&](std::string cause) {
      return Fault{i % shape.lanes, absl::StrFormat("constraints[%d]", i / shape.lanes), std::move(cause)};
    };
    if (!((is_equality ? std::abs(gap) : -gap) <= 1e-12 + 1e-6 * work_[block + i])) {
      return fault(absl::StrFormat("the starting position violates it, by %.3g", std::abs(gap)));
    }
    if (is_equality && !(std::abs(speed) <= 1e-12 + 1e-6 * work_[3 * block + i])) {
      return fault(absl::StrFormat("the starting velocity leaves it, at %.3g a second", std::abs(speed)));
    }
  }
  return std::nullopt;
}

void FormulaSystem::SettleConstraints(const double* t, double* y) {
  std::fill_n(parameters() + model_.parameters.contacts, traits.contacts, 0.0);
  ProjectPositions(t, y, nullptr, nullptr);
  ProjectVelocities(t, y);
  if (traits.contacts > 0) Collide(t, y);
}

}  // namespace orrery::ode
