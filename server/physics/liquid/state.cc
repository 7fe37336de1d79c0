#include "server/physics/liquid/state.h"

namespace orrery::liquid {

namespace {

// Puts the particles in order of liquid and id.
void ResetOrder(const State& state) {
  size_t place = 0;
  for (size_t liquid = 0; liquid < state.emission.size(); ++liquid) {
    for (size_t row = 0; row < state.emission[liquid].count(); ++row) {
      YieldPoint(5);
      state.particles.id[place++] = state.tank.materials[liquid].first_id + state.emission[liquid].IdOf(row);
    }
  }
}

// For each liquid, the place of the particle in each row. It also checks the ids.
std::vector<std::vector<uint32_t>> PlacesOfRows(const State& state, const Archive& archive) {
  std::vector<std::vector<uint32_t>> places(state.emission.size());
  for (size_t liquid = 0; liquid < places.size(); ++liquid)
    Resize(places[liquid], state.emission[liquid].count());
  std::vector<EmittersAndSinks::IdCheck> checks(state.emission.begin(), state.emission.end());
  for (uint32_t place = 0; place < state.particles.count; ++place) {
    YieldPoint(30);
    const uint32_t id = state.particles.id[place];
    archive.Require(id < state.tank.materials.back().end_id, "~order");
    const Material& material = state.tank.MaterialOf(id);
    const size_t liquid = &material - state.tank.materials.data();
    archive.Require(checks[liquid].Add(id - material.first_id), "~order");
    places[liquid][state.emission[liquid].RowOf(id - material.first_id)] = place;
  }
  return places;
}

void VisitParticles(const State& state, size_t liquid, const std::vector<uint32_t>& places,
                    Archive& archive) {
  const TankDef& def = state.def;
  const Material& material = state.tank.materials[liquid];
  Particles& particles = state.particles;
  const auto vectors = [&](const char* name, const Units& units, Buffer<Float4>& values, double fourth) {
    archive.Rows(
        name, units, places.size(), [&](size_t row) { return ToFloat3(values[places[row]].xyz()); },
        [&](size_t row, const Float3& value) { values[places[row]] = ToFloat4(value.xyz(), fourth); });
  };
  const auto numbers = [&](const char* name, const Units& units, Buffer<float>& values) {
    archive.Rows(name, units, places.size(), [&](size_t row) -> float& { return values[places[row]]; });
  };
  const double step = state.progress.last_step > 0 ? state.progress.last_step : 1;
  vectors("position", {"m", def.spacing, def.domain.min}, particles.position, 1 / material.mass);
  vectors("velocity", {"m/s", def.spacing}, particles.velocity, material.viscosity);
  numbers("density", {"kg/m^3", def.liquids[liquid].density}, particles.density);
  numbers("pressure", {"Pa", state.tank.unit_density * def.spacing * def.spacing / step}, particles.impulse);
  numbers("support", "", particles.support);
}

}  // namespace

void State::Hash(StateHasher& hasher) const {
  hasher.AddValue(progress);
  hasher.AddValue(motion);
  hasher.AddValue(wet);
  for (const EmittersAndSinks& own : emission) own.HashState(hasher);
  hasher.Add(particles.position.First(particles.count));
  hasher.Add(particles.velocity.First(particles.count));
  hasher.Add(particles.id.First(particles.count));
  for (const Buffer<float>* values : {&particles.support, &particles.density, &particles.impulse})
    hasher.Add(values->First(particles.count));
}

void State::Visit(Archive& archive, const StepTime& now) const {
  size_t count = 0;
  for (size_t liquid = 0; liquid < emission.size(); ++liquid) {
    archive.EnterGroup(def.liquids[liquid].name);
    emission[liquid].VisitState(archive);
    count += emission[liquid].count();
  }
  if (archive.is_loading()) particles.Resize(count);

  archive.EnterGroup(def.liquids[0].name);
  archive.Value("substeps", "", progress.substeps);
  archive.Value("iterations", "", progress.passes);
  archive.Value("last_step", "s", progress.last_step);
  archive.Value("viscous_time", "s", progress.viscous_time);
  archive.Require(AreSane(progress.substeps, progress.passes), "substeps");
  archive.Require(IsWithin(progress.last_step, 0, now.time), "last_step");
  archive.Require(IsWithin(progress.viscous_time, 0, 2 * now.time), "viscous_time");

  const bool has_caches = archive.HasCaches("position-based liquid 1");
  const bool rebuilds = archive.is_loading() && !has_caches;
  if (has_caches) {
    archive.Value("time", kCache, progress.time);
    archive.Value("motion", kCache, motion);
    archive.Value("bounds", kCache, wet);
    archive.Array("order", kCache, particles.id.First(count));
    archive.Require(IsAbout(progress.time, now.time), "~time");
    archive.Require(AreSane(motion.fastest, motion.depth) && motion.fastest >= 0 && motion.depth >= 0,
                    "~motion");
    archive.Require(AreSane(wet.min, wet.max), "~bounds");
  }
  if (rebuilds) ResetOrder(*this);

  const std::vector<std::vector<uint32_t>> places = PlacesOfRows(*this, archive);
  for (size_t liquid = 0; liquid < emission.size(); ++liquid) {
    archive.EnterGroup(def.liquids[liquid].name);
    VisitParticles(*this, liquid, places[liquid], archive);
  }
  if (rebuilds) {
    progress.time = now.time;
    motion = SurveyMotion(particles, tank, archive.executor());
    wet = count > 0 ? Aabb::Empty() : Aabb();
  }

  archive.EnterGroup(def.liquids[0].name);
  const double square_speed = 1.01 * motion.fastest * motion.fastest + 1e-30;
  for (size_t i = 0; i < count; ++i) {
    YieldPoint(10);
    archive.Require(IsWithin(particles.position[i].xyz(), tank.size.xyz()), "position");
    archive.Require(Square(particles.velocity[i].xyz()) <= square_speed && square_speed < HUGE_VAL,
                    "velocity");
    archive.Require(IsWithin(particles.support[i], -0.01, 1.01), "support");
    if (rebuilds) wet = wet.Including(particles.position[i].xyz());
  }
}

}  // namespace orrery::liquid
