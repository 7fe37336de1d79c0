#include "client/assets/mjcf/settings.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery::assets::mjcf {
namespace {

// Sections may be repeated, and the later ones override the earlier.
Attributes MergedSections(const Element& root, std::string_view tag) {
  std::vector<const Element*> layers;
  for (const Element& child : root.children) {
    if (child.tag == tag) layers.push_back(&child);
  }
  return Attributes(std::move(layers));
}

// Returns which attribute gives the orientation. As in MuJoCo, any of the others overrides `quat`, even from
// a default class.
std::string OrientationFormOf(const Attributes& attributes) {
  std::string form = "quat";
  for (const Element* layer : attributes.layers()) {
    int count = layer->Find("quat") != nullptr ? 1 : 0;
    for (const char* other : {"axisangle", "euler", "xyaxes", "zaxis"}) {
      if (!attributes.Has(other) || layer->Find(other) == nullptr) continue;
      form = other;
      ++count;
    }
    if (count > 1) layer->Refuse("may have only one of quat, axisangle, euler, xyaxes and zaxis");
  }
  return form;
}

// A small letter is an axis that turns with the frame, and a capital is one of its parent's.
Matrix3d EulerRotation(const std::string& sequence, const Vector3d& angles) {
  Matrix3d rotation = Matrix3d::Identity();
  for (int i = 0; i < 3; ++i) {
    const Matrix3d turn(Eigen::AngleAxisd(angles[i], Vector3d::Unit(absl::ascii_tolower(sequence[i]) - 'x')));
    rotation = absl::ascii_islower(sequence[i]) ? Matrix3d(rotation * turn) : Matrix3d(turn * rotation);
  }
  return rotation;
}

}  // namespace

Compiler::Compiler(const Element& root) {
  const Attributes given = MergedSections(root, "compiler");
  if (given.Keyword("coordinate", {"local", "global"}) == "global")
    given.Refuse("coordinate",
                 "must be local; MuJoCo 2.3.3 and earlier can save a global model as a local one");
  angle_unit = given.Keyword("angle", {"degree", "radian"}) == "degree" ? 1 / kDegreesPerRadian : 1;
  euler_sequence = given.Text("eulerseq", "xyz");
  if (euler_sequence.size() != 3 || euler_sequence.find_first_not_of("xyzXYZ") != std::string::npos)
    given.Refuse("eulerseq", "must be three of the letters xyzXYZ, not " + Quote(euler_sequence));
  has_auto_limits = given.Flag("autolimits", true);
  mesh_folder = given.Text("meshdir", given.Text("assetdir"));
  strips_paths = given.Flag("strippath", false);
  fits_aabb = given.Flag("fitaabb", false);
  inertia_from_geoms = given.Keyword("inertiafromgeom", {"auto", "true", "false"});
  inertia_groups = given.Numbers<2>("inertiagrouprange", {0, 5});
  least_mass = given.NonNegative("boundmass", 0);
  least_inertia = given.NonNegative("boundinertia", 0);
  balances_inertia = given.Flag("balanceinertia", false);
  total_mass = given.Number("settotalmass", -1);
}

Pose Compiler::PoseOf(const Attributes& attributes) const {
  Pose pose(Eigen::Translation3d(attributes.Numbers<3>("pos", Vector3d::Zero())));
  pose.linear() = QuaternionOf(attributes, "quat");
  const std::string form = OrientationFormOf(attributes);
  if (form == "axisangle") {
    const Eigen::Vector4d given = attributes.Numbers<4>("axisangle", Eigen::Vector4d::Zero());
    pose.linear() = Matrix3d(
        Eigen::AngleAxisd(angle_unit * given[3], DirectionOf(attributes, "axisangle", given.head<3>())));
  } else if (form == "euler") {
    pose.linear() =
        EulerRotation(euler_sequence, angle_unit * attributes.Numbers<3>("euler", Vector3d::Zero()));
  } else if (form == "xyaxes") {
    const auto given = attributes.Numbers<6>("xyaxes", Eigen::Vector<double, 6>::Zero());
    const Vector3d x = DirectionOf(attributes, "xyaxes", given.head<3>());
    const Vector3d z = DirectionOf(attributes, "xyaxes", x.cross(given.tail<3>()));
    pose.linear() << x, z.cross(x), z;
  } else if (form == "zaxis") {
    pose.linear() =
        RotationOfZTo(DirectionOf(attributes, "zaxis", attributes.Numbers<3>("zaxis", Vector3d::Zero())));
  }
  return pose;
}

