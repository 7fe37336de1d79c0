#include <numbers>

#include "server/physics/math/elementary.h"
#include "server/physics/soft/rest_mesh.h"

namespace orrery::soft {
namespace {

// Equal chords of a circle that sags along gravity.
std::vector<Vec3> Arc(const RopeDef& def, const Vec3& gravity) {
  const double links = def.points - 1.0, link = def.length / links, gap = Norm(def.end - def.start);
  const Vec3 pull = Square(gravity) > 0 ? Unit(gravity) : Vec3{0, 0, -1};
  const Vec3 along = gap > 0 ? (def.end - def.start) / gap : Perpendicular(pull),
             across = pull - Dot(pull, along) * along;
  const Vec3 down = Norm(across) > 1e-6 ? Unit(across) : Perpendicular(along);
  double low = 0, high = 2 * std::numbers::pi / links;  // the turn from one link to the next
  for (int halving = 0; halving < 60; ++halving) {
    const double turn = (low + high) / 2;
    (link * math::Sin(links * turn / 2) / math::Sin(turn / 2) > gap ? low : high) = turn;
  }
  std::vector<Vec3> positions = {def.start};
  for (uint32_t i = 0; i + 1 < def.points; ++i) {
    const double angle = high * ((links - 1) / 2 - i);
    positions.push_back(positions.back() + link * (math::Cos(angle) * along + math::Sin(angle) * down));
  }
  return positions;
}

// One that cannot reach from start to end keeps its length, and its pin keeps its place.
std::vector<Vec3> Straight(const RopeDef& def, const ObjectDef& object) {
  const Vec3 step = (def.end - def.start) / (def.points - 1.0);
  const double share = def.stiffness ? 1 : def.length / Norm(def.end - def.start);
  const double anchor = object.pins.empty() ? 0 : object.pins[0];
  std::vector<Vec3> positions;
  for (uint32_t i = 0; i < def.points; ++i)
    positions.push_back(def.start + (anchor + share * (i - anchor)) * step);
  return positions;
}

}  // namespace

RestMesh MakeRope(const RopeDef& def, const ObjectDef& object, const Vec3& gravity) {
  const double link = def.length / (def.points - 1);
  const bool is_slack = def.length > Norm(def.end - def.start) * (1 + 1e-9);
  RestMesh rest_mesh{.positions = is_slack ? Arc(def, gravity) : Straight(def, object), .spacing = link};
  rest_mesh.masses.assign(def.points, def.linear_density * link);
  rest_mesh.masses.front() = rest_mesh.masses.back() = def.linear_density * link / 2;
  for (const auto& [point, mass] : def.masses) rest_mesh.masses[point] += mass;
  for (uint32_t i = 0; i + 1 < def.points; ++i) rest_mesh.lines.push_back({i, i + 1});

  for (uint32_t i = 1; i + 1 < def.points && def.bend_stiffness > 0; ++i)
    rest_mesh.kinks.push_back(KinkAt(i - 1, i, i + 1, link, def.bend_stiffness));
  return rest_mesh;
}

}  // namespace orrery::soft
