// The snow of Stomakhin et al. 2013, equations 1 and 2: stretches s beyond two critical ones become plastic,
// and the energy is
//   exp(hardening (1 - Jp)) (mu |s - 1|^2 + lambda (J - 1)^2 / 2)
// for the elastic and plastic volume ratios J and Jp.
#if defined(ORRERY_MPM_SNOW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_SNOW_INL_H
#undef ORRERY_MPM_SNOW_INL_H
#else
#define ORRERY_MPM_SNOW_INL_H
#endif

#include <cmath>

#include "server/physics/mpm/materials/point-inl.h"
#include "server/physics/mpm/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

struct Snow {
  Snow(const Material& material, const SnowDef& def)
      : mu(material.mu),
        lambda(material.lambda),
        least(static_cast<float>(def.critical_compression * (def.critical_compression - 2))),
        most(static_cast<float>(def.critical_stretch * (def.critical_stretch + 2))),
        hardening(static_cast<float>(def.hardening)) {}

  HWY_INLINE Response<V3> Respond(const Flow& /*flow*/, V3& strain, History& history) const {
    V3 slip, extension;  // the logarithm of what becomes plastic; s - 1
    for (int i = 0; i < 3; ++i) {
      const V kept = Between(strain[i], least, most);
      slip[i] = Splat(0.5f) * hn::Log1p(kFloats, (strain[i] - kept) / (Splat(1) + kept));
      strain[i] = kept;
      extension[i] = kept / (Splat(1) + hn::Sqrt(Splat(1) + kept));
    }
    history.volume = Between(history.volume + Total(slip), -8, 4);
    history.plastic_strain =
        hn::MulAdd(Splat(SplitStrain::kRootTwoThirds), hn::Sqrt(Dot(slip, slip)), history.plastic_strain);
    const V packed = hn::Neg(hn::Expm1(kFloats, history.volume));
    const V hardness = hn::Exp(kFloats, Between(Splat(hardening) * packed, -40, kTuning.max_log_hardening));

    V growth = extension.x;  // J - 1
    for (int i = 1; i < 3; ++i) growth = hn::MulAdd(growth, extension[i], growth + extension[i]);
    const V3 stretch = extension + All3(Splat(1));
    const V3 stress =
        MulAdd(Splat(2 * mu), extension * stretch, All3(Splat(lambda) * growth * (growth + Splat(1))));
    const V longest = Splat(1) + Positive(Largest(extension)), volume = Splat(1) + Positive(growth);
    const V stiffness = Splat(2 * mu) * longest * (longest + longest - Splat(1)) +
                        Splat(3 * lambda) * volume * (volume + volume - Splat(1));
    return {hardness * stress, hardness * (stiffness + Largest(Abs3(stress))),
            hardness * (Splat(mu) * Dot(extension, extension) + Splat(lambda / 2) * growth * growth),
            history.volume + hn::Log1p(kFloats, growth)};
  }

  float mu, lambda;
  float least, most;  // of s^2 - 1
  float hardening;
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
