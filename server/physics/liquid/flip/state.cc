#include "server/physics/liquid/flip/state.h"

#include <algorithm>
#include <cstring>

#include "server/physics/liquid/flip/compression.h"
#include "server/physics/liquid/flip/material_readout.h"
#include "server/physics/liquid/readout.h"
#include "server/physics/particles/material_group.h"

namespace orrery::flip {
namespace {

constexpr size_t kParticlesPerChunk = 8192;

// For each liquid, the place of the particle in each row. It also checks the ids.
std::vector<std::vector<uint32_t>> PlacesOfRows(const State& state, const Archive& archive) {
  std::vector<std::vector<uint32_t>> places(state.emission.size());
  for (size_t liquid = 0; liquid < places.size(); ++liquid)
    Resize(places[liquid], state.emission[liquid].count());
  std::vector<EmittersAndSinks::IdCheck> checks(state.emission.begin(), state.emission.end());
  for (uint32_t place = 0; place < state.particles.count; ++place) {
    YieldPoint(30);
    const size_t liquid = state.space.LiquidOf(state.particles.all[place].id);
    const uint32_t id = state.particles.all[place].id - state.space.FirstId(liquid);
    archive.Require(checks[liquid].Add(id), "~order");
    places[liquid][state.emission[liquid].RowOf(id)] = place;
  }
  return places;
}

}  // namespace

// The stored velocity is half a substep old, and is carried forward with its acceleration. That is limited to
// gravity's, because the acceleration of an impact does not last.
Vec3 State::VelocityOf(const Particle& particle) const {
  const Vec3 acceleration = particle.acceleration.xyz();
  const double most = Square(space.gravity), own = Square(acceleration);
  const double share = own > most ? std::sqrt(most / own) : 1;
  return space.cell * (particle.velocity.xyz() + share * progress.last_substep / 2 * acceleration);
}

GroupInfo State::Describe(size_t liquid) const {
  if (def.is_of_materials)
    return DescribeMaterial(def.liquids[liquid].name, /*is_liquid=*/true, def.spacing, emission[liquid]);
  return liquid::DescribeLiquid(def, liquid, emission[liquid]);
}

void State::ReadArray(size_t liquid, size_t array, size_t stride, std::span<std::byte> out,
                      Executor& executor) const {
  const uint32_t first_id = space.FirstId(liquid);
  const auto write = [&](const auto& value_of) {
    executor.ForRanges(particles.count, kParticlesPerChunk, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        const Particle& particle = particles.all[i];
        if (space.LiquidOf(particle.id) != liquid) continue;
        const size_t row = emission[liquid].RowOf(particle.id - first_id);
        if (stride > 1 && row % stride != 0) continue;
        const auto value = value_of(particle);
        std::memcpy(&out[(stride > 1 ? row / stride : row) * sizeof(value)], &value, sizeof(value));
      }
    });
  };
  const auto density = static_cast<float>(def.liquids[liquid].density);
  if (array == kPlacesInDomain) {
    return write([&](const Particle& particle) {
      return ToFloat3(space.ToWorld(particle.position.xyz()) - def.domain.min);
    });
  }
  if (const auto kind = static_cast<MaterialArray>(array); def.is_of_materials && kind > MaterialArray::kId) {
    if (kind == MaterialArray::kPlasticStrain)
      return write([](const Particle& /*particle*/) { return 0.0f; });
    if (kind == MaterialArray::kVolumeRatio)
      return write([&](const Particle& particle) { return VolumeRatioOf(*this, particle); });
    const StressGauge gauge(*this);
    return write([&](const Particle& particle) { return gauge.StressOf(particle); });
  }
  switch (static_cast<liquid::Array>(array)) {
    case liquid::Array::kPosition:
      return write(
          [&](const Particle& particle) { return ToFloat3(space.ToWorld(particle.position.xyz())); });
    case liquid::Array::kVelocity:
      return write([&](const Particle& particle) { return ToFloat3(VelocityOf(particle)); });
    case liquid::Array::kId:
      return write([&](const Particle& particle) { return particle.id - first_id; });
    case liquid::Array::kDensity:
      return write([&](const Particle& particle) { return density * particle.fill; });
    case liquid::Array::kPressure:
      return write([&](const Particle& particle) { return particle.pressure; });
  }
}

std::vector<double> State::Diagnostics(size_t liquid, Executor& executor) const {
  struct Sums {
    void Add(const Sums& part) {
      points.Add(part.points);
      square_strain += part.square_strain;
      volume += part.volume;
    }

    EqualPoints points;
    double square_strain = 0, volume = 0;
  };
  const Sums sums =
      executor.Reduce(particles.count, kParticlesPerChunk, Sums(), [&](size_t begin, size_t end) {
        Sums part;
        for (const Particle& particle : particles.all.First(end).subspan(begin)) {
          if (space.LiquidOf(particle.id) != liquid) continue;
          part.points.Add(EqualPoints::One(space.ToWorld(particle.position.xyz()), VelocityOf(particle)));
          if (!def.is_of_materials) continue;
          part.square_strain += math::Squared(StrainOf(space, particle));
          part.volume += VolumeRatioOf(*this, particle);
        }
        return part;
      });

  const LiquidDef& own = def.liquids[liquid];
  const double volume = def.spacing * def.spacing * def.spacing,
               substeps = static_cast<double>(progress.substeps);
  std::vector<double> values =
      sums.points.Totals(own.density * def.spacing * def.spacing * def.spacing, def.gravity).Values();
  if (def.is_of_materials) {
    values.insert(values.end(),
                  {volume * own.bulk_modulus * sums.square_strain / 2, volume * sums.volume, substeps});
  } else {
    values.insert(values.end(), {substeps, static_cast<double>(progress.iterations), progress.compression});
  }
  emission[liquid].AddDiagnostics(values);
  return values;
}

