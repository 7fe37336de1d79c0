// Keeps apart the matter on the two sides of a wall that is thinner than a stencil.
//
// Particles near such a wall are sorted into fields by the way that its surface faces. Where those fields
// share a node, they are bonded again unless the wall stands between them. That has the aim of CPIC (Hu and
// others 2018), but each side keeps all its nodes, so the surface stays sharp and momentum is kept.
#pragma once

#include "server/physics/mpm/particles.h"

namespace orrery::mpm {

// Returns a side for each slot: 0, or from 1 to 6 for the axis and the sense of the wall's normal. It is
// empty if no wall has matter on both sides.
MeteredVector<uint8_t> FindSides(const Space& space, const Particles& particles, const ColliderSet& bodies,
                                 Executor& executor);

}  // namespace orrery::mpm
