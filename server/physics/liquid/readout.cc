#include "server/physics/liquid/readout.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "server/physics/base/check.h"
#include "server/physics/solver/motion_totals.h"

namespace orrery::liquid {
namespace {

using enum Array;

// Writes value_of(place) to the row of each particle of the material whose row is a multiple of the stride.
template <typename ValueOf>
void WriteRows(const Particles& particles, const Material& material, const EmittersAndSinks& emission,
               size_t stride, std::span<std::byte> out, Executor& executor, const ValueOf& value_of) {
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (particles.id[i] < material.first_id || particles.id[i] >= material.end_id) continue;
      size_t row = emission.RowOf(particles.id[i] - material.first_id);
      if (stride > 1) {
        if (row % stride != 0) continue;
        row /= stride;
      }
      const auto value = value_of(i);
      std::memcpy(&out[row * sizeof(value)], &value, sizeof(value));
    }
  });
}

struct Sums {
  EqualPoints points;
  double compression = 0;

  void Add(const Sums& part) {
    points.Add(part.points);
    compression += part.compression;
  }
};

}  // namespace

GroupInfo DescribeLiquid(const TankDef& def, size_t liquid, const EmittersAndSinks& emission) {
  const auto rows = static_cast<int64_t>(emission.count());
  std::vector<DiagnosticInfo> diagnostics = MotionDiagnostics();
  diagnostics.insert(diagnostics.end(), {{"substeps", ""}, {"iterations", ""}, {"compression", ""}});
  GroupInfo info = {.name = def.liquids[liquid].name,
                    .arrays = {{"position", ElementType::kFloat32, {rows, 3}, "m", true},
                               {"velocity", ElementType::kFloat32, {rows, 3}, "m/s", true},
                               {"id", ElementType::kUint32, {rows}, "", true},
                               {"density", ElementType::kFloat32, {rows}, "kg/m^3", false},
                               {"pressure", ElementType::kFloat32, {rows}, "Pa", false}},
                    .diagnostics = diagnostics,
                    .point_radius = def.spacing / 2,
                    .is_liquid = true};
  emission.Describe(info);
  return info;
}

void Readout::ReadArray(size_t liquid, size_t array, size_t stride, std::span<std::byte> out,
                        Executor& executor) const {
  ORRERY_DCHECK(liquid < emission.size() && stride > 0);
  const Material& material = tank.materials[liquid];
  const auto write = [&](const auto& value_of) {
    WriteRows(particles, material, emission[liquid], stride, out, executor, value_of);
  };
  const double to_pascals =
      progress.last_step > 0 ? tank.unit_density * def.spacing * def.spacing / progress.last_step : 0;
  if (array == kPlacesInDomain)
    return write([&](size_t i) { return ToFloat3(def.spacing * particles.position[i].xyz()); });
  switch (static_cast<Array>(array)) {
    case kPosition:
      return write(
          [&](size_t i) { return ToFloat3(def.domain.min + def.spacing * particles.position[i].xyz()); });
    case kVelocity:
      return write([&](size_t i) { return ToFloat3(def.spacing * particles.velocity[i].xyz()); });
    case kId:
      return write([&](size_t i) { return particles.id[i] - material.first_id; });
    case kDensity:
      return write(
          [&](size_t i) { return static_cast<float>(def.liquids[liquid].density * particles.density[i]); });
    case kPressure:
      return write([&](size_t i) { return static_cast<float>(to_pascals * particles.impulse[i]); });
  }
}

std::vector<double> Readout::Diagnostics(size_t liquid, Executor& executor) const {
  const Material& material = tank.materials[liquid];
  const Sums sums = executor.Reduce(particles.count, kStreamChunk, Sums(), [&](size_t begin, size_t end) {
    Sums part;
    for (size_t i = begin; i < end; ++i) {
      if (particles.id[i] < material.first_id || particles.id[i] >= material.end_id) continue;
      const Vec3 position = def.domain.min + def.spacing * particles.position[i].xyz();
      const Vec3 velocity = def.spacing * particles.velocity[i].xyz();
      part.Add({EqualPoints::One(position, velocity), std::max(particles.density[i] - 1.0, 0.0)});
    }
    return part;
  });

  const double mass = def.liquids[liquid].density * def.spacing * def.spacing * def.spacing;
  std::vector<double> values = sums.points.Totals(mass, def.gravity).Values();
  values.insert(values.end(), {static_cast<double>(progress.substeps), static_cast<double>(progress.passes),
                               sums.compression / std::max(sums.points.count, 1.0)});
  emission[liquid].AddDiagnostics(values);
  return values;
}

}  // namespace orrery::liquid
