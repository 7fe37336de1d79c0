// Kick, then drift. Hairer GNI, section I.1; with constraints, section VII.1.
#include "server/physics/ode/methods/splitting.h"

namespace orrery::ode {
namespace {

struct SymplecticEuler final : Splitting {
  using Splitting::Splitting;

  void Advance(const Interval& step, double* y) override {
    Kick(step, 1, step.t, 0, Forces::kApplied, y);
    Drift(step, 1, y);
    Constrain(step, /*along_start=*/true, y);
    system_.ProjectVelocities(step.end, y);
  }
};

}  // namespace

const MethodInfo kSymplecticEuler{.name = "symplectic_euler",
                                  .order = 1,
                                  .second_order_only = true,
                                  .keeps_constraints = true,
                                  .make = Make<SymplecticEuler>};

}  // namespace orrery::ode
