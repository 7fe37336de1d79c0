// What all sessions of a scene with articulations or sensors share.
#pragma once

#include "server/physics/rigid/robot/lane_model.h"
#include "server/physics/rigid/robot/robots.h"

namespace orrery::rigid {

// The arrays that the group "bodies" has after a RigidSolver's, if the scene has articulations. Those from
// kMassMatrix on exist only if there are few enough degrees of freedom, and the derivatives only if there are
// also few enough bodies.
namespace robot_array {
// clang-format off
enum : size_t {
  kQpos = body_array::kCount, kQvel, kControl, kActuatorEffort, kContactWrench,
  kMassMatrix, kBiasForce, kJacobian, kStateDerivative, kControlDerivative
};
// clang-format on
}  // namespace robot_array

inline constexpr size_t kMostDerivedBodies = 1000;

struct RobotModel {
  // `first` is the scene's general solver at the start. The model copies it if the lanes can step the scene.
  RobotModel(std::shared_ptr<const RigidDef> def, std::shared_ptr<const Robots> robots,
             const RigidSolver& first);

  // The most that a model takes beside its definitions, and a session beside its general solver, in bytes.
  static double SharedBytes(const RigidDef& def, const Robots& robots, size_t pieces);
  static double OwnBytes(const RigidDef& def, const Robots& robots);

  std::vector<GroupInfo> Describe(const RigidSolver& bodies) const;

  const std::shared_ptr<const RigidDef> def;
  const std::shared_ptr<const Robots> robots;
  std::shared_ptr<const std::vector<GroupInfo>> groups;

  // These are null or empty unless the lanes can step the scene.
  std::unique_ptr<const RigidSolver> prototype;
  std::unique_ptr<const LaneModel> lanes;
  std::shared_ptr<const Parameters> first_parameters;
  LaneState first_state;
  bool has_only_axes = false;  // Whether all joints that frames list are hinges and sliders.
};

}  // namespace orrery::rigid
