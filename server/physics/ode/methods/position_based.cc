// Predict, project, and take the velocity from the move. Mueller, Heidelberger, Hennix and Ratcliff 2007, J.
// Vis. Commun. Image R. 18:109. Without constraints it is symplectic Euler; with them it loses energy.
#include "server/physics/ode/methods/splitting.h"

namespace orrery::ode {
namespace {

struct PositionBased final : Splitting {
  using Splitting::Splitting;

  void Advance(const Interval& step, double* y) override {
    Kick(step, 1, step.t, 0, Forces::kApplied, y);
    Drift(step, 1, y);
    Constrain(step, /*along_start=*/false, y);
    system_.ProjectVelocities(step.end, y);
  }
};

}  // namespace

const MethodInfo kPositionBased{.name = "position_based",
                                .order = 1,
                                .second_order_only = true,
                                .keeps_constraints = true,
                                .make = Make<PositionBased>};

}  // namespace orrery::ode