MatterBounds State::Bounds(Executor& executor) const {
  const Aabbf box =
      executor.Reduce(particles.count, kParticlesPerChunk, Aabbf::Empty(), [&](size_t begin, size_t end) {
        Aabbf part = Aabbf::Empty();
        for (const Particle& particle : particles.all.First(end).subspan(begin))
          part = part.Including(particle.position);
        return part;
      });
  MatterBounds bounds;
  if (particles.count > 0)
    bounds = {{space.ToWorld(box.min.xyz()), space.ToWorld(box.max.xyz())}, space.cell * progress.fastest};
  for (const EmittersAndSinks& own : emission) bounds.Add(own.Bounds(progress.time));
  return bounds;
}

void State::ListGrains(const Aabb& box, MeteredVector<Grain>& grains) const {
  MakeRoom(grains, particles.count);
  for (uint32_t slot = 0; slot < particles.count; ++slot) {
    YieldPoint(10);
    const Particle& particle = particles.all[slot];
    const Vec3 position = space.ToWorld(particle.position.xyz());
    const size_t liquid = space.LiquidOf(particle.id);
    if (box.Contains({position, position}))
      grains.push_back(CubeOf(Grain::kDrop, position, space.cell * particle.velocity.xyz(), def.spacing,
                              def.liquids[liquid].density, {liquid, particle.id, slot}));
  }
}

void State::LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, double h) {
  double square = 0;
  for (size_t i = 0; i < grains.size(); ++i) {
    YieldPoint(10);
    Float3& velocity = particles.all[grains[i].slot].velocity;
    velocity =
        ToFloat3(velocity.xyz() + 1 / space.cell * (loads[i].jump.xyz() + h * loads[i].acceleration.xyz()));
    square = std::max(square, Square(velocity.xyz()));
  }
  progress.fastest = std::max(progress.fastest, std::sqrt(square));
}

void State::Hash(StateHasher& hasher) const {
  hasher.AddValue(progress);
  for (const EmittersAndSinks& own : emission) own.HashState(hasher);
  hasher.Add(particles.all.First(particles.count));
}

void State::Visit(Archive& archive, const StepTime& now) {
  particles.count = 0;
  for (size_t liquid = 0; liquid < emission.size(); ++liquid) {
    archive.EnterGroup(def.liquids[liquid].name);
    emission[liquid].VisitState(archive);
    particles.count += emission[liquid].count();
  }

  archive.EnterGroup(def.liquids[0].name);
  archive.Value("substeps", "", progress.substeps);
  archive.Value("iterations", "", progress.iterations);
  archive.Value("last_step", "s", progress.last_step);
  archive.Value("last_substep", "s", progress.last_substep);
  archive.Value("max_speed", Units("m/s", space.cell), progress.fastest);
  archive.Value("rms_speed", Units("m/s", space.cell), progress.rms_speed);
  archive.Value("decay_rate", "1/s", progress.decay_rate);
  archive.Value("meets_fixed_body", "", progress.meets_fixed_body);
  archive.Value("compression", "", progress.compression);
  archive.Require(IsWithin(progress.decay_rate, 0, 1e300) && IsWithin(progress.rms_speed, 0, 1e18) &&
                      IsWithin(progress.compression, 0, 1e30),
                  "decay_rate");
  archive.Require(AreSane(progress.substeps, progress.iterations), "substeps");
  archive.Require(
      IsWithin(progress.last_step, 0, now.time) && IsWithin(progress.last_substep, 0, 2 * now.time),
      "last_step");
  archive.Require(IsWithin(progress.fastest, 0, 1e18), "max_speed");

  if (archive.HasCaches("flip 1")) {
    archive.Value("time", kCache, progress.time);
    archive.Require(IsAbout(progress.time, now.time), "~time");
    archive.Rows("order", kCache, particles.count,
                 [&](size_t i) -> uint32_t& { return particles.all[i].id; });
  } else if (archive.is_loading()) {
    progress.time = now.time;
    for (size_t liquid = 0, place = 0; liquid < emission.size(); ++liquid) {
      for (size_t row = 0; row < emission[liquid].count(); ++row) {
        YieldPoint(5);
        particles.all[place++].id = space.FirstId(liquid) + emission[liquid].IdOf(row);
      }
    }
  }

  const std::vector<std::vector<uint32_t>> places = PlacesOfRows(*this, archive);
  for (size_t liquid = 0; liquid < emission.size(); ++liquid) {
    archive.EnterGroup(def.liquids[liquid].name);
    const auto column = [&](const char* name, const Units& units, auto member) {
      archive.Rows(
          name, units, places[liquid].size(), [&](size_t row) -> auto& {
            return particles.all[places[liquid][row]].*member;
          });
    };
    column("position", {"m", space.cell, space.origin}, &Particle::position);
    column("substep_velocity", {"m/s", space.cell}, &Particle::velocity);
    column("acceleration", {"m/s^2", space.cell}, &Particle::acceleration);
    column("density", {"kg/m^3", def.liquids[liquid].density}, &Particle::fill);
    column("pressure", "Pa", &Particle::pressure);
    archive.RequireEach(places[liquid], "position", [&](uint32_t place) {
      return space.IsBetweenWalls(particles.all[place].position.xyz());
    });
    archive.RequireEach(places[liquid], "substep_velocity", [&](uint32_t place) {
      return Norm(particles.all[place].velocity.xyz()) <= 1.01 * progress.fastest + 1e-15;
    });
  }
}

}  // namespace orrery::flip
