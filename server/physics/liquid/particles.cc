#include "server/physics/liquid/particles.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/particles/lattice.h"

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

Particles::Particles(size_t capacity)
    : capacity(capacity),
      position(Padded(capacity) + 1),
      velocity(Padded(capacity) + 1),
      id(Padded(capacity)),
      support(Padded(capacity)),
      impulse(Padded(capacity)),
      multiplier(Padded(capacity)),
      density(Padded(capacity)),
      start_density(Padded(capacity)),
      slack(Padded(capacity)),
      spare(Padded(capacity) + 1),
      other_spare(Padded(capacity) + 1),
      spare_number(Padded(capacity)),
      spare_id(Padded(capacity)) {}

void Particles::Resize(size_t new_count) {
  count = new_count;
  for (Buffer<Float4>* records : {&position, &velocity, &spare, &other_spare}) {
    std::fill(records->data() + count, records->data() + Padded(count) + 1, Float4{-100, -100, -100, 0});
  }
  ResetPadding(*this);
}

void Particles::Set(size_t place, const Vec3& at, const Vec3& its_velocity, const Material& material,
                    uint32_t its_id) {
  position[place] = ToFloat4(at, 1 / material.mass);
  velocity[place] = ToFloat4(its_velocity, material.viscosity);
  id[place] = its_id;
  support[place] = impulse[place] = 0;
}

void Particles::Remove(const std::vector<uint32_t>& places) {
  ORRERY_DCHECK(places.size() <= count && std::ranges::is_sorted(places));
  size_t last = count;
  for (size_t i = places.size(); i-- > 0;) {
    const uint32_t place = places[i];
    position[place] = position[--last];
    velocity[place] = velocity[last];
    id[place] = id[last];
    support[place] = support[last];
    impulse[place] = impulse[last];
  }
  Resize(last);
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

Particles FillTank(const TankDef& def, const ColliderSet& collider_set, Tank& tank,
                   std::vector<EmittersAndSinks>& emission, Executor& executor) {
  const Lattice lattice(def.domain, def.spacing);
  const std::vector<Region> regions = RegionsOf(def);
  std::vector<uint32_t> counts(regions.size()), left_out(def.liquids.size()), places(regions.size());
  collider_set.ForFreeRuns(lattice, regions, [&](const Lattice::Run& run) {
    executor.Yield();
    places[run.region] += run.end - run.begin;
    ForUnoccupied(lattice, run, def.occupied,
                  [&](const Lattice::Run& part) { counts[run.region] += part.end - part.begin; });
  });

  struct Source {
    const Fill* fill;
    const Material* material;
    uint32_t next_place, next_id;
  };
  std::vector<Source> sources;
  const auto ids_each = static_cast<uint32_t>(UINT32_MAX / def.liquids.size());
  uint32_t count = 0;
  size_t capacity = 0;
  for (uint32_t liquid = 0; liquid < def.liquids.size(); ++liquid) {
    Material& material = tank.materials[liquid];
    material.first_id = liquid * ids_each;
    material.end_id = material.first_id + ids_each;
    const uint32_t first = count;
    for (const Fill& fill : def.liquids[liquid].fills) {
      sources.push_back({&fill, &material, count, material.first_id + count - first});
      count += counts[sources.size() - 1];
      left_out[liquid] += places[sources.size() - 1] - counts[sources.size() - 1];
    }
    emission.emplace_back(def.liquids[liquid].emission, def.spacing, count - first, ids_each)
        .LeaveOut(left_out[liquid]);
    capacity += emission.back().Capacity();
  }

  Particles particles(capacity);
  particles.Resize(count);
  collider_set.ForFreeRuns(lattice, regions, def.occupied, [&](const Lattice::Run& run) {
    executor.Yield();
    auto& [fill, material, next_place, next_id] = sources[run.region];
    const Vec3 center = (CenterOf(fill->region) - def.domain.min) / def.spacing;
    for (int64_t x = run.begin; x < run.end; ++x) {
      const Vec3 place = {static_cast<double>(x) + 0.5, static_cast<double>(run.y) + 0.5,
                          static_cast<double>(run.z) + 0.5};
      const Vec3 velocity =
          (fill->velocity + fill->FieldAt(def.domain.min + def.spacing * place)) / def.spacing +
          Cross(fill->angular_velocity, place - center);
      particles.Set(next_place++, place, velocity, *material, next_id++);
    }
  });
  return particles;
}

}  // namespace orrery::liquid
