#include "client/assets/mjcf/kinematics.h"

namespace orrery::assets::mjcf {
namespace {

// Returns the motion of a frame that is fixed in another.
Motion Carried(const Motion& carrier, const Pose& offset) {
  const Pose pose = carrier.pose * offset;
  return {pose, carrier.VelocityAt(pose.translation()), carrier.angular_velocity};
}

Motion AfterJoint(const Motion& before, const Joint& joint, const State& state, const Pose& origin) {
  const double* const position = &state.qpos[joint.first_position];
  const double* const speed = &state.qvel[joint.first_velocity];
  if (joint.kind == Joint::Kind::kFree) {
    const Pose pose = origin * Eigen::Translation3d(Vector3d(position)) *
                      QuaternionAt(state.qpos, joint.first_position + 3);
    return {pose, origin.linear() * Vector3d(speed), pose.linear() * Vector3d(speed + 3)};
  }
  if (joint.kind == Joint::Kind::kSlide) {
    Motion after = Carried(before, Pose(Eigen::Translation3d((*position - joint.ref) * joint.axis)));
    after.velocity += after.pose.linear() * (*speed * joint.axis);
    return after;
  }
  const bool is_ball = joint.kind == Joint::Kind::kBall;
  const Eigen::Quaterniond turn =
      is_ball ? QuaternionAt(state.qpos, joint.first_position)
              : Eigen::Quaterniond(Eigen::AngleAxisd(*position - joint.ref, joint.axis));
  Motion pivot = Carried(before, Eigen::Translation3d(joint.anchor) * turn);
  pivot.angular_velocity += pivot.pose.linear() * (is_ball ? Vector3d(speed) : Vector3d(*speed * joint.axis));
  return Carried(pivot, Pose(Eigen::Translation3d(-joint.anchor)));
}

}  // namespace

Kinematics::Kinematics(const Model& model, const State& state, const Pose& origin)
    : bodies(model.bodies.size(), {origin}), joints(model.joints.size()) {
  for (size_t i = 1; i < bodies.size(); ++i) {
    const Body& body = model.bodies[i];
    bodies[i] = Carried(bodies[body.parent], body.pose);
    for (const int joint : body.joints) {
      joints[joint] = AfterJoint(bodies[i], model.joints[joint], state, origin);
      bodies[i] = joints[joint];
    }
  }
}

double JointInertia(const Model& model, const Kinematics& kinematics, int joint) {
  const Joint& own = model.joints[joint];
  const Pose& pose = kinematics.joints[joint].pose;
  const Vector3d axis = pose.linear() * own.axis, anchor = pose * own.anchor;
  double sum = own.armature;
  for (int i = own.body; i < model.bodies[own.body].end; ++i) {
    Inertial inertial = model.bodies[i].inertial;
    inertial.frame = kinematics.bodies[i].pose * inertial.frame;
    const double arm_squared = axis.cross(inertial.frame.translation() - anchor).squaredNorm();
    sum += own.kind == Joint::Kind::kSlide ? inertial.mass
                                           : axis.dot(inertial.Tensor() * axis) + inertial.mass * arm_squared;
  }
  return sum;
}

Eigen::Quaterniond QuaternionAt(const std::vector<double>& qpos, int first) {
  const Eigen::Quaterniond given(qpos[first], qpos[first + 1], qpos[first + 2], qpos[first + 3]);
  return given.norm() < 1e-14 ? Eigen::Quaterniond::Identity() : given.normalized();
}

}  // namespace orrery::assets::mjcf
