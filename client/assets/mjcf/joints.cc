// Turns the tree's joints into the scene's, and lists the articulation's coordinates.
#include "client/assets/mjcf/translation.h"

namespace orrery::assets::mjcf {
namespace {

// The widest cone and twist that a ball joint of a scene may have.
constexpr double kMaxBallDegrees = 170;

template <typename Kind>
void SetPassiveForces(const Joint& joint, Kind& kind) {
  kind.set_stiffness(joint.stiffness);
  kind.set_damping(joint.damping);
  kind.set_friction(joint.friction);
}

void SetScalar(const Joint& joint, const Pose& pose, double start, v1::Joint& written) {
  if (joint.kind == Joint::Kind::kHinge) {
    written.mutable_hinge()->set_start_degrees(start * kDegreesPerRadian);
    written.mutable_hinge()->set_rest_degrees(joint.spring_ref * kDegreesPerRadian);
  } else {
    written.mutable_slider()->set_start(start);
    written.mutable_slider()->set_rest(joint.spring_ref);
  }
  VisitScalar(written, [&](auto& kind) {
    SetNumbers(pose.linear() * joint.axis, *kind.mutable_axis());
    SetPassiveForces(joint, kind);
    kind.set_armature(joint.armature);
  });
  if (joint.range) SetLimits(*joint.range, written);
}

void SetBall(const Joint& joint, const Pose& pose, Translation& translation, v1::Joint::Ball& ball) {
  Omissions& omissions = translation.model.omissions;
  SetNumbers(pose.linear().col(2), *ball.mutable_axis());
  SetPassiveForces(joint, ball);
  if (joint.armature > 0) omissions.Warn(*joint.element, "the armature of a ball joint is left out");
  if (!QuaternionAt(translation.start.qpos, joint.first_position).vec().isZero(1e-12)) {
    omissions.Warn(*joint.element,
                   "the keyframe turns a ball joint, whose qpos, spring and limit then count from that pose");
  }
  if (!joint.range) return;
  const double degrees = std::clamp(joint.range->max * kDegreesPerRadian, 0.0, kMaxBallDegrees);
  ball.set_cone_degrees(degrees);
  ball.set_twist_degrees(degrees);
  omissions.Warn(*joint.element,
                 "the range of a ball joint limits its swing and its twist each, and not its whole angle");
}

void AddTreeJoint(int number, Translation& translation) {
  const Joint& joint = translation.model.joints[number];
  const Body& body = translation.model.bodies[joint.body];
  const Pose& pose = translation.at_start.joints[number].pose;
  translation.joint_places[number] = static_cast<int>(translation.parts.joints.size());
  v1::Joint& written = translation.parts.joints.emplace_back();
  written.set_name(joint.name);
  written.set_a(translation.carried[number]);
  written.set_b(number == body.joints[0] ? translation.JointSideOf(body.parent)
                                         : translation.carried[number - 1]);
  if (body.joints.size() == 1 && body.parent != kWorld)
    translation.joined.emplace_back(joint.body, body.parent);
  SetNumbers(pose * joint.anchor, *written.mutable_anchor());
  if (joint.IsScalar()) {
    SetScalar(joint, pose, translation.start.qpos[joint.first_position], written);
  } else {
    SetBall(joint, pose, translation, *written.mutable_ball());
  }
}

}  // namespace

void SetLimits(const Range& range, v1::Joint& joint) {
  // Files write huge numbers for no limit, and the server has bounds.
  if (joint.has_hinge()) {
    joint.mutable_hinge()->set_min_degrees(std::max(range.min * kDegreesPerRadian, -1e7));
    joint.mutable_hinge()->set_max_degrees(std::min(range.max * kDegreesPerRadian, 1e7));
  } else {
    joint.mutable_slider()->set_min(std::max(range.min, -1e9));
    joint.mutable_slider()->set_max(std::min(range.max, 1e9));
  }
}

void AddJoints(Translation& translation) {
  Model& model = translation.model;
  translation.joint_places.assign(model.joints.size(), -1);
  for (int i = 0; i < std::ssize(model.joints); ++i) {
    if (model.joints[i].IsScalar()) AddTreeJoint(i, translation);
  }
  for (const Body& body : model.bodies) {
    for (const int number : body.joints) {
      const Joint& joint = model.joints[number];
      v1::Articulation::Coordinate& coordinate = *translation.parts.articulation.add_coordinates();
      if (joint.kind == Joint::Kind::kBall) AddTreeJoint(number, translation);
      if (joint.kind != Joint::Kind::kFree) {
        coordinate.set_joint(joint.name);
        continue;
      }
      coordinate.set_body(body.name);
      if (joint.stiffness + joint.damping + joint.armature + joint.friction > 0)
        model.omissions.Warn(
            *joint.element, "the stiffness, damping, armature and frictionloss of a free joint are left out");
    }
  }
}

}  // namespace orrery::assets::mjcf
