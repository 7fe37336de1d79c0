// y1 = y + h f(t + h, y1). Hairer II, section IV.3.
#include "server/physics/ode/methods/one_stage.h"

namespace orrery::ode {
namespace {

struct ImplicitEuler final : OneStage {
  ImplicitEuler(System& system, const Tolerance* tolerance) : OneStage(system, tolerance, 1) {}
};

}  // namespace

const MethodInfo kImplicitEuler{.name = "implicit_euler",
                                .order = 1,
                                .stages = 4,
                                .implicit = true,
                                .takes_residuals = true,
                                .make = Make<ImplicitEuler>};

}  // namespace orrery::ode
