#include "server/physics/liquid/tank.h"

#include <algorithm>

#include "server/physics/particles/lattice.h"

namespace orrery::liquid {

Tank::Tank(const TankDef& def)
    : size(ToFloat4(Lattice(def.domain, def.spacing).cells())),
      gravity(def.gravity / def.spacing),
      wall_friction(static_cast<float>(def.wall_friction)),
      tolerance(def.tolerance),
      unit_density(std::ranges::min(def.liquids, {}, &LiquidDef::density).density) {
  const double area = def.spacing * def.spacing;
  for (const LiquidDef& liquid : def.liquids) {
    const double mass = liquid.density / unit_density;
    materials.push_back({.mass = mass,
                         .viscosity = mass * liquid.viscosity / area,
                         .surface_tension = liquid.surface_tension / (unit_density * area * def.spacing),
                         .vorticity_confinement = liquid.vorticity_confinement});
  }
  // Two liquids rub with the harmonic mean of their viscosities, which is at most twice the smaller.
  for (const Material& a : materials) {
    for (const Material& b : materials) {
      if (a.viscosity == 0 || b.viscosity == 0) continue;
      largest_viscosity = std::max(largest_viscosity, 2 / (1 / a.viscosity + 1 / b.viscosity) / a.mass);
    }
  }
}

}  // namespace orrery::liquid
