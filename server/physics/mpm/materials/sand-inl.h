// Drucker-Prager sand on Hencky's elasticity (Klar et al. 2016, section 7).
//
// Their return map forgets by how much grains were pulled apart, so their sand swells. As in Tampubolon et
// al. 2017, 4.3.4, this one remembers, and bears no pressure until that room has closed again.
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
    const float strength =
        material.InModuli(std::numbers::sqrt2 * def.cohesion * math::Cos(def.friction_angle));
    const auto friction = static_cast<float>(std::numbers::sqrt2 * math::Sin(def.friction_angle));
    slope = friction * Hencky::Bulk(material) / (2 * material.mu);
    radius = strength / (2 * material.mu);
    apex = strength / (std::max(friction, 0.5f) * Hencky::Bulk(material));
  }

  HWY_INLINE Response<V3> Respond(const Flow& flow, V3& strain, History& history) const {
    Hencky elastic(strain);
    V volume = elastic.trace + history.volume;
    // Where a stream lands on a heap, grains would go on crowding at the usual pace.
    const V pace = hn::MulAdd(Splat(8), Positive(flow.crowding - Splat(1.2f)), Splat(0.5f));
    volume = volume + DriftCorrection(volume, flow, pace, /*doubt=*/0);
    const V bond = Positive(Splat(1) - Splat(1 / kTuning.sand_separation) * history.volume);
    const V trace = hn::Min(volume, bond * Splat(apex));
    history.volume = hn::Min(volume - trace, Splat(4));
    elastic.Project(trace, Positive(bond * Splat(radius) - Splat(slope) * trace), strain, history);
    Response<V3> response = elastic.Respond(material);
    response.log_volume_ratio = trace + history.volume;
    return response;
  }

  const Material& material;
  float slope, radius, apex;  // of the cone, as strains
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
