#include "server/world/load_region.h"

#include "absl/strings/str_cat.h"

namespace orrery {
namespace {

Cylinder LoadCylinder(const std::string& path, const v1::CylinderRegion& in, SceneCheck& check) {
  const Cylinder cylinder = {check.Vector(path + ".base", in.base(), kCoordinates),
                             check.RequiredNumber(path + ".radius", in.radius(), kLengths),
                             check.RequiredNumber(path + ".height", in.height(), kLengths),
                             check.Number(path + ".inner_radius", in.inner_radius(), {0, 1e9, "m"})};
  if (in.radius() > 0 && cylinder.inner_radius >= in.radius())
    check.Error(path + ".inner_radius", "must be less than the radius, " + Shown(in.radius()) + " m, not " +
                                            Shown(in.inner_radius()));
  return cylinder;
}

std::string Span(const Box& box) {
  const auto corner = [](const Vec3& v) {
    return absl::StrCat("[", Shown(v.x), ", ", Shown(v.y), ", ", Shown(v.z), "]");
  };
  return absl::StrCat("from ", corner(box.min), " to ", corner(box.max));
}

}  // namespace

Region LoadRegion(const std::string& path, const v1::BoxRegion* box, const v1::SphereRegion* sphere,
                  const v1::CylinderRegion* cylinder, const Setting& setting, SceneCheck& check) {
  const size_t errors = check.error_count();
  Region region;
  if (box != nullptr) {
    region = check.Corners(path + ".box", box->min(), box->max());
  } else if (sphere != nullptr) {
    region = Sphere{check.Vector(path + ".sphere.center", sphere->center(), kCoordinates),
                    check.RequiredNumber(path + ".sphere.radius", sphere->radius(), kLengths)};
  } else if (cylinder != nullptr) {
    region = LoadCylinder(path + ".cylinder", *cylinder, check);
  } else {
    check.Error(path, "needs a shape: box, sphere or cylinder");
  }
  if (check.error_count() == errors && setting.domain && !Overlaps(region, *setting.domain)) {
    check.Error(path, absl::StrCat("lies wholly outside the domain: it reaches ", Span(BoundsOf(region)),
                                   ", and the domain ", Span(*setting.domain)));
  }
  return region;
}

}  // namespace orrery
