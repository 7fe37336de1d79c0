#include "server/physics/liquid/density_solver.h"
#include "server/physics/liquid/tuning.h"

#include <algorithm>
#include <utility>

#ifndef ORRERY_LIQUID_DENSITY_SOLVER_CC_ONCE
#define ORRERY_LIQUID_DENSITY_SOLVER_CC_ONCE
namespace orrery::liquid {

struct Pass {
  bool first, has_slack;
  float momentum, gain;
  float
      lag;  // s before the predicted positions at which gradients are taken; 0 takes them at the present ones
};

}  // namespace orrery::liquid
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/liquid/density_solver.cc"
#include "hwy/foreach_target.h"
#include "server/physics/liquid/walls-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::liquid::HWY_NAMESPACE {
namespace {

HWY_INLINE V Density(const V3& position, const Float4* positions, const NeighborLists& neighbors,
                     size_t first, const Tank& tank) {
  V density = Splat(0);
  ForImages(position, tank.size, kRadius, [&](const Image& image) {
    ForNeighbors(neighbors, first, [&](const uint32_t* slot) {
      density = Kernel(image.position - Gather(positions, slot).xyz).AddValue(density);
    });
  });
  return density;
}

// The density, and in `stiffness` how much it falls for each unit of the particle's own multiplier.
template <bool kMixedMasses>
HWY_INLINE V DensityAndStiffness(const V4& own, const Particles& particles, const NeighborLists& neighbors,
                                 size_t first, const Tank& tank, const V4& of_bodies, V& stiffness) {
  const Float4* const positions = particles.position.data();
  V3 gradient = of_bodies.xyz;
  V density = Splat(0), plain = Splat(0), weighted = Splat(0), lightest = own.w;
  ForImages(own.xyz, tank.size, kRadius, [&](const Image& image) {
    V3 push = Zero3();
    ForNeighbors(neighbors, first, [&](const uint32_t* slot) {
      const V4 other = Gather(positions, slot);
      const V3 apart = image.position - other.xyz;
      const Kernel kernel(apart);
      const V slope = kernel.Slope();
      density = kernel.AddValue(density);
      push = MulAdd(slope, apart, push);
      const V square = slope * slope * kernel.DistanceSquared();
      plain = plain + square;
      if constexpr (kMixedMasses) {
        weighted = hn::MulAdd(square, other.w, weighted);
        lightest = hn::Max(lightest, other.w);
      }
    });
    gradient = gradient + image.Reflect(push);
  });
  // A light particle among heavy ones is moved by all their constraints at once, so it counts twice.
  stiffness = hn::MulAdd(own.w, Dot(gradient, gradient),
                         kMixedMasses ? hn::Min(plain * lightest, weighted + weighted) : plain * own.w);
  stiffness = hn::Max(stiffness, own.w * Splat(kLatticeStiffness)) + of_bodies.w;
  return density;
}

// Leaves in `spare` the position at which to take gradients, beside the change of the multiplier. Returns the
// sum of compressions.
template <bool kFirstPass, bool kMixedMasses>
HWY_INLINE float UpdateMultipliers(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                                   const Pass& pass, const BodyTerms* bodies, size_t begin, size_t end) {
  V compression = Splat(0);
  for (size_t i = begin; i < end; i += kLanes) {
    const V4 own = Load(&particles.position[i]);
    V error, change;
    V full = bodies != nullptr ? Splat(1) - Load(&bodies->density[i - begin]) : Splat(1);
    if (pass.has_slack) full = full + Load(&particles.slack[i]);
    V3 anchor = own.xyz;
    if constexpr (kFirstPass) {
      V stiffness;
      const V4 of_bodies = bodies != nullptr ? Load(&bodies->gradient[i - begin]) : V4{Zero3(), Splat(0)};
      error =
          DensityAndStiffness<kMixedMasses>(own, particles, neighbors, i, tank, of_bodies, stiffness) - full;
      const V softness = Splat(1) / stiffness;
      change = Positive(Splat(pass.gain) * softness * error);
      Store(softness, &particles.spare_number[i]);
      Store(change, &particles.multiplier[i]);
      anchor = KeepInside(MulAdd(Splat(-pass.lag), Load(&particles.velocity[i]).xyz, own.xyz), tank.size);
    } else {
      error = Density(own.xyz, particles.position.data(), neighbors, i, tank) - full;
      const V4 before = Load(&particles.spare[i]);
      if (pass.lag > 0) anchor = before.xyz;
      const V multiplier = Load(&particles.multiplier[i]);
      change = hn::MulAdd(Splat(pass.gain) * Load(&particles.spare_number[i]), error,
                          Splat(pass.momentum) * before.w);
      change = hn::Max(change, hn::Neg(multiplier));
      Store(multiplier + change, &particles.multiplier[i]);
    }
    Store(V4{anchor, change}, &particles.spare[i]);
    compression = compression + KeepFirst(end - i, Positive(error));
  }
  return Sum(compression);
}

}  // namespace

