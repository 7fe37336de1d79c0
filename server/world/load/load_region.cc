#include "server/world/load/load_region.h"

#include "absl/strings/str_cat.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/math/elementary.h"
#include "server/world/load/load_mesh.h"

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

std::string Span(const Aabb& box) {
  const auto corner = [](const Vec3& v) {
    return absl::StrCat("[", Shown(v.x), ", ", Shown(v.y), ", ", Shown(v.z), "]");
  };
  return absl::StrCat("from ", corner(box.min), " to ", corner(box.max));
}

std::string Reaches(const Region& region, const Aabb& domain) {
  return absl::StrCat("it reaches ", Span(BoundsOf(region)), ", and the domain ", Span(domain));
}

// No solver's estimate counts a fill's mesh, so it carries its own claim.
std::shared_ptr<const TriangleMesh> LoadClaimedMesh(const std::string& path, const v1::Shape::Mesh& in,
                                                    const Setting& setting, SceneCheck& check) {
  struct Claimed {
    MemoryClaim claim;
    std::shared_ptr<const TriangleMesh> mesh;
  };
  constexpr size_t kTriangleBytes = 120;
  const auto claimed = std::make_shared<Claimed>();
  claimed->claim.Resize(kTriangleBytes * (in.triangles_size() / 3) + sizeof(double) * in.vertices_size());
  claimed->mesh = LoadMesh(path, in, MeshUse::kMatter, setting.domain, check);
  return {claimed, claimed->mesh.get()};
}

Region LoadEnclosure(const std::string& path, const v1::Shape::Mesh& in, const Setting& setting,
                     SceneCheck& check) {
  const auto mesh = LoadClaimedMesh(path, in, setting, check);
  if (!mesh) return {};
  Region region = Enclosure{mesh};
  if (in.hollow()) {
    check.Error(path + ".hollow", "is for bodies; a fill is all that its mesh encloses");
  } else if (!(mesh->volume().amount > 1e-9 * math::Pow(mesh->area().amount, 1.5))) {
    check.Error(path, "encloses nothing: a fill needs a closed surface");
  } else if (setting.domain && !Overlaps(region, *setting.domain)) {
    const std::string hint = UnitHint(mesh->bounds(), *setting.domain);
    check.Error(path, absl::StrCat("lies wholly outside the domain: ", Reaches(region, *setting.domain),
                                   hint.empty() ? "" : ". It ", hint));
  } else if (!mesh->is_solid()) {
    check.Warn(path, "is open, so only what it surrounds more than half way is filled");
  }
  return region;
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
    check.Error(path, "lies wholly outside the domain: " + Reaches(region, *setting.domain));
  }
  return region;
}

Region LoadFillRegion(const std::string& path, const v1::Fill& fill, const Setting& setting,
                      SceneCheck& check) {
  const size_t errors = check.error_count();
  if (fill.shape_case() == v1::Fill::SHAPE_NOT_SET) {
    check.Error(path, "needs a shape: box, sphere, cylinder or mesh");
    return {};
  }
  Region region = fill.has_mesh() ? LoadEnclosure(path + ".mesh", fill.mesh(), setting, check)
                                  : LoadRegion(path, fill, setting, check);
  if (check.error_count() > errors || !setting.domain) return region;
  const Aabb bounds = BoundsOf(region), &domain = *setting.domain;
  const Vec3 beyond = Max(domain.min - bounds.min, bounds.max - domain.max);
  if (std::max({beyond.x, beyond.y, beyond.z}) > 1e-5 * Norm(bounds.max - bounds.min))
    check.Warn(path, "is partly outside the domain, and is clipped: " + Reaches(region, domain));
  return region;
}

}  // namespace orrery
