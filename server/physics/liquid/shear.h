// The forces that follow from differences of velocity: viscosity, and vorticity confinement.
#pragma once

#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery::liquid {

// Each of these leaves a change of velocity for every particle in Particles::other_spare.

// What viscosity does in `duration` seconds. It keeps momentum and angular momentum.
void FindViscousChange(Particles& particles, const NeighborLists& neighbors, const Tank& tank, float duration,
                       Executor& executor);

// What confinement does in `duration` seconds (Fedkiw, Stam and Jensen 2001; Macklin and Mueller 2013,
// section 5).
void FindConfinementChange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                           float duration, Executor& executor);

}  // namespace orrery::liquid
