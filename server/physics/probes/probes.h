// Probes: wave gauges, and sensors of pressure, velocity and flow. They read what the fluid solvers show in
// frames, so they have no state, and cannot disturb a run.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/physics/geometry/aabb.h"
#include "server/physics/solver/solver.h"

namespace orrery::probes {

inline constexpr int kMaxProbes = 256;

// The most memory that a reading takes for each particle of the fluid: a copy of its largest array, which is
// MPM's stress, and its row and values if it is near a probe.
inline constexpr double kBytesPerParticle = 36 + 4 + 32, kBytesPerLiquidParticle = 12 + 4 + 32;

struct ProbeDef {
  enum class Kind { kSurfaceHeight, kPressure, kVelocity, kFlow };

  std::string name;
  Kind kind = Kind::kPressure;
  Vec3 position;  // m

  // A flow's rectangle: its unit normal, the directions of its sides, and half their lengths in m.
  Vec3 normal;
  std::array<Vec3, 2> sides;
  std::array<double, 2> half = {};
};

// A solver that the probes read.
struct FluidDef {
  size_t solver = 0;   // Its place among the scene's solvers.
  Aabb box;            // Where its walls stand, m.
  double spacing = 0;  // Of its particles, m, or 0 for a grid.
};

struct ProbesDef {
  std::vector<ProbeDef> probes;
  std::vector<FluidDef> fluids;
};

// The diagnostics that a probe gives.
std::vector<DiagnosticInfo> DiagnosticsOf(const ProbeDef& probe);

// Makes the group "probes". `solvers` are the scene's, and must outlive it.
std::unique_ptr<Solver> MakeProbes(std::shared_ptr<const ProbesDef> def, std::vector<const Solver*> solvers);

}  // namespace orrery::probes
