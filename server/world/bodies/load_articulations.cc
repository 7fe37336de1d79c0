#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/load_robots.h"

namespace orrery {
namespace {

using rigid::Articulation;
using rigid::Control;
using rigid::Coordinate;
using rigid::kNone;

class ArticulationLoader {
 public:
  ArticulationLoader(const TendonIds& tendons, const BodyCatalog& catalog, rigid::RigidDef& def,
                     rigid::Robots& robots, SceneCheck& check)
      : tendons_(tendons),
        catalog_(catalog),
        def_(def),
        robots_(robots),
        skeleton_(robots.skeleton),
        check_(check) {
    joint_names_.resize(def.joints.size());
    for (const auto& [name, id] : catalog.joint_ids) {
      YieldPoint(30);
      joint_names_[id] = &name;
    }
  }

  // Returns false if there are errors.
  bool LoadCoordinates(const v1::Scene& scene) {
    const size_t errors = check_.error_count();
    std::vector<Coordinate> all;
    std::vector<std::pair<int, int>> places;
    coordinates_.resize(scene.articulations_size());
    for (int i = 0; i < scene.articulations_size(); ++i) {
      const auto& listed = scene.articulations(i).coordinates();
      for (int j = 0; j < listed.size() && check_.error_count() < SceneCheck::kMaxProblems; ++j) {
        all.push_back(coordinates_[i].emplace_back(LoadCoordinate(PathOf(i, j), listed[j])));
        places.emplace_back(i, j);
      }
    }
    if (check_.error_count() > errors) return false;
    if (const auto fault = rigid::FaultOf(def_, all)) {
      check_.Error(PathOf(places[fault->first].first, places[fault->first].second), fault->second);
      return false;
    }
    if (const auto rest = std::ranges::find(coordinates_, 0U, &std::vector<Coordinate>::size);
        rest != coordinates_.end()) {
      *rest = rigid::OtherCoordinates(def_, all);
      all.insert(all.end(), rest->begin(), rest->end());
    }
    RequireRoom(400 * def_.bodies.size());
    robots_.skeleton = rigid::MakeSkeleton(def_, std::move(all));
    for (uint32_t robot = 0; robot < coordinates_.size(); ++robot) {
      YieldPoint(50 * coordinates_[robot].size());
      for (const Coordinate& coordinate : coordinates_[robot])
        owners_[skeleton_.LinkOf(coordinate).first_dof] = robot;
    }
    return true;
  }

  v1::RobotLayout Load(int index, const v1::Articulation& in) {
    const std::string path = Indexed("articulations", index);
    check_.Label(path + ".name", in.name());
    if (!in.name().empty() && !names_.insert(in.name()).second)
      check_.Error(path + ".name", absl::StrCat(Quote(in.name()), " is taken by another articulation"));
    Articulation robot{.name = in.name(),
                       .first_control = robots_.all.controls.size(),
                       .first_effort = robots_.all.joint_dofs.size()};
    v1::RobotLayout layout;
    layout.set_name(in.name());
    for (const Coordinate& coordinate : coordinates_[index]) AddCoordinate(coordinate, robot, layout);
    if (in.controls().empty()) AddDefaultControls(robot, layout);
    if (!HasAtMost(path + ".controls", in.controls_size(), kMostEntries, check_) ||
        !HasAtMost(path + ".keyframes", in.keyframes_size(), kMostEntries, check_))
      return layout;
    for (int i = 0; i < in.controls_size(); ++i)
      AddControl(Indexed(path + ".controls", i), in.controls(i), robot, layout);
    for (const Control& control : robot.controls) {
      layout.add_control_min(control.min > -rigid::kUnlimited ? control.min : -1e30);
      layout.add_control_max(control.max < rigid::kUnlimited ? control.max : 1e30);
    }
    absl::flat_hash_set<std::string> keyframes;
    for (int i = 0; i < in.keyframes_size(); ++i) {
      const std::string at = Indexed(path + ".keyframes", i);
      const std::string& name = in.keyframes(i).name();
      check_.Label(at + ".name", name);
      if (name.empty() || !keyframes.insert(name).second)
        check_.Error(at + ".name", name.empty() ? "is required"
                                                : absl::StrCat(Quote(name), " is taken by another keyframe"));
      CheckPositions(at + ".qpos", in.keyframes(i).qpos(), robot, check_);
      CheckNumbers(at + ".qvel", in.keyframes(i).qvel(), robot.dofs.size(), kJointSpeeds, check_);
      CheckNumbers(at + ".controls", in.keyframes(i).controls(), robot.controls.size(), kLoads, check_);
      robot.keyframes.push_back(KeyframeOf(in.keyframes(i), robot));
      layout.add_keyframes(name);
    }
    Append(std::move(robot));
    return layout;
  }

