// A Newtonian liquid: water's pressure, and a shear stress of twice the viscosity times the rate of shear.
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
      : twice_viscosity(material.InModuli(2 * material.density * def.viscosity)),
        most_growth(std::min(material.InModuli(kAtmosphere), 0.1f)) {}

  HWY_INLINE Response<Symmetric> Respond(const Flow& flow, History& history) const {
    Response<Symmetric> response = RespondAsLiquid(flow, most_growth, history);
    response.stress = response.stress + Splat(twice_viscosity) * Shear(flow.gradient);
    return response;
  }

  float twice_viscosity, most_growth;
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
