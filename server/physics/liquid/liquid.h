// Position-based liquids (Macklin and Mueller 2013): what the rest of the server sees of them.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "server/physics/liquid/liquid_def.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery {

struct TankEstimate {
  // Particles that each fill of each liquid adds. Exact, unless counting would take too long; then `exact` is
  // false, and they are upper bounds that count overlapping fills twice.
  std::vector<std::vector<double>> particles;
  bool exact = true;
  double bytes = 0;               // the solver's memory for those, without frames
  double bytes_each = 0;          // and for each more
  double metered_bytes_each = 0;  // the part of that which is for contacts with bodies
  double fastest = 0;             // The largest speed at the start, m/s.
  SubstepLimit substep;           // At the start.
};

// Takes well under a second and allocates little, for any finite definition with a positive spacing, also one
// beyond the limits in liquid_def.h.
TankEstimate EstimateTank(const TankDef& tank);

// Fills the tank. The definition must be within the limits. Each liquid is a group.
std::unique_ptr<MatterSolver> MakeLiquidSolver(const TankDef& tank, Executor& executor);

}  // namespace orrery
