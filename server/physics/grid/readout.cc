#include "server/physics/grid/readout.h"

#include <cstring>

#include "server/physics/solver/motion_totals.h"

namespace orrery::grid {
namespace {

// In the order of Describe.
enum FluidArray : size_t { kVelocity, kPressure, kSmoke, kTemperature, kBodyIds, kBodyForces, kBodyTorques };
enum TracerArray : size_t { kPositions, kVelocities, kIds };

template <typename T>
void Put(const T& value, size_t index, std::span<std::byte> out) {
  std::memcpy(&out[index * sizeof(T)], &value, sizeof(T));
}

// Over cells, in the grid's own axes and before any factor that all cells share.
struct Sums {
  void Add(const Sums& part) {
    cells += part.cells;
    speed2 += part.speed2;
    height += part.height;
    smoke += part.smoke;
    velocity += part.velocity;
    moment += part.moment;
  }

  double cells = 0, speed2 = 0, height = 0, smoke = 0;
  Vec3 velocity, moment;
};

}  // namespace

std::vector<GroupInfo> Readout::Describe() const {
  const int64_t x = def.cells[0], y = def.cells[1], z = def.cells[2];
  const auto on_grid = [](const char* name, std::vector<int64_t> shape, const char* unit) {
    return ArrayInfo{
        .name = name, .shape = std::move(shape), .unit = unit, .sent_by_default = true, .on_grid = true};
  };
  std::vector<GroupInfo> groups = {
      {.name = def.name,
       .arrays = {on_grid("velocity", {x, y, z, 3}, "m/s"),
                  on_grid("pressure", {x, y, z}, "Pa"),
                  on_grid("smoke", {x, y, z}, ""),
                  on_grid("temperature", {x, y, z}, "K"),
                  {"body_id", ElementType::kUint32, {0}, "", false, true},
                  {"body_force", ElementType::kFloat64, {0, 3}, "N", false, true},
                  {"body_torque", ElementType::kFloat64, {0, 3}, "N m", false, true}},
       .diagnostics = MotionDiagnostics(),
       .grid_array = def.HasSmoke()  ? "smoke"
                     : def.HasHeat() ? "temperature"
                                     : "velocity"}};
  groups[0].diagnostics.insert(groups[0].diagnostics.end(), {{"substeps", ""},
                                                             {"iterations", ""},
                                                             {"max_divergence", "1/s"},
                                                             {"max_speed", "m/s"},
                                                             {"total_smoke", "m^3"},
                                                             {"force_x", "N"},
                                                             {"force_y", "N"},
                                                             {"force_z", "N"}});
  for (const TracersDef& points : def.tracers) {
    groups.push_back({.name = points.name,
                      .arrays = {{"position", ElementType::kFloat32, {points.count, 3}, "m", true},
                                 {"velocity", ElementType::kFloat32, {points.count, 3}, "m/s", true},
                                 {"id", ElementType::kUint32, {points.count}, "", true}},
                      .diagnostics = {{"count", ""}},
                      .point_radius = 0});
  }
  return groups;
}

size_t Readout::Rows(size_t group, size_t array) const {
  if (group > 0) return tracers[group - 1].size();
  return array >= kBodyIds ? flow.obstacles().colliders().size() : def.cells[0];
}

void Readout::ReadRows(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                       Executor& executor) const {
  const auto write = [&](const auto& value_of) {
    executor.ForRanges((Rows(group, array) + stride - 1) / stride, 2048, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) Put(value_of(row * stride), row, out);
    });
  };
  if (group == 0) {
    const Obstacles& obstacles = flow.obstacles();
    if (array == kBodyIds) return write([&](size_t i) { return obstacles.colliders()[i].id; });
    return write([&](size_t i) {
      const Impulse& impulse = obstacles.impulses()[i];
      return duration > 0 ? (array == kBodyForces ? impulse.linear : impulse.angular) / duration : Vec3();
    });
  }
  const Tracers& points = tracers[group - 1];
  if (array == kIds) return write([](size_t i) { return static_cast<uint32_t>(i); });
  write([&](size_t i) {
    return ToFloat3(array == kPositions ? points.Position(i) : points.Velocity(i, flow.velocity()));
  });
}

