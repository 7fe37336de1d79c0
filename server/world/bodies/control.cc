#include "server/world/bodies/control.h"

#include "absl/strings/str_cat.h"
#include "common/text/quote.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/load_keyframes.h"
#include "server/world/bodies/rays.h"

namespace orrery {
namespace {

using rigid::kNone;

std::optional<Vec3> IfGiven(const std::string& path, const SceneCheck::Numbers& numbers, const Range& range,
                            SceneCheck& check) {
  return numbers.empty() ? std::nullopt : std::optional(check.Vector(path, numbers, range));
}

std::optional<Quat> RotationOf(const std::string& path, const v1::SetBody& set, SceneCheck& check) {
  const auto& q = set.quaternion();
  if (q.empty())
    return set.has_rotation() ? std::optional(LoadRotation(path + ".rotation", set.rotation(), check))
                              : std::nullopt;
  if (set.has_rotation()) check.Error(path + ".quaternion", "is not allowed beside rotation");
  const Quat given = q.size() == 4 ? Quat{q[0], {q[1], q[2], q[3]}} : Quat{0};
  const double square = given.w * given.w + Square(given.v);
  if (!(square > 1e-100 && square < 1e100))
    check.Error(path + ".quaternion", "must be 4 finite numbers, w, x, y and z, not all 0");
  return given.Normalized();
}

}  // namespace

BodyControl::BodyControl(std::unique_ptr<Solver> solver, std::shared_ptr<const BodyCatalog> catalog)
    : SolverControl(std::move(solver)),
      robots_(dynamic_cast<rigid::RobotSolver*>(&this->solver())),
      bodies_(dynamic_cast<rigid::RigidSolver*>(&this->solver())),
      catalog_(std::move(catalog)),
      planned_bytes_(catalog_->bytes) {
  const auto name_of = [this](uint32_t id) { return Quote(catalog_->bodies.at(id).name); };
  if (robots_ != nullptr) robots_->NameBodies(name_of);
  if (bodies_ != nullptr) bodies_->NameBodies(name_of);
}

void BodyControl::FinishEdits(Executor& executor) {
  if (robots_ != nullptr) robots_->FinishEdits(executor);
  if (bodies_ != nullptr) bodies_->FinishEdits(executor);
}

absl::Status BodyControl::AskForMemory() const {
  const absl::Status status = memory_source_(ExtraBytes());
  return status.ok() ? status : solver().WithGroupNames(Prefixed(rigid::kLackOfMemory, status));
}

absl::Status BodyControl::Prepare(const std::string& path, const v1::Command& command, size_t group) {
  if (command.has_set() || command.has_push()) return SolverControl::Prepare(path, command, group);
  if (PrepareQuickly(command)) return absl::OkStatus();
  return CatchNoRoom(rigid::kLackOfMemory, [&] {
    SceneCheck check;
    Prepare(path, command, check);
    return command.has_add_body() && check.error_count() == 0 ? AskForMemory() : check.Refusal();
  });
}

void BodyControl::Prepare(const std::string& path, const v1::Command& command, SceneCheck& check) {
  if (command.has_push_body()) Prepare(path + ".push_body", command.push_body(), check);
  if (command.has_set_body()) Prepare(path + ".set_body", command.set_body(), check);
  if (command.has_add_keyframes()) Prepare(path + ".add_keyframes", command.add_keyframes(), check);
  if (command.has_drive_joint()) Prepare(path + ".drive_joint", command.drive_joint(), check);
  if (command.has_set_joints()) Prepare(path + ".set_joints", command.set_joints(), check);
  if (command.has_add_body()) Prepare(path + ".add_body", command.add_body(), check);
  if (command.has_remove_body()) Prepare(path + ".remove_body", command.remove_body(), check);
  if (command.has_drive_robot()) Prepare(path + ".drive_robot", command.drive_robot(), check);
  if (command.has_set_robot()) Prepare(path + ".set_robot", command.set_robot(), check);
  if (command.has_set_properties()) Prepare(path + ".set_properties", command.set_properties(), check);
}

void BodyControl::Prepare(const std::string& path, const v1::PushBody& push, SceneCheck& check) {
  const uint32_t id = FindName(path + ".body", push.body(), "body", catalog().body_ids, check);
  if (id == kNone) return;
  if (catalog().bodies.at(id).motion != rigid::Motion::kDynamic)
    check.Error(path + ".body",
                absl::StrCat(Quote(push.body()), " is fixed or kinematic, so no push moves it"));
  const auto load = [&](const char* field, const SceneCheck::Numbers& numbers) {
    return check.Vector(path + field, numbers, kLoads, Vec3());
  };
  DropRemovedJoints();
  edits_.emplace_back([this, id, force = load(".force", push.force()),
                       torque = load(".torque", push.torque()), impulse = load(".impulse", push.impulse()),
                       angular_impulse = load(".angular_impulse", push.angular_impulse()),
                       at = IfGiven(path + ".at", push.at(), kPlaces, check)] {
    if (robots_ != nullptr && robots_->is_in_lanes() && IsZero({impulse, angular_impulse}))
      return robots_->PushInLanes(id, {force, torque}, at);
    const Vec3 arm = at ? *at - Edit().CenterOf(id) : Vec3();
    Edit().Push(id, {force, torque + Cross(arm, force)}, {impulse, angular_impulse + Cross(arm, impulse)});
  });
}

void BodyControl::Prepare(const std::string& path, const v1::SetBody& set, SceneCheck& check) {
  const uint32_t id = FindName(path + ".body", set.body(), "body", catalog().body_ids, check);
  if (id == kNone) return;
  if (catalog().bodies.at(id).has_path)
    check.Error(path + ".body", absl::StrCat(Quote(set.body()), " follows its path or its keyframes"));
  const auto velocity = IfGiven(path + ".velocity", set.velocity(), kSpeeds, check);
  const auto spin = IfGiven(path + ".angular_velocity", set.angular_velocity(), kSpins, check);
  if (catalog().bodies.at(id).motion == rigid::Motion::kFixed &&
      Square(velocity.value_or(Vec3())) + Square(spin.value_or(Vec3())) > 0)
    check.Error(path + ".body",
                absl::StrCat(Quote(set.body()), " is fixed, so it takes no velocity; make it kinematic"));
  const rigid::Placement placement = {.position = IfGiven(path + ".position", set.position(), kPlaces, check),
                                      .rotation = RotationOf(path, set, check),
                                      .velocity = velocity,
                                      .spin = spin};
  if ((placement.position || placement.rotation) && !Structure().model().joints.empty()) {
    placements_.emplace_back(id, placement);
    placement_paths_[id] = path;
  }
  DropRemovedJoints();
  edits_.emplace_back([this, id, placement] { Edit().Place(id, placement); });
}

void BodyControl::Prepare(const std::string& path, const v1::AddKeyframes& add, SceneCheck& check) {
  const uint32_t id = FindName(path + ".body", add.body(), "body", catalog().body_ids, check);
  if (id == kNone) return;
  std::shared_ptr<const Track>& track = tracks_.try_emplace(id, Structure().TrackOf(id)).first->second;
  if (!track)
    return check.Error(
        path + ".body",
        absl::StrCat(Quote(add.body()), " has no keyframes; give it at least one when it is made"));
  const auto surface = catalog().deforming.find(id);
  track =
      ContinueTrack(path, add, *track, View().time(),
                    surface == catalog().deforming.end() ? nullptr : &surface->second->start.frame, check);
  edits_.emplace_back([this, id, track] { Edit().SetTrack(id, track); });
}

void BodyControl::DropRemovedJoints() {
  if (!removals_.empty() && !Structure().model().joints.empty() && !std::exchange(has_dropped_joints_, true))
    edits_.emplace_back();
}

absl::Status BodyControl::CheckPrepared() {
  if (placements_.empty()) return absl::OkStatus();
  return CatchNoRoom(rigid::kLackOfMemory, [&] {
    SceneCheck check;
    if (const auto miss = View().TryPlacements(removals_, placements_)) {
      check.Error(placement_paths_.at(miss->body),
                  absl::StrCat("the joints of ", Quote(catalog().bodies.at(miss->body).name),
                               " do not let it go there: ",
                               miss->distance + miss->angle == 0
                                   ? "that would tear a loop or a limit"
                                   : absl::StrCat("it stays ", Shown(miss->distance), " m and ",
                                                  Shown(miss->angle), " rad away"),
                               ". Give a pose that they allow, or use set_joints"));
    }
    return check.Refusal();
  });
}

const rigid::Joint* BodyControl::FindJoint(const std::string& path, const std::string& name,
                                           SceneCheck& check) const {
  const uint32_t id = FindName(path, name, "joint", catalog().joint_ids, check);
  return id == kNone ? nullptr : Structure().FindJoint(id);
}

void BodyControl::Prepare(const std::string& path, const v1::DriveJoint& drive, SceneCheck& check) {
  const rigid::Joint* const joint = FindJoint(path + ".joint", drive.joint(), check);
  if (joint == nullptr) return;
  if (rigid::kDrivenRows[static_cast<size_t>(joint->kind)] != 1)
    check.Error(path + ".joint", absl::StrCat(Quote(drive.joint()),
                                              " is not a hinge, a slider, or a distance joint that gives"));
  check.Number(path + ".effort", drive.effort(), kLoads);
  const bool caps_speed = drive.has_motor_target() && joint->motor.is_actuator == 0;
  check.Number(path + ".motor_speed", drive.motor_speed(), {caps_speed ? 0 : -1e6, 1e6});
  check.Number(path + ".motor_target", drive.motor_target(), {-1e9, 1e9});
  check.Number(path + ".motor_effort", drive.motor_effort(), {0, kLoads.high});
  edits_.emplace_back([this, id = joint->id, &drive] { Apply(id, drive); });
}

void BodyControl::Apply(uint32_t id, const v1::DriveJoint& drive) {
  const rigid::Joint& joint = *Structure().FindJoint(id);
  const bool is_motor = joint.motor.is_actuator == 0;
  const bool starts_motor = is_motor && (drive.has_motor_speed() || drive.has_motor_target());
  const auto set = [&](auto& own) {
    own.effort += drive.effort();
    if (drive.has_motor_target()) own.target = drive.motor_target();
    if (drive.has_motor_speed()) own.speed = drive.motor_speed();
  };
  if (robots_ != nullptr && robots_->is_in_lanes() && !starts_motor && !drive.has_motor_effort())
    return set(robots_->LaneInput(id));

  rigid::Motor& own = Edit().WakeJoint(id);
  if (is_motor && drive.has_motor_target() && own.seeks_target == 0)
    own.speed = rigid::DefaultMotorSpeed(joint.kind);
  set(own);
  if (starts_motor) {
    own.seeks_target = drive.has_motor_target() ? 1 : 0;
    Edit().GiveMotor(id);
  }
  if (!drive.has_motor_effort()) return;
  own.has_force = 1;
  own.force = drive.motor_effort();
}

void BodyControl::Prepare(const std::string& path, const v1::SetJoints& set, SceneCheck& check) {
  const int count = set.joints_size();
  if (set.positions_size() != count)
    return check.Error(path + ".positions",
                       absl::StrCat("must have a number for each of the ", count, " joints"));
  if (!set.speeds().empty() && set.speeds_size() != count)
    return check.Error(path + ".speeds", "must have a number for each joint, or none");
  posing_work_ += count * (Structure().model().bodies.size() + Structure().model().joints.size());
  if (posing_work_ > kMostPosingWork)
    return check.Error(path + ".joints",
                       "are too many for one call in a scene of this size; send them in several");
  for (int i = 0; i < count && check.error_count() == 0; ++i) {
    const std::string at = Indexed(path + ".joints", i);
    const rigid::Joint* const joint = FindJoint(at, set.joints(i), check);
    if (joint == nullptr) return;
    if (!rigid::IsAxis(joint->kind))
      check.Error(at, absl::StrCat(Quote(set.joints(i)), " is not a hinge or a slider"));
    if (Structure().IsInLoop(joint->id))
      check.Error(
          at, absl::StrCat(Quote(set.joints(i)), " is part of a closed loop, so it cannot move by itself"));
    const double position = check.Number(Indexed(path + ".positions", i), set.positions(i), {-1e6, 1e6});
    const auto speed =
        set.speeds().empty()
            ? std::nullopt
            : std::optional(check.Number(Indexed(path + ".speeds", i), set.speeds(i), {-1e6, 1e6}));
    edits_.emplace_back([this, id = joint->id, position, speed] { Edit().SetJoint(id, position, speed); });
  }
}

void BodyControl::Prepare(const std::string& path, const v1::Body& body, SceneCheck& check) {
  if (!body.attached_to().empty())
    return check.Error(path + ".attached_to", "is only for the bodies of a scene");
  std::vector<rigid::BodyDef> added = Register(path, body, Draft(), check);
  if (!added.empty() && added[0].track) tracks_[catalog().next_id - 1] = added[0].track;
  edits_.emplace_back([this, defs = std::move(added)] {
    for (const rigid::BodyDef& def : defs) Edit().Add(def);
  });
}

void BodyControl::Prepare(const std::string& path, const v1::RemoveBody& remove, SceneCheck& check) {
  const uint32_t id = FindName(path + ".body", remove.body(), "body", catalog().body_ids, check);
  if (id == kNone) return;
  if (catalog().deforming.contains(id))
    return check.Error(path + ".body",
                       absl::StrCat(Quote(remove.body()),
                                    " deforms, so it is a group, and stays. Move it away by keyframes"));
  Unregister(id, Draft());
  removals_.push_back(id);
  has_dropped_joints_ = false;
  edits_.emplace_back([this, id] { Edit().Remove(id); });
}

void BodyControl::Abort() {
  if (draft_) {
    Discard(std::exchange(draft_, nullptr));
    AskForMemory().IgnoreError();  // It only asks for less.
  }
  edits_.clear();
  posing_work_ = 0;
  has_new_properties_ = false;
  placements_.clear();
  placement_paths_.clear();
  tracks_.clear();
  removals_.clear();
}

bool BodyControl::Commit(Executor& executor) {
  // Other matter has its own list of the bodies' masses and frictions.
  const bool has_changed = draft_ != nullptr || (has_new_properties_ && catalog_->coupling_bytes > 0);
  if (draft_) Discard(std::exchange(catalog_, std::move(draft_)));
  for (const std::function<void()>& edit : edits_) {
    executor.Yield();
    if (edit) {
      edit();
    } else {
      FinishEdits(executor);
    }
  }
  if (!edits_.empty()) FinishEdits(executor);
  Abort();
  return has_changed;
}

void BodyControl::Describe(size_t group, v1::GroupLayout& layout) const {
  SolverControl::Describe(group, layout);
  if (group > 0) return;
  v1::ShapesDrawing& drawing = *layout.mutable_shapes();
  if (catalog_->robots) drawing = *catalog_->robots;
  for (const BodyCatalog::ShapeEntry& entry : catalog_->shapes) {
    YieldPoint(1000 + 300 * entry.shape->pieces.size());
    *drawing.add_shapes() = *entry.drawing;
  }
  for (const auto& [id, entry] : catalog_->bodies) {
    YieldPoint(100);
    drawing.add_names(entry.name);
  }
  std::map<uint32_t, const std::string*> joints;
  for (const auto& [name, id] : catalog_->joint_ids) {
    YieldPoint(200);
    joints[id] = &name;
  }
  for (const auto& [id, name] : joints) {
    YieldPoint(100);
    drawing.add_joint_names(*name);
  }
}

v1::RayHit BodyControl::CastRay(const v1::Ray& ray) const {
  SceneCheck passed;
  const RayDef def = LoadRay("", ray, passed);
  v1::RayHit result;
  const auto hit = View().CastRay(def.origin, def.direction, def.reach,
                                  ray.has_collision_mask() ? ray.collision_mask() : kNone);
  if (!hit) return result;
  result.set_hit(true);
  result.set_distance(hit->distance);
  for (int axis = 0; axis < 3; ++axis) {
    result.add_position(def.origin[axis] + hit->distance * def.direction[axis]);
    result.add_normal(hit->normal[axis]);
  }
  if (hit->body == kNone) return result;
  result.set_id(hit->body);
  result.set_body(catalog_->bodies.at(hit->body).name);
  return result;
}

}  // namespace orrery
