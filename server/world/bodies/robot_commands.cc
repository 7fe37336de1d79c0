// The commands that drive a robot, set its state, and set physical properties.
#include "absl/strings/str_cat.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/control.h"
#include "server/world/bodies/load_robots.h"

namespace orrery {
namespace {

using rigid::Articulation;
using rigid::Properties;

std::span<const double> SpanOf(const SceneCheck::Numbers& numbers) {
  return {numbers.data(), static_cast<size_t>(numbers.size())};
}

bool IsWhole(const SceneCheck::Numbers& numbers, size_t count, const Range& range) {
  YieldPoint(numbers.size());
  return numbers.empty() ||
         (static_cast<size_t>(numbers.size()) == count &&
          std::ranges::all_of(SpanOf(numbers), [&](double number) { return range.Has(number); }));
}

const rigid::Keyframe* FindKeyframe(const Articulation& robot, const std::string& name) {
  YieldPoint(10 * robot.keyframes.size());
  const auto found = std::ranges::find(robot.keyframes, name, &rigid::Keyframe::name);
  return found != robot.keyframes.end() ? &*found : nullptr;
}

// A list of SetProperties that has a number for each joint.
struct JointProperty {
  const char* field;
  const SceneCheck::Numbers& numbers;
  double Properties::OfJoint::*member;
  bool needs_actuator = false;
};

std::array<JointProperty, 6> JointPropertiesOf(const v1::SetProperties& set) {
  using Own = Properties::OfJoint;
  return {{{".stiffnesses", set.stiffnesses(), &Own::stiffness},
           {".dampings", set.dampings(), &Own::damping},
           {".joint_frictions", set.joint_frictions(), &Own::friction},
           {".armatures", set.armatures(), &Own::armature},
           {".actuator_stiffnesses", set.actuator_stiffnesses(), &Own::actuator_stiffness, true},
           {".actuator_dampings", set.actuator_dampings(), &Own::actuator_damping, true}}};
}

void Change(const v1::SetProperties& set, std::span<const uint32_t> bodies, std::span<const uint32_t> joints,
            Properties& all) {
  if (!set.gravity().empty()) all.gravity = {set.gravity(0), set.gravity(1), set.gravity(2)};
  if (set.has_friction_scale()) all.friction_scale = set.friction_scale();
  for (int i = 0; i < std::ssize(bodies); ++i) {
    YieldPoint(100);
    Properties::OfBody& body = *all.FindBody(bodies[i]);
    if (!set.masses().empty()) body.mass = set.masses(i);
    if (!set.frictions().empty()) body.friction = set.frictions(i);
  }
  for (const JointProperty& property : JointPropertiesOf(set)) {
    YieldPoint(100 * property.numbers.size());
    for (int i = 0; i < property.numbers.size(); ++i)
      all.FindJoint(joints[i])->*property.member = property.numbers[i];
  }
}

}  // namespace

const Articulation* BodyControl::FindRobot(const std::string& name) const {
  if (robots_ == nullptr || robots_->robots().each.empty()) return nullptr;
  if (name.empty()) return &robots_->robots().all;
  const std::vector<Articulation>& each = robots_->robots().each;
  YieldPoint(10 * each.size());
  const auto found = std::ranges::find(each, name, &Articulation::name);
  return found != each.end() ? &*found : nullptr;
}

const Articulation* BodyControl::FindRobot(const std::string& path, const std::string& name,
                                           SceneCheck& check) const {
  if (const Articulation* const robot = FindRobot(name)) return robot;
  if (FindRobot("") == nullptr) {
    check.Error(path,
                "the scene has no robot; give it robots, or \"articulations\": [{}] for its own joints");
    return nullptr;
  }
  std::vector<std::string> names;
  for (const Articulation& robot : robots_->robots().each) names.push_back(robot.name);
  check.Error(path + ".robot",
              absl::StrCat("no robot is called ", Quote(name), ".", DidYouMean(name, names)));
  return nullptr;
}

bool BodyControl::HasAllLinks(const Articulation& robot) const {
  if (robots_->is_in_lanes() && removals_.empty()) return true;
  return robots_->robots().IsIntact(robot, [&](uint32_t id) { return catalog().bodies.contains(id); });
}

bool BodyControl::PrepareQuickly(const v1::Command& command) {
  if (!command.has_drive_robot()) return false;
  const v1::DriveRobot& drive = command.drive_robot();
  const Articulation* const robot = FindRobot(drive.robot());
  if (robot == nullptr || !IsWhole(drive.controls(), robot->controls.size(), kLoads) ||
      !IsWhole(drive.efforts(), robot->joint_dofs.size(), kLoads))
    return false;
  edits_.emplace_back([this, &drive] { Apply(drive); });
  return true;
}

// It only has to say what is wrong.
void BodyControl::Prepare(const std::string& path, const v1::DriveRobot& drive, SceneCheck& check) {
  const Articulation* const robot = FindRobot(path, drive.robot(), check);
  if (robot == nullptr) return;
  CheckNumbers(path + ".controls", drive.controls(), robot->controls.size(), kLoads, check);
  CheckNumbers(path + ".efforts", drive.efforts(), robot->joint_dofs.size(), kLoads, check);
}

void BodyControl::Apply(const v1::DriveRobot& drive) {
  robots_->Drive(*FindRobot(drive.robot()), SpanOf(drive.controls()), SpanOf(drive.efforts()));
}

void BodyControl::Prepare(const std::string& path, const v1::SetRobot& set, SceneCheck& check) {
  const Articulation* const robot = FindRobot(path, set.robot(), check);
  if (robot == nullptr) return;
  CheckPositions(path + ".qpos", set.qpos(), *robot, check);
  CheckNumbers(path + ".qvel", set.qvel(), robot->dofs.size(), kJointSpeeds, check);
  if (!HasAllLinks(*robot)) check.Error(path, "one of the robot's links has been removed");
  if (!set.keyframe().empty()) {
    std::vector<std::string> names;
    for (const Articulation& own :
         set.robot().empty() ? std::span(robots_->robots().each) : std::span(robot, 1)) {
      YieldPoint(50 * own.keyframes.size());
      for (const rigid::Keyframe& keyframe : own.keyframes) names.push_back(keyframe.name);
    }
    if (std::ranges::find(names, set.keyframe()) == names.end()) {
      names.resize(std::min<size_t>(names.size(), 1000));
      check.Error(path + ".keyframe", absl::StrCat("no keyframe is called ", Quote(set.keyframe()), ".",
                                                   DidYouMean(set.keyframe(), names)));
    }
  }
  edits_.emplace_back([this, &set] { Apply(set); });
}

void BodyControl::Apply(const v1::SetRobot& set) {
  const Articulation& robot = *FindRobot(set.robot());
  for (const Articulation& own :
       set.robot().empty() ? std::span(robots_->robots().each) : std::span(&robot, 1)) {
    const rigid::Keyframe* const keyframe =
        set.keyframe().empty() ? nullptr : FindKeyframe(own, set.keyframe());
    if (keyframe == nullptr) continue;
    robots_->SetState(own, keyframe->positions, keyframe->velocities);
    robots_->Drive(own, keyframe->controls, {});
  }
  if (!set.qpos().empty() || !set.qvel().empty())
    robots_->SetState(robot, SpanOf(set.qpos()), SpanOf(set.qvel()));
}

void BodyControl::Prepare(const std::string& path, const v1::SetProperties& set, SceneCheck& check) {
  posing_work_ += Structure().model().bodies.size() + Structure().model().joints.size();
  if (posing_work_ > kMostPosingWork)
    return check.Error(path, "is one too many for one call in a scene of this size; join them");
  has_new_properties_ = true;
  std::vector<uint32_t> bodies, joints;
  for (int i = 0; i < set.bodies_size() && check.error_count() == 0; ++i) {
    YieldPoint(200);
    const std::string at = Indexed(path + ".bodies", i);
    const uint32_t id = bodies.emplace_back(FindName(at, set.bodies(i), "body", catalog().body_ids, check));
    if (id != rigid::kNone && !set.masses().empty() &&
        catalog().bodies.at(id).motion != rigid::Motion::kDynamic)
      check.Error(at, absl::StrCat(Quote(set.bodies(i)), " is fixed or kinematic, so it takes no mass"));
  }
  CheckNumbers(path + ".masses", set.masses(), set.bodies_size(), {rigid::kLeastMass, 1e15, "kg"}, check);
  CheckNumbers(path + ".frictions", set.frictions(), set.bodies_size(), {0, 100}, check);

  bool needs_actuators = false;
  for (const JointProperty& property : JointPropertiesOf(set)) {
    CheckNumbers(path + property.field, property.numbers, set.joints_size(), kGains, check);
    needs_actuators = needs_actuators || (property.needs_actuator && !property.numbers.empty());
  }
  for (int i = 0; i < set.joints_size() && check.error_count() == 0; ++i) {
    YieldPoint(200);
    const std::string at = Indexed(path + ".joints", i);
    const auto tendon = catalog().tendon_ids->find(set.joints(i));
    const bool is_tendon =
        tendon != catalog().tendon_ids->end() && !catalog().joint_ids.contains(set.joints(i));
    const rigid::Joint* const joint =
        is_tendon ? &Structure().model().tendons[tendon->second].axis : FindJoint(at, set.joints(i), check);
    if (joint == nullptr) return;
    joints.push_back(is_tendon ? Properties::kFirstTendon + tendon->second : joint->id);
    if (is_tendon && !set.armatures().empty())
      check.Error(at, absl::StrCat(Quote(set.joints(i)), " is a tendon, which has no armature"));
    if (!rigid::IsAxis(joint->kind))
      return check.Error(at, absl::StrCat(Quote(set.joints(i)), " is not a hinge or a slider"));
    if (needs_actuators && joint->motor.is_actuator == 0)
      check.Error(at, absl::StrCat(Quote(set.joints(i)), " has no actuator"));
  }

  CheckNumbers(path + ".gravity", set.gravity(), 3, {-1e9, 1e9, "m/s^2"}, check);
  if (!set.gravity().empty() && catalog().shares_gravity)
    check.Error(path + ".gravity", "can change only in a scene in which nothing but the bodies feels it");
  check.Number(path + ".friction_scale", set.friction_scale(), {0, 100});
  edits_.emplace_back([this, &set, bodies = std::move(bodies), joints = std::move(joints)] {
    Properties all = robots_ != nullptr ? robots_->GetProperties() : bodies_->GetProperties();
    Change(set, bodies, joints, all);
    if (robots_ != nullptr) return robots_->SetProperties(std::move(all));
    bodies_->SetProperties(all);
  });
}

}  // namespace orrery