void Readout::ReadCells(size_t array, const CellPick& pick, std::span<std::byte> out,
                        Executor& executor) const {
  const auto write = [&](const auto& value_of) {
    const size_t across = pick.count[1], along = pick.count[2];
    executor.ForRanges(pick.count[0] * across, 1 + 16384 / along, [&](size_t begin, size_t end) {
      for (size_t line = begin; line < end; ++line) {
        std::array<size_t, 3> picked = {line / across, line % across, 0};
        for (; picked[2] < along; ++picked[2]) {
          Index3 cell = {};
          for (int axis = 0; axis < 3; ++axis) {
            const int world = space.world_axis[axis];
            cell[axis] =
                static_cast<int>(pick.first[world] + pick.step * static_cast<int64_t>(picked[world]));
          }
          Put(value_of(cell, space.At(cell)), line * along + picked[2], out);
        }
      }
    });
  };
  if (array == kVelocity) {
    return write([&](const Index3& /*cell*/, ptrdiff_t at) {
      std::array<float, 3> velocity = {};
      for (int axis = 0; axis < 3; ++axis) {
        if (const float* const faces = flow.velocity()[axis])
          velocity[space.world_axis[axis]] = (faces[at] + faces[at + space.stride[axis]]) / 2;
      }
      return velocity;
    });
  }
  if (array == kPressure) {
    return write([&](const Index3& cell, ptrdiff_t at) {
      return flow.obstacles().footprints().IsSolid(cell)
                 ? 0
                 : static_cast<float>(def.density * flow.pressure()[at]);
    });
  }
  const float* const field = array == kSmoke ? smoke : temperature;
  write([&](const Index3& /*cell*/, ptrdiff_t at) { return field == nullptr ? 0 : field[at]; });
}

std::vector<double> Readout::Diagnostics(size_t group, Executor& executor) const {
  if (group > 0) return {static_cast<double>(tracers[group - 1].size())};
  const Vec3 gravity = space.ToOwn(def.gravity);
  const Footprints& footprints = flow.obstacles().footprints();
  const auto sums = space.ReduceRows<Sums>(space.Cells(), executor, [&](const Row& row, Sums& part) {
    const bool is_near = footprints.IsNear(row.j, row.k);
    Vec3 place = space.origin + Times(space.cell, {0.5, row.j + 0.5, row.k + 0.5});
    for (int i = 0; i < row.count; ++i, place.x += space.cell.x) {
      const ptrdiff_t at = row.at + i;
      const double soot = smoke == nullptr ? 0 : smoke[at],
                   heat = temperature == nullptr ? 0 : temperature[at];
      part.smoke += soot;
      if (is_near && footprints.IsSolid({i, row.j, row.k})) continue;
      Vec3 low, high;
      for (int axis = 0; axis < 3; ++axis) {
        if (!space.Moves(axis)) continue;
        low[axis] = flow.velocity()[axis][at];
        high[axis] = flow.velocity()[axis][at + space.stride[axis]];
      }
      part.Add({1, Square(low) + Square(high),
                (def.thermal_expansion * heat - def.smoke_weight * soot) * Dot(gravity, place), 0, low + high,
                Cross(place, low + high)});
    }
  });
  const double mass = def.density * space.cell_volume;
  // The grid's own axes may be left-handed.
  const double hand =
      Dot(Cross(space.ToWorld({1, 0, 0}), space.ToWorld({0, 1, 0})), space.ToWorld({0, 0, 1}));
  std::vector<double> values = MotionTotals{1.0 * space.n[0] * space.n[1] * space.n[2],
                                            mass * sums.cells,
                                            mass * sums.speed2 / 4,
                                            mass * sums.height,
                                            mass / 2 * space.ToWorld(sums.velocity),
                                            hand * mass / 2 * space.ToWorld(sums.moment) + Vec3()}
                                   .Values();
  Vec3 force;
  for (const Impulse& impulse : flow.obstacles().impulses())
    force += duration > 0 ? impulse.linear / duration : Vec3();
  values.insert(values.end(), {static_cast<double>(substeps), static_cast<double>(flow.cycles()),
                               flow.survey().divergence / space.finest, flow.survey().speed,
                               sums.smoke * space.cell_volume, force.x, force.y, force.z});
  return values;
}

}  // namespace orrery::grid
