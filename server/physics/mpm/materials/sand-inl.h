// Drucker-Prager sand (after Klar et al. 2016, section 7).
//
// Their return map forgets by how much grains were pulled apart, so their sand swells. As in Tampubolon et
// al. 2017, 4.3.4, this one remembers, and bears no pressure until that room has closed again.
//
// Friction grows with the inertial number I = rate of shear * grain size / sqrt(pressure / grain density), by
// 0.26 I / (0.279 + I) (Jop, Forterre and Pouliquen 2006). That is solved for with the return map, as by
// Dunatunga and Kamrin 2015.
#if defined(ORRERY_MPM_SAND_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_SAND_INL_H
#undef ORRERY_MPM_SAND_INL_H
#else
#define ORRERY_MPM_SAND_INL_H
#endif

#include <cmath>
#include <numbers>

#include "server/physics/math/elementary.h"
#include "server/physics/mpm/materials/point-inl.h"
#include "server/physics/mpm/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

struct Sand {
  // The cone on which a plane flow slides just as Mohr and Coulomb's law says. That of Klar et al. touches
  // their pyramid in triaxial compression instead, and for 30 degrees would stand in heaps of 44.
  Sand(const Material& material, const SandDef& def) : material(material) {
    const float strength = material.InModuli(std::numbers::sqrt2 * def.cohesion *
                                             std::sqrt(1 - math::Squared(material.friction_sine)));
    const auto friction = static_cast<float>(std::numbers::sqrt2 * material.friction_sine);
    slope = friction * material.Bulk() / (2 * material.mu);
    constexpr double kRise = 0.26, kHalfRise = 0.279, kPacking = 0.6;
    rise = static_cast<float>(std::numbers::sqrt2 * kRise) * material.Bulk() / (2 * material.mu);
    half_rate =
        static_cast<float>(kHalfRise / (std::numbers::sqrt2 * def.grain_size) *
                           std::sqrt(kPacking * material.Bulk() * material.modulus / material.density));
    radius = strength / (2 * material.mu);
    apex = strength / (std::max(friction, 0.5f) * material.Bulk());
  }

  HWY_INLINE Response<Symmetric> Respond(const Flow& flow, Symmetric& strain, History& history) const {
    SplitStrain elastic(strain);
    const V volume = elastic.trace + history.volume;
    const V bond = Between(Splat(1) - Splat(1 / kTuning.sand_separation) * history.volume, 0, 1);
    const V trace = hn::Min(volume, bond * Splat(apex));
    const V at_rest = Positive(bond * Splat(radius) - Splat(slope) * trace),
            squeeze = Positive(hn::Neg(trace));
    const V excess = Positive(elastic.shear_norm - at_rest), most = Splat(rise) * squeeze,
            half_slip = hn::Min(flow.h * Splat(half_rate) * hn::Sqrt(squeeze), Splat(1e3f)),
            sum = half_slip + most + excess;
    // The part of the excess that stays is the lesser root of a quadratic.
    const V product = Splat(4) * most * excess;
    const V kept =
        Splat(0.5f) * product / (sum + hn::Sqrt(Positive(hn::MulSub(sum, sum, product))) + Splat(1e-30f));
    const V slip = elastic.Project(trace, at_rest + kept, strain);
    history.plastic_strain = hn::MulAdd(Splat(SplitStrain::kRootTwoThirds), slip, history.plastic_strain);
    // Where a stream lands on a heap, grains would go on crowding at the usual rate.
    const V rate = hn::MulAdd(Splat(8), Positive(flow.crowding - Splat(1.2f)), Splat(0.5f));
    // Around an emitter the packing swings both ways, and would leave the sand loose if only its highs
    // counted.
    const float doubt = hn::GetLane(flow.stirring) > 0 ? 0.4f : 0;
    history.volume = hn::Min(volume - trace + DriftCorrection(volume, flow, rate * slip, doubt), Splat(4));
    Response<Symmetric> response = elastic.Respond(material);
    response.log_volume_ratio = volume;
    return response;
  }

  const Material& material;
  float slope, radius, apex;  // of the cone, as strains
  float rise;                 // The most that the slope gains.
  float half_rate;            // The rate of slip at which it gains half of that, for a compression of 1.
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
