// Vorticity confinement (Fedkiw, Stam and Jensen 2001): a force about each swirl's core, which keeps it
// tight.
#pragma once

#include "server/physics/grid/space.h"

namespace orrery::grid {

// Applies it for h seconds. `strength` is in 1/s. The velocity's ghosts must be filled, and need filling
// afterwards.
void Confine(const Fields& velocity, double strength, double h, const Space& space, const Scratch& scratch,
             Executor& executor);

}  // namespace orrery::grid
