// The particles of all liquids in a tank, in the units of tank.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "server/physics/base/buffer.h"
#include "server/physics/liquid/liquid_def.h"
#include "server/physics/liquid/tank.h"
#include "server/physics/math/float4.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/collider_set.h"

namespace orrery::liquid {

// Particles in one chunk of a loop that looks at no neighbours.
inline constexpr size_t kStreamChunk = 4096;

// Every array is padded to whole SIMD vectors. Arrays of Float4 end with the far-away record that pads
// neighbour lists.
struct Particles {
  static constexpr size_t kBytesEach = 4 * sizeof(Float4) + 2 * sizeof(uint32_t) + 7 * sizeof(float);

  explicit Particles(size_t capacity);

  // Within its capacity. Those that it gains are left to the caller.
  void Resize(size_t new_count);
  void Set(size_t place, const Vec3& at, const Vec3& its_velocity, const Material& material, uint32_t its_id);
  // The last ones take their places, which must be in order.
  void Remove(const std::vector<uint32_t>& places);

  // Moves particle order[i] to place i. Only position, velocity, id, support and impulse are kept.
  void Reorder(const uint32_t* order, Executor& executor);

  size_t capacity, count = 0;
  Buffer<Float4> position;  // w: 1 / mass
  Buffer<Float4> velocity;  // w: dynamic viscosity
  Buffer<uint32_t> id;
  Buffer<float> support;  // from 0 in free fall to 1 at rest; see contacts.h
  Buffer<float> impulse;  // pressure times time, summed over this step's substeps

  Buffer<float> multiplier;  // of the last density solve: pressure times the substep squared
  Buffer<float> density;     // at the end of a step, relative to the density at rest

  // These hold for one substep, and are found only in tanks with emitters.
  Buffer<float> start_density;  // The relative density before the substep's motion.
  Buffer<float> slack;          // The compression that the density solve leaves for later substeps.

  // Free for any stage to use.
  Buffer<Float4> spare, other_spare;
  Buffer<float> spare_number;
  Buffer<uint32_t> spare_id;
};

// Puts particles where the definition's fills say and no body is. It gives each of the tank's materials its
// ids, and its emission.
Particles FillTank(const TankDef& def, const ColliderSet& collider_set, Tank& tank,
                   std::vector<EmittersAndSinks>& emission, Executor& executor);

}  // namespace orrery::liquid