HWY_FLATTEN float MultiplierRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                                  const Pass& pass, const BodyTerms* bodies, size_t begin, size_t end) {
  if (!pass.first)
    return UpdateMultipliers<false, false>(particles, neighbors, tank, pass, bodies, begin, end);
  return tank.materials.size() > 1
             ? UpdateMultipliers<true, true>(particles, neighbors, tank, pass, bodies, begin, end)
             : UpdateMultipliers<true, false>(particles, neighbors, tank, pass, bodies, begin, end);
}

// Applies `share` of each change.
HWY_FLATTEN void MoveRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                           float share, Float4* moved, size_t begin, size_t end) {
  const Float4* const changes = particles.spare.data();
  for (size_t i = begin; i < end; i += kLanes) {
    const V4 own = Load(&changes[i]);
    V3 move = Zero3();
    ForImages(own.xyz, tank.size, kRadius, [&](const Image& image) {
      V3 push = Zero3();
      ForNeighbors(neighbors, i, [&](const uint32_t* slot) {
        const V4 other = Gather(changes, slot);
        const V3 apart = image.position - other.xyz;
        push = MulAdd((own.w + other.w) * Kernel(apart).Slope(), apart, push);
      });
      move = move + image.Reflect(push);
    });
    const V4 position = Load(&particles.position[i]);
    Store(V4{KeepInside(MulAdd(Splat(share) * position.w, move, position.xyz), tank.size), position.w},
          &moved[i]);
    if (share < 1)
      Store(hn::MulAdd(Splat(share - 1), own.w, Load(&particles.multiplier[i])), &particles.multiplier[i]);
  }
}

// Leaves in `spare` where each particle was `h` seconds before.
void RewindRange(Particles& particles, const Tank& tank, float h, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    const V3 start = MulAdd(Splat(-h), Load(&particles.velocity[i]).xyz, Load(&particles.position[i]).xyz);
    Store(V4{KeepInside(start, tank.size), Splat(0)}, &particles.spare[i]);
  }
}

HWY_FLATTEN void DensityRange(const Float4* positions, const NeighborLists& neighbors, const Tank& tank,
                              float* densities, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes)
    Store(Density(Load(&positions[i]).xyz, positions, neighbors, i, tank), &densities[i]);
}

// `spare` holds each position beside its impulse.
HWY_FLATTEN void FieldsRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                             const BodyTerms* bodies, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    V density = bodies != nullptr ? Load(&bodies->density[i - begin]) : Splat(0);
    V impulse = density * Load(&particles.spare[i]).w;
    ForImages(Load(&particles.position[i]).xyz, tank.size, kRadius, [&](const Image& image) {
      ForNeighbors(neighbors, i, [&](const uint32_t* slot) {
        const V4 other = Gather(particles.spare.data(), slot);
        const V weight = Kernel(image.position - other.xyz).AddValue(Splat(0));
        density = density + weight;
        impulse = hn::MulAdd(weight, other.w, impulse);
      });
    });
    Store(density, &particles.density[i]);
    Store(impulse / hn::Max(density, Splat(1)), &particles.impulse[i]);
  }
}

}  // namespace orrery::liquid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::liquid {

