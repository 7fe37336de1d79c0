#include "server/physics/rigid/robot/robot_model.h"

#include "server/physics/rigid/robot/handover.h"

namespace orrery::rigid {

RobotModel::RobotModel(std::shared_ptr<const RigidDef> own_def, std::shared_ptr<const Robots> own_robots,
                       const RigidSolver& first)
    : def(std::move(own_def)),
      robots(std::move(own_robots)),
      groups(std::make_shared<std::vector<GroupInfo>>(Describe(first))) {
  if (robots->each.empty()) return;
  lanes = LaneModel::Make(robots->skeleton, first, *def);
  if (lanes) first_parameters = lanes->Prepare(first.GetProperties());
  if (!first_parameters) {
    lanes.reset();
    return;
  }
  prototype = std::make_unique<RigidSolver>(first);
  first_state = LaneStateOf(*this, *first_parameters, first);
  has_only_axes = std::ranges::all_of(
      def->joints, [](const JointDef& joint) { return joint.is_hidden || IsAxis(joint.kind); });
}

double RobotModel::SharedBytes(const RigidDef& def, const Robots& robots, size_t pieces) {
  const Skeleton& skeleton = robots.skeleton;
  double bytes = 400 * static_cast<double>(skeleton.members.size() + robots.sensors.size()) +
                 4 * static_cast<double>(skeleton.entries.size() + def.bodies.size() + def.joints.size());
  if (robots.each.empty() || !skeleton.is_whole || def.bodies.size() > kMostLaneBodies) return bytes;
  pieces = std::min(pieces, kMostLanePieces);
  bytes += BodyBytes(pieces) + (BodyBytes(0) + kJointBytes) * static_cast<double>(def.bodies.size());
  return bytes + 60 * static_cast<double>(std::min(pieces * pieces / 2, kMostLanePairs));
}

double RobotModel::OwnBytes(const RigidDef& def, const Robots& robots) {
  return 450 * static_cast<double>(std::min(def.bodies.size(), kMostLaneBodies)) +
         16 * static_cast<double>(robots.all.controls.size() + robots.all.dofs.size());
}

std::vector<GroupInfo> RobotModel::Describe(const RigidSolver& bodies) const {
  std::vector<GroupInfo> all = bodies.Groups();
  const Articulation& robot = robots->all;
  const int64_t count = all[0].arrays[body_array::kId].shape[0], dofs = std::ssize(robot.dofs),
                controls = std::ssize(robot.controls);
  const auto add = [&](const char* name, std::vector<int64_t> shape, bool is_default = false) {
    all[0].arrays.push_back({name, ElementType::kFloat64, std::move(shape), "", is_default});
  };
  if (!robots->each.empty()) {
    add("qpos", {std::ssize(robot.positions)}, true);
    add("qvel", {dofs}, true);
    add("control", {controls});
    add("actuator_effort", {dofs});
    add("contact_wrench", {count, 6});
  }
  if (!robots->each.empty() && robots->skeleton.dofs.size() <= kMostDenseDofs) {
    add("mass_matrix", {dofs, dofs});
    add("bias_force", {dofs});
    add("jacobian", {count, 6, dofs});
    if (def->bodies.size() <= kMostDerivedBodies) {
      add("state_derivative", {2 * dofs, 2 * dofs});
      add("control_derivative", {2 * dofs, controls});
    }
  }
  if (robots->sensors.empty()) return all;
  GroupInfo& sensors = all.emplace_back(GroupInfo{.name = "sensors"});
  for (const SensorDef& sensor : robots->sensors) sensors.arrays.push_back(sensor.Describe());
  return all;
}

}  // namespace orrery::rigid
