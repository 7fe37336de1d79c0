#include "server/physics/soft/boundary.h"

#include <numbers>

#include "absl/container/flat_hash_set.h"

namespace orrery::soft {
namespace {

double WidthOf(const Model& model, const Object& object) {
  double area = 0, rim = 0;
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> unpaired;
  for (const Triangle& t : object.rest_mesh.triangles) {
    YieldPoint(150);
    const Mat3 at = {{model.rest[t[0]].xyz(), model.rest[t[1]].xyz(), model.rest[t[2]].xyz()}};
    area += Norm(Cross(at[1] - at[0], at[2] - at[0])) / 2;
    for (int i = 0; i < 3; ++i) {
      const auto [edge, is_new] = unpaired.insert(std::minmax(t[i], t[(i + 1) % 3]));
      if (!is_new) unpaired.erase(edge);
      rim += (is_new ? 1 : -1) * Norm(at[(i + 1) % 3] - at[i]);
    }
  }
  return unpaired.empty() ? std::sqrt(area / 6) : std::min(4 * area / rim, std::sqrt(area));
}

}  // namespace

void ListGrains(const Model& model, const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains) {
  for (size_t group = 0; group < model.objects.size(); ++group) {
    const Object& object = model.objects[group];
    const Grain::Kind kind = std::holds_alternative<RopeDef>(object.def.kind) ? Grain::kRope : Grain::kVertex;
    if ((kinds & kind) == 0 || object.is_driven()) continue;
    const std::vector<uint32_t>& places = object.places;
    const double radius = std::max(object.def.radius, 1e-6);
    for (uint32_t id = 0; id < places.size(); ++id) {
      YieldPoint(30);
      const uint32_t point = places[id];
      const Vec3 position = model.origin + model.Position(point);
      if (!Contains(box, position)) continue;
      const uint32_t before = places[id > 0 ? id - 1 : id],
                     after = places[id + 1 < places.size() ? id + 1 : id];
      const Vec3 axis = kind == Grain::kRope ? (model.Position(after) - model.Position(before)) / 2 : Vec3();
      grains.push_back({.position = position,
                        .mass = model.InverseMass(point) > 0 ? model.rest[point].w : Grain::kHeldMass,
                        .velocity = ToFloat3(model.velocity[point].xyz()),
                        .axis = ToFloat3(axis),
                        .volume = static_cast<float>(std::numbers::pi * radius * radius * Norm(axis)),
                        .size = static_cast<float>(2 * radius),
                        .diameter = static_cast<float>(2 * radius),
                        .id = id,
                        .slot = point,
                        .group = static_cast<uint16_t>(group),
                        .kind = kind});
    }
  }
}

void AimAtTrack(const Track& track, double time, const Object& object, Model& model) {
  const Keyframe keyframe = track.At(time);
  for (size_t id = 0; id < object.places.size(); ++id) {
    YieldPoint(50);
    const auto pin = std::ranges::lower_bound(model.pins, uint64_t{object.places[id]}, {}, &Pin::point);
    if (pin != model.pins.end() && pin->point == object.places[id])
      pin->target = keyframe.pose * (*keyframe.vertices)[id] - model.origin;
  }
}

void DescribeSheets(const Model& model, Sheets& sheets) {
  sheets.facets.clear();
  for (uint32_t part = 0; part < model.objects.size(); ++part) {
    const Object& object = model.objects[part];
    YieldPoint(10 * (object.rest_mesh.triangles.size() + object.rest_mesh.lines.size()));
    for (const Triangle& triangle : object.rest_mesh.triangles) sheets.facets.push_back({triangle, part});
    for (const auto& [a, b] : object.rest_mesh.lines) sheets.facets.push_back({{a, b, b}, part});
    if (part < sheets.parts.size()) continue;
    sheets.parts.push_back({object.def.radius, object.def.friction, WidthOf(model, object),
                            std::holds_alternative<BodyDef>(object.def.kind), !object.def.air});
  }
}

void PlaceSheets(const Model& model, double left, Sheets& sheets) {
  const size_t count = model.place.size();
  sheets.positions.resize(count);
  sheets.velocities.resize(count);
  sheets.inverse_masses.resize(count);
  for (uint32_t point = 0; point < count; ++point) {
    YieldPoint(10);
    sheets.positions[point] = model.origin + model.Position(point);
    sheets.velocities[point] = model.velocity[point].xyz();
    sheets.inverse_masses[point] = model.InverseMass(point);
  }
  YieldPoint(10 * model.pins.size());
  for (const Pin& pin : model.pins) {
    if (left > 0)
      sheets.velocities[pin.point] = (pin.target - model.Position(static_cast<uint32_t>(pin.point))) / left;
  }
}

}  // namespace orrery::soft