HWY_EXPORT(MultiplierRange);
HWY_EXPORT(MoveRange);
HWY_EXPORT(RewindRange);
HWY_EXPORT(DensityRange);
HWY_EXPORT(FieldsRange);

namespace {

struct Total {
  double value = 0;

  void Add(const Total& part) { value += part.value; }
};

}  // namespace

DensitySolve SolveDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                          BodyContacts& bodies, float h, bool has_slack, Executor& executor) {
  bodies.StartSolve(particles, executor);
  float bound = kTuning.spectral_bound;
  int passes = 0;
  int in_cycle = 0;
  double compression = 0;
  do {
    const auto k = static_cast<float>(++in_cycle);
    const Pass pass{.first = passes == 0,
                    .has_slack = has_slack,
                    .momentum = k == 1 ? 0 : (2 * k - 3) / (2 * k + 1),
                    .gain = (8 * k - 4) / (2 * k + 1) / bound,
                    .lag = passes < kTuning.lagged_iterations ? kTuning.gradient_lag * h : 0};
    const Total sum =
        executor.Reduce(particles.count, NeighborLists::kChunk, Total(), [&](size_t begin, size_t end) {
          BodyTerms terms;
          const BodyTerms* const of_bodies =
              bodies.FindTerms(particles, begin, pass.first, terms) ? &terms : nullptr;
          return Total{
              HWY_DYNAMIC_DISPATCH(MultiplierRange)(particles, neighbors, tank, pass, of_bodies, begin, end)};
        });
    const double before = std::exchange(compression, sum.value / static_cast<double>(particles.count));

    // The last pass counts by how much of the one before was needed. Whole passes would make the liquid's
    // stiffness jump from substep to substep, and set it ringing.
    const bool is_last = passes >= kTuning.min_iterations && compression <= tank.tolerance;
    const auto share = static_cast<float>(is_last ? (before - tank.tolerance) / (before - compression) : 1);

    // The first pass writes elsewhere, and so keeps the predicted positions.
    Float4* const moved = pass.first ? particles.other_spare.data() : particles.position.data();
    executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
      HWY_DYNAMIC_DISPATCH(MoveRange)(particles, neighbors, tank, share, moved, begin, end);
      bodies.Push(particles, begin, share, moved);
    });
    const bool has_given_way = bodies.MoveBodies(particles, moved, executor);
    if (pass.first) std::swap(particles.position, particles.other_spare);

    // Compression that grows shows an eigenvalue beyond the bound, as in a crush in a corner.
    const bool diverging = !pass.first && compression > 1.1 * before;
    if (diverging) bound *= 1.5f;
    if (diverging || has_given_way || in_cycle == kTuning.chebyshev_restart) in_cycle = 0;
    ++passes;
  } while (passes < kTuning.min_iterations ||
           (compression > tank.tolerance && passes < kTuning.max_iterations));
  return {passes, particles.other_spare.data()};
}

void MeasureStartDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                         const BodyContacts& bodies, float h, Executor& executor) {
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(RewindRange)(particles, tank, h, begin, end);
  });
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(DensityRange)
    (particles.spare.data(), neighbors, tank, particles.start_density.data(), begin, end);
    bodies.AddStartDensity(particles, begin);
  });
}

void MeasureDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                    const BodyContacts& bodies, Executor& executor) {
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(DensityRange)
    (particles.position.data(), neighbors, tank, particles.density.data(), begin, end);
    BodyTerms terms;
    if (!bodies.FindTerms(particles, begin, false, terms)) return;
    for (size_t i = begin; i < end; ++i) particles.density[i] += terms.density[i - begin];
  });
}

void MeasureFields(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                   const BodyContacts& bodies, Executor& executor) {
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      particles.spare[i] = particles.position[i];
      particles.spare[i].w = particles.impulse[i];
    }
  });
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    BodyTerms terms;
    const BodyTerms* const of_bodies = bodies.FindTerms(particles, begin, false, terms) ? &terms : nullptr;
    HWY_DYNAMIC_DISPATCH(FieldsRange)(particles, neighbors, tank, of_bodies, begin, end);
  });
}

}  // namespace orrery::liquid
#endif
