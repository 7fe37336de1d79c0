// y1 = y + h f(t + h/2, y + h/2 f(t, y)). Runge 1895; Hairer I, section II.1.
#include "server/physics/ode/methods/runge_kutta.h"

namespace orrery::ode {
namespace {

Tableau MidpointTableau() { return {.c = {0.5}, .a = {{0.5}}, .b = {0, 1}}; }

}  // namespace

const MethodInfo kMidpoint{.name = "midpoint",
                           .order = 2,
                           .stages = 2,
                           .needs_rate = true,
                           .tableau = MidpointTableau,
                           .make = MakeRungeKutta<MidpointTableau>};

}  // namespace orrery::ode
