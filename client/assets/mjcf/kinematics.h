// Where a model's bodies are in a state, and how they move.
#pragma once

#include "client/assets/mjcf/model.h"

namespace orrery::assets::mjcf {

// A frame in the scene's world.
struct Motion {
  Vector3d VelocityAt(const Vector3d& point) const {
    return velocity + angular_velocity.cross(point - pose.translation());
  }

  Pose pose = Pose::Identity();
  Vector3d velocity = Vector3d::Zero(), angular_velocity = Vector3d::Zero();
};

struct Kinematics {
  // `origin` is the pose of the file's world in the scene's.
  Kinematics(const Model& model, const State& state, const Pose& origin);

  std::vector<Motion> bodies;

  // For each joint, its body's frame once that joint and those before it have moved it.
  std::vector<Motion> joints;
};

// Returns a hinge's or a slider's entry on the diagonal of the mass matrix, with its armature.
double JointInertia(const Model& model, const Kinematics& kinematics, int joint);

// Reads w, x, y and z. All zeros are no rotation.
Eigen::Quaterniond QuaternionAt(const std::vector<double>& qpos, int first);

}  // namespace orrery::assets::mjcf
