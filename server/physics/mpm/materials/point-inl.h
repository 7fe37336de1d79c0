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

// Brings every stretch within its bounds.
HWY_NOINLINE inline Symmetric Bounded(const Symmetric& strain) {
  Svd svd{strain};
  Decompose({&svd, 1});
  V3 change;
  for (int i = 0; i < 3; ++i) change[i] = BoundedStrain(svd.strain.diagonal[i]) - svd.strain.diagonal[i];
  return strain + AlongAxes(svd.u, change);
}

struct Flow {
  V crowding;
  V h;
  V stirring;  // 1/s, near an emitter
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

// A volume ratio that is summed from the flow drifts away from how tightly the particles really lie, since
// they also slide past each other within a cell. This draws its logarithm towards what the grid measures, by
// a share that goes with that slip, so not at all at rest. The grid also reads loose near a surface, so a
// void is believed only up to half of `doubt`, and not at all beyond it. New particles crowd the old with no
// flow at all, so near an emitter it also follows at the rate of its layers.
HWY_INLINE V DriftCorrection(V log_volume_ratio, const Flow& flow, V share, float doubt) {
  const V measured = hn::Neg(SmallLog(flow.crowding - Splat(1))),
          believed = Positive(Splat(doubt) - measured);
  return hn::Min(hn::MulAdd(flow.h, flow.stirring, share), Splat(0.5f)) *
         (hn::Min(measured, hn::Max(log_volume_ratio, believed)) - log_volume_ratio);
}

// An elastic strain as a change of volume and one of shape (Simo 1988), with the energy
//
//   K log(J)^2 / 2 + mu (tr B - 3) / 2,   B = J^(-2/3) F F^T.
//
// Its return maps need no principal axes.
struct SplitStrain {
  // `strain` is F F^T - I.
  HWY_INLINE explicit SplitStrain(const Symmetric& strain) {
    trace = Splat(0.5f) * hn::Log1p(kFloats, hn::Max(Growth(strain), Splat(1e-6f - 1)));
    const V shrink = hn::Exp(kFloats, Splat(-2.0f / 3) * trace),
            mean = Splat(1.0f / 3) * Total(strain.diagonal);
    shear = (Splat(0.5f) * shrink) * Symmetric{strain.diagonal - All3(mean), strain.off};
    shear_norm = hn::Sqrt(SquareNorm(shear));
  }

  // The return map. Leaves `strain` as it is, bit for bit, where nothing yields. Returns the shear that
  // slips.
  HWY_INLINE V Project(V new_trace, V largest_shear, Symmetric& strain) {
    const auto slips = shear_norm > largest_shear;
    const auto yields = hn::Or(slips, new_trace != trace);
    if (hn::AllFalse(kFloats, yields)) return Splat(0);
    const V slip = Positive(shear_norm - largest_shear);
    shear = hn::IfThenElse(slips, largest_shear / shear_norm, Splat(1)) * shear;
    shear_norm = hn::Min(shear_norm, largest_shear);
    trace = new_trace;
    const V growth = hn::Expm1(kFloats, Splat(2.0f / 3) * trace), scale = Splat(1) + growth;
    const Symmetric kept =
        (scale + scale) * shear + Isotropic(hn::MulAdd(scale, MeanExcess(/*steps=*/1), growth));
    for (int i = 0; i < 3; ++i) {
      strain.diagonal[i] = hn::IfThenElse(yields, kept.diagonal[i], strain.diagonal[i]);
      strain.off[i] = hn::IfThenElse(yields, kept.off[i], strain.off[i]);
    }
    return slip;
  }

  HWY_INLINE Response<Symmetric> Respond(const Material& material) const {
    const V mu = Splat(material.mu), bulk = Splat(material.Bulk()), mean = bulk * trace;
    return {(mu + mu) * shear + Isotropic(mean),
            hn::MulAdd(Splat(8) * mu, shear_norm, Splat(3) * bulk + hn::Abs(mean)),
            hn::MulAdd(Splat(1.5f) * mu, MeanExcess(/*steps=*/5), Splat(0.5f) * mean * trace), trace};
  }

  // tr B / 3 - 1, with all its digits, from det B = 1 by Newton's method.
  HWY_INLINE V MeanExcess(int steps) const {
    const V half_square = Splat(2) * shear_norm * shear_norm, determinant = Splat(8) * Determinant(shear);
    V excess = hn::Min(Splat(1.0f / 3) * hn::Abs(half_square - determinant), Splat(1.64f) * shear_norm);
    for (int step = 0; step < steps; ++step) {
      const V mean = Splat(1) + excess, cube = excess * hn::MulAdd(excess, Splat(3) + excess, Splat(3));
      const V slope = hn::Max(hn::MulSub(Splat(3) * mean, mean, half_square), Splat(1));
      excess = excess - (hn::NegMulAdd(mean, half_square, cube) + determinant) / slope;
    }
    return excess;
  }

  static constexpr float kRootTwoThirds = 0.81649658f;

  V trace;  // log J
  V shear_norm;
  Symmetric shear;  // Half the deviator of B.
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
