// The arrays and diagnostics of each material, between steps.
#pragma once

#include <span>
#include <vector>

#include "server/physics/mpm/material.h"
#include "server/physics/mpm/particles.h"
#include "server/physics/solver/solver.h"

namespace orrery::mpm {

struct Readout {
  void ReadArray(size_t material, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const;
  std::vector<double> Diagnostics(size_t material, Executor& executor) const;

  const Space& space;
  const std::vector<Material>& materials;
  const Particles& particles;
  int64_t substeps;
  const std::vector<EmittersAndSinks>& emission;
};

}  // namespace orrery::mpm
