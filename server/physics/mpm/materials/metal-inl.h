// Von Mises plasticity with linear hardening on Hencky's elasticity, by radial return (Simo and Hughes 1998,
// 3.3.1).
#if defined(ORRERY_MPM_METAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_METAL_INL_H
#undef ORRERY_MPM_METAL_INL_H
#else
#define ORRERY_MPM_METAL_INL_H
#endif

#include "server/physics/mpm/materials/point-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

struct Metal {
  Metal(const Material& material, const MetalDef& def) : material(material) {
    const float to_strain = Hencky::kRootTwoThirds / (2 * material.mu);
    radius = to_strain * material.InModuli(def.yield_stress);
    hardening = to_strain * material.InModuli(def.hardening_modulus);
    elastic_share = 1 - 1 / (1 + Hencky::kRootTwoThirds * hardening);
  }

  HWY_INLINE Response<V3> Respond(const Flow& /*flow*/, V3& strain, History& history) const {
    Hencky elastic(strain);
    const V before = hn::MulAdd(Splat(hardening), history.plastic_strain, Splat(radius));
    elastic.Project(elastic.trace,
                    hn::MulAdd(Splat(elastic_share), Positive(elastic.shear_norm - before), before), strain,
                    history);
    return elastic.Respond(material);
  }

  const Material& material;
  float radius, hardening;  // of the yield surface, as strains
  float elastic_share;      // of a strain beyond it, since it grows meanwhile
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
