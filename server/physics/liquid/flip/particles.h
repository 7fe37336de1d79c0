// The liquid's particles, and the units in which the solver works.
#pragma once

#include <vector>

#include "server/physics/base/buffer.h"
#include "server/physics/liquid/liquid_def.h"
#include "server/physics/math/float4.h"
#include "server/physics/particles/collider_set.h"
#include "server/physics/particles/sparse_blocks.h"

namespace orrery::flip {

// A liquid's properties, or their mean in a cell, in the units of Space.
struct Material {
  bool operator==(const Material&) const = default;

  float viscosity;  // It is the dynamic one.
  float tension;
  float wetting;  // The cosine of the contact angle.
  float confinement;
};

// Lengths are in cells, of two spacings, and densities in that of the heaviest liquid. Times are in seconds.
struct Space {
  // The coordinate of the lower walls. It leaves room for blocks beyond them.
  static constexpr int kLow = 2 * SparseBlocks::kSide;

  explicit Space(const TankDef& def);

  Vec3 ToWorld(const Vec3& place) const { return origin + cell * place; }
  Vec3 ToGrid(const Vec3& point) const { return (point - origin) / cell; }

  // A rotation's axes with the length of a cell. `Into` then takes an offset in cells to metres along them.
  Mat3 AxesOf(const Quat& rotation) const {
    const Mat3 axes = rotation.Matrix();
    return {cell * axes[0], cell * axes[1], cell * axes[2]};
  }

  bool IsBetweenWalls(const Vec3& place) const {
    return Contains(Aabb{kLow * Vec3{1, 1, 1}, high.xyz()}, place);
  }

  bool HasRoughWalls() const { return wall_friction > 0 || holds != std::array<bool, 6>{}; }

  // All liquids' ids lie in one range, in which each has an equal part.
  size_t LiquidOf(uint32_t id) const { return uint64_t{id} * densities.size() >> 32U; }
  uint32_t FirstId(size_t liquid) const {
    return static_cast<uint32_t>(((uint64_t{liquid} << 32U) + densities.size() - 1) / densities.size());
  }

  double cell;  // m
  Vec3 origin;  // The point at the coordinates 0, m.
  Float3 high;  // The coordinates of the upper walls, which need not be whole.
  Vec3 gravity;
  double unit_density;  // kg/m^3
  double unit_energy;   // That of a unit mass and a unit speed, m v^2, J.
  float wall_friction;
  std::array<bool, 6> holds;
  std::vector<float> densities;
  std::vector<Material> materials;
  Material most{.wetting = -1};    // The largest of each property.
  double diffusivity = 0;          // The largest kinematic viscosity.
  std::vector<float> compliances;  // The inverse of each bulk modulus, 1/Pa. It is empty if all are 0.
};

// It has no padding, so it can be hashed as bytes. Its pressure, acceleration and fill are only for frames,
// and are measured in the last substep of each step. A compressible liquid needs its pressure in every one.
struct Particle {
  Float3 position;
  uint32_t id;
  Float3 velocity;  // In the middle of the last substep, as in any leapfrog scheme.
  float pressure;   // Pa
  Float3 acceleration;
  float fill;  // The density around it, over that at rest.
};

struct Particles {
  explicit Particles(size_t capacity) : all(capacity), spare(capacity) {}

  std::span<const Particle> In(const Bin& bin) const { return all.First(bin.end).subspan(bin.begin); }

  // Orders them by block, and renews the bins.
  void Sort(Executor& executor);

  Buffer<Particle> all, spare;
  size_t count = 0;
  MeteredVector<Bin> bins;
};

// Calls visit(bin) for all bins, in parallel, but never for two neighbours at once. So each may add to the
// grid around it.
void ForBinsApart(const Particles& particles, Executor& executor, absl::FunctionRef<void(uint32_t)> visit);

// Makes the particles of the fills, and each liquid's emitters and sinks.
Particles FillTank(const TankDef& def, const Space& space, const ColliderSet& bodies,
                   std::vector<EmittersAndSinks>& emission, Executor& executor);

}  // namespace orrery::flip
