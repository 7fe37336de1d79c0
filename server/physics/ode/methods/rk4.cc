// The classical method. Kutta 1901; Hairer I, section II.1.
#include "server/physics/ode/methods/runge_kutta.h"

namespace orrery::ode {
namespace {

Tableau Rk4Tableau() {
  return {.c = {0.5, 0.5, 1}, .a = {{0.5}, {0, 0.5}, {0, 0, 1}}, .b = {1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6}};
}

}  // namespace

const MethodInfo kRk4{.name = "rk4",
                      .order = 4,
                      .stages = 4,
                      .needs_rate = true,
                      .tableau = Rk4Tableau,
                      .make = MakeRungeKutta<Rk4Tableau>};

}  // namespace orrery::ode
