#include "client/assets/robot.h"

#include <numbers>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/assets/robot_links.h"
#include "client/assets/robot_visuals.h"
#include "client/assets/urdf_file.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

namespace fs = std::filesystem;
using Eigen::Vector3d;

constexpr double kDegrees = 180 / std::numbers::pi;

// A link on a fixed joint joins its parent's body if one has less than this share of the other's mass.
constexpr double kSlightMass = 0.05;

// Robots whose links pass through each other have a bit each of the collision group, from the top down.
constexpr int kGroupBits = 31;

Vector3d VectorOf(const google::protobuf::RepeatedField<double>& numbers, const char* field) {
  if (numbers.empty()) return Vector3d::Zero();
  if (numbers.size() != 3 || !Vector3d(numbers.data()).allFinite())
    throw Failure("must be 3 finite numbers, [x, y, z]", field);
  return Vector3d(numbers.data());
}

Frame RootFrameOf(const v1::Robot& robot) {
  Frame frame(Eigen::Translation3d(VectorOf(robot.position(), "position")));
  const double degrees = robot.rotation().degrees();
  if (degrees == 0) return frame;
  const Vector3d axis = VectorOf(robot.rotation().axis(), "rotation.axis");
  if (!std::isfinite(degrees)) throw Failure("must be a finite number", "rotation.degrees");
  if (axis.norm() == 0) throw Failure("is required, and must not be [0, 0, 0]", "rotation.axis");
  return frame.rotate(Eigen::AngleAxisd(degrees / kDegrees, axis.normalized()));
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool Turns(const urdf::Joint& joint) {
  return joint.type == urdf::Joint::REVOLUTE || joint.type == urdf::Joint::CONTINUOUS;
}
bool Slides(const urdf::Joint& joint) { return joint.type == urdf::Joint::PRISMATIC; }
bool IsLimited(const urdf::Joint& joint) { return joint.limits && joint.type != urdf::Joint::CONTINUOUS; }

// A robot that was given in the place of a scene has been read already, perhaps from a pipe.
std::string UrdfBytes(const v1::Robot& robot, const SceneFile& scene, const fs::path& folder) {
  const bool is_scene = !scene.robot_name.empty() && robot.file() == scene.robot_name;
  return is_scene ? scene.text : ReadBytes(folder / robot.file());
}

class Expander {
 public:
  Expander(const v1::Robot& robot, const SceneFile& scene, const fs::path& folder)
      : robot_(robot), folder_(folder), file_(ReadUrdf(UrdfBytes(robot, scene, folder))) {
    parts_.warnings = file_.warnings;
    parts_.cosmetic = file_.cosmetic;
  }

  RobotParts Run(int index, MeshFiles& meshes) {
    CheckNames(robot_.start_degrees(), "start_degrees", "revolute or continuous", Turns);
    CheckNames(robot_.start_offsets(), "start_offsets", "prismatic", Slides);
    CheckOverrides();
    OverrideMasses();
    groups_.push_back({.is_fixed = !robot_.has_fixed_base() || robot_.fixed_base()});
    Walk(*file_.model->getRoot(), RootFrameOf(robot_), 0);
    CheckWeldedInertias(groups_);
    meshes.ReadAhead(MeshRequests());
    const BodyContext context = ContextOf(meshes);
    AddBodies(index, context);
    for (size_t i = 0; i < parts_.joints.size(); ++i) {
      parts_.joints[i].set_a(parts_.bodies[children_[i]].name());
      parts_.joints[i].set_b(parts_.bodies[*groups_[children_[i]].parent].name());
    }
    AddCoordinates();
    if (has_idle_limits_) {
      parts_.warnings.emplace_back(
          "effort and velocity of <limit> are left out: they bind only the motors of hold: true, and effort "
          "binds actuators");
    } else if (has_idle_speeds_) {
      parts_.warnings.emplace_back("velocity of <limit> is left out for the joints that have an actuator");
    }
    if (HasVisuals(robot_)) AddVisuals(file_.visuals, groups_, context, parts_);
    return std::move(parts_);
  }

  std::vector<fs::path> MeshPaths() const {
    std::vector<fs::path> paths;
    for (const std::string& uri : file_.mesh_uris) {
      try {
        paths.push_back(Resolve(uri));
      } catch (const Failure&) {
        continue;  // Run reports it, if the mesh is needed.
      }
    }
    return paths;
  }

 private:
  void Warn(const urdf::Joint& joint, const std::string& text) {
    parts_.warnings.push_back(absl::StrCat("joint ", Quote(joint.name), " ", text));
  }

  void CheckNames(const google::protobuf::Map<std::string, double>& starts, const char* field,
                  const char* kind, bool (*is_of_kind)(const urdf::Joint&)) const {
    std::vector<std::string> names;
    for (const auto& [name, joint] : file_.model->joints_) {
      if (is_of_kind(*joint)) names.push_back(name);
    }
    for (const auto& [name, value] : std::map<std::string, double>(starts.begin(), starts.end())) {
      if (!std::ranges::binary_search(names, name))
        throw Failure(
            absl::StrCat("no ", kind, " joint is called ", Quote(name), ".", DidYouMean(name, names)), field);
    }
  }

  void CheckOverrides() const {
    if (!robot_.keyframe().empty())
      throw Failure("is only for MJCF files. Pose a URDF robot with start_degrees and start_offsets",
                    "keyframe");
    std::vector<std::string> joints, links;
    for (const auto& [name, joint] : file_.model->joints_) {
      if (Turns(*joint) || Slides(*joint)) joints.push_back(name);
    }
    for (const auto& [name, link] : file_.model->links_) links.push_back(name);
    CheckSettings(robot_, joints, links);
  }

  void OverrideMasses() {
    for (const auto& [name, link] : file_.model->links_) {
      const v1::Robot::LinkSettings settings = SettingsOfLink(robot_, name);
      if (settings.has_mass()) SetMass(settings.mass(), *link);
    }
  }

  // A body has one friction, so among its links the pattern that has the last word decides.
  void OverrideFriction(const LinkGroup& group, v1::Body& body) {
    std::vector<std::string> names;
    for (const LinkGroup::Member& member : group.members) names.push_back(member.link->name);
    const v1::Robot::LinkSettings settings = SettingsOfLinks(robot_, names);
    if (!settings.has_friction()) return;
    body.set_friction(settings.friction());
    for (const LinkGroup::Member& member : group.members) {
      const v1::Robot::LinkSettings own = SettingsOfLink(robot_, member.link->name);
      if (member.link->collision_array.empty() || !own.has_friction() || own.friction() == body.friction())
        continue;
      parts_.warnings.push_back(absl::StrCat("link ", Quote(member.link->name), " has the friction ",
                                             body.friction(), " and not ", own.friction(),
                                             ", since it makes one body with a link that is given that"));
    }
  }

  // Groups and joints are both in the order of the walk, so each parent comes before its children.
  void AddCoordinates() {
    size_t joints = 0;
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (groups_[i].parent) {
        const v1::Joint& joint = parts_.joints[joints++];
        if (!joint.has_weld()) parts_.articulation.add_coordinates()->set_joint(joint.name());
      } else if (!groups_[i].is_fixed) {
        parts_.articulation.add_coordinates()->set_body(parts_.bodies[i].name());
      }
    }
  }

  // The joint that it mimics, if that is one that moves.
  const urdf::Joint* LeaderOf(const urdf::Joint& joint) const {
    const urdf::Joint* const leader =
        joint.mimic ? file_.model->getJoint(joint.mimic->joint_name).get() : nullptr;
    return leader != nullptr && leader != &joint && (Turns(*leader) || Slides(*leader)) ? leader : nullptr;
  }

  // In radians or metres. One that mimics another starts where that puts it, unless they go round in a ring.
  double StartOf(const urdf::Joint& joint, int depth = 0) const {
    constexpr int kMaxDepth = 64;
    const bool is_given =
        robot_.start_degrees().contains(joint.name) || robot_.start_offsets().contains(joint.name);
    if (LeaderOf(joint) != nullptr && !is_given && depth < kMaxDepth)
      return joint.mimic->multiplier * StartOf(*LeaderOf(joint), depth + 1) + joint.mimic->offset;
    const double lower = IsLimited(joint) ? joint.limits->lower : -1e3,
                 upper = IsLimited(joint) ? joint.limits->upper : 1e3;
    if (lower > upper)
      throw Failure(absl::StrCat("joint ", Quote(joint.name), " has a lower limit above its upper"));
    const auto& starts = Turns(joint) ? robot_.start_degrees() : robot_.start_offsets();
    const double unit = Turns(joint) ? kDegrees : 1,
                 start = starts.contains(joint.name) ? starts.at(joint.name) / unit : 0;
    // Files round their limits, as in 1.57 for a right angle.
    const double slack = Turns(joint) ? 2e-3 : 1e-9;
    if (starts.contains(joint.name) && !(start >= lower - slack && start <= upper + slack)) {
      throw Failure(absl::StrCat(Quote(joint.name), " must be within its limits, from ", lower * unit, " to ",
                                 upper * unit, ", not ", start * unit),
                    Turns(joint) ? "start_degrees" : "start_offsets");
    }
    return std::clamp(start, lower, upper);
  }

  void Walk(const urdf::Link& link, const Frame& frame, size_t group) {
    if (MassOf(link) < 0) throw Failure(absl::StrCat("link ", Quote(link.name), " has a negative mass"));
    groups_[group].members.push_back({&link, frame});
    std::vector<urdf::JointSharedPtr> joints = link.child_joints;
    std::ranges::stable_sort(joints, {}, [&](const auto& joint) { return file_.joint_places[joint->name]; });
    for (const urdf::JointSharedPtr& joint : joints)
      Follow(*joint, frame * FrameOf(joint->parent_to_joint_origin_transform), group);
  }

  void Follow(const urdf::Joint& joint, Frame frame, size_t parent) {
    const urdf::Link& child = *file_.model->getLink(joint.child_link_name);
    const bool is_fixed = joint.type == urdf::Joint::FIXED;
    const double mass = MassOf(child), parent_mass = groups_[parent].Mass();
    if (is_fixed && std::min(mass, parent_mass) <= kSlightMass * std::max(mass, parent_mass))
      return Walk(child, frame, parent);
    if (joint.type == urdf::Joint::PLANAR)
      throw Failure(
          absl::StrCat("joint ", Quote(joint.name),
                       " is planar, which is not supported; use two prismatic joints and a continuous one"));
    const size_t group = groups_.size();
    groups_.push_back({.is_fixed = is_fixed && groups_[parent].is_fixed});
    if (joint.type == urdf::Joint::FLOATING) {
      Warn(joint, "is floating, so it makes no joint, and its child is free");
    } else if (!groups_[group].is_fixed) {
      groups_[group].parent = parent;
      groups_[group].is_welded = is_fixed;
      children_.push_back(group);
      v1::Joint& out = parts_.joints.emplace_back();
      out.set_name(joint.name);
      if (is_fixed) out.mutable_weld();
      if (!is_fixed) frame = frame * AddMotion(joint, frame, out);
      ApplySettings(SettingsOfJoint(robot_, joint.name), joint.limits ? joint.limits->effort : 0, out);
      SetVector(frame.translation(), *out.mutable_anchor());
    }
    Walk(child, frame, group);
  }

  // Returns the child's frame in the joint's.
  Frame AddMotion(const urdf::Joint& joint, const Frame& frame, v1::Joint& out) {
    const Vector3d axis = Vector3d(joint.axis.x, joint.axis.y, joint.axis.z).normalized();
    if (!(axis.norm() > 0.5))
      throw Failure(absl::StrCat("joint ", Quote(joint.name), " has an axis of no length"));
    const double start = StartOf(joint), effort = joint.limits ? joint.limits->effort : 0,
                 speed = joint.limits ? joint.limits->velocity : 0;
    if (IsLimited(joint) && joint.limits->lower == joint.limits->upper)
      Warn(joint, "cannot move: its two limits are the same");
    if (!IsLimited(joint) && joint.limits && joint.limits->lower != joint.limits->upper)
      Warn(joint, "is continuous, so its lower and upper limits are left out");
    const urdf::Joint* const leader = LeaderOf(joint);
    if (joint.mimic && leader == nullptr)
      Warn(joint, absl::StrCat("mimics ", Quote(joint.mimic->joint_name),
                               ", which is no other joint that moves, so it moves by itself"));
    const bool is_held = robot_.hold() && leader == nullptr;
    const bool is_actuated = SettingsOfJoint(robot_, joint.name).has_actuator();
    has_idle_limits_ = has_idle_limits_ || (!robot_.hold() && !is_actuated && (effort > 0 || speed > 0));
    has_idle_speeds_ = has_idle_speeds_ || (is_actuated && speed > 0);
    const auto set_shared = [&](auto& kind) {
      SetVector(frame.linear() * axis, *kind.mutable_axis());
      if (leader != nullptr) {
        kind.mutable_mimic()->set_joint(leader->name);
        kind.mutable_mimic()->set_multiplier(joint.mimic->multiplier);
        kind.mutable_mimic()->set_offset(joint.mimic->offset);
      }
      kind.set_damping(joint.dynamics ? joint.dynamics->damping : 0);
      kind.set_friction(joint.dynamics ? joint.dynamics->friction : 0);
      if (is_held && speed > 0) kind.mutable_motor()->set_speed(std::min(speed, 1e6));
    };
    if (Slides(joint)) {
      v1::Joint::Slider& slider = *out.mutable_slider();
      set_shared(slider);
      slider.set_start(start);
      if (IsLimited(joint)) slider.set_min(std::max(joint.limits->lower, -1e9));
      if (IsLimited(joint)) slider.set_max(std::min(joint.limits->upper, 1e9));
      if (is_held) slider.mutable_motor()->set_target(start);
      if (is_held && effort > 0) slider.mutable_motor()->set_max_force(std::min(effort, 1e18));
      return Frame(Eigen::Translation3d(start * axis));
    }
    v1::Joint::Hinge& hinge = *out.mutable_hinge();
    set_shared(hinge);
    hinge.set_start_degrees(start * kDegrees);
    if (IsLimited(joint)) hinge.set_min_degrees(std::max(joint.limits->lower * kDegrees, -1e7));
    if (IsLimited(joint)) hinge.set_max_degrees(std::min(joint.limits->upper * kDegrees, 1e7));
    if (is_held) hinge.mutable_motor()->set_target_degrees(start * kDegrees);
    if (is_held && effort > 0) hinge.mutable_motor()->set_max_torque(std::min(effort, 1e18));
    return Frame(Eigen::AngleAxisd(start, axis));
  }

  // A package is a folder of its name at, beside or above the URDF file. One that was renamed is known by
  // holding the file.
  fs::path Resolve(const std::string& uri) const {
    const fs::path own = (folder_ / robot_.file()).parent_path();
    const size_t mark = uri.find("://");
    if (mark == std::string::npos) return own / uri;
    const std::string scheme = uri.substr(0, mark), rest = uri.substr(mark + 3);
    if (scheme == "file") return own / rest;
    if (scheme != "package")
      throw Failure(absl::StrCat(Quote(uri, 200), " is not supported; use a path, file:// or package://"));
    const std::string package = rest.substr(0, rest.find('/'));
    const fs::path inner = fs::path(rest.substr(package.size())).relative_path();
    if (robot_.packages().contains(package)) return folder_ / robot_.packages().at(package) / inner;
    const fs::path start = fs::absolute(own / ".").lexically_normal();
    for (const fs::path& tail : {package / inner, inner}) {
      for (fs::path above = start; above.has_relative_path(); above = above.parent_path()) {
        if (Exists(above / tail)) return above / tail;
      }
    }
    throw Failure(absl::StrCat(
        Quote(uri, 200), " is in no folder around the URDF file. Say where the package is, as in packages: {",
        package, ": FOLDER}"));
  }

  std::set<MeshFiles::Request> MeshRequests() const {
    std::set<MeshFiles::Request> requests;
    const auto add = [&](const urdf::Geometry& geometry, MeshFiles::Use use) {
      if (geometry.type != urdf::Geometry::MESH) return;
      try {
        requests.emplace(Resolve(static_cast<const urdf::Mesh&>(geometry).filename), use);
      } catch (const Failure&) {
        return;  // It is reported with its link.
      }
    };
    for (const auto& [name, link] : file_.model->links_) {
      for (const urdf::CollisionSharedPtr& collision : link->collision_array)
        add(*collision->geometry, MeshFiles::Use::kExact);
    }
    if (!HasVisuals(robot_)) return requests;
    for (const auto& [name, link] : file_.visuals) {
      for (const UrdfVisual& visual : link.visuals) add(*visual.geometry, MeshFiles::Use::kDrawing);
    }
    return requests;
  }

  BodyContext ContextOf(MeshFiles& meshes) const {
    double length = 0;
    for (const LinkGroup& group : groups_) {
      length = std::max(
          length, (group.Leader().frame.translation() - groups_[0].Leader().frame.translation()).norm());
    }
    return {[this, &meshes](const std::string& uri) -> const Mesh& { return meshes.Read(Resolve(uri)); },
            [this, &meshes](const std::string& uri) -> const v1::Shape::Compound& {
              return meshes.ReadForDrawing(Resolve(uri));
            },
            std::max(0.05 * length, 0.02)};
  }

  void AddBodies(int index, const BodyContext& context) {
    std::vector<std::string> bare;
    size_t bytes = 0;
    for (const LinkGroup& group : groups_) {
      v1::Body& body = parts_.bodies.emplace_back(BodyOf(group, context, parts_.warnings));
      if ((bytes += body.ByteSizeLong()) > kMaxSceneFileBytes)
        throw Failure("its meshes are too large for a request");
      OverrideFriction(group, body);
      if (body.has_collision_mask()) {
        if (!group.is_fixed && group.Mass() > 0) bare.push_back(Quote(body.name()));
      } else if (!robot_.self_collision()) {
        body.set_collision_group(1U << static_cast<unsigned>(kGroupBits - index % kGroupBits));
        body.set_collision_mask(~body.collision_group());
      }
    }
    if (!bare.empty())
      parts_.warnings.push_back("these links have no <collision>, so they touch nothing: " +
                                absl::StrJoin(bare, ", "));
    if (index >= kGroupBits && !robot_.self_collision())
      parts_.warnings.push_back(absl::StrCat("it passes through robots[", index - kGroupBits,
                                             "], since there are only ", kGroupBits,
                                             " collision groups for robots"));
  }

  const v1::Robot& robot_;
  const fs::path& folder_;
  UrdfFile file_;
  std::vector<LinkGroup> groups_;
  std::vector<size_t> children_;  // the group that each joint holds
  bool has_idle_limits_ = false, has_idle_speeds_ = false;
  RobotParts parts_;
};

}  // namespace

RobotParts ExpandRobot(const v1::Robot& robot, int index, const SceneFile& scene, const fs::path& folder,
                       MeshFiles& meshes) {
  if (robot.file().empty()) throw Failure("is required: name a URDF or MJCF file");
  try {
    return Expander(robot, scene, folder).Run(index, meshes);
  } catch (const Failure& failure) {
    if (failure.field != "file") throw;
    throw Failure(absl::StrCat((folder / robot.file()).string(), ": ", failure.cause));
  }
}

std::vector<fs::path> MeshesOfRobot(const v1::Robot& robot, const SceneFile& scene, const fs::path& folder) {
  try {
    return Expander(robot, scene, folder).MeshPaths();
  } catch (const Failure&) {
    return {};
  }
}

}  // namespace orrery::assets
