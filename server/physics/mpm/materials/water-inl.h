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

// It keeps a share of its shear. Beyond `most_growth` of log(J), it parts freely, and remembers by how much.
HWY_INLINE Response<Symmetric> RespondAsLiquid(const Material& material, const Flow& flow, V kept_shear,
                                               float most_growth, Symmetric& strain, History& history) {
  SplitStrain elastic(strain);
  const V volume = elastic.trace + history.volume, trace = hn::Min(volume, Splat(most_growth));
  const V slip = elastic.Project(trace, kept_shear * elastic.shear_norm, strain);
  history.volume =
      hn::Min(volume - trace + DriftCorrection(volume, flow, Splat(6) * slip, /*doubt=*/0.1f), Splat(4));
  Response<Symmetric> response = elastic.Respond(material);
  response.log_volume_ratio = volume;
  return response;
}

struct Water {
  Water(const Material& material, const WaterDef& /*def*/) : material(material) {}

  HWY_INLINE Response<Symmetric> Respond(const Flow& flow, Symmetric& strain, History& history) const {
    return RespondAsLiquid(material, flow, Splat(0), 0, strain, history);
  }

  const Material& material;
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
