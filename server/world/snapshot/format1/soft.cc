// Ropes, cloth and soft bodies. Their points lie in patches, each followed by a spare one, and count from the
// first object's first point.
#include <numeric>

#include "server/physics/soft/rest_mesh.h"
#include "server/world/snapshot/format1/converters.h"

namespace orrery::format1 {

namespace {

struct SoftProgress {
  double time, last_substep, speed, tension_substep, load_substep, undamped_time;
  std::array<double, 3> pair_timers;
  int64_t substeps;
};

struct PinRecord {
  Vec3 target;
  uint64_t place;
};

// Halves the points along the longest side of their rest positions until they fit a patch, and numbers them
// from `next` on.
void PlacePoints(std::span<uint32_t> points, const std::vector<Vec3>& rest, uint32_t& next,
                 std::vector<uint32_t>& places) {
  YieldPoint(30 * points.size());
  if (points.size() <= 2048) {
    std::ranges::sort(points);
    for (const uint32_t point : points) places[point] = next++;
    ++next;
    return;
  }
  Aabb box = {rest[points[0]], rest[points[0]]};
  for (const uint32_t point : points) box = box.Including(rest[point]);
  const Vec3 size = box.max - box.min;
  const int axis = size.x > size.y && size.x > size.z ? 0 : size.y > size.z ? 1 : 2;
  const size_t half = points.size() / 2;
  std::ranges::nth_element(points, points.begin() + static_cast<ptrdiff_t>(half), Yielding(),
                           [&](uint32_t point) { return std::pair(rest[point][axis], point); });
  PlacePoints(points.first(half), rest, next, places);
  PlacePoints(points.subspan(half), rest, next, places);
}

void ConvertPins(const Conversion& c, const std::vector<PinRecord>& pins, const std::vector<uint32_t>& places,
                 const Vec3& origin) {
  std::vector<std::pair<uint32_t, Vec3>> own;
  for (uint32_t id = 0; id < places.size(); ++id) {
    YieldPoint(20);
    const auto pin = std::ranges::lower_bound(pins, uint64_t{places[id]}, {}, &PinRecord::place);
    if (pin != pins.end() && pin->place == places[id]) own.emplace_back(id, pin->target);
  }
  c.WriteEach("pin_id", "", own, [](const auto& pin) { return pin.first; });
  c.WriteEach("pin_target", Units("m", 1, origin), own, [](const auto& pin) { return pin.second; });
}

// Returns the number of the point at each place, through all objects in order.
std::vector<uint32_t> ConvertSoftPoints(const Conversion& c, const soft::SoftDef& def) {
  const auto positions = c.ReadList<Float4>("places"),
             shifts = c.ReadList<Float4>("shifts", positions.size());
  c.Skip({"remainders"});
  const auto velocities = c.ReadList<Float4>("velocities", positions.size());
  c.Skip({"supports"});
  const auto pins = c.ReadList<PinRecord>("pins");
  c.Require(std::ranges::is_sorted(pins, {}, &PinRecord::place), "pins");

  Vec3 origin;
  uint32_t next = 0, numbered = 0;
  std::vector<uint32_t> numbers(positions.size(), UINT32_MAX);
  for (const soft::ObjectDef& object : def.objects) {
    const std::vector<Vec3> rest = RestMeshOf(object, def.gravity, c.out.executor()).positions;
    if (next == 0 && !rest.empty()) origin = rest[0];
    std::vector<uint32_t> points(rest.size()), places(rest.size());
    std::iota(points.begin(), points.end(), 0);
    PlacePoints(points, rest, next, places);
    c.Require(next <= positions.size(), "places");
    for (const uint32_t place : places) numbers[place] = numbered++;

    c.out.EnterGroup(object.name);
    c.WriteEach("position", Units("m", 1, origin), places,
                [&](uint32_t place) { return positions[place].xyz() + shifts[place].xyz(); });
    c.WriteEach("substep_velocity", "m/s", places,
                [&](uint32_t place) { return ToFloat3(velocities[place].xyz()); });
    ConvertPins(c, pins, places, origin);
    c.Write("loaded_substep", "s", c.Read<double>("pace"));
    c.Write("spring_force_share", "", c.Read<double>("firmness"));
  }
  c.Require(next == positions.size(), "places");
  return numbers;
}

// All pairs are written. The solver keeps those that have crossed, and finds the others anew.
void ConvertPairs(const Conversion& c, const std::vector<uint32_t>& numbers) {
  struct SoftPairRecord {
    std::array<uint32_t, 4> places;
    Float4 normal_and_gap;
    float friction;
    uint32_t first_points;
    uint64_t unused;
  };
  const auto pairs = c.ReadList<SoftPairRecord>("pairs");
  c.WriteEach("crossed_points", "", pairs, [&](const SoftPairRecord& pair) {
    std::array<uint32_t, 4> points = pair.places;
    for (uint32_t& point : points) point = point < numbers.size() ? numbers[point] : UINT32_MAX;
    return points;
  });
  c.WriteEach("crossed_first_points", "", pairs, &SoftPairRecord::first_points);
  c.WriteEach("crossed_normal", "", pairs,
              [](const SoftPairRecord& pair) { return ToFloat3(pair.normal_and_gap.xyz()); });
  c.WriteEach("crossed_gap", "m", pairs, [](const SoftPairRecord& pair) { return pair.normal_and_gap.w; });
  c.WriteEach("crossed_friction", "", pairs, &SoftPairRecord::friction);
}

}  // namespace

void ConvertSoft(const Conversion& c, const soft::SoftDef& def) {
  const std::vector<uint32_t> numbers = ConvertSoftPoints(c, def);
  const auto progress = c.Read<SoftProgress>("progress");
  c.out.EnterGroup(def.objects[0].name);
  c.Write("substeps", "", progress.substeps);
  c.Write("last_substep", "s", progress.last_substep);
  c.Write("speed_bound", "m/s", progress.speed);
  c.Write("undamped_time", "s", progress.undamped_time);
  c.Write("tension_substep", Units("s").AllowingNonFinite(), progress.tension_substep);

  const auto falling = c.ReadList<double>("falling", def.objects.size());
  const auto contacts = c.ReadList<int64_t>("contacts", def.objects.size());
  c.Skip({"course_places", "course_velocities"});
  for (size_t i = 0; i < def.objects.size(); ++i) {
    c.out.EnterGroup(def.objects[i].name);
    c.Write("free_fall_share", "", falling[i]);
    c.Write("contacts", "", contacts[i]);
    if (!std::holds_alternative<soft::RopeDef>(def.objects[i].kind)) continue;
    const auto links = c.ReadList<std::array<double, 2>>("stretches");
    c.WriteEach("link_stretch", "m", links, [](const auto& link) { return link[0]; });
    c.WriteEach("link_slip", "m", links, [](const auto& link) { return link[1]; });
  }
  const auto loads = c.ReadList<std::array<double, 5>>("burdens", def.objects.size());
  for (size_t i = 0; i < def.objects.size(); ++i) {
    c.out.EnterGroup(def.objects[i].name);
    c.Write("peak_load", "N", loads[i][2]);
    c.Write("root_elastic_energy", "J^0.5", loads[i][3]);
    c.Write("stretch_rate", "1/s", loads[i][4]);
  }
  c.out.EnterGroup(def.objects[0].name);
  ConvertPairs(c, numbers);
  c.Skip({"ties"});
}

}  // namespace orrery::format1
