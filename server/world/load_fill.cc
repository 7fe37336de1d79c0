#include "absl/strings/str_cat.h"
#include "server/world/loader.h"

namespace orrery {
namespace {

Region LoadRegion(const std::string& path, const v1::Fill& fill, SceneCheck& check) {
  switch (fill.shape_case()) {
    case v1::Fill::kBox:
      return check.Corners(path + ".box", fill.box().min(), fill.box().max());
    case v1::Fill::kSphere:
      return Sphere{check.Vector(path + ".sphere.center", fill.sphere().center(), kCoordinates),
                    check.RequiredNumber(path + ".sphere.radius", fill.sphere().radius(), kLengths)};
    case v1::Fill::kCylinder:
      return Cylinder{check.Vector(path + ".cylinder.base", fill.cylinder().base(), kCoordinates),
                      check.RequiredNumber(path + ".cylinder.radius", fill.cylinder().radius(), kLengths),
                      check.RequiredNumber(path + ".cylinder.height", fill.cylinder().height(), kLengths)};
    case v1::Fill::SHAPE_NOT_SET:
      break;
  }
  check.Error(path, "needs a shape: box, sphere or cylinder");
  return Box();
}

std::string Span(const Box& box) {
  const auto corner = [](const Vec3& v) {
    return absl::StrCat("[", Shown(v.x), ", ", Shown(v.y), ", ", Shown(v.z), "]");
  };
  return absl::StrCat("from ", corner(box.min), " to ", corner(box.max));
}

}  // namespace

Fill LoadFill(const std::string& path, const v1::Fill& fill, const Setting& setting, SceneCheck& check) {
  const size_t errors = check.error_count();
  const Region region = LoadRegion(path, fill, check);
  if (check.error_count() == errors && setting.domain && !Overlaps(region, *setting.domain)) {
    check.Error(path, absl::StrCat("lies wholly outside the domain: it reaches ", Span(BoundsOf(region)),
                                   ", and the domain ", Span(*setting.domain)));
  }
  return {region, check.Vector(path + ".velocity", fill.velocity(), kVelocities, Vec3()),
          check.Vector(path + ".angular_velocity", fill.angular_velocity(), kAngularVelocities, Vec3())};
}

}  // namespace orrery
