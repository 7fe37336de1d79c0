#include "server/physics/liquid/plumbing.h"

#include "server/physics/core/yield.h"
#include "server/physics/liquid/kernel.h"

namespace orrery::liquid {
namespace {

struct Places {
  void Add(const Places& part) { list.insert(list.end(), part.list.begin(), part.list.end()); }
  std::vector<uint32_t> list;
};

}  // namespace

void Plumbing::Steer(Executor& executor) const {
  for (size_t liquid = 0; liquid < traffic.size(); ++liquid) {
    if (def.liquids[liquid].traffic.emitters.empty()) continue;
    executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        Float4& velocity = particles.velocity[i];
        const auto steered = traffic[liquid].Steer(def.domain.min + def.spacing * particles.position[i].xyz(),
                                                   def.spacing * velocity.xyz());
        if (steered) velocity = ToFloat4(*steered / def.spacing, velocity.w);
      }
    });
  }
}

void Plumbing::Cushion(Float4* predicted, double h, Executor& executor) const {
  constexpr double kReach = 6, kShare = 0.5;  // spacings; of the emitter's speed
  for (size_t liquid = 0; liquid < traffic.size(); ++liquid) {
    if (def.liquids[liquid].traffic.emitters.empty()) continue;
    executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        const Vec3 position = particles.position[i].xyz();
        const double speed =
            traffic[liquid].SpeedNear(def.domain.min + def.spacing * position, kReach * def.spacing);
        if (speed == 0) continue;
        const Vec3 move = position - predicted[i].xyz();
        const double most = h * (kShare * speed / def.spacing + 3 * h * Norm(tank.gravity));
        if (Square(move) > most * most)
          predicted[i] = ToFloat4(position - most / Norm(move) * move, predicted[i].w);
      }
    });
  }
}

void Plumbing::Run(double from, double to, const Scenery& scenery, Executor& executor) const {
  const Box room = Box{{}, tank.size.xyz()}.Grown(-kWallGap);
  const auto in_tank = [&](const Vec3& point) { return (point - def.domain.min) / def.spacing; };
  for (size_t liquid = 0; liquid < traffic.size(); ++liquid) {
    const Material& material = tank.materials[liquid];
    if (!def.liquids[liquid].traffic.sinks.empty()) {
      const Places gone =
          executor.Reduce(particles.count, kStreamChunk, Places(), [&](size_t begin, size_t end) {
            Places part;
            for (size_t i = begin; i < end; ++i) {
              if (&tank.MaterialOf(particles.id[i]) == &material &&
                  traffic[liquid].Swallows(to, def.domain.min + def.spacing * particles.position[i].xyz()))
                part.list.push_back(static_cast<uint32_t>(i));
            }
            return part;
          });
      std::vector<uint32_t> ids;
      for (const uint32_t place : gone.list) ids.push_back(particles.id[place] - material.first_id);
      traffic[liquid].Remove(std::move(ids));
      particles.Remove(gone.list);
    }

    const std::vector<Traffic::Birth> births = traffic[liquid].Emit(from, to, [&](const Vec3& point) {
      return Contains(room, in_tank(point)) && scenery.HasRoom(point);
    });
    size_t place = particles.count;
    particles.Resize(place + births.size());
    for (const auto& [position, velocity, id] : births) {
      YieldPoint(50);
      particles.Set(place++, in_tank(position), velocity / def.spacing, material, material.first_id + id);
    }
  }
}

}  // namespace orrery::liquid
