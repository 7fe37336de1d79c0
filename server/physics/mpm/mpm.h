// The material point method: what the rest of the server sees of it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/physics/mpm/mpm_def.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery::mpm {

struct Estimate {
  // Particles that each fill of each material adds. Exact, unless counting would take too long; then `exact`
  // is false, and they are upper bounds.
  std::vector<std::vector<double>> particles;
  bool exact = true;
  double bytes = 0;               // the solver's memory while its particles keep together, without frames
  double bytes_each = 0;          // for each particle that emitters add
  double metered_bytes_each = 0;  // the part of any particle's that is for contacts
  double substep = 0;             // s, at the start
  std::string cause;              // of that, as in: the stiffness of "steel"
  bool is_for_stiffness = false;
};

// Takes well under a second and allocates little, also for a definition beyond the limits in mpm_def.h.
Estimate EstimateMpm(const MpmDef& def);

// The definition must be within the limits. Each material is a group. What the solver needs beyond
// `planned_bytes`, it asks of its memory source.
std::unique_ptr<Solver> MakeMpmSolver(const MpmDef& def, double planned_bytes, Executor& executor);

}  // namespace orrery::mpm
