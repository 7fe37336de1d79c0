// Liquids with a finite bulk modulus K.
//
// A particle's pressure is K e, where e is the logarithm of its compression. In a substep of h seconds, what
// flows into a cell of the volume V compresses it:
//
//   inflow = V (p / K - e) / h.
//
// That puts the compliance on the diagonal of the pressure's equations (Stomakhin and others 2014). Sound is
// so implicit, and dies away where the substeps do not resolve it.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// A particle's e. Suction hardly swells a liquid before it parts.
inline float StrainOf(const Space& space, const Particle& particle) {
  return std::clamp(space.compliances[space.LiquidOf(particle.id)] * particle.pressure, -0.01f, 4.0f);
}

// exp(e), to second order.
inline float DensityRatio(float strain) { return 1 + strain * (1 + strain / 2); }

// Fills in `squeezes`.
void FindSqueezes(const Space& space, const Particles& particles, Grid& grid, Executor& executor);

}  // namespace orrery::flip
