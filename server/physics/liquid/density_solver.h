// Moves particles until the liquid is no denser than at rest.
//
// Each particle i has the constraint (Macklin and Mueller 2013, section 3)
//     C_i = sum_j W(x_i - x_j) - 1 <= 0,
// summed over its neighbours and their images in the walls, with what bodies add to that.
// It counts particles and not their masses, which keeps the boundary between two liquids sharp (Solenthaler
// and Pajarola 2008). A pass changes each multiplier, which never falls below 0, and then each position:
//     dl_i = momentum * (the dl_i before) + gain * C_i / sum_k (|grad_k C_i|^2 / m_k)
//     dx_i = -sum_j (dl_i + dl_j) grad W(x_i - x_j) / m_i
// Momentum and gain follow the Chebyshev iteration of the fourth kind (Lottes 2023, Numer. Linear Algebra
// Appl. 30:e2518). With it n passes do about as much for a deep liquid as n^2 / 2 plain Jacobi passes.
//
// With gradients taken at the predicted positions, a wave would be damped as by implicit Euler. So the first
// passes take them nearer to where the particles were, as SHAKE does (Ryckaert, Ciccotti and Berendsen 1977).
// Later passes, which only violent motion needs, take them where the particles are, which always converges.
#pragma once

#include "server/physics/liquid/body_contacts.h"
#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery::liquid {

struct DensitySolve {
  int passes;
  Float4* predicted;  // the positions before, in one of the spare arrays
};

// Goes on until the mean compression is within the tank's tolerance. `h` is the length of the substep. With
// `has_slack`, the constraint is C_i <= Particles::slack.
DensitySolve SolveDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                          BodyContacts& bodies, float h, bool has_slack, Executor& executor);

// Sets Particles::start_density, from the predicted positions and their velocities.
void MeasureStartDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                         const BodyContacts& bodies, float h, Executor& executor);

// Sets Particles::density.
void MeasureDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                    const BodyContacts& bodies, Executor& executor);

// For the readout: sets Particles::density, and smooths Particles::impulse with the kernel. The raw
// multipliers have a grain that exerts no force.
void MeasureFields(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                   const BodyContacts& bodies, Executor& executor);

}  // namespace orrery::liquid
