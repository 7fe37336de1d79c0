#include "server/physics/liquid/density_solver.h"

#include <algorithm>
#include <utility>
#include "server/physics/liquid/tune.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/liquid/density_solver.cc"
#include "hwy/foreach_target.h"
#include "server/physics/liquid/kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::liquid::HWY_NAMESPACE {
namespace {

HWY_INLINE V Density(const V3& position, const Particles& particles, const NeighborLists& neighbors, size_t first,
                     const Tank& tank) {
  const Float4* const positions = particles.position.data();
  V density = Splat(0);
  ForImages(position, tank.size, [&](const Image& image) {
    ForNeighbors(neighbors, first, [&](const uint32_t* slot) {
      density = Kernel(image.position - Gather(positions, slot).xyz).AddValue(density);
    });
  });
  return density;
}

// The density, and in `stiffness` how much it falls for each unit of the particle's own multiplier.
template <bool kMixedMasses>
HWY_INLINE V DensityAndStiffness(const V4& own, const Particles& particles, const NeighborLists& neighbors,
                                 size_t first, const Tank& tank, V& stiffness) {
  const Float4* const positions = particles.position.data();
  V3 gradient = Zero3();
  V density = Splat(0), plain = Splat(0), weighted = Splat(0), lightest = own.w;
  ForImages(own.xyz, tank.size, [&](const Image& image) {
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
  stiffness = hn::Max(stiffness, own.w * Splat(kLatticeStiffness));
  return density;
}

// Leaves each position in `spare`, beside the change of its multiplier. Returns the sum of compressions.
template <bool kFirstPass, bool kMixedMasses>
HWY_INLINE float UpdateMultipliers(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                                   float momentum, float gain, size_t begin, size_t end) {
  V compression = Splat(0);
  for (size_t i = begin; i < end; i += kLanes) {
    const V4 own = Load(&particles.position[i]);
    V error, change;
    if constexpr (kFirstPass) {
      V stiffness;
      error = DensityAndStiffness<kMixedMasses>(own, particles, neighbors, i, tank, stiffness) - Splat(1);
      const V softness = Splat(1) / stiffness;
      change = Positive(Splat(gain) * softness * error);
      Store(softness, &particles.spare_number[i]);
      Store(change, &particles.multiplier[i]);
    } else {
      error = Density(own.xyz, particles, neighbors, i, tank) - Splat(1);
      const V multiplier = Load(&particles.multiplier[i]);
      change = hn::MulAdd(Splat(gain) * Load(&particles.spare_number[i]), error,
                          Splat(momentum) * Load(&particles.spare[i]).w);
      change = hn::Max(change, hn::Neg(multiplier));
      Store(multiplier + change, &particles.multiplier[i]);
    }
    Store(V4{own.xyz, change}, &particles.spare[i]);
    compression = compression + KeepFirst(end - i, Positive(error));
  }
  return Sum(compression);
}

}  // namespace

HWY_FLATTEN float MultiplierRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank, bool first_pass,
                      float momentum, float gain, size_t begin, size_t end) {
  if (!first_pass) return UpdateMultipliers<false, false>(particles, neighbors, tank, momentum, gain, begin, end);
  return tank.materials.size() > 1 ? UpdateMultipliers<true, true>(particles, neighbors, tank, 0, gain, begin, end)
                                   : UpdateMultipliers<true, false>(particles, neighbors, tank, 0, gain, begin, end);
}

HWY_FLATTEN void MoveRange(const Particles& particles, const NeighborLists& neighbors, const Tank& tank, Float4* moved,
               size_t begin, size_t end) {
  const Float4* const changes = particles.spare.data();
  for (size_t i = begin; i < end; i += kLanes) {
    const V4 own = Load(&changes[i]);
    V3 move = Zero3();
 ForImages(own.xyz, tank.size, [&](const Image& image) {
 V3 push = Zero3();
    ForNeighbors(neighbors, i, [&](const uint32_t* slot) {
      const V4 other = Gather(changes, slot);
      const V3 apart = image.position - other.xyz;
      push = MulAdd((own.w + other.w) * Kernel(apart).Slope(), apart, push);
    });
 move = move + image.Reflect(push);
 });
    const V inverse_mass = Load(&particles.position[i]).w;
    Store(V4{KeepInside(MulAdd(inverse_mass, move, own.xyz), tank.size), inverse_mass}, &moved[i]);
  }
}

HWY_FLATTEN void DensityRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    Store(Density(Load(&particles.position[i]).xyz, particles, neighbors, i, tank), &particles.density[i]);
  }
}

}  // namespace orrery::liquid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::liquid {

HWY_EXPORT(MultiplierRange);
HWY_EXPORT(MoveRange);
HWY_EXPORT(DensityRange);

namespace {

constexpr int kMaxPasses = 100;

struct Total {
  double value = 0;

  void Add(const Total& part) { value += part.value; }
};

}  // namespace

DensitySolve SolveDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank, int least_passes,
                          Executor& executor) {
  const float kSpectralBound = TUNE(RHO, 3.5);
  int passes = 0;
  double compression = 0;
  do {
    const auto k = static_cast<float>(passes % int(TUNE(RESTART, 16)) + 1);
    const float momentum = k == 1 ? 0 : (2 * k - 3) / (2 * k + 1);
    const float gain = (8 * k - 4) / (2 * k + 1) / kSpectralBound;
    const bool first = passes == 0;
    const Total sum = executor.Reduce(particles.count, NeighborLists::kChunk, Total(), [&](size_t begin, size_t end) {
      return Total{HWY_DYNAMIC_DISPATCH(MultiplierRange)(particles, neighbors, tank, first, momentum, gain, begin, end)};
    });
    compression = sum.value / static_cast<double>(particles.count);

    // The first pass writes elsewhere, and so keeps the predicted positions.
    Float4* const moved = first ? particles.other_spare.data() : particles.position.data();
    executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
      HWY_DYNAMIC_DISPATCH(MoveRange)(particles, neighbors, tank, moved, begin, end);
    });
    if (first) std::swap(particles.position, particles.other_spare);
    ++passes;
  } while (passes < least_passes || (compression > tank.tolerance && passes < kMaxPasses));

  const bool one_fewer_will_do = compression * (passes + 1) < TUNE(HYST, 0.9) * tank.tolerance * (passes - 1);
  return {passes, int(TUNE(MINP, 2)) + 0*one_fewer_will_do, particles.other_spare.data()};
}

void MeasureDensity(Particles& particles, const NeighborLists& neighbors, const Tank& tank, Executor& executor) {
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(DensityRange)(particles, neighbors, tank, begin, end);
  });
}

}  // namespace orrery::liquid
#endif
