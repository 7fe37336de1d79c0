// y1 = y + h f(t, y). Euler 1768; Hairer I, section I.7.
#include "server/physics/ode/methods/runge_kutta.h"

namespace orrery::ode {
namespace {

struct ExplicitEuler final : RungeKutta {
  ExplicitEuler(System& system, const Tolerance* tolerance) : RungeKutta(system, tolerance, {.b = {1}}) {}
};

}  // namespace

const MethodInfo kExplicitEuler{
    .name = "explicit_euler", .order = 1, .stages = 1, .needs_rate = true, .make = Make<ExplicitEuler>};

}  // namespace orrery::ode
