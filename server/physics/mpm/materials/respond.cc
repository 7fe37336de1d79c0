// Runs each material over packets. docs/extending.md says how to add one.
#include <type_traits>

#include "server/physics/mpm/material.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/mpm/materials/respond.cc"
#include "hwy/foreach_target.h"
#include "server/physics/mpm/materials/elastic-inl.h"
#include "server/physics/mpm/materials/metal-inl.h"
#include "server/physics/mpm/materials/sand-inl.h"
#include "server/physics/mpm/materials/snow-inl.h"
#include "server/physics/mpm/materials/viscous-inl.h"
#include "server/physics/mpm/materials/water-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {
namespace {

Water ModelOf(const Material& material, const WaterDef& def) { return {material, def}; }
Elastic ModelOf(const Material& material, const ElasticDef& def) { return {material, def}; }
Sand ModelOf(const Material& material, const SandDef& def) { return {material, def}; }
Snow ModelOf(const Material& material, const SnowDef& def) { return {material, def}; }
Metal ModelOf(const Material& material, const MetalDef& def) { return {material, def}; }
Viscous ModelOf(const Material& material, const ViscousDef& def) { return {material, def}; }

// One vector's worth of a batch.
struct Lanes {
  HWY_INLINE Lanes(Packet* packets, Exchange* exchanges, size_t vector)
      : state(packets[vector * kLanes / kPacketSize]),
        exchange(exchanges[vector * kLanes / kPacketSize]),
        lane(vector * kLanes % kPacketSize) {}

  HWY_INLINE Flow LoadFlow(Lapse lapse) const {
    return {{{Load3(exchange.gradient, lane), Load3(exchange.gradient + 3, lane),
              Load3(exchange.gradient + 6, lane)}},
            Load(exchange.crowding + lane),
            Splat(lapse.h),
            Splat(lapse.stirring)};
  }
  HWY_INLINE Symmetric LoadStrain() const { return LoadSymmetric(state.field + kStrain, lane); }
  HWY_INLINE void StoreStrain(const Symmetric& strain) const {
    StoreSymmetric(strain, state.field + kStrain, lane);
  }

  template <bool kWithMeasures>
  HWY_INLINE void Answer(const Response<Symmetric>& response) const {
    StoreSymmetric(response.stress, exchange.stress, lane);
    Store(response.stiffness, exchange.stiffness + lane);
    if constexpr (kWithMeasures) {
      Store(response.energy, exchange.energy + lane);
      Store(hn::Exp(kFloats, response.log_volume_ratio), exchange.volume_ratio + lane);
    }
  }

  Packet& state;
  Exchange& exchange;
  size_t lane;
};

// Plastic materials work on the principal stretches.
template <bool kWithMeasures, typename Model>
HWY_INLINE void RunPlastic(const Model& model, Lapse lapse, Packet* state, Exchange* exchanges,
                           size_t vectors) {
  Svd svds[kBatch * kPacketSize / kLanes];
  for (size_t vector = 0; vector < vectors; ++vector) {
    const Lanes lanes(state, exchanges, vector);
    svds[vector].strain = Deformed(lanes.LoadStrain(), lanes.LoadFlow(lapse).Increment());
    lanes.StoreStrain(svds[vector].strain);
  }
  Decompose({svds, vectors});
  for (size_t vector = 0; vector < vectors; ++vector) {
    const Lanes lanes(state, exchanges, vector);
    const Svd& svd = svds[vector];
    const V3& trial = svd.strain.diagonal;
    V3 strain = {BoundedStrain(trial.x), BoundedStrain(trial.y), BoundedStrain(trial.z)};
    History history = {Load(lanes.state[kVolume] + lanes.lane),
                       Load(lanes.state[kPlasticStrain] + lanes.lane)};
    const Response<V3> response = model.Respond(lanes.LoadFlow(lapse), strain, history);
    Store(history.volume, lanes.state[kVolume] + lanes.lane);
    Store(history.plastic_strain, lanes.state[kPlasticStrain] + lanes.lane);
    // Adding the change keeps the decomposition's rounding from creeping into a strain that does not yield.
    lanes.StoreStrain(lanes.LoadStrain() + AlongAxes(svd.u, strain - trial));
    lanes.Answer<kWithMeasures>(
        {AlongAxes(svd.u, response.stress), response.stiffness, response.energy, response.log_volume_ratio});
  }
}

template <bool kWithMeasures, typename Model>
HWY_NOINLINE void Run(const Model model, Lapse lapse, Packet* state, Exchange* exchanges, size_t vectors) {
  if constexpr (std::is_same_v<Model, Elastic>) {
    for (size_t vector = 0; vector < vectors; ++vector) {
      const Lanes lanes(state, exchanges, vector);
      Symmetric strain = Deformed(lanes.LoadStrain(), lanes.LoadFlow(lapse).Increment());
      lanes.Answer<kWithMeasures>(model.Respond(strain));
      lanes.StoreStrain(strain);
    }
  } else if constexpr (std::is_same_v<Model, Water> || std::is_same_v<Model, Viscous>) {
    for (size_t vector = 0; vector < vectors; ++vector) {
      const Lanes lanes(state, exchanges, vector);
      History history = {Load(lanes.state[kVolume] + lanes.lane), Splat(0)};
      lanes.Answer<kWithMeasures>(model.Respond(lanes.LoadFlow(lapse), history));
      Store(history.volume, lanes.state[kVolume] + lanes.lane);
    }
  } else {
    RunPlastic<kWithMeasures>(model, lapse, state, exchanges, vectors);
  }
}

}  // namespace

void RespondAll(const Material& material, Lapse lapse, Packet* state, Exchange* exchanges, size_t count,
                bool with_measures) {
  const size_t vectors = count * kPacketSize / kLanes;
  std::visit(
      [&](const auto& def) {
        const auto model = ModelOf(material, def);
        with_measures ? Run<true>(model, lapse, state, exchanges, vectors)
                      : Run<false>(model, lapse, state, exchanges, vectors);
      },
      material.model);
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::mpm {

HWY_EXPORT(RespondAll);

void Respond(const Material& material, Lapse lapse, Packet* state, Exchange* exchanges, size_t count,
             bool with_measures) {
  HWY_DYNAMIC_DISPATCH(RespondAll)(material, lapse, state, exchanges, count, with_measures);
}

}  // namespace orrery::mpm
#endif