std::optional<Range> Compiler::LimitOf(const Attributes& attributes, const char* range,
                                       const char* flag) const {
  const Eigen::Vector2d ends = attributes.Numbers<2>(range, {0, 0});
  const std::string choice = attributes.Keyword(flag, {"auto", "true", "false"});
  if (choice == "false" || (choice == "auto" && ends.isZero(0))) return std::nullopt;
  if (choice == "auto" && !has_auto_limits)
    attributes.Refuse(range, absl::StrCat("needs ", flag, " beside it, since autolimits is false"));
  if (ends[0] < ends[1]) return Range{ends[0], ends[1]};
  if (choice == "auto") return std::nullopt;
  attributes.Refuse(range, absl::StrCat("must go from a lower number to a higher, since ", flag, " is true"));
}

Options::Options(const Element& root) {
  const Attributes given = MergedSections(root, "option");
  timestep = given.Number("timestep", 0.002);
  if (timestep <= 0) given.Refuse("timestep", "must be above 0");
  gravity = given.Numbers<3>("gravity", {0, 0, -9.81});
  wind = given.Numbers<3>("wind", Vector3d::Zero());
  density = given.NonNegative("density", 0);
  viscosity = given.NonNegative("viscosity", 0);

  std::vector<const Element*> layers = EntriesOf(root, "option");
  std::erase_if(layers, [](const Element* entry) { return entry->tag != "flag"; });
  const Attributes flags(std::move(layers));
  const auto is_on = [&](const char* name) { return flags.Keyword(name, {"enable", "disable"}) == "enable"; };
  const bool has_constraints = is_on("constraint"), has_passive_forces = is_on("passive");
  has_contacts = is_on("contact") && has_constraints;
  has_equalities = is_on("equality") && has_constraints;
  has_limits = is_on("limit") && has_constraints;
  has_friction_loss = is_on("frictionloss") && has_constraints;
  has_springs = is_on("spring") && has_passive_forces;
  has_dampers = is_on("damper") && has_passive_forces;
  has_actuation = is_on("actuation");
  has_sensors = is_on("sensor");
  clamps_controls = is_on("clampctrl");
  filters_parents = is_on("filterparent");
  if (!is_on("gravity")) gravity.setZero();
  // MuJoCo has no passive force at all once both springs and dampers are off.
  if (!has_springs && !has_dampers) density = viscosity = 0;
}

Matrix3d QuaternionOf(const Attributes& attributes, const char* name) {
  const Eigen::Vector4d q = attributes.Numbers<4>(name, {1, 0, 0, 0});
  if (q.norm() < 1e-14) attributes.Refuse(name, "must not be all zeros");
  return Matrix3d(Eigen::Quaterniond(q[0], q[1], q[2], q[3]).normalized());
}

Matrix3d RotationOfZTo(const Vector3d& direction) {
  const Vector3d normal = Vector3d::UnitZ().cross(direction);
  const double sine = normal.norm();
  const Vector3d axis = sine < 1e-10 ? Vector3d::UnitX() : Vector3d(normal / sine);
  return Matrix3d(Eigen::AngleAxisd(std::atan2(sine, direction.z()), axis));
}

Vector3d DirectionOf(const Attributes& attributes, const char* name, const Vector3d& vector) {
  if (vector.norm() < 1e-14) attributes.Refuse(name, "gives an axis of no length");
  return vector.normalized();
}

}  // namespace orrery::assets::mjcf
