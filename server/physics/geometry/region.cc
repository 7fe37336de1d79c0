#include "server/physics/geometry/region.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "server/physics/geometry/triangle_mesh.h"
#include "server/physics/math/elementary.h"

namespace orrery {
namespace {

// How far `point` is outside the box along each axis.
Vec3 OffsetOutside(const Vec3& point, const Aabb& box) {
  Vec3 gap;
  for (int axis = 0; axis < 3; ++axis) {
    gap[axis] = point[axis] - std::clamp(point[axis], box.min[axis], box.max[axis]);
  }
  return gap;
}

}  // namespace

Vec3 Fill::FieldAt(const Vec3& point) const {
  constexpr double kFastest = 1e9;
  if (!field.evaluate) return {};
  const Vec3 value = field.evaluate(point);
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(value[axis]) <= kFastest) continue;
    const std::string found =
        std::isfinite(value[axis]) ? absl::StrFormat("%.3g m/s", value[axis]) : "no finite number";
    throw BadFillField(absl::StrFormat("%s[%d]", field.path, axis),
                       absl::StrFormat("gives %s at [%.6g, %.6g, %.6g]. It must be within %g m/s of 0 in all "
                                       "of the fill",
                                       found, point.x, point.y, point.z, kFastest));
  }
  return value;
}

Aabb BoundsOf(const Region& region) {
  if (const auto* sphere = std::get_if<Sphere>(&region)) {
    const Vec3 reach = {sphere->radius, sphere->radius, sphere->radius};
    return {sphere->center - reach, sphere->center + reach};
  }
  if (const auto* cylinder = std::get_if<Cylinder>(&region)) {
    const double radius = cylinder->radius;
    return {cylinder->base - Vec3{radius, radius, 0},
            cylinder->base + Vec3{radius, radius, cylinder->height}};
  }
  if (const auto* enclosure = std::get_if<Enclosure>(&region)) return enclosure->mesh->bounds();
  return std::get<Aabb>(region);
}

Vec3 CenterOf(const Region& region) {
  if (const auto* enclosure = std::get_if<Enclosure>(&region)) return enclosure->mesh->volume().center;
  const Aabb bounds = BoundsOf(region);
  return 0.5 * (bounds.min + bounds.max);
}

bool Contains(const Region& region, const Vec3& point) {
  if (Square(OffsetOutside(point, BoundsOf(region))) > 0) return false;
  if (const auto* enclosure = std::get_if<Enclosure>(&region)) return enclosure->mesh->Encloses(point);
  if (const auto* sphere = std::get_if<Sphere>(&region))
    return Norm(point - sphere->center) <= sphere->radius;
  if (const auto* cylinder = std::get_if<Cylinder>(&region)) {
    const double distance = math::Hypot(point.x - cylinder->base.x, point.y - cylinder->base.y);
    return distance <= cylinder->radius && distance >= cylinder->inner_radius;
  }
  return true;
}

bool Overlaps(const Region& region, const Aabb& box) {
  const Aabb bounds = BoundsOf(region);
  for (int axis = 0; axis < 3; ++axis) {
    if (bounds.max[axis] <= box.min[axis] || bounds.min[axis] >= box.max[axis]) return false;
  }
  if (const auto* sphere = std::get_if<Sphere>(&region))
    return Norm(OffsetOutside(sphere->center, box)) < sphere->radius;
  if (const auto* cylinder = std::get_if<Cylinder>(&region)) {
    const Vec3 gap = OffsetOutside(cylinder->base, box);
    return math::Hypot(gap.x, gap.y) < cylinder->radius;
  }
  return true;
}

}  // namespace orrery
