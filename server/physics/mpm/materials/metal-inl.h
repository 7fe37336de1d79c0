// Von Mises plasticity with linear hardening at finite strains, by radial return (Simo and Hughes 1998,
// 9.3).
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
    const float to_strain = SplitStrain::kRootTwoThirds / (2 * material.mu);
    radius = to_strain * material.InModuli(def.yield_stress);
    hardening = to_strain * material.InModuli(def.hardening_modulus);
    elastic_share = 1 - 1 / (1 + SplitStrain::kRootTwoThirds * hardening);
  }

  HWY_INLINE Response<Symmetric> Respond(const Flow& /*flow*/, Symmetric& strain, History& history) const {
    SplitStrain elastic(strain);
    const V before = hn::MulAdd(Splat(hardening), history.plastic_strain, Splat(radius));
    const V slip = elastic.Project(
        elastic.trace, hn::MulAdd(Splat(elastic_share), Positive(elastic.shear_norm - before), before),
        strain);
    // The logarithm of the stretches slips by a little more or less.
    const V skew = Splat(6) * Determinant(elastic.shear) /
                   hn::MulAdd(elastic.shear_norm, elastic.shear_norm, Splat(1e-30f));
    history.plastic_strain = hn::MulAdd(Splat(SplitStrain::kRootTwoThirds) * slip, Positive(Splat(1) - skew),
                                        history.plastic_strain);
    return elastic.Respond(material);
  }

  const Material& material;
  float radius, hardening;  // of the yield surface, as strains
  float elastic_share;      // of a strain beyond it, since it grows meanwhile
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
