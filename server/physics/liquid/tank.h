// A tank's definition in the solver's units: lengths in spacings from the tank's lowest corner, times in
// seconds, and masses in particles of the lightest liquid.
#pragma once

#include <cstdint>
#include <vector>

#include "server/physics/liquid/liquid_def.h"
#include "server/physics/math/float4.h"

namespace orrery::liquid {

struct Material {
  double mass = 1;
  double viscosity = 0;  // dynamic
  double surface_tension = 0;
  double vorticity_confinement = 0;
  uint32_t first_id = 0, end_id = 0;  // that its particles may have
};

struct Tank {
  // Leaves the materials' ids for whoever makes the particles.
  explicit Tank(const TankDef& def);

  const Material& MaterialOf(uint32_t id) const {
    const Material* material = materials.data();
    while (id >= material->end_id) ++material;
    return *material;
  }

  Float4 size;  // whole spacings, or a tank that is filled from wall to wall would slump into the rest
  Vec3 gravity;
  float wall_friction;
  double tolerance;
  double unit_density;  // kg/m^3
  std::vector<Material> materials;
  double largest_viscosity = 0;  // the largest kinematic one that any particle feels
};

}  // namespace orrery::liquid
