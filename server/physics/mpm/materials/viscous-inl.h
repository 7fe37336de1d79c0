// A Newtonian liquid with water's pressure. It is Maxwell's, with a shear modulus as large as its bulk
// modulus, and relaxes implicitly. So no viscosity shortens the substeps.
#if defined(ORRERY_MPM_VISCOUS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_VISCOUS_INL_H
#undef ORRERY_MPM_VISCOUS_INL_H
#else
#define ORRERY_MPM_VISCOUS_INL_H
#endif

#include "server/physics/mpm/materials/water-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

struct Viscous {
  // A thread of honey holds together under as much tension as the air presses with.
  static constexpr double kAtmosphere = 101325;

  Viscous(const Material& material, const ViscousDef& def)
      : material(material),
        relaxation_time(std::max(material.InModuli(material.density * def.viscosity) / material.mu, 1e-30f)),
        most_growth(std::min(material.InModuli(kAtmosphere), 0.1f)) {}

  HWY_INLINE Response<Symmetric> Respond(const Flow& flow, Symmetric& strain, History& history) const {
    const V kept_shear = Splat(relaxation_time) / (Splat(relaxation_time) + flow.h);
    return RespondAsLiquid(material, flow, kept_shear, most_growth, strain, history);
  }

  const Material& material;
  float relaxation_time, most_growth;
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
