#include "server/physics/mpm/material.h"

namespace orrery::mpm {

Material::Material(const MaterialDef& def) : model(def.model), density(def.density) {
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.elasticity; }) {
          const double ratio = kind.elasticity.poisson_ratio;
          modulus = kind.elasticity.youngs_modulus;
          mu = static_cast<float>(0.5 / (1 + ratio));
          lambda = static_cast<float>(ratio / ((1 + ratio) * (1 - 2 * ratio)));
        } else {
          modulus = kind.bulk_modulus;
        }
        if constexpr (requires { kind.viscosity; }) viscosity = kind.viscosity;
      },
      model);
}

}  // namespace orrery::mpm
