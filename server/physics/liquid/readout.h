// The arrays and diagnostics of a liquid, in SI units.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "server/physics/liquid/liquid_def.h"
#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"
#include "server/physics/solver/solver.h"

namespace orrery::liquid {

// A liquid's group is the same for both methods. These are its arrays, in order.
enum class Array : size_t { kPosition, kVelocity, kId, kDensity, kPressure };
GroupInfo DescribeLiquid(const TankDef& def, size_t liquid, const EmittersAndSinks& emission);

// What a tank carries from one substep to the next, beside its particles.
struct Progress {
  int64_t substeps = 0;
  int64_t passes = 0;
  double time = 0;          // s
  double last_step = 0;     // s
  double viscous_time = 0;  // s for which viscosity is still to be applied
};

struct Readout {
  // As Solver::ReadArray and Solver::Diagnostics.
  void ReadArray(size_t liquid, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const;
  std::vector<double> Diagnostics(size_t liquid, Executor& executor) const;

  const TankDef& def;
  const Tank& tank;
  const Particles& particles;
  const Progress& progress;
  const std::vector<EmittersAndSinks>& emission;
};

}  // namespace orrery::liquid
