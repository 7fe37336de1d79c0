// What an MPM solver is made from, in SI units.
#pragma once

#include <array>
#include <numbers>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/physics/math/elementary.h"
#include "server/physics/particles/emitters_and_sinks.h"
#include "server/physics/particles/lattice.h"
#include "server/physics/solver/collider.h"

namespace orrery::mpm {

inline constexpr int kMaxMaterials = 64;
inline constexpr int kMaxParticlesPerCell = 216;
inline constexpr double kMaxParticles = 250e6;
inline constexpr double kMaxCells = 1e6;  // along an axis

// Implicit steps let a step be this many times as long as its limit on substeps would allow explicit ones.
inline constexpr double kMostImplicitGain = 1000;

struct Elasticity {
  double youngs_modulus = 1e5;  // Pa
  double poisson_ratio = 0.3;   // in [0, 0.5)
};

struct WaterDef {
  double bulk_modulus = 1e6;  // Pa
};

struct ElasticDef {
  Elasticity elasticity;
};

struct SandDef {
  Elasticity elasticity = {1e6, 0.3};
  double friction_angle = std::numbers::pi / 6;  // rad
  double cohesion = 0;                           // Pa
  double grain_size = 1e-3;                      // m
};

// The defaults are table 2 of Stomakhin et al. 2013.
struct SnowDef {
  Elasticity elasticity = {1.4e5, 0.2};
  double critical_compression = 0.025, critical_stretch = 0.0075;
  double hardening = 10;
};

struct MetalDef {
  Elasticity elasticity;
  double yield_stress = 0;       // Pa
  double hardening_modulus = 0;  // Pa
};

struct ViscousDef {
  double viscosity = 0;       // m^2/s
  double bulk_modulus = 1e6;  // Pa
};

using ModelDef = std::variant<WaterDef, ElasticDef, SandDef, SnowDef, MetalDef, ViscousDef>;

// A solid holds together, and has a surface. Sand and liquids merge with their like.
enum class Phase { kSolid, kGranular, kLiquid };

inline Phase PhaseOf(const ModelDef& model) {
  if (std::holds_alternative<WaterDef>(model) || std::holds_alternative<ViscousDef>(model))
    return Phase::kLiquid;
  return std::holds_alternative<SandDef>(model) ? Phase::kGranular : Phase::kSolid;
}

inline constexpr double kDefaultFriction = 0.5;

struct MaterialDef {
  std::string name;
  double density = 1000;  // kg/m^3
  ModelDef model;
  std::optional<double> friction;
  std::vector<Fill> fills;
  EmittersAndSinksDef emission;
};

// A box has six, in the order low x, high x, low y, and so on.
inline constexpr int kWalls = 6;

struct MpmDef {
  Aabb box;
  std::array<double, kWalls> friction = {};
  Vec3 gravity;          // m/s^2
  double cell_size = 0;  // m
  int particles_per_cell = 8;
  std::vector<MaterialDef> materials;
  std::vector<Collider> bodies;  // as they start, which the fills leave out

  double Spacing() const { return cell_size / math::Cbrt(particles_per_cell); }

  // Every place whose centre is in the box.
  Lattice Places() const { return {{box.min, box.max + 0.499 * Spacing() * Vec3{1, 1, 1}}, Spacing()}; }

  // Of all materials, in order.
  std::vector<Region> Regions() const {
    std::vector<Region> regions;
    for (const MaterialDef& material : materials) {
      for (const Fill& fill : material.fills) regions.push_back(fill.region);
    }
    return regions;
  }
};

}  // namespace orrery::mpm
