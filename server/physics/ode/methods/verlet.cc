// Kick, drift, kick. Verlet 1967; with constraints it is RATTLE (Andersen 1983, J. Comput. Phys. 52:24).
// Hairer GNI, sections I.1 and VII.1. Both kicks take a force that depends on velocity at the velocity in
// mid-step.
#include "server/physics/ode/methods/splitting.h"

namespace orrery::ode {
namespace {

struct Verlet final : Splitting {
  using Splitting::Splitting;

  void Advance(const Interval& step, double* y) override {
    Kick(step, 0.5, step.t, 1, Forces::kApplied, y);
    Drift(step, 1, y);
    Constrain(step, /*along_start=*/true, y);
    Kick(step, 0.5, step.end, 0, Forces::kApplied, y);
    system_.ProjectVelocities(step.end, y);
  }
};

}  // namespace

const MethodInfo kVerlet{.name = "verlet",
                         .order = 2,
                         .stages = 2,
                         .second_order_only = true,
                         .keeps_constraints = true,
                         .make = Make<Verlet>};

}  // namespace orrery::ode
