// Incompressible particle-grid liquids (FLIP: Zhu and Bridson 2005): what the rest of the server sees of
// them.
#pragma once

#include "server/physics/liquid/liquid.h"

namespace orrery::flip {

// The solver's own memory for a particle, and about what its grid claims for one in a deep liquid.
inline constexpr double kParticleBytes = 96, kGridBytesPerParticle = 100;

// `speed` is that of the fastest particle or surface, m/s.
SubstepLimit LongestSubstep(const TankDef& tank, double speed);

std::unique_ptr<MatterSolver> MakeSolver(const TankDef& tank, Executor& executor);

}  // namespace orrery::flip
