#include "server/physics/soft/model.h"

#include <numeric>
#include <utility>

#include "server/physics/parallel/yield.h"

namespace orrery::soft {
namespace {

constexpr size_t kPatchPoints = 2048;

// Halves along the longest side, until the parts are small enough.
void Split(std::span<uint32_t> points, const std::vector<Vec3>& at, size_t most,
           std::vector<std::span<uint32_t>>& parts, Executor& executor) {
  executor.Yield();
  if (points.size() <= most) {
    std::sort(points.begin(), points.end());
    return parts.push_back(points);
  }
  Aabb box = {at[points[0]], at[points[0]]};
  for (const uint32_t point : points) {
    YieldPoint(5);
    box = box.Including(at[point]);
  }
  const Vec3 size = box.max - box.min;
  const int axis = size.x > size.y && size.x > size.z ? 0 : size.y > size.z ? 1 : 2;
  const size_t half = points.size() / 2;
  std::nth_element(points.begin(), points.begin() + static_cast<ptrdiff_t>(half), points.end(),
                   Yielding([&](uint32_t a, uint32_t b) {
                     return std::pair(at[a][axis], a) < std::pair(at[b][axis], b);
                   }));
  Split(points.first(half), at, most, parts, executor);
  Split(points.subspan(half), at, most, parts, executor);
}

void Renumber(RestMesh& rest_mesh, const std::vector<uint32_t>& places) {
  const auto renumber = [&](auto& points) {
    YieldPoint(10);
    for (uint32_t& point : points) point = places[point];
  };
  for (Spring& spring : rest_mesh.springs) renumber(spring.points);
  for (Kink& kink : rest_mesh.kinks) renumber(kink.points);
  for (Hinge& hinge : rest_mesh.hinges) renumber(hinge.points);
  for (Tetrahedron& tetrahedron : rest_mesh.tetrahedra) renumber(tetrahedron.points);
  for (Hexahedron& hexahedron : rest_mesh.hexahedra) renumber(hexahedron.points);
  for (Line& line : rest_mesh.lines) renumber(line);
  for (Triangle& triangle : rest_mesh.triangles) renumber(triangle);
  renumber(rest_mesh.pins);
}

}  // namespace

RestMesh RestMeshOf(const ObjectDef& def, const Vec3& gravity, Executor& executor) {
  if (const auto* body = std::get_if<BodyDef>(&def.kind)) return MakeBody(*body, executor);
  if (const auto* surface = std::get_if<SurfaceDef>(&def.kind)) return MakeSurface(*surface);
  const auto* const rope = std::get_if<RopeDef>(&def.kind);
  RestMesh rest_mesh =
      rope != nullptr ? MakeRope(*rope, def, gravity) : MakeCloth(std::get<ClothDef>(def.kind), executor);
  rest_mesh.pins = def.pins;
  rest_mesh.velocities.assign(rest_mesh.positions.size(), def.velocity);
  return rest_mesh;
}

Model::Model(const SoftDef& def, Executor& executor) : gravity(def.gravity), walls(def.walls) {
  for (const ObjectDef& object_def : def.objects) {
    Object& object = objects.emplace_back(Object{object_def, RestMeshOf(object_def, gravity, executor)});
    RestMesh& rest_mesh = object.rest_mesh;
    if (place.empty() && !rest_mesh.positions.empty()) origin = rest_mesh.positions[0];
    object.size = std::max(rest_mesh.spacing, 2 * object_def.radius);
    size = std::min(size, object.size);
    object.mass = std::accumulate(rest_mesh.masses.begin(), rest_mesh.masses.end(), 0.0);

    std::vector<uint32_t> order(rest_mesh.positions.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::span<uint32_t>> parts;
    Split(order, rest_mesh.positions, kPatchPoints, parts, executor);
    object.places.resize(order.size());
    for (auto* const array : {&place, &shift, &remainder, &velocity, &rest, &support, &grip})
      MakeRoom(*array, order.size() + parts.size());
    for (const std::span<uint32_t> part : parts) {
      YieldPoint(100 * part.size());
      const auto begin = static_cast<uint32_t>(place.size()),
                 end = static_cast<uint32_t>(begin + part.size());
      for (auto* const array : {&place, &shift, &remainder, &velocity, &rest, &support, &grip})
        array->resize(end + 1);
      patch_of.resize(end + 1, patches.size());
      patches.push_back({static_cast<uint32_t>(objects.size() - 1), begin, end});
      for (uint32_t point = begin; point < end; ++point) {
        const uint32_t own = part[point - begin];
        object.places[own] = point;
        place[point].w = static_cast<float>(1 / rest_mesh.masses[own]);
        Put(point, rest_mesh.positions[own] - origin);
        velocity[point] = ToFloat4(rest_mesh.velocities[own]);
        rest[point] = ToFloat4(place[point].xyz(), rest_mesh.masses[own]);
      }
    }
    Renumber(rest_mesh, object.places);
    std::sort(rest_mesh.pins.begin(), rest_mesh.pins.end(), Yielding());
    for (const uint32_t point : rest_mesh.pins) {
      if (std::exchange(place[point].w, 0) > 0) pins.push_back({Position(point), point});
      velocity[point] = {};
    }
    rest_mesh.positions = rest_mesh.velocities = {};
  }
  was_touched.resize(patches.size());
  for (Wall& wall : walls) wall.position -= origin[wall.axis];
}

void Model::Put(uint32_t point, const Vec3& position) {
  place[point] = ToFloat4(position, place[point].w);
  shift[point] = remainder[point] = ToFloat4(position - place[point].xyz());
}

}  // namespace orrery::soft
