#include "server/physics/coupling/particle_mixing.h"

#include <numbers>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "server/physics/math/index3.h"

namespace orrery {
namespace {

class Mixing {
 public:
  Mixing(std::span<const Grain> drops, const Vec3& gravity, double h, double reach)
      : drops_(drops), gravity_(gravity), h_(h), reach_(reach), loads_(drops.size()) {
    for (uint32_t i = 0; i < drops.size(); ++i) {
      YieldPoint(30);
      cells_[CellOf(drops[i].position)].push_back(i);
    }
  }

  std::span<const GrainLoad> loads() const { return loads_; }

  // A solid's particle is a ball that is large enough to leave no holes between its like.
  void Stop(Immersed& solid) {
    const Grain& grain = solid.grain;
    const double touching = (grain.size + drops_[0].size) / 2 + grain.size / 4;
    ForNear(grain.position, touching, [&](uint32_t i, const Vec3& offset) {
      const Vec3 away = offset + loads_[i].shift.xyz();
      const double distance = Norm(away);
      if (distance >= touching || distance == 0) return;
      const Vec3 normal = away / distance;
      const double approach =
          std::max(Dot(grain.velocity.xyz() + solid.change.xyz() - VelocityOf(i), normal), 0.0);
      const Vec3 impulse = approach / (1 / grain.mass + 1 / drops_[i].mass) * normal;
      solid.change = ToFloat3(solid.change.xyz() - impulse / grain.mass);
      solid.is_wet = true;
      loads_[i].jump = ToFloat3(loads_[i].jump.xyz() + impulse / drops_[i].mass);
      const double lift =
          std::min(touching - distance, h_ * Norm(impulse) / drops_[i].mass + grain.size / 50);
      loads_[i].shift = ToFloat3(loads_[i].shift.xyz() + lift * normal);
    });
  }

  void Drag(Immersed& immersed) {
    const Grain& grain = immersed.grain;
    const double radius = std::max<double>({1.5 * drops_[0].size, grain.size, Norm(grain.axis.xyz())});
    const auto weight_of = [&](const Vec3& offset) {
      return math::Squared(1 - Square(offset) / (radius * radius));
    };
    Vec3 momentum;
    double mass = 0, volume = 0, squares = 0;
    ForNear(grain.position, radius, [&](uint32_t i, const Vec3& offset) {
      const double weight = weight_of(offset);
      momentum += weight * drops_[i].mass * VelocityOf(i);
      mass += weight * drops_[i].mass;
      squares += weight * weight * drops_[i].mass;
      volume += weight * drops_[i].volume;
    });
    if (mass < 1e-6 * drops_[0].mass) return;
    const double wetness = std::min(volume / (32 * std::numbers::pi / 105 * radius * radius * radius), 1.0);
    const Fluid fluid = {mass / volume, 1e-6};
    const Vec3 slip = momentum / mass - grain.velocity.xyz();

    // The particles fill the pores' whole bed, so their speed is that of the flow over all its section.
    constexpr double kPores = 1 - kSandPacking;
    double across = grain.kind == Grain::kSand
                        ? grain.volume *
                              DragOnBalls(fluid, grain.diameter, kSandPacking, Norm(slip) / kPores) /
                              (kPores * kPores)
                        : grain.volume * DragOnBalls(fluid, grain.diameter, 0, Norm(slip));
    double along = across;
    if (grain.kind == Grain::kRope) {
      const RopeDrag drag(fluid, grain, slip);
      std::tie(across, along) = std::tie(drag.across, drag.along);
    }
    const auto mass_of = [&](double drag) {
      return 1 / (1 / (h_ * wetness * drag) + 1 / grain.mass + squares / (mass * mass));
    };
    const Vec3 lengthwise =
        Dot(slip, grain.axis.xyz()) / (Square(grain.axis.xyz()) + 1e-300) * grain.axis.xyz();
    const Vec3 impulse = mass_of(across) * (slip - lengthwise) + mass_of(along) * lengthwise;
    immersed.change =
        ToFloat3((impulse - h_ * wetness * fluid.density * grain.volume * gravity_) / grain.mass);
    immersed.is_wet = true;
    ForNear(grain.position, radius, [&](uint32_t i, const Vec3& offset) {
      const Vec3 change = -weight_of(offset) / mass * impulse;
      loads_[i].jump = ToFloat3(loads_[i].jump.xyz() + change);
      loads_[i].shift = ToFloat3(loads_[i].shift.xyz() + h_ * change);
    });
  }

 private:
  Vec3 VelocityOf(uint32_t drop) const { return drops_[drop].velocity.xyz() + loads_[drop].jump.xyz(); }

  Index3 CellOf(const Vec3& point) const {
    const Vec3 place = (point - drops_[0].position) / reach_;
    const auto index = [](double at) { return static_cast<int>(std::clamp(std::floor(at), -1e6, 1e6)); };
    return {index(place.x), index(place.y), index(place.z)};
  }

  // Calls visit(drop, its offset) for those within a radius. One of more than a few cells is cut short.
  template <typename Visit>
  void ForNear(const Vec3& point, double radius, const Visit& visit) const {
    const Vec3 half = std::min(radius, 8 * reach_) * Vec3{1, 1, 1};
    const Index3 low = CellOf(point - half), high = CellOf(point + half);
    for (Index3 at = low; at[2] <= high[2]; ++at[2]) {
      for (at[1] = low[1]; at[1] <= high[1]; ++at[1]) {
        for (at[0] = low[0]; at[0] <= high[0]; ++at[0]) {
          YieldPoint(100);
          const auto cell = cells_.find(at);
          if (cell == cells_.end()) continue;
          for (const uint32_t drop : cell->second) {
            if (const Vec3 offset = drops_[drop].position - point; Square(offset) < radius * radius)
              visit(drop, offset);
          }
        }
      }
    }
  }

  const std::span<const Grain> drops_;
  const Vec3 gravity_;
  const double h_, reach_;
  MeteredVector<GrainLoad> loads_;
  absl::flat_hash_map<Index3, absl::InlinedVector<uint32_t, 10>> cells_;
};

}  // namespace

void MixWithParticles(MatterSolver& liquid, const Aabb& box, const Vec3& gravity, double h,
                      std::span<Immersed> grains, Executor& executor) {
  MeteredVector<Grain> drops;
  liquid.ListGrains(box, Grain::kDrop, drops, executor);
  if (drops.empty()) return;
  const MemoryClaim claim(80 * drops.size());
  Mixing mixing(drops, gravity, h, 2.0 * drops[0].size);
  for (Immersed& grain : grains) {
    if (grain.grain.kind == Grain::kSolid || grain.grain.kind == Grain::kDrop) {
      mixing.Stop(grain);
    } else {
      mixing.Drag(grain);
    }
  }
  liquid.LoadGrains(drops, mixing.loads(), h, executor);
}

}  // namespace orrery
