#include "server/physics/liquid/flip/particles.h"

#include <algorithm>
#include <numbers>

#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {

Space::Space(const TankDef& def)
    : cell(2 * def.spacing),
      origin(def.domain.min - kLow * cell * Vec3{1, 1, 1}),
      high(ToFloat3(ToGrid(def.domain.max))),
      gravity(def.gravity / cell),
      unit_density(std::ranges::max(def.liquids, {}, &LiquidDef::density).density),
      unit_energy(unit_density * cell * cell * cell * cell * cell),
      wall_friction(static_cast<float>(def.wall_friction)),
      holds(def.holds) {
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(high[axis] - std::round(high[axis])) < kTuning.least_open_share)
      high[axis] = std::round(high[axis]);
  }
  for (const LiquidDef& liquid : def.liquids) {
    const double density = liquid.density / unit_density, kinematic = liquid.viscosity / (cell * cell);
    densities.push_back(static_cast<float>(density));
    const Material& own = materials.emplace_back(
        Material{static_cast<float>(density * kinematic),
                 static_cast<float>(liquid.surface_tension * cell * cell / unit_energy),
                 static_cast<float>(math::Sin((90 - liquid.contact_degrees) * std::numbers::pi / 180)),
                 static_cast<float>(liquid.vorticity_confinement)});
    most = {std::max(most.viscosity, own.viscosity), std::max(most.tension, own.tension),
            std::max(most.wetting, own.wetting), std::max(most.confinement, own.confinement)};
    diffusivity = std::max(diffusivity, kinematic);
    compliances.push_back(static_cast<float>(1 / liquid.bulk_modulus));
  }
  if (std::ranges::max(compliances) == 0) compliances.clear();
}

void Particles::Sort(Executor& executor) {
  const auto keys_of = [&](size_t begin, std::span<uint64_t> keys) {
    Index3 last = {-1, -1, -1};
    uint64_t key = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
      const Float3& at = all[begin + i].position;
      const Index3 block = {static_cast<int>(at.x) >> 2, static_cast<int>(at.y) >> 2,
                            static_cast<int>(at.z) >> 2};
      if (((block[0] ^ last[0]) | (block[1] ^ last[1]) | (block[2] ^ last[2])) != 0) key = MortonKey(block);
      last = block;
      keys[i] = key;
    }
  };
  const auto move = [&](size_t begin, std::span<const uint32_t> places) {
    for (size_t i = 0; i < places.size(); ++i) spare[places[i]] = all[begin + i];
  };
  bins = SortIntoBins(count, keys_of, move, executor);
  std::swap(all, spare);
}

// Blocks whose keys agree in the last three bits are not neighbours.
void ForBinsApart(const Particles& particles, Executor& executor, absl::FunctionRef<void(uint32_t)> visit) {
  std::array<MeteredVector<uint32_t>, 8> colors;
  YieldPoint(5 * particles.bins.size());
  for (uint32_t bin = 0; bin < particles.bins.size(); ++bin)
    colors[particles.bins[bin].key % 8].push_back(bin);
  for (const MeteredVector<uint32_t>& color : colors)
    executor.ForEach(color.size(), [&](size_t i) { visit(color[i]); });
}

Particles FillTank(const TankDef& def, const Space& space, const ColliderSet& bodies,
                   std::vector<EmittersAndSinks>& emission, Executor& executor) {
  const Lattice lattice = LatticeOf(def);
  const std::vector<Region> regions = RegionsOf(def);
  std::vector<uint32_t> counts(regions.size());
  bodies.ForFreeRuns(lattice, regions, def.occupied, [&](const Lattice::Run& run) {
    executor.Yield();
    counts[run.region] += run.end - run.begin;
  });

  struct Source {
    const Fill* fill;
    uint32_t next_place, next_id;
  };
  std::vector<Source> sources;
  uint32_t count = 0;
  size_t capacity = 0;
  for (size_t liquid = 0; liquid < def.liquids.size(); ++liquid) {
    const uint32_t first = count;
    for (const Fill& fill : def.liquids[liquid].fills) {
      sources.push_back({&fill, count, space.FirstId(liquid) + count - first});
      count += counts[sources.size() - 1];
    }
    const auto ids = static_cast<uint32_t>(UINT32_MAX / def.liquids.size());
    EmittersAndSinksDef own = def.liquids[liquid].emission;
    own.is_staggered = true;
    capacity += emission.emplace_back(own, def.spacing, count - first, ids).Capacity();
  }

  Particles particles(capacity);
  particles.count = count;
  bodies.ForFreeRuns(lattice, regions, def.occupied, [&](const Lattice::Run& run) {
    executor.Yield();
    auto& [fill, next_place, next_id] = sources[run.region];
    const Vec3 center = space.ToGrid(CenterOf(fill->region));
    const auto coordinate = [&](int axis, int64_t site) {
      return Space::kLow + lattice.OffsetOf(axis, site) / 2;
    };
    for (int64_t x = run.begin; x < run.end; ++x) {
      const Vec3 place =
          Min({coordinate(0, x), coordinate(1, run.y), coordinate(2, run.z)}, space.high.xyz());
      const Vec3 velocity = (fill->velocity + fill->FieldAt(space.ToWorld(place))) / space.cell +
                            Cross(fill->angular_velocity, place - center);
      particles.all[next_place++] = {
          .position = ToFloat3(place), .id = next_id++, .velocity = ToFloat3(velocity), .fill = 1};
    }
  });
  return particles;
}

}  // namespace orrery::flip
