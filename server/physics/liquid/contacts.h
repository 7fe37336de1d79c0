// Soft contacts between near neighbours, in the place of Macklin and Mueller's artificial pressure and XSPH.
//
// A particle at the surface has too few neighbours, so the density constraint alone lets the top layer pack
// into a film, half again as dense as a layer below. The film rubs on the liquid under it, which damps waves
// several times over. A spring of about a particle's weight keeps it from forming, and a dashpot stills the
// jitter of particles against each other:
//     f_ij = min(s_i m_i, s_j m_j) q (k g q - c sqrt(g) r . (v_i - v_j)) r,   r = x_i - x_j,  q = 1 - r^2 /
//     R^2.
// The support s of a particle is 1 while it rests on something and 0 in free fall, so liquid in flight or
// with no gravity feels neither. The force is central, and keeps momentum and angular momentum.
#pragma once

#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery::liquid {

// Leaves what they do to each velocity in `duration` seconds in Particles::other_spare.
void FindContactChange(Particles& particles, const NeighborLists& neighbors, const Tank& tank, float duration,
                       Executor& executor);

}  // namespace orrery::liquid
