// A neo-Hookean solid (Bonet and Wood 2008, 6.4.3), with the energy
//   mu (|F|^2 - 3) / 2 - mu log J + lambda log(J)^2 / 2.
// It needs no SVD, and unlike the corotated model it pushes back the harder the more it is crushed.
#if defined(ORRERY_MPM_ELASTIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_ELASTIC_INL_H
#undef ORRERY_MPM_ELASTIC_INL_H
#else
#define ORRERY_MPM_ELASTIC_INL_H
#endif

#include "server/physics/mpm/materials/point-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

struct Elastic {
  Elastic(const Material& material, const ElasticDef& /*def*/) : mu(material.mu), lambda(material.lambda) {}

  HWY_INLINE Response<Symmetric> Respond(const Symmetric& strain) const {
    const V growth = hn::Max(Growth(strain), Splat(1e-6f - 1));  // J^2 - 1
    const V log_j = Splat(0.5f) * hn::Log1p(kFloats, growth), mean = Splat(lambda) * log_j;
    const V stretch2 = Splat(1) + hn::Sqrt(SquareNorm(strain));  // at least the largest
    return {Splat(mu) * strain + Isotropic(mean),
            hn::MulAdd(Splat(mu), stretch2, Splat(3 * lambda)) + hn::Abs(Splat(mu) - mean),
            Splat(mu) * (Splat(0.5f) * Total(strain.diagonal) - log_j) + Splat(0.5f) * mean * log_j, log_j};
  }

  float mu, lambda;
};

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
