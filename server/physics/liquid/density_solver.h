// Moves particles until the liquid is no denser than at rest.
//
// Each particle i has the constraint (Macklin and Mueller 2013, section 3)
//     C_i = sum_j W(x_i - x_j) + walls(x_i) - 1 <= 0.
// It counts particles and not their masses, which keeps the boundary between two liquids sharp (Solenthaler and
// Pajarola 2008). A pass changes each multiplier, which never falls below 0, and then each position:
//     dl_i = momentum * (the dl_i before) + gain * C_i / sum_k (|grad_k C_i|^2 / m_k)
//     dx_i = -(sum_j (dl_i + dl_j) grad W(x_i - x_j) + dl_i grad walls(x_i)) / m_i
// Momentum and gain follow the Chebyshev iteration of the fourth kind (Lottes 2023, Numer. Linear Algebra Appl.
// 30:e2518). With it n passes do about as much for a deep liquid as n^2 / 2 plain Jacobi passes.
#pragma once

#include "server/physics/core/executor.h"
#include "server/physics/core/neighbor_lists.h"
#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"

namespace orrery::liquid {

struct DensitySolve {
  int passes;
  int passes_next_time;     // the least that the next solve should take
  const Float4* predicted;  // the positions before, in one of the spare arrays
};

// Takes at least `least_passes`, and goes on until the mean compression is within the tank's tolerance.
DensitySolve SolveDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank, int least_passes,
                          Executor& executor);

// Sets Particles::density for the present positions.
void MeasureDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank, Executor& executor);

}  // namespace orrery::liquid
