// Tells whether a step could pass over a feature of a formula of time, such as a narrow pulse.
//
// An integrator only samples its formulas, so its estimate of the error cannot tell. But a feature needs a
// function that is not a polynomial, whose argument sweeps over the range in which it bends. Interval
// arithmetic (Moore 1966, "Interval analysis") bounds that sweep for all times of a step at once.
#pragma once

#include "server/physics/ode/formula/algebra.h"

namespace orrery::ode {

// Returns formulas that are at most 1 if a step resolves all parts of `roots` that depend on time but not on
// the state. The step starts at Bank::kTime, and ends at the first row of Bank::kExtra.
Exprs Sweeps(const Exprs& roots);

}  // namespace orrery::ode
