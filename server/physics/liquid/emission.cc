#include "server/physics/liquid/emission.h"

#include "server/physics/liquid/kernel.h"
#include "server/physics/liquid/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::liquid {
namespace {

struct Places {
  void Add(const Places& part) { list.insert(list.end(), part.list.begin(), part.list.end()); }
  std::vector<uint32_t> list;
};

}  // namespace

void EmissionStages::Steer(Executor& executor) const {
  for (size_t liquid = 0; liquid < emission.size(); ++liquid) {
    if (def.liquids[liquid].emission.emitters.empty()) continue;
    executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        Float4& velocity = particles.velocity[i];
        const auto steered = emission[liquid].Steer(
            def.domain.min + def.spacing * particles.position[i].xyz(), def.spacing * velocity.xyz());
        if (steered) velocity = ToFloat4(*steered / def.spacing, velocity.w);
      }
    });
  }
}

void EmissionStages::FindSlack(double h, Executor& executor) const {
  const double layer = kTuning.layer_compression;
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    std::fill(&particles.slack[begin], particles.slack.data() + Padded(end), 0.0f);
    for (size_t i = begin; i < end; ++i) {
      const double compression = particles.start_density[i] - 1 - tank.tolerance;
      if (compression <= kTuning.least_relaxation * layer) continue;
      const Vec3 position = def.domain.min + def.spacing * particles.position[i].xyz();
      double speed = 0;
      for (const EmittersAndSinks& own : emission)
        speed = std::max(speed, own.SpeedNear(position, kTuning.emitter_reach * def.spacing));
      if (speed == 0 && compression < kTuning.ordinary_compression) continue;
      const double share = std::max(h * speed / def.spacing, kTuning.least_relaxation);
      particles.slack[i] =
          static_cast<float>(std::max(compression - share * std::max(compression, layer), 0.0));
    }
  });
}

void EmissionStages::Run(double from, double to, const ColliderSet& collider_set, Executor& executor) const {
  const Aabb room = Aabb{{}, tank.size.xyz()}.Grown(-kWallGap);
  const auto in_tank = [&](const Vec3& point) { return (point - def.domain.min) / def.spacing; };
  for (size_t liquid = 0; liquid < emission.size(); ++liquid) {
    const Material& material = tank.materials[liquid];
    if (!def.liquids[liquid].emission.sinks.empty()) {
      const Places gone =
          executor.Reduce(particles.count, kStreamChunk, Places(), [&](size_t begin, size_t end) {
            Places part;
            for (size_t i = begin; i < end; ++i) {
              if (&tank.MaterialOf(particles.id[i]) == &material &&
                  emission[liquid].IsInSink(to, def.domain.min + def.spacing * particles.position[i].xyz()))
                part.list.push_back(static_cast<uint32_t>(i));
            }
            return part;
          });
      std::vector<uint32_t> ids;
      for (const uint32_t place : gone.list) ids.push_back(particles.id[place] - material.first_id);
      emission[liquid].Remove(std::move(ids));
      particles.Remove(gone.list);
    }

    const std::vector<EmittersAndSinks::NewParticle> new_particles = emission[liquid].Emit(
        from, to,
        [&](const Vec3& point) { return Contains(room, in_tank(point)) && collider_set.HasRoom(point); });
    size_t place = particles.count;
    particles.Resize(place + new_particles.size());
    for (const auto& [position, velocity, id] : new_particles) {
      YieldPoint(50);
      particles.Set(place++, in_tank(position), velocity / def.spacing, material, material.first_id + id);
    }
  }
}

}  // namespace orrery::liquid
