#include "client/assets/mjcf/mjcf.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/translation.h"

namespace orrery::assets {
namespace mjcf {
namespace {

Vector3d SceneVector(const google::protobuf::RepeatedField<double>& numbers, const char* field) {
  if (numbers.empty()) return Vector3d::Zero();
  if (numbers.size() != 3 || !Vector3d(numbers.data()).allFinite())
    throw Failure("must be 3 finite numbers, [x, y, z]", field);
  return Vector3d(numbers.data());
}

Pose OriginOf(const v1::Robot& robot) {
  Pose origin(Eigen::Translation3d(SceneVector(robot.position(), "position")));
  const double degrees = robot.rotation().degrees();
  if (degrees == 0) return origin;
  const Vector3d axis = SceneVector(robot.rotation().axis(), "rotation.axis");
  if (!std::isfinite(degrees)) throw Failure("must be a finite number", "rotation.degrees");
  if (axis.norm() == 0) throw Failure("is required, and must not be [0, 0, 0]", "rotation.axis");
  return origin.rotate(Eigen::AngleAxisd(degrees / kDegreesPerRadian, axis.normalized()));
}

// A base is a child of the world that has no joint but a free one. Where some such bodies carry joints, the
// others are furniture or things to handle, and stay as they are.
void OverrideBase(bool is_fixed, Model& model) {
  std::vector<int> bases, with_joints;
  for (int i = 1; i < std::ssize(model.bodies); i = model.bodies[i].end) {
    const Body& body = model.bodies[i];
    if (body.is_mocap || (!body.joints.empty() && model.joints[body.joints[0]].kind != Joint::Kind::kFree))
      continue;
    bases.push_back(i);
    const auto has_joints = [](const Body& inner) { return !inner.joints.empty(); };
    if (std::any_of(model.bodies.begin() + i + 1, model.bodies.begin() + body.end, has_joints))
      with_joints.push_back(i);
  }
  if (bases.empty())
    model.omissions.Warn(model.root, "fixed_base changes nothing: each root has joints that are not free");
  for (const int base : with_joints.empty() ? bases : with_joints) {
    if (is_fixed) model.bodies[base].joints.clear();
    if (!is_fixed && model.bodies[base].joints.empty())
      model.AddJoint({.kind = Joint::Kind::kFree, .body = base});
  }
}

void OverrideLinks(const v1::Robot& robot, Model& model) {
  std::vector<std::string> joints, links;
  for (const Joint& joint : model.joints) {
    if (joint.IsScalar()) joints.push_back(joint.name);
  }
  for (size_t i = 1; i < model.bodies.size(); ++i) links.push_back(model.bodies[i].name);
  CheckSettings(robot, joints, links);
  for (Body& body : std::span(model.bodies).subspan(1)) {
    const v1::Robot::LinkSettings settings = SettingsOfLink(robot, body.name);
    if (settings.has_mass() && body.inertial.mass > 0)
      body.inertial.Scale(settings.mass() / body.inertial.mass);
    if (settings.has_mass()) body.inertial.mass = settings.mass();
    if (!settings.has_friction()) continue;
    for (const int number : body.geoms) {
      Geom& geom = model.geoms[number];
      geom.friction = settings.friction();
      geom.priority = kOverridingPriority;
      geom.condim = std::max(geom.condim, 3);
    }
  }
}

void AddOptions(const Options& options, RobotParts& parts) {
  parts.dt = options.timestep;
  parts.gravity.assign(options.gravity.begin(), options.gravity.end());
  if (options.density == 0 && options.viscosity == 0) return;
  v1::Medium& medium = parts.medium.emplace();
  medium.set_density(options.density);
  medium.set_viscosity(options.viscosity);
  SetNumbers(options.wind, *medium.mutable_wind());
}

RobotParts Translate(const v1::Robot& robot, const MjcfContext& context, Model& model) {
  Attributes(model.root).Text("model");
  ReadTree(HasVisuals(robot), model);
  model.reference.controls.resize(EntriesOf(model.root, "actuator").size());
  if (robot.has_fixed_base()) OverrideBase(robot.fixed_base(), model);
  OverrideLinks(robot, model);
  FindWelds(model);
  const std::vector<Keyframe> keyframes = ReadKeyframes(model);
  const std::vector<GeomPair> pairs = ReadPairs(model);

  Translation translation(model, robot, OriginOf(robot), StartOf(model, robot, keyframes));
  AddOptions(model.options, translation.parts);
  AddBodies(pairs, translation);
  AddJoints(translation);
  AddTendons(translation);
  AddEqualities(translation);
  AddControls(translation);
  AddStates(keyframes, translation);
  AddContactRules(pairs, !context.has_ground_friction, translation);
  AddSensors(context.free_sensor_places, translation);
  DropIdleWorld(translation);

  model.omissions.AddUnread(model.root);
  model.omissions.WriteTo(translation.parts);
  return std::move(translation.parts);
}

// Returns the first element from which MuJoCo would make bodies or geoms, if there is any.
const Element* FindGenerator(const Element& element) {
  static const std::set<std::string> kTags = {"attach", "composite", "flexcomp", "replicate"};
  if (kTags.contains(element.tag)) return &element;
  for (const Element& child : element.children) {
    if (const Element* const found = FindGenerator(child)) return found;
  }
  return nullptr;
}

// What is left out can make a good file look wrong, so a failure names it.
RobotParts TranslateOrExplain(const v1::Robot& robot, const MjcfContext& context, Model& model) {
  try {
    return Translate(robot, context, model);
  } catch (const Failure& failure) {
    const Element* const generator = FindGenerator(model.root);
    if (generator == nullptr) throw;
    throw Failure(absl::StrCat(failure.cause, " (<", generator->tag, "> on ", generator->Place(),
                               " is not supported, and is left out)"),
                  failure.field);
  }
}

}  // namespace
}  // namespace mjcf

std::optional<std::string> MjcfBytesOf(const v1::Robot& robot, const SceneFile& scene,
                                       const std::filesystem::path& folder) {
  try {
    // A robot that was given in the place of a scene has been read already, perhaps from a pipe.
    const bool is_scene = !scene.robot_name.empty() && robot.file() == scene.robot_name;
    std::string bytes = is_scene ? scene.text : ReadBytes(folder / robot.file());
    const std::string root = mjcf::RootTagOf(bytes);
    if (root == "mujoco" || (root != "robot" && absl::EndsWithIgnoreCase(robot.file(), ".mjcf")))
      return bytes;
    return std::nullopt;
  } catch (const Failure&) {
    return std::nullopt;  // The reader of URDF reports a file that cannot be read.
  }
}

RobotParts ExpandMjcf(const std::string& bytes, const v1::Robot& robot, const MjcfContext& context,
                      const std::filesystem::path& folder, MeshFiles& meshes) {
  if (robot.hold()) {
    throw Failure(
        "is only for URDF. To hold an MJCF file's joints, write joints: {\"*\": {actuator: {stiffness: 100, "
        "damping: 10}}}",
        "hold");
  }
  if (!robot.packages().empty()) throw Failure("is only for URDF; an MJCF file has meshdir", "packages");
  const std::filesystem::path path = folder / robot.file();
  try {
    std::set<std::filesystem::path> includes;
    const mjcf::Element root = mjcf::ReadDocument(bytes, path.parent_path(), includes);
    mjcf::Model model(root, path.parent_path(), meshes);
    return mjcf::TranslateOrExplain(robot, context, model);
  } catch (const Failure& failure) {
    if (failure.field != "file") throw;
    throw Failure(absl::StrCat(path.string(), ": ", failure.cause));
  }
}

std::set<std::filesystem::path> FilesOfMjcf(const std::string& bytes, const v1::Robot& robot,
                                            const std::filesystem::path& folder) {
  const std::filesystem::path own = (folder / robot.file()).parent_path();
  std::set<std::filesystem::path> files;
  try {
    const mjcf::Element root = mjcf::ReadDocument(bytes, own, files);
    MeshFiles unused;
    files.merge(mjcf::Model(root, own, unused).assets.Paths());
  } catch (const Failure&) {
    return files;  // ExpandMjcf reports it.
  }
  return files;
}

}  // namespace orrery::assets
