// What the probes read in one fluid.
#pragma once

#include "server/physics/probes/probes.h"

namespace orrery::probes {

struct Reading {
  Vec3 value;          // A single number is its x.
  double wetness = 0;  // For a pressure or a velocity: from 0, where there is no fluid, to 1.
};

// These return a reading for each probe.
std::vector<Reading> ReadParticles(std::span<const ProbeDef> probes, const FluidDef& fluid,
                                   const Solver& solver, Executor& executor);
std::vector<Reading> ReadGrid(std::span<const ProbeDef> probes, const FluidDef& fluid, const Solver& solver,
                              Executor& executor);

// The place of an array in its group, or the number of arrays if there is none of that name.
inline size_t FindArray(const GroupInfo& group, std::string_view name) {
  return std::ranges::find(group.arrays, name, &ArrayInfo::name) - group.arrays.begin();
}

}  // namespace orrery::probes
