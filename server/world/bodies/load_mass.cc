// A body's own centre of mass and inertia.
#include "absl/strings/str_cat.h"
#include "server/physics/geometry/triangle_mesh.h"
#include "server/world/bodies/catalog.h"

namespace orrery {
namespace {

// Returns the inertia tensor for unit mass, m^2.
Mat3 LoadInertia(const std::string& path, const SceneCheck::Numbers& numbers, double mass,
                 SceneCheck& check) {
  if (numbers.size() != 6) {
    check.Error(path, absl::StrCat("must have 6 numbers, [xx, yy, zz, xy, xz, yz], not ", numbers.size()));
    return {};
  }
  std::array<double, 6> entries{};
  for (int i = 0; i < 6; ++i)
    entries[i] = check.Number(Indexed(path, i), numbers[i], {i < 3 ? 1e-30 : -1e30, 1e30, "kg m^2"}) / mass;
  const auto [xx, yy, zz, xy, xz, yz] = entries;
  return {{Vec3{xx, xy, xz}, Vec3{xy, yy, yz}, Vec3{xz, yz, zz}}};
}

void CheckMoments(const std::string& path, const Shape& shape, double mass, SceneCheck& check) {
  const Vec3& moments = shape.moments;
  const std::string has = absl::StrCat("has the principal moments ", Shown(mass * moments.x), ", ",
                                       Shown(mass * moments.y), " and ", Shown(mass * moments.z), " kg m^2");
  if (!(moments.x > 1e-10 * moments.z)) {
    check.Error(path, has + ", and all must be positive");
  } else if (moments.x < 1e-12 * shape.reach * shape.reach || moments.z > 1e14) {
    check.Error(path, absl::StrCat(has, ", which are out of all proportion to a body of ", Shown(mass),
                                   " kg that reaches ", Shown(shape.reach), " m"));
  } else if (moments.z > 1.01 * (moments.x + moments.y)) {
    check.Warn(path, has + ". No real body has one that is more than the sum of the other two");
  }
}

}  // namespace

void LoadMassProperties(const std::string& path, const v1::Body& in, rigid::BodyDef& def,
                        BodyCatalog& catalog, SceneCheck& check) {
  if (in.center_of_mass().empty() && in.inertia().empty()) return;
  const size_t errors = check.error_count();
  const bool is_dynamic = def.motion == rigid::Motion::kDynamic, has_inertia = !in.inertia().empty();
  const Vec3 center = check.Vector(path + ".center_of_mass", in.center_of_mass(),
                                   {-kSizes.high, kSizes.high, "m"}, def.shape->frame.position);
  const Mat3 inertia = has_inertia
                           ? LoadInertia(path + ".inertia", in.inertia(), is_dynamic ? def.mass : 1, check)
                           : InertiaOf(*def.shape);
  if (check.error_count() > errors) return;
  const size_t triangles = def.shape->mesh ? def.shape->mesh->triangles().size() : 0;
  const size_t bytes = 500 + 200 * def.shape->pieces.size() + 120 * triangles;
  RequireRoom(bytes);
  def.shape = std::make_shared<Shape>(Reweighted(*def.shape, center, inertia));
  if (is_dynamic && has_inertia) CheckMoments(path + ".inertia", *def.shape, def.mass, check);
  catalog.CountShape(static_cast<double>(bytes));
}

}  // namespace orrery
