// What sensors and a robot's arrays read, from whichever solver has the scene.
#pragma once

#include "server/physics/rigid/robot/robot_model.h"

namespace orrery::rigid {

// A point of contact at the end of the last step. The normal points from a to b, and the loads are on b.
struct ContactLoad {
  uint32_t a, b;  // Ids, with kNone for a wall.
  Vec3 position, normal, force, torque;
};

struct AxisReading {
  double position, speed;
  double effort;  // Of its controls, and its actuator or motor.
};

// It is good for as long as the state stays as it is. Whatever has been removed is read as nothing.
class Observer {
 public:
  // `frames` is a cache for this state, which is filled if it is empty.
  Observer(const RobotModel& model, const LaneState& state, const Parameters& parameters, LinkFrames& frames)
      : model_(model),
        bodies_(*model.prototype),
        state_(&state),
        parameters_(&parameters),
        frames_(&frames) {}

  // `accelerations` are those of the centres of the robots' `imu_bodies`.
  Observer(const RobotModel& model, const RigidSolver& bodies, std::span<const Twist> accelerations)
      : model_(model), bodies_(bodies), accelerations_(accelerations) {}

  const Vec3& gravity() const {
    return state_ != nullptr ? parameters_->properties.gravity : bodies_.model().gravity;
  }

  // The frame of a body's principal axes, and that in which its shape was given. In the general solver, only
  // the `imu_bodies` have an acceleration.
  std::optional<MovingFrame> PrincipalFrame(uint32_t id) const;
  std::optional<MovingFrame> GivenFrame(uint32_t id) const;

  // Only for the lanes: a body as the general solver would have it.
  Body LaneBody(uint32_t id) const;

  // Only for the lanes: the mean force of each body's contacts in the last step, by id.
  std::vector<Vec3> LaneContactForces() const;

  void ForContacts(absl::FunctionRef<void(const ContactLoad&)> visit) const;

  // The force of a joint on the body that it holds, and its torque about a point.
  std::optional<Impulse> JointLoad(uint32_t id, const Vec3& point) const;

  // Only for the lanes: the same for the joint of each of the skeleton's members, about its anchor.
  std::vector<Impulse> LaneJointLoads() const;

  // For a hinge or a slider, and for a tendon.
  std::optional<AxisReading> ReadJoint(uint32_t id) const;
  std::optional<AxisReading> ReadTendon(uint32_t index) const;

  // What the controls and the actuators of tendons give a hinge or a slider.
  double TendonEffortOn(uint32_t joint_id) const;

 private:
  const LinkFrames& frames() const;
  AxisReading ReadLaneAxis(uint32_t axis) const;

  const RobotModel& model_;
  const RigidSolver& bodies_;
  const LaneState* state_ = nullptr;
  const Parameters* parameters_ = nullptr;
  LinkFrames* frames_ = nullptr;
  std::span<const Twist> accelerations_;
};

// The acceleration of a dynamic body's centre by Newton's and Euler's laws, from the loads that the general
// solver has found on it at the end of a step, and a push.
Twist AccelerationOf(const RigidSolver& bodies, const Observer& observer, const Body& body,
                     const Impulse& push);

}  // namespace orrery::rigid