  size_t keyframe_bytes() const { return keyframe_bytes_; }

  void ApplyFirstControls() {
    std::vector<double> controls;
    for (const Control& control : robots_.all.controls) controls.push_back(control.initial);
    rigid::DriveAxes(robots_.all, controls, {}, /*sets_targets=*/true,
                     [&](uint32_t axis) -> rigid::Motor& { return MotorOf(axis); });
  }

 private:
  static constexpr int kMostEntries = 10'000;

  static std::string PathOf(int robot, int coordinate) {
    return Indexed(Indexed("articulations", robot) + ".coordinates", coordinate);
  }

  rigid::Motor& MotorOf(uint32_t axis) {
    return axis < skeleton_.dofs.size() ? def_.joints[robots_.JointOf(axis)].motor
                                        : def_.tendons[axis - skeleton_.dofs.size()].axis.motor;
  }

  Coordinate LoadCoordinate(const std::string& path, const v1::Articulation::Coordinate& in) {
    YieldPoint(200);
    if (in.has_body()) {
      const uint32_t id = FindName(path + ".body", in.body(), "body", catalog_.body_ids, check_);
      if (id != kNone && def_.bodies[id].motion != rigid::Motion::kDynamic)
        check_.Error(path + ".body", absl::StrCat(Quote(in.body()), " is fixed or kinematic"));
      return {true, id};
    }
    const uint32_t id = FindName(path + ".joint", in.joint(), "joint", catalog_.joint_ids, check_);
    if (id != kNone && def_.joints[id].kind >= rigid::JointKind::kWeld)
      check_.Error(path + ".joint", absl::StrCat(Quote(in.joint()), " is not a hinge, a slider or a ball"));
    return {false, id};
  }

  void AddCoordinate(const Coordinate& coordinate, Articulation& robot, v1::RobotLayout& layout) const {
    YieldPoint(500);
    const rigid::Skeleton::Link& link = skeleton_.LinkOf(coordinate);
    const std::string& name =
        coordinate.is_free ? catalog_.bodies.at(coordinate.id).name : *joint_names_[coordinate.id];
    robot.links.push_back(static_cast<uint32_t>(&link - skeleton_.links.data()));
    const int positions = rigid::PositionsOf(link.type), dofs = rigid::DegreesOfFreedom(link.type);
    // A ball has the last of a free body's endings.
    constexpr std::array kPositionEndings = {".x", ".y", ".z", ".qw", ".qx", ".qy", ".qz"};
    constexpr std::array kVelocityEndings = {".vx", ".vy", ".vz", ".wx", ".wy", ".wz"};
    for (int i = 0; i < positions; ++i) {
      robot.positions.push_back(link.first_position + i);
      layout.add_qpos_names(dofs == 1 ? name : name + kPositionEndings[7 - positions + i]);
    }
    for (int i = 0; i < dofs; ++i) {
      robot.dofs.push_back(link.first_dof + i);
      layout.add_qvel_names(dofs == 1 ? name : name + kVelocityEndings[6 - dofs + i]);
    }
    if (dofs > 1) return robot.quaternions.push_back(static_cast<uint32_t>(robot.positions.size() - 4));
    robot.joint_dofs.push_back(link.first_dof);
    layout.add_joint_names(name);
  }

