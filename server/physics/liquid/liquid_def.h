// The definition of a scene's liquids, in SI units.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "server/physics/geometry/region.h"
#include "server/physics/math/vec3.h"
#include "server/physics/particles/collider_set.h"
#include "server/physics/particles/emitters_and_sinks.h"

namespace orrery {

struct LiquidDef {
  std::string name;
  double density = 1000;       // kg/m^3
  double viscosity = 1e-6;     // m^2/s
  double surface_tension = 0;  // N/m
  double contact_degrees = 90;
  double vorticity_confinement = 0;  // in [0, 1]
  double bulk_modulus = HUGE_VAL;    // Pa. Only the particle-grid liquid can have a finite one.
  std::vector<Fill> fills;
  EmittersAndSinksDef emission;
};

// Liquids that share a box, a particle size and one pressure solve.
struct TankDef {
  enum class Method { kPositionBased, kFlip };

  Method method = Method::kFlip;
  Aabb domain;               // m
  double wall_friction = 0;  // Coulomb coefficient
  // The walls on which there is no slip, as at the ground: the lower and the upper along x, y and z.
  std::array<bool, 6> holds = {};
  Vec3 gravity = {0, 0, -9.81};  // m/s^2
  double spacing = 0.01;         // m
  double tolerance = 0.005;      // mean compression
  bool is_of_materials = false;  // Whether its liquids are materials of `mpm`, and so have their arrays.
  std::vector<LiquidDef> liquids;
  std::vector<Collider> bodies;                // as they start, which the fills leave out
  std::vector<Occupied> occupied;              // by other matter, likewise
  std::map<uint32_t, std::string> body_names;  // By id, for those that the scene names.
};

// Words for a body in a message.
inline std::string DescribeBody(const TankDef& tank, uint32_t id) {
  const auto found = tank.body_names.find(id);
  return found != tank.body_names.end() ? "the body \"" + found->second + "\""
                                        : "the body with id " + std::to_string(id);
}

// The regions of all fills, liquid by liquid.
inline std::vector<Region> RegionsOf(const TankDef& tank) {
  std::vector<Region> regions;
  for (const LiquidDef& liquid : tank.liquids) {
    for (const Fill& fill : liquid.fills) regions.push_back(fill.region);
  }
  return regions;
}

// A position-based particle is a whole cube, which must fit between the walls and the bodies. On a grid only
// its centre must, so that the liquid's volume there is right on average.
inline Lattice LatticeOf(const TankDef& tank) {
  return tank.method == TankDef::Method::kFlip ? Lattice::WithCutCells(tank.domain, tank.spacing)
                                               : Lattice(tank.domain, tank.spacing);
}
inline double ClearanceOf(const TankDef& tank) {
  return tank.method == TankDef::Method::kFlip ? 0.02 : kTouchingClearance;
}

// What the solver can hold. Its loader refuses the rest.
inline constexpr int kMaxLiquids = 16;
inline constexpr int64_t kMaxLiquidParticles = 250'000'000;
inline constexpr double kMinTankSpacings = 1;       // along each axis
inline constexpr double kMaxTankSpacings = 16'384;  // along each axis: positions are floats
inline constexpr double kMaxLiquidDensityRatio = 100;
inline constexpr double kMinLiquidTolerance = 1e-4;
inline constexpr double kMaxLiquidTolerance = 0.1;

}  // namespace orrery
