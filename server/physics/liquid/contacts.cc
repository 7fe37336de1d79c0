#include "server/physics/liquid/contacts.h"
#include "server/physics/liquid/tuning.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/liquid/contacts.cc"
#include "hwy/foreach_target.h"
#include "server/physics/liquid/walls-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::liquid::HWY_NAMESPACE {

// Leaves each position in `spare`, beside the mass that rests on something.
void WeighRange(Particles& particles, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    const V4 position = Load(&particles.position[i]);
    Store(V4{position.xyz, Load(&particles.support[i]) / position.w}, &particles.spare[i]);
  }
}

HWY_FLATTEN void ContactRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                              float spring, float dashpot, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    const V4 own = Load(&particles.spare[i]);
    const V3 velocity = Load(&particles.velocity[i]).xyz;
    V3 impulse = Zero3(), from_walls = Zero3();
    ForImages(own.xyz, tank.size, kTuning.contact_radius, [&](const Image& image) {
      const V3 image_velocity = image.Reflect(velocity);
      V3 push = Zero3();
      ForNeighbors(neighbors, i, [&](const uint32_t* slot) {
        const V4 other = Gather(particles.spare.data(), slot);
        const V3 apart = image.position - other.xyz;
        const V overlap = Positive(hn::NegMulAdd(
            Dot(apart, apart), Splat(1 / (kTuning.contact_radius * kTuning.contact_radius)), Splat(1)));
        const V parting = Dot(apart, image_velocity - Gather(particles.velocity.data(), slot).xyz);
        const V strength = hn::NegMulAdd(Splat(dashpot), parting, Splat(spring) * overlap);
        push = MulAdd(hn::Min(own.w, other.w) * overlap * strength, apart, push);
      });
      impulse = impulse + image.Reflect(push);
      if (image.mirrored) from_walls = from_walls + image.Reflect(push);
    });
    const V inverse_mass = Load(&particles.position[i]).w;
    V3 change = inverse_mass * impulse;
    if (tank.wall_friction > 0)
      change = change + Friction(velocity + change, inverse_mass * from_walls, tank.wall_friction);
    Store(V4{change, Splat(0)}, &particles.other_spare[i]);
  }
}

}  // namespace orrery::liquid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::liquid {

HWY_EXPORT(WeighRange);
HWY_EXPORT(ContactRange);

void FindContactChange(Particles& particles, const NeighborLists& neighbors, const Tank& tank, float duration,
                       Executor& executor) {
  const double gravity = Norm(tank.gravity);
  const auto spring = static_cast<float>(kTuning.contact_stiffness * gravity * duration);
  const auto dashpot = static_cast<float>(kTuning.contact_damping * std::sqrt(gravity) * duration);
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(WeighRange)(particles, begin, end);
  });
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(ContactRange)(particles, neighbors, tank, spring, dashpot, begin, end);
  });
}

}  // namespace orrery::liquid
#endif
