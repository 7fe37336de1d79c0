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
    return {Load(exchange.crowding + lane), Splat(lapse.h), Splat(lapse.stirring)};
  }
  HWY_INLINE M3 LoadGradient() const { return LoadMatrix(exchange.gradient, lane); }
  HWY_INLINE Symmetric LoadStrain() const { return LoadSymmetric(state.field + kStrain, lane); }
  HWY_INLINE Symmetric TrialStrain() const { return Deformed(LoadStrain(), LoadGradient()); }
  HWY_INLINE History LoadHistory() const {
    return {Load(state[kVolume] + lane), Load(state[kPlasticStrain] + lane)};
  }

  // Storing only the change keeps rounding from creeping into a strain that does not yield.
  HWY_INLINE void Remember(Keep keep, const Symmetric& trial, const Symmetric& change,
                           const History& history) const {
    if (keep == Keep::kNothing) return;
    Store(history.volume, state[kVolume] + lane);
    Store(history.plastic_strain, state[kPlasticStrain] + lane);
    if (keep == Keep::kAll) {
      StoreSymmetric(trial + change, state.field + kStrain, lane);
    } else if (!hn::AllTrue(kFloats, SquareNorm(change) == Splat(0))) {
      StoreSymmetric(LoadStrain() + PulledBack(change, LoadGradient()), state.field + kStrain, lane);
    }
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

HWY_INLINE Symmetric WithinBounds(const Symmetric& strain) {
  // No stretch of a small strain is out of them.
  const V square = SquareNorm(strain);
  if (hn::AllTrue(kFloats, square < Splat(0.9f))) return strain;
  return hn::AllTrue(kFloats, hn::And(Growth(strain) > Splat(-0.95f), square < Splat(100))) ? strain
                                                                                            : Bounded(strain);
}

// For a model that works on the principal stretches.
template <bool kWithMeasures, typename Model>
HWY_INLINE void RunOnAxes(const Model& model, Lapse lapse, Packet* state, Exchange* exchanges,
                          size_t vectors) {
  Symmetric trials[kBatch * kPacketSize / kLanes];
  Svd svds[kBatch * kPacketSize / kLanes];
  for (size_t vector = 0; vector < vectors; ++vector) {
    trials[vector] = Lanes(state, exchanges, vector).TrialStrain();
    svds[vector].strain = trials[vector];
  }
  Decompose({svds, vectors});
  for (size_t vector = 0; vector < vectors; ++vector) {
    const Lanes lanes(state, exchanges, vector);
    const Svd& svd = svds[vector];
    const V3& trial = svd.strain.diagonal;
    V3 strain = {BoundedStrain(trial.x), BoundedStrain(trial.y), BoundedStrain(trial.z)};
    History history = lanes.LoadHistory();
    const Response<V3> response = model.Respond(lanes.LoadFlow(lapse), strain, history);
    lanes.Remember(lapse.keep, trials[vector], AlongAxes(svd.u, strain - trial), history);
    lanes.Answer<kWithMeasures>(
        {AlongAxes(svd.u, response.stress), response.stiffness, response.energy, response.log_volume_ratio});
  }
}

template <bool kWithMeasures, typename Model>
HWY_NOINLINE void Run(const Model model, Lapse lapse, Packet* state, Exchange* exchanges, size_t vectors) {
  if constexpr (std::is_same_v<Model, Elastic>) {
    for (size_t vector = 0; vector < vectors; ++vector) {
      const Lanes lanes(state, exchanges, vector);
      const Symmetric strain = WithinBounds(lanes.TrialStrain());
      lanes.Answer<kWithMeasures>(model.Respond(strain));
      if (lapse.keep == Keep::kAll) StoreSymmetric(strain, lanes.state.field + kStrain, lanes.lane);
    }
  } else if constexpr (requires(Flow flow, V3 strain, History history) {
                         model.Respond(flow, strain, history);
                       }) {
    RunOnAxes<kWithMeasures>(model, lapse, state, exchanges, vectors);
  } else {
    for (size_t vector = 0; vector < vectors; ++vector) {
      const Lanes lanes(state, exchanges, vector);
      const Symmetric trial = lanes.TrialStrain();
      Symmetric strain = WithinBounds(trial);
      History history = lanes.LoadHistory();
      lanes.Answer<kWithMeasures>(model.Respond(lanes.LoadFlow(lapse), strain, history));
      lanes.Remember(lapse.keep, trial, {strain.diagonal - trial.diagonal, strain.off - trial.off}, history);
    }
  }
}

}  // namespace

void RespondAll(const Material& material, Lapse lapse, Packet* state, Exchange* exchanges, size_t count) {
  const size_t vectors = count * kPacketSize / kLanes;
  std::visit(
      [&](const auto& def) {
        if (lapse.measures) return Run<true>(ModelOf(material, def), lapse, state, exchanges, vectors);
        Run<false>(ModelOf(material, def), lapse, state, exchanges, vectors);
      },
      material.model);
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::mpm {

HWY_EXPORT(RespondAll);

void Respond(const Material& material, Lapse lapse, Packet* state, Exchange* exchanges, size_t count) {
  HWY_DYNAMIC_DISPATCH(RespondAll)(material, lapse, state, exchanges, count);
}

}  // namespace orrery::mpm
#endif
