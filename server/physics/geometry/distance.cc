// Closed forms for the common pairs. See Ericson 2005, Real-Time Collision Detection, sections 4.4 and 5.1.
#include "server/physics/geometry/distance.h"

namespace orrery {
namespace {

// `fallback` is the normal to use if the points coincide.
Separation OfPoints(const Vec3& on_a, const Vec3& on_b, const Vec3& fallback) {
  const double distance = Norm(on_b - on_a);
  return {distance, distance > 1e-14 ? 1 / distance * (on_b - on_a) : fallback, on_a, on_b};
}

Separation OfSegments(const PlacedConvex& a, const PlacedConvex& b) {
  const Vec3 &u = a.axes[2], &v = b.axes[2], between = b.position - a.position;
  const double half_a = a.convex->half.z, half_b = b.convex->half.z;
  const double cosine = Dot(u, v), along_a = Dot(between, u), along_b = Dot(between, v),
               sine2 = 1 - cosine * cosine;
  double s = std::clamp(sine2 > 1e-12 && half_b > 0 ? (along_a - cosine * along_b) / sine2 : along_a, -half_a,
                        half_a);
  const double t = std::clamp(s * cosine - along_b, -half_b, half_b);
  s = std::clamp(t * cosine + along_a, -half_a, half_a);
  Separation gap = OfPoints(a.position + s * u, b.position + t * v, a.axes[0]);
  if (gap.distance <= 1e-14 && sine2 > 1e-12) gap.normal = Unit(Cross(u, v));
  return gap;
}

Separation OfBoxAndPoint(const PlacedConvex& box, const Vec3& point) {
  const Vec3 &half = box.convex->half, local = box.axes.Into(point - box.position);
  const Vec3 nearest = Max(-half, Min(local, half)), room = half - Abs(local);
  if (Square(local - nearest) > 1e-24) return OfPoints(box.position + box.axes * nearest, point, {});
  const int axis = room.x < room.y && room.x < room.z ? 0 : room.y < room.z ? 1 : 2;
  const Vec3 normal = std::copysign(1.0, local[axis]) * box.axes[axis];
  return {-room[axis], normal, point + room[axis] * normal, point};
}

// The square of the distance is convex along the segment, and its slope is linear between the planes of the
// faces.
std::optional<Separation> OfBoxAndSegment(const PlacedConvex& box, const PlacedConvex& capsule) {
  const Vec3 &half = box.convex->half, middle = box.axes.Into(capsule.position - box.position),
             along = box.axes.Into(capsule.axes[2]);
  const auto slope = [&](double t) {
    const Vec3 p = middle + t * along;
    return Dot(along, p - Max(-half, Min(p, half)));
  };
  double high = capsule.convex->half.z, low = -high, at_low = slope(low), at_high = slope(high);
  for (int plane = 0; plane < 6 && at_low < 0 && at_high > 0; ++plane) {
    const int axis = plane / 2;
    const double t = ((plane % 2 == 0 ? half[axis] : -half[axis]) - middle[axis]) / along[axis];
    if (!(t > low && t < high)) continue;
    const double here = slope(t);
    if (here < 0) {
      low = t;
      at_low = here;
    } else {
      high = t;
      at_high = here;
    }
  }
  const double t = at_low >= 0 ? low : at_high <= 0 ? high : low + (high - low) * at_low / (at_low - at_high);
  const Separation gap = OfBoxAndPoint(box, capsule.position + t * capsule.axes[2]);
  return gap.distance > 1e-6 * capsule.convex->radius ? std::optional(gap) : std::nullopt;
}

Separation OfWall(const PlacedConvex& wall, const PlacedConvex& b) {
  const Vec3 &normal = wall.axes[2], lowest = b.Support(-normal);
  const double height = Dot(lowest - wall.position, normal);
  return {height, normal, lowest - height * normal, lowest};
}

Separation OfCores(const PlacedConvex& a, const PlacedConvex& b) {
  const ConvexKind first = a.convex->kind, second = b.convex->kind;
  if (first == ConvexKind::kWall) return OfWall(a, b);
  if (first == ConvexKind::kSphere) return OfPoints(a.position, b.position, {0, 0, 1});
  if (first == ConvexKind::kCapsule) return OfSegments(a, b);
  if (first == ConvexKind::kBox && second == ConvexKind::kSphere) return OfBoxAndPoint(a, b.position);
  if (first == ConvexKind::kBox && second == ConvexKind::kCapsule) {
    if (const std::optional<Separation> gap = OfBoxAndSegment(a, b)) return *gap;
  }
  return SeparationOfCores(a, b);
}

}  // namespace

Separation SeparationOf(const PlacedConvex& a, const PlacedConvex& b) {
  Separation gap = OfCores(a, b);
  gap.distance -= a.convex->radius + b.convex->radius;
  return gap;
}

// Conservative advancement. The distance is convex along the path, so Newton's method never passes the first
// contact.
std::optional<std::pair<double, Separation>> ShapeCast(const PlacedConvex& a, PlacedConvex b,
                                                       const Vec3& travel) {
  const Vec3 start = b.position;
  const double near = 1e-6 * std::max(b.convex->inner, std::max(a.convex->inner, a.convex->core_reach / 10));
  double share = 0;
  Separation before;
  for (int iteration = 0; iteration < 64; ++iteration) {
    b.position = start + share * travel;
    Separation gap = SeparationOf(a, b);
    if (gap.distance < 0 && iteration == 0) return std::nullopt;
    if (gap.distance <= near) {
      if (iteration > 0 && a.convex->kind >= ConvexKind::kCylinder)
        gap.normal = before.normal;  // GJK's normal is unreliable for cores that touch.
      return Dot(gap.normal, travel) < 0 ? std::optional(std::pair(share, gap)) : std::nullopt;
    }
    const double closing = -Dot(gap.normal, travel);
    if (gap.distance > closing * (1 - share)) return std::nullopt;
    share += gap.distance / closing;
    before = gap;
  }
  return std::nullopt;
}

}  // namespace orrery
