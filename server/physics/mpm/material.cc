#include "server/physics/mpm/material.h"

#include <cmath>

#include "server/physics/mpm/tuning.h"

namespace orrery::mpm {

Material::Material(const MaterialDef& def)
    : model(def.model), phase(PhaseOf(def.model)), friction(def.friction), density(def.density) {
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
        if constexpr (requires { kind.viscosity; }) {
          viscosity = kind.viscosity;
          mu = 1;
          lambda = 1.0f / 3;
        }
      },
      model);
  if (const auto* const elastic = std::get_if<ElasticDef>(&model))
    shares_volume = elastic->elasticity.poisson_ratio > kTuning.locking_poisson_ratio;
  if (const auto* const sand = std::get_if<SandDef>(&model)) friction_sine = math::Sin(sand->friction_angle);
  // Sand and snow do not lock, since they can swell. A shared pressure would lift the loose grains of a
  // slope.
  if (std::holds_alternative<SnowDef>(model) || phase == Phase::kGranular) shares_volume = false;
}

float Material::FrictionOnBody(double other) const {
  if (phase == Phase::kLiquid) return viscosity > 0 ? HUGE_VALF : 0;
  return static_cast<float>(friction ? std::sqrt(*friction * other) : other);
}

float Material::FrictionOn(const Material& other) const {
  if (other.phase == Phase::kLiquid) return other.FrictionOnBody(0);
  if (phase == Phase::kLiquid) return FrictionOnBody(0);
  return static_cast<float>(
      std::sqrt(friction.value_or(kDefaultFriction) * other.friction.value_or(kDefaultFriction)));
}

}  // namespace orrery::mpm
