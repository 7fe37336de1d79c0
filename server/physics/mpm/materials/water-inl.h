// A weakly compressible liquid with the energy K log(J)^2 / 2 for a volume ratio J below 1. It bears no
// tension.
#if defined(ORRERY_MPM_WATER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_WATER_INL_H
#undef ORRERY_MPM_WATER_INL_H
#else
#define ORRERY_MPM_WATER_INL_H
#endif

#include "server/physics/mpm/materials/point-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

// Beyond `most_growth` of log(J), it parts freely, and remembers by how much.
HWY_INLINE Response<Symmetric> RespondAsLiquid(const Flow& flow, float most_growth, History& history) {
  const V volume = history.volume + SmallLog(Growth(flow.Increment()));
  history.volume = Between(volume + DriftCorrection(volume, flow, /*pace=*/Splat(6), /*doubt=*/0.1f), -8, 4);
  const V stress = hn::Min(history.volume, Splat(most_growth));
  return {Isotropic(stress), Splat(3) + hn::Abs(stress), Splat(0.5f) * stress * stress, history.volume};
}

struct Water {
  Water(const Material& /*material*/, const WaterDef& /*def*/) {}

  HWY_INLINE Response<Symmetric> Respond(const Flow& flow, History& history) const {
    return RespondAsLiquid(flow, 0, history);
  }
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
