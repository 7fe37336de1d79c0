// What every material works with.
#if defined(ORRERY_MPM_POINT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_POINT_INL_H
#undef ORRERY_MPM_POINT_INL_H
#else
#define ORRERY_MPM_POINT_INL_H
#endif

#include "server/physics/math/svd-inl.h"
#include "server/physics/mpm/material.h"
#include "server/physics/mpm/tensor-inl.h"
#include "server/physics/mpm/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

HWY_INLINE V BoundedStrain(V strain) {
  return Between(strain, kTuning.min_stretch * kTuning.min_stretch - 1,
                 kTuning.max_stretch * kTuning.max_stretch - 1);
}

struct Flow {
  M3 gradient;  // of the velocity, 1/s
  V crowding;
  V h;
  V stirring;  // 1/s, near an emitter

  HWY_INLINE M3 Increment() const {
    return {{h * gradient.column[0], h * gradient.column[1], h * gradient.column[2]}};
  }
};

// What a material remembers beside its elastic strain: the fields kVolume and kPlasticStrain.
struct History {
  V volume, plastic_strain;
};

// The fields of Exchange. Stress is Symmetric, or its three principal values.
template <typename Stress>
struct Response {
  Stress stress;
  V stiffness, energy, log_volume_ratio;
};

// log(1 + x) to third order. Like the logarithm, it gives a growth and its undoing opposite values.
HWY_INLINE V SmallLog(V x) { return (x + x) / (Splat(2) + hn::Max(x, Splat(-0.99f))); }

// A volume ratio that is summed from the flow drifts away from how tightly the particles really lie, most of
// all in splashes. This draws its logarithm towards what the grid measures, by `pace` for each unit of the
// shear that causes the drift, so not at all at rest. The grid also reads loose near a surface, so a void is
// believed only up to half of `doubt`, and not at all beyond it. New particles crowd the old
// with no flow at all, so near an emitter it also follows at the rate of its layers.
HWY_INLINE V DriftCorrection(V log_volume_ratio, const Flow& flow, V pace, float doubt) {
  const V measured = hn::Neg(SmallLog(flow.crowding - Splat(1))),
          believed = Positive(Splat(doubt) - measured);
  const V share = hn::Min(
      flow.h * hn::MulAdd(pace, hn::Sqrt(SquareNorm(Shear(flow.gradient))), flow.stirring), Splat(0.5f));
  return share * (hn::Min(measured, hn::Max(log_volume_ratio, believed)) - log_volume_ratio);
}

// Hencky's elasticity, on the logarithms of the principal stretches.
struct Hencky {
  // `strain` is S^2 - 1.
  HWY_INLINE explicit Hencky(const V3& strain) {
    V3 logs;
    for (int i = 0; i < 3; ++i) logs[i] = Splat(0.5f) * hn::Log1p(kFloats, strain[i]);
    trace = Total(logs);
    shear = logs - All3(Splat(1.0f / 3) * trace);
    shear_norm = hn::Sqrt(Dot(shear, shear));
  }

  // The return map. Leaves `strain` as it is, bit for bit, where nothing yields.
  HWY_INLINE void Project(V new_trace, V largest_shear, V3& strain, History& history) {
    const auto slips = shear_norm > largest_shear;
    const auto yields = hn::Or(slips, new_trace != trace);
    if (hn::AllFalse(kFloats, yields)) return;
    history.plastic_strain =
        hn::MulAdd(Splat(kRootTwoThirds), Positive(shear_norm - largest_shear), history.plastic_strain);
    shear = hn::IfThenElse(slips, largest_shear / shear_norm, Splat(1)) * shear;
    shear_norm = hn::Min(shear_norm, largest_shear);
    trace = new_trace;
    for (int i = 0; i < 3; ++i) {
      const V twice = hn::MulAdd(Splat(2.0f / 3), trace, shear[i] + shear[i]);
      strain[i] = hn::IfThenElse(yields, hn::Expm1(kFloats, twice), strain[i]);
    }
  }

  // Energy is mu |e|^2 + lambda tr(e)^2 / 2.
  HWY_INLINE Response<V3> Respond(const Material& material) const {
    const V mu = Splat(material.mu), bulk = Splat(Bulk(material));
    const V3 stress = MulAdd(mu + mu, shear, All3(bulk * trace));
    return {stress, Splat(3) * bulk + hn::MulAdd(mu + mu, shear_norm, Largest(Abs3(stress))),
            mu * shear_norm * shear_norm + Splat(0.5f) * bulk * trace * trace, trace};
  }

  static float Bulk(const Material& material) { return material.lambda + 2 * material.mu / 3; }
  static constexpr float kRootTwoThirds = 0.81649658f;

  V trace, shear_norm;
  V3 shear;
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
