// Carries smoke and heat with the flow, so that their totals are kept and no new highs or lows arise.
#pragma once

#include "server/physics/grid/space.h"

namespace orrery::grid {

// The velocity must have no divergence, its ghosts must be filled, and it must cross at most one cell in h.
// Sweeps go along one axis after another, and turning their order round each time keeps that second-order.
void Carry(float* field, const Fields& velocity, double h, bool backwards, const Space& space,
           const Scratch& scratch, Executor& executor);

}  // namespace orrery::grid
