// y1 = y + h f(t + h/2, (y + y1) / 2), the Gauss method of one stage. Hairer II, section IV.5.
#include "server/physics/ode/methods/one_stage.h"

namespace orrery::ode {
namespace {

struct ImplicitMidpoint final : OneStage {
  ImplicitMidpoint(System& system, const Tolerance* tolerance) : OneStage(system, tolerance, 0.5) {}
};

}  // namespace

const MethodInfo kImplicitMidpoint{
    .name = "implicit_midpoint", .order = 2, .stages = 4, .implicit = true, .make = Make<ImplicitMidpoint>};

}  // namespace orrery::ode
