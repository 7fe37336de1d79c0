#include "server/physics/liquid/particles.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/physics/core/lattice.h"

namespace orrery::liquid {
namespace {

// The lanes beyond the last particle take part in all arithmetic, and are left out of all sums.
void ResetPadding(Particles& particles) {
  for (size_t i = particles.count; i < Padded(particles.count); ++i) {
    particles.position[i] = {1, 1, 1, 1};
    particles.velocity[i] = {0, 0, 0, 0};
    particles.support[i] = particles.impulse[i] = 0;
  }
}

}  // namespace

Particles::Particles(size_t count)
    : count(count),
      position(Padded(count) + 1),
      velocity(Padded(count) + 1),
      id(Padded(count)),
      support(Padded(count)),
      impulse(Padded(count)),
      multiplier(Padded(count)),
      density(Padded(count)),
      spare(Padded(count) + 1),
      other_spare(Padded(count) + 1),
      spare_number(Padded(count)),
      spare_id(Padded(count)) {
  for (Buffer<Float4>* records : {&position, &velocity, &spare, &other_spare}) {
    std::fill(records->data() + count, records->data() + Padded(count) + 1, Float4{-100, -100, -100, 0});
  }
  ResetPadding(*this);
}

void Particles::Reorder(const uint32_t* order, Executor& executor) {
  executor.ForRanges(count, kStreamChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const uint32_t from = order[i];
      spare[i] = position[from];
      other_spare[i] = velocity[from];
      spare_id[i] = id[from];
      spare_number[i] = support[from];
      multiplier[i] = impulse[from];
    }
  });
  std::swap(position, spare);
  std::swap(velocity, other_spare);
  std::swap(id, spare_id);
  std::swap(support, spare_number);
  std::swap(impulse, multiplier);
  ResetPadding(*this);
}

Particles FillTank(const TankDef& def, Tank& tank, Executor& executor) {
  const Lattice lattice(def.domain, def.spacing);
  const std::vector<Region> regions = RegionsOf(def);
  std::vector<uint32_t> next_id(regions.size());
  lattice.ForEachRun(regions, [&](const Lattice::Run& run) {
    executor.Yield();
    next_id[run.region] += run.end - run.begin;
  });

  std::vector<std::pair<const Fill*, const Material*>> sources;
  uint32_t count = 0;
  for (size_t liquid = 0; liquid < def.liquids.size(); ++liquid) {
    Material& material = tank.materials[liquid];
    material.first_id = count;
    for (const Fill& fill : def.liquids[liquid].fills) {
      count += std::exchange(next_id[sources.size()], count);
      sources.emplace_back(&fill, &material);
    }
    material.end_id = count;
  }

  Particles particles(count);
  lattice.ForEachRun(regions, [&](const Lattice::Run& run) {
    executor.Yield();
    const auto [fill, material] = sources[run.region];
    const Vec3 center = (CenterOf(fill->region) - def.domain.min) / def.spacing;
    for (int64_t x = run.begin; x < run.end; ++x) {
      const Vec3 place = {static_cast<double>(x) + 0.5, static_cast<double>(run.y) + 0.5,
                          static_cast<double>(run.z) + 0.5};
      const Vec3 velocity = fill->velocity / def.spacing + Cross(fill->angular_velocity, place - center);
      const uint32_t id = next_id[run.region]++;
      particles.position[id] = ToFloat4(place, 1 / material->mass);
      particles.velocity[id] = ToFloat4(velocity, material->viscosity);
      particles.id[id] = id;
      particles.support[id] = particles.impulse[id] = 0;
    }
  });
  return particles;
}

}  // namespace orrery::liquid
