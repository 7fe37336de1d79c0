// y1 = y + h f(t, y). Euler 1768; Hairer I, section I.7.
#include "server/physics/ode/methods/runge_kutta.h"

namespace orrery::ode {
namespace {

Tableau EulerTableau() { return {.b = {1}}; }

}  // namespace

const MethodInfo kExplicitEuler{.name = "explicit_euler",
                                .order = 1,
                                .stages = 1,
                                .needs_rate = true,
                                .tableau = EulerTableau,
                                .make = MakeRungeKutta<EulerTableau>};

}  // namespace orrery::ode