  void AddDefaultControls(Articulation& robot, v1::RobotLayout& layout) {
    for (const uint32_t dof : robot.joint_dofs) {
      YieldPoint(100);
      const rigid::JointDef& joint = def_.joints[robots_.JointOf(dof)];
      if (joint.leader != kNone) continue;
      const bool has_target = joint.motor.is_actuator != 0 || joint.motor.seeks_target != 0;
      robot.controls.push_back({.axis = dof,
                                .sets = has_target ? Control::Sets::kTarget : Control::Sets::kEffort,
                                .initial = has_target ? joint.motor.target : 0});
      layout.add_control_names(*joint_names_[robots_.JointOf(dof)]);
    }
  }

  // A command for one articulation sets all that drives its axes, so no two may share one.
  void Claim(const std::string& path, uint32_t axis) {
    const auto robot = static_cast<uint32_t>(robots_.each.size());
    if (owners_.emplace(axis, robot).first->second != robot)
      check_.Error(path, "drives a joint or a tendon of another articulation");
  }

  // Returns kNone after an error.
  uint32_t FindControlled(const std::string& path, const v1::Articulation::Control& in) {
    if (in.has_tendon()) {
      const uint32_t tendon = FindName(path + ".tendon", in.tendon(), "tendon", tendons_, check_);
      return tendon == kNone ? kNone : static_cast<uint32_t>(skeleton_.dofs.size()) + tendon;
    }
    const uint32_t joint = FindAxis(path + ".joint", in.joint(), catalog_, def_, check_);
    if (joint == kNone) return kNone;
    if (skeleton_.MemberAt(joint) != kNone) return skeleton_.LinkOf({false, joint}).first_dof;
    check_.Error(path + ".joint", absl::StrCat(Quote(in.joint()), " is not among the coordinates"));
    return kNone;
  }

  void AddControl(const std::string& path, const v1::Articulation::Control& in, Articulation& robot,
                  v1::RobotLayout& layout) {
    check_.Label(path + ".name", in.name());
    layout.add_control_names(!in.name().empty() ? in.name() : in.has_tendon() ? in.tendon() : in.joint());
    Control& control = robot.controls.emplace_back(Control{.axis = FindControlled(path, in)});
    if (control.axis != kNone) Claim(path, control.axis);
    if (in.has_gain()) control.gain = check_.Number(path + ".gain", in.gain(), kLoads);
    control.offset = check_.Number(path + ".offset", in.offset(), kLoads);
    if (in.has_min()) control.min = check_.Number(path + ".min", in.min(), kLoads);
    if (in.has_max()) control.max = check_.Number(path + ".max", in.max(), kLoads);
    if (control.min > control.max) check_.Error(path + ".max", "must be at least min");
    control.initial = check_.Number(path + ".initial", in.initial(), kLoads);
    if (in.sets().empty() || in.sets() == "effort" || control.axis == kNone) return;
    if (in.sets() != "target" && in.sets() != "speed")
      return check_.Error(path + ".sets",
                          absl::StrCat(R"(must be "effort", "target" or "speed", not )", Quote(in.sets())));
    control.sets = in.sets() == "target" ? Control::Sets::kTarget : Control::Sets::kSpeed;
    const rigid::Motor& motor = MotorOf(control.axis);
    const bool has_motor = in.has_joint() && def_.joints[robots_.JointOf(control.axis)].wants_motor &&
                           (motor.seeks_target != 0) == (control.sets == Control::Sets::kTarget);
    if (motor.is_actuator == 0 && !has_motor)
      check_.Error(path + ".sets", absl::StrCat("needs an actuator, or a motor that holds a ", in.sets()));
  }

