#include "server/physics/liquid/motion.h"
#include "server/physics/math/elementary.h"

#include <algorithm>
#include <cmath>

#ifndef ORRERY_LIQUID_MOTION_CC_ONCE
#define ORRERY_LIQUID_MOTION_CC_ONCE
namespace orrery::liquid {

// Heights count from the first particle's, so that their squares keep their digits.
struct MotionSums {
  double fastest2 = 0, speed2 = 0, height = 0, height2 = 0;

  void Add(const MotionSums& part) {
    fastest2 = std::max(fastest2, part.fastest2);
    speed2 += part.speed2;
    height += part.height;
    height2 += part.height2;
  }
};

}  // namespace orrery::liquid
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/liquid/motion.cc"
#include "hwy/foreach_target.h"
#include "server/physics/liquid/walls-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::liquid::HWY_NAMESPACE {

void PredictRange(Particles& particles, const Tank& tank, float h, size_t begin, size_t end) {
  const V3 fall = Splat3(ToFloat4(h * tank.gravity));
  for (size_t i = begin; i < end; i += kLanes) {
    V4 position = Load(&particles.position[i]);
    V4 velocity = Load(&particles.velocity[i]);
    velocity.xyz = velocity.xyz + fall;
    const V3 free = MulAdd(Splat(h), velocity.xyz, position.xyz);
    position.xyz = KeepInside(free, tank.size);
    const V3 impulse = Splat(1 / h) * (position.xyz - free);
    velocity.xyz = velocity.xyz + impulse;
    if (tank.wall_friction > 0) {
      const V3 change = Friction(velocity.xyz, impulse, tank.wall_friction);
      velocity.xyz = velocity.xyz + change;
      position.xyz = KeepInside(MulAdd(Splat(h), change, position.xyz), tank.size);
    }
    Store(position, &particles.position[i]);
    Store(velocity, &particles.velocity[i]);
  }
}

void KickRange(Particles& particles, const Tank& tank, float h, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    const V3 change = Load(&particles.other_spare[i]).xyz;
    const V4 position = Load(&particles.position[i]);
    const V4 velocity = Load(&particles.velocity[i]);
    const V3 free = MulAdd(Splat(h), change, position.xyz);
    const V3 inside = KeepInside(free, tank.size);
    Store(V4{inside, position.w}, &particles.position[i]);
    Store(V4{MulAdd(Splat(1 / h), inside - free, velocity.xyz + change), velocity.w}, &particles.velocity[i]);
  }
}

void UpdateRange(Particles& particles, const Float4* predicted, float h, float weight_shift, float blend,
                 size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    const V3 shift = Load(&particles.position[i]).xyz - Load(&predicted[i]).xyz;
    V4 velocity = Load(&particles.velocity[i]);
    velocity.xyz = MulAdd(Splat(1 / h), shift, velocity.xyz);
    Store(velocity, &particles.velocity[i]);
    Store(hn::MulAdd(Splat(1 / h), Load(&particles.multiplier[i]), Load(&particles.impulse[i])),
          &particles.impulse[i]);

    const V support = Load(&particles.support[i]);
    const V now = hn::Min(hn::Sqrt(Dot(shift, shift)) / Splat(weight_shift), Splat(1));
    const V blended = hn::MulAdd(Splat(blend), now - support, support);
    Store(hn::IfThenElseZero(blended > Splat(1e-6f), blended), &particles.support[i]);
  }
}

// Summed over the particles, 2 l_i gives the same push as the l_i + l_j of the density solve.
HWY_FLATTEN void FrictionRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                               float h, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    const V4 own = Load(&particles.position[i]);
    V3 from_walls = Zero3();
    ForImages(own.xyz, tank.size, kRadius, [&](const Image& image) {
      if (!image.mirrored) return;
      ForNeighbors(neighbors, i, [&](const uint32_t* slot) {
        const V3 apart = image.position - Gather(particles.position.data(), slot).xyz;
        from_walls = MulAdd(Kernel(apart).Slope(), image.Reflect(apart), from_walls);
      });
    });
    const V3 impulse = Load(&particles.multiplier[i]) * own.w * Splat(2 / h) * from_walls;
    Store(V4{Friction(Load(&particles.velocity[i]).xyz, impulse, tank.wall_friction), Splat(0)},
          &particles.other_spare[i]);
  }
}

MotionSums SurveyRange(const Particles& particles, const Float4& down, size_t begin, size_t end) {
  V fastest2 = Splat(0), speed2 = Splat(0), height = Splat(0), height2 = Splat(0);
  for (size_t i = begin; i < end; i += kLanes) {
    const V3 velocity = Load(&particles.velocity[i]).xyz;
    const V square = KeepFirst(end - i, Dot(velocity, velocity));
    fastest2 = hn::Max(fastest2, square);
    speed2 = speed2 + square;
    const V3 offset = Load(&particles.position[i]).xyz - Splat3(particles.position[0]);
    const V along = KeepFirst(end - i, Dot(offset, Splat3(down)));
    height = height + along;
    height2 = hn::MulAdd(along, along, height2);
  }
  return {Largest(fastest2), Sum(speed2), Sum(height), Sum(height2)};
}

}  // namespace orrery::liquid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::liquid {

HWY_EXPORT(PredictRange);
HWY_EXPORT(KickRange);
HWY_EXPORT(UpdateRange);
HWY_EXPORT(FrictionRange);
HWY_EXPORT(SurveyRange);

void Predict(Particles& particles, const Tank& tank, float h, Executor& executor) {
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(PredictRange)(particles, tank, h, begin, end);
  });
}

void Kick(Particles& particles, const Tank& tank, float h, Executor& executor) {
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(KickRange)(particles, tank, h, begin, end);
  });
}

void UpdateVelocities(Particles& particles, const Float4* predicted, const Tank& tank, float h,
                      Executor& executor) {
  // A particle has full support once pressure carries half its weight. That is smoothed over the time of a
  // short fall.
  const double gravity = Norm(tank.gravity);
  const auto weight_shift = static_cast<float>(std::max(0.5 * gravity * h * h, 1e-30));
  const auto blend = static_cast<float>(std::min(0.5 * std::sqrt(gravity) * h, 1.0));
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(UpdateRange)(particles, predicted, h, weight_shift, blend, begin, end);
  });
}

void FindFrictionChange(Particles& particles, const NeighborLists& neighbors, const Tank& tank, float h,
                        Executor& executor) {
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(FrictionRange)(particles, neighbors, tank, h, begin, end);
  });
}

Motion SurveyMotion(const Particles& particles, const Tank& tank, Executor& executor) {
  if (particles.count == 0) return {};
  const double gravity = Norm(tank.gravity);
  const Float4 down = ToFloat4(gravity > 0 ? tank.gravity / gravity : Vec3());
  const MotionSums sums =
      executor.Reduce(particles.count, kStreamChunk, MotionSums(), [&](size_t begin, size_t end) {
        return HWY_DYNAMIC_DISPATCH(SurveyRange)(particles, down, begin, end);
      });
  const auto count = static_cast<double>(particles.count);
  const double variance = std::max(sums.height2 / count - math::Squared(sums.height / count), 0.0);
  // A maximum may drop a NaN, but a sum keeps it.
  return {std::isfinite(sums.speed2) ? std::sqrt(sums.fastest2) : sums.speed2, std::sqrt(12 * variance + 1)};
}

}  // namespace orrery::liquid
#endif
