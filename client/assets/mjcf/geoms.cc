// Reads geoms and sites.
#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/model.h"

namespace orrery::assets::mjcf {
namespace {

Form FormOf(const Attributes& attributes, size_t choices) {
  static const std::vector<std::string> kWords = {"sphere", "capsule", "ellipsoid", "cylinder",
                                                  "box",    "plane",   "hfield",    "mesh"};
  const std::string word = attributes.Keyword("type", {kWords.begin(), kWords.begin() + choices});
  return static_cast<Form>(std::ranges::find(kWords, word) - kWords.begin());
}

bool IsTube(Form form) { return form == Form::kCapsule || form == Form::kCylinder; }
bool IsPrimitive(Form form) { return form <= Form::kBox; }

// Reads the size and the pose, which `fromto` overrides.
void ReadExtent(const Attributes& attributes, const Compiler& compiler, const Pose& frame, Solid& solid) {
  solid.element = &attributes.element();
  solid.size = attributes.Numbers<3>("size", solid.size, 1);
  solid.pose = compiler.PoseOf(attributes);
  if (attributes.Has("fromto")) {
    if (solid.form == Form::kSphere || !IsPrimitive(solid.form))
      attributes.Refuse("fromto", "is only for a capsule, a cylinder, a box or an ellipsoid");
    const auto ends = attributes.Numbers<6>("fromto", Eigen::Vector<double, 6>::Zero());
    const Vector3d span = ends.head<3>() - ends.tail<3>();
    solid.pose.translation() = (ends.head<3>() + ends.tail<3>()) / 2;
    solid.pose.linear() = RotationOfZTo(DirectionOf(attributes, "fromto", span));
    solid.size[1] = solid.size[0];
    solid.size[IsTube(solid.form) ? 1 : 2] = span.norm() / 2;
  }
  solid.pose = frame * solid.pose;
}

void CheckSize(const Attributes& attributes, const Solid& solid) {
  const int count = solid.form == Form::kSphere ? 1 : IsTube(solid.form) ? 2 : 3;
  if (IsPrimitive(solid.form) && !(solid.size.head(count).minCoeff() > 0)) {
    attributes.Refuse("size", absl::StrCat("needs ", count, count == 1 ? " number" : " numbers",
                                           " above 0 for a ", attributes.Text("type", "sphere")));
  }
}

// A primitive that names a mesh takes its size and its pose from the mesh's equivalent inertia box.
void FitToMesh(const Attributes& attributes, Model& model, Geom& geom) {
  const Inertial& inertial = model.assets.UnitInertial(model.assets.FindMesh(attributes));
  const Vector3d box = attributes.NonNegative("fitscale", 1) * EquivalentBox(inertial);
  const double radius = box.head<2>().mean();
  geom.pose = geom.pose * inertial.frame;
  geom.size = box;
  if (geom.form == Form::kSphere) geom.size[0] = box.mean();
  if (geom.form == Form::kCylinder) geom.size.head<2>() << radius, box[2];
  if (geom.form == Form::kCapsule) geom.size.head<2>() << radius, box[2] - radius / 2;
  if (model.compiler.fits_aabb)
    model.omissions.Warn(*geom.element, "fitaabb is left out: a geom is fitted to its mesh's inertia");
}

Inertial UnitInertialOf(const Geom& geom, Assets& assets) {
  switch (geom.form) {
    case Form::kSphere:
      return UnitEllipsoid(Vector3d::Constant(geom.size[0]));
    case Form::kCapsule:
      return UnitCapsule(geom.size[0], geom.size[1]);
    case Form::kEllipsoid:
      return UnitEllipsoid(geom.size);
    case Form::kCylinder:
      return UnitCylinder(geom.size[0], geom.size[1]);
    case Form::kBox:
      return UnitBox(geom.size);
    case Form::kMesh:
      return assets.UnitInertial(geom.asset);
    default:
      return {};
  }
}

}  // namespace

Geom ReadGeom(const Attributes& attributes, const Pose& frame, Model& model) {
  Geom geom;
  geom.form = FormOf(attributes, static_cast<size_t>(Form::kMesh) + 1);
  ReadExtent(attributes, model.compiler, frame, geom);
  if (geom.form == Form::kMesh) geom.asset = model.assets.FindMesh(attributes);
  if (geom.form == Form::kHeightfield) geom.asset = model.assets.FindHeightfield(attributes);
  if (IsPrimitive(geom.form) && !attributes.Text("mesh").empty()) FitToMesh(attributes, model, geom);
  CheckSize(attributes, geom);

  geom.contype = attributes.Integer("contype", 1);
  geom.conaffinity = attributes.Integer("conaffinity", 1);
  geom.condim = std::stoi(attributes.Keyword("condim", {"3", "1", "4", "6"}));
  geom.priority = attributes.Integer("priority", 0);
  geom.friction = attributes.Numbers<3>("friction", {1, 0, 0}, 1)[0];
  if (geom.friction < 0) attributes.Refuse("friction", "must be at least 0");
  if (attributes.Has("mass")) geom.mass = attributes.NonNegative("mass", 0);
  geom.density = attributes.NonNegative("density", 1000);

  // The material gives the colour unless the geom's own differs from the default.
  const Eigen::Vector4d grey(0.5, 0.5, 0.5, 1);
  geom.group = attributes.Integer("group", 0);
  geom.rgba = attributes.Numbers<4>("rgba", grey);
  if (!attributes.Text("material").empty()) {
    const Eigen::Vector4d color = model.assets.ColorOfMaterial(attributes);
    if (geom.rgba == grey) geom.rgba = color;
  }
  return geom;
}

Solid ReadSite(const Attributes& attributes, const Pose& frame, const Model& model) {
  Solid site{.form = FormOf(attributes, static_cast<size_t>(Form::kBox) + 1),
             .size = Vector3d::Constant(0.005)};
  ReadExtent(attributes, model.compiler, frame, site);
  CheckSize(attributes, site);
  return site;
}

Inertial InertialOfGeom(const Geom& geom, Assets& assets) {
  Inertial inertial = UnitInertialOf(geom, assets);
  if (inertial.mass > 0) inertial.Scale(geom.mass ? *geom.mass / inertial.mass : geom.density);
  inertial.frame = geom.pose * inertial.frame;
  return inertial;
}

}  // namespace orrery::assets::mjcf