  rigid::Keyframe KeyframeOf(const v1::Articulation::Keyframe& in, const Articulation& robot) {
    const size_t numbers = robot.positions.size() + robot.dofs.size() + robot.controls.size();
    YieldPoint(10 * numbers);
    keyframe_bytes_ += sizeof(double) * numbers + 200;
    RequireRoom(keyframe_bytes_);
    rigid::Keyframe keyframe{in.name(),
                             {in.qpos().begin(), in.qpos().end()},
                             {in.qvel().begin(), in.qvel().end()},
                             {in.controls().begin(), in.controls().end()}};
    for (size_t i = 0; i < robot.positions.size() && in.qpos().empty(); ++i)
      keyframe.positions.push_back(skeleton_.start[robot.positions[i]]);
    keyframe.velocities.resize(robot.dofs.size());
    for (size_t i = 0; i < robot.controls.size() && in.controls().empty(); ++i)
      keyframe.controls.push_back(robot.controls[i].initial);
    return keyframe;
  }

  void Append(Articulation robot) {
    Articulation& all = robots_.all;
    const auto append = [](const auto& more, auto& list) {
      list.insert(list.end(), more.begin(), more.end());
    };
    for (const uint32_t place : robot.quaternions)
      all.quaternions.push_back(static_cast<uint32_t>(all.positions.size()) + place);
    append(robot.links, all.links);
    append(robot.positions, all.positions);
    append(robot.dofs, all.dofs);
    append(robot.joint_dofs, all.joint_dofs);
    append(robot.controls, all.controls);
    robots_.each.push_back(std::move(robot));
  }

  const TendonIds& tendons_;
  const BodyCatalog& catalog_;
  rigid::RigidDef& def_;
  rigid::Robots& robots_;
  const rigid::Skeleton& skeleton_;
  SceneCheck& check_;
  std::vector<const std::string*> joint_names_;
  std::vector<std::vector<Coordinate>> coordinates_;
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_map<uint32_t, uint32_t> owners_;  // The articulation of each axis.
  size_t keyframe_bytes_ = 0;
};

}  // namespace

void CheckNumbers(const std::string& path, const SceneCheck::Numbers& numbers, size_t count,
                  const Range& range, SceneCheck& check) {
  if (!numbers.empty() && static_cast<size_t>(numbers.size()) != count)
    return check.Error(path, absl::StrCat("must have ", count, " numbers, not ", numbers.size()));
  YieldPoint(numbers.size());
  for (int i = 0; i < numbers.size(); ++i) {
    if (!range.Has(numbers[i])) return static_cast<void>(check.Number(Indexed(path, i), numbers[i], range));
  }
}

void CheckPositions(const std::string& path, const SceneCheck::Numbers& numbers, const Articulation& robot,
                    SceneCheck& check) {
  const size_t errors = check.error_count();
  CheckNumbers(path, numbers, robot.positions.size(), kJointPositions, check);
  if (numbers.empty() || check.error_count() > errors) return;
  for (const uint32_t first : robot.quaternions) {
    const double* const q = numbers.data() + first;
    if (q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3] < 1e-100)
      return check.Error(Indexed(path, static_cast<int>(first)),
                         "starts a quaternion, whose four numbers must not all be 0");
  }
}

void LoadArticulations(const v1::Scene& scene, const TendonIds& tendons, BodyCatalog& catalog,
                       rigid::RigidDef& def, rigid::Robots& robots, SceneCheck& check) {
  constexpr int kMostArticulations = 100'000;
  if (scene.articulations().empty() ||
      !HasAtMost("articulations", scene.articulations_size(), kMostArticulations, check))
    return;
  const size_t errors = check.error_count();
  ArticulationLoader loader(tendons, catalog, def, robots, check);
  if (!loader.LoadCoordinates(scene)) return;
  auto layouts = std::make_shared<v1::ShapesDrawing>();
  for (int i = 0; i < scene.articulations_size() && check.error_count() < SceneCheck::kMaxProblems; ++i)
    *layouts->add_robots() = loader.Load(i, scene.articulations(i));
  if (check.error_count() > errors) return;
  loader.ApplyFirstControls();
  catalog.CountShape(static_cast<double>(4 * layouts->ByteSizeLong() + loader.keyframe_bytes() +
                                         150 * robots.all.controls.size()));
  catalog.robots = std::move(layouts);
}

}  // namespace orrery
