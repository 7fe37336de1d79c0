#include "server/physics/geometry/convex.h"

#include <numbers>
#include <span>

#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

size_t SupportIndex(std::span<const Vec3> points, const Vec3& direction) {
  size_t best = 0;
  ORRERY_DCHECK(!points.empty());
  double most = Dot(points[0], direction);
  for (size_t i = 1; i < points.size(); ++i) {
    if (const double along = Dot(points[i], direction); along > most) {
      most = along;
      best = i;
    }
  }
  return best;
}

// Returns the unit vector along the XY part of `direction`, or +X if that part is no longer than `least`.
Vec3 Radial(const Vec3& direction, double least) {
  const double across = std::sqrt(direction.x * direction.x + direction.y * direction.y);
  return across > least ? Vec3{direction.x / across, direction.y / across, 0} : Vec3{1, 0, 0};
}

void BoxFace(const Vec3& half, const Vec3& direction, Feature& face) {
  const Vec3 size = Abs(direction);
  const int axis = size.x > size.y && size.x > size.z ? 0 : size.y > size.z ? 1 : 2;
  const double side = std::copysign(1.0, direction[axis]);
  Vec3 u, v;
  face.normal[axis] = side;
  u[(axis + 1) % 3] = side * half[(axis + 1) % 3];
  v[(axis + 2) % 3] = half[(axis + 2) % 3];
  const Vec3 middle = half[axis] * face.normal;
  face.corners = {middle + u + v, middle - u + v, middle - u - v, middle + u - v};
}

// A cap is an octagon, with a corner at its lowest point once it tilts.
void CylinderFeature(const Vec3& half, const Vec3& direction, Feature& feature) {
  const Vec3 u = half.x * Radial(direction, 1e-4);
  if (std::abs(direction.z) < 0.7) {
    feature.corners = {u + Vec3{0, 0, half.z}, u - Vec3{0, 0, half.z}};
    return;
  }
  feature.normal.z = std::copysign(1.0, direction.z);
  const Vec3 v = Cross(feature.normal, u), middle = half.z * feature.normal;
  const Vec3 p = (u + v) / std::numbers::sqrt2, q = (v - u) / std::numbers::sqrt2;
  for (const Vec3& rim : {u, p, v, q, -u, -p, -v, -q}) feature.corners.push_back(middle + rim);
}

void HullFace(const Hull& hull, const Vec3& direction, Feature& feature) {
  const Hull::Face& face =
      hull.faces[std::ranges::max(hull.faces_at[SupportIndex(hull.vertices, direction)], {},
                                  [&](uint32_t f) { return Dot(hull.faces[f].normal, direction); })];
  feature.normal = face.normal;
  for (const uint32_t corner : face.corners) feature.corners.push_back(hull.vertices[corner]);
}

}  // namespace

Vec3 PlacedConvex::Support(const Vec3& direction) const {
  const Vec3 d = axes.Into(direction);
  const Vec3& half = convex->half;
  Vec3 local{std::copysign(half.x, d.x), std::copysign(half.y, d.y), std::copysign(half.z, d.z)};
  if (convex->kind == ConvexKind::kCylinder) local = half.x * Radial(d, 0) + Vec3{0, 0, local.z};
  if (convex->kind == ConvexKind::kHull) {
    YieldPoint(2 * convex->hull->vertices.size());
    local = convex->hull->vertices[SupportIndex(convex->hull->vertices, d)];
  }
  if (convex->kind == ConvexKind::kTriangle)
    local = convex->triangle->corners[SupportIndex(convex->triangle->corners, d)];
  return position + axes * local;
}

Feature PlacedConvex::FeatureTowards(const Vec3& direction) const {
  const Vec3 d = axes.Into(direction);
  Feature feature;
  if (convex->kind == ConvexKind::kBox) {
    BoxFace(convex->half, d, feature);
  } else if (convex->kind == ConvexKind::kCapsule) {
    feature.corners = {convex->half, -convex->half};
  } else if (convex->kind == ConvexKind::kCylinder) {
    CylinderFeature(convex->half, d, feature);
  } else if (convex->kind == ConvexKind::kHull) {
    HullFace(*convex->hull, d, feature);
  } else if (convex->kind == ConvexKind::kTriangle) {
    const auto& [a, b, c] = convex->triangle->corners;
    const Vec3 normal = Unit(Cross(b - a, c - a));
    feature = Dot(normal, d) > 0 ? Feature{{a, b, c}, normal} : Feature{{c, b, a}, -normal};
  } else {
    feature.corners = {Vec3()};
  }
  for (Vec3& corner : feature.corners) corner = position + axes * corner;
  feature.normal = axes * feature.normal;
  return feature;
}

Aabb PlacedConvex::Bounds() const {
  if (convex->kind == ConvexKind::kWall) {
    Aabb box{{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL}, {HUGE_VAL, HUGE_VAL, HUGE_VAL}};
    for (int axis = 0; axis < 3; ++axis) {
      if (axes[2][axis] > 0.5) box.max[axis] = position[axis];
      if (axes[2][axis] < -0.5) box.min[axis] = position[axis];
    }
    return box;
  }
  const double r = convex->radius, most = convex->core_reach;
  const Vec3 reach = Min(BoxReach(axes, convex->half), {most, most, most}) + Vec3{r, r, r};
  return {position - reach, position + reach};
}

}  // namespace orrery
