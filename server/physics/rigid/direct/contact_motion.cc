#include "server/physics/rigid/direct/contact_motion.h"

namespace orrery::rigid {
namespace {

// A feature lies in the plane of contact if it leans by less than this, rad.
constexpr double kFlat = 1e-3;

Vec3 Across(const Vec3& a, const Vec3& unit) { return a - Dot(a, unit) * unit; }

// The shortest rotation between two unit vectors.
Quat TurnFromTo(const Vec3& from, const Vec3& to) {
  return Quat{1 + Dot(from, to) + 1e-30, Cross(from, to)}.Normalized();
}

}  // namespace

Vec3 GeometricSpin(const PlacedConvex& piece, const Vec3& spin) {
  const ConvexKind kind = piece.convex->kind;
  if (kind == ConvexKind::kSphere) return {};
  return kind == ConvexKind::kCapsule || kind == ConvexKind::kCylinder ? Across(spin, piece.axes[2]) : spin;
}

ContactMotion::Carried::Carried(const Side& side, const Vec3& outward)
    : piece(*side.piece),
      outward(outward),
      center(side.from.position),
      shift(side.to.position - side.from.position),
      turn(side.to.rotation * side.from.rotation.Inverse()) {
  is_face = piece.convex->kind == ConvexKind::kWall;
  if (is_face || piece.convex->kind == ConvexKind::kSphere) return;
  const Feature feature = piece.FeatureTowards(outward);
  is_face = Dot(feature.normal, outward) > 1 - kFlat * kFlat / 2;
  if (is_face) return;
  const Polygon& corners = feature.corners;
  const size_t top = std::ranges::max_element(
                         corners, {}, [&](const Vec3& corner) { return Dot(corner - corners[0], outward); }) -
                     corners.begin();
  for (const size_t next : {(top + 1) % corners.size(), (top + corners.size() - 1) % corners.size()}) {
    const Vec3 along = corners[next] - corners[top];
    if (std::abs(Dot(along, outward)) < kFlat * Norm(along)) edge = Unit(along);
  }
}

// A cylinder rolls on its side, and on the lowest point of a tilted rim. Elsewhere its points are like
// corners.
Vec3 ContactMotion::Carried::CoreOf(const Vec3& point) const {
  if (piece.convex->kind != ConvexKind::kCylinder || is_face) return point - piece.convex->radius * outward;
  const Vec3 radial = Across(point - piece.position, piece.axes[2]), towards = Across(outward, piece.axes[2]);
  const bool rolls = Square(towards) > kLeastRimTilt * kLeastRimTilt &&
                     Dot(towards, Across(outward, turn * piece.axes[2])) > 0.5 * Square(towards) &&
                     Dot(radial, towards) > 0.99 * piece.convex->half.x * Norm(towards);
  return rolls ? point - radial : point;
}

Vec3 ContactMotion::Carried::RadialAfter(const Vec3& radial, const Vec3& outward_after) const {
  if (piece.convex->kind != ConvexKind::kCylinder || Square(radial) == 0)
    return piece.convex->radius * outward_after;
  const auto lowest = [](const Vec3& towards, const Vec3& axis) { return Unit(Across(towards, axis)); };
  return radial +
         Norm(radial) * (lowest(outward_after, turn * piece.axes[2]) - lowest(outward, piece.axes[2]));
}

// A face carries the normal. Otherwise that stays at right angles to the edges, and between round pieces it
// joins the cores.
ContactMotion::ContactMotion(const Side& a, const Side& b, const Vec3& normal, const Vec3& point)
    : a_(a, normal), b_(b, -normal), normal_(normal) {
  a_.origin = b_.origin = point;
  Quat frame = b_.is_face && !a_.is_face ? b_.turn : a_.turn;
  if (!a_.is_face && !b_.is_face) {
    const Vec3 core_a = a_.CoreOf(point), core_b = b_.CoreOf(point), edge_a = a_.turn * a_.edge,
               edge_b = b_.turn * b_.edge;
    Vec3 between = Cross(edge_a, edge_b);
    if (Square(between) > 0.01) {
      between = std::copysign(1.0, Dot(Cross(a_.edge, b_.edge), normal)) * between;
    } else if (const double apart = Dot(core_b - core_a, normal); apart > 0) {
      between =
          Across(b_.Moved(core_b) - a_.Moved(core_b - apart * normal), Square(edge_a) > 0 ? edge_a : edge_b);
    } else {
      between = frame * normal;
    }
    if (Square(between) > 0) frame = TurnFromTo(normal, Unit(between));
  }
  normal_after_ = frame * normal;
  back_ = frame.Inverse();
  a_.roll = TurnBetween(Quat(), back_ * a_.turn);
  b_.roll = TurnBetween(Quat(), back_ * b_.turn);
}

Vec3 ContactMotion::MoveAt(const Vec3& on_a, const Vec3& on_b) const {
  Vec3 surface, slip;
  for (const double sign : {1.0, -1.0}) {
    const Carried& side = sign > 0 ? b_ : a_;
    const Vec3 &point = sign > 0 ? on_b : on_a, core = side.CoreOf(point), radial = point - core;
    const Vec3 move = back_ * side.Moved(core) - (core - side.origin),
               radial_after = back_ * side.RadialAfter(radial, -sign * normal_after_);
    surface += sign * (move + radial_after - radial);
    slip += sign * (move + Cross(side.roll, (radial + radial_after) / 2));
  }
  return Across(slip, normal_) + Dot(surface, normal_) * normal_;
}

}  // namespace orrery::rigid
