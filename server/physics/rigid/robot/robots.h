// A scene's articulations, with their coordinates, controls and keyframes, and its sensors.
#pragma once

#include <string>

#include "server/physics/rigid/robot/sensors.h"
#include "server/physics/rigid/robot/skeleton.h"

namespace orrery::rigid {

// An axis is a degree of freedom of the skeleton, or one of the tendons, which are numbered after those.
struct Control {
  enum class Sets : uint8_t { kEffort, kTarget, kSpeed };

  uint32_t axis = 0;
  Sets sets = Sets::kEffort;
  double gain = 1, offset = 0, min = -kUnlimited, max = kUnlimited, initial = 0;
};

struct Keyframe {
  std::string name;
  std::vector<double> positions, velocities, controls;
};

// Its lists are in the order in which clients see them, and hold places in the skeleton's vectors.
struct Articulation {
  std::string name;
  std::vector<uint32_t> links, positions, dofs;
  std::vector<uint32_t> joint_dofs;   // Those of hinges and sliders.
  std::vector<uint32_t> quaternions;  // The places in `positions` at which one starts.
  std::vector<Control> controls;
  size_t first_control = 0, first_effort = 0;  // Among those of all articulations.
  std::vector<Keyframe> keyframes;
};

struct Robots {
  // Whether a robot is still in one piece, with all of its coordinates. It may have lost bodies that were
  // only welded to it.
  bool IsIntact(const Articulation& robot, absl::FunctionRef<bool(uint32_t id)> has_body) const {
    std::vector<uint8_t> is_own(skeleton.links.size());
    for (const uint32_t link : robot.links) is_own[link] = 1;
    return std::ranges::all_of(skeleton.members, [&](const Skeleton::Member& member) {
      YieldPoint(100);
      const Skeleton::Link& link = skeleton.links[member.link];
      if (is_own[member.link] == 0) return true;
      if (!has_body(member.body)) return &member != &skeleton.members[link.member];
      const uint32_t above = member.parent != kNone ? skeleton.members[member.parent].body : link.base;
      return above == kNone || has_body(above);
    });
  }

  // The id of the hinge or slider of a degree of freedom.
  uint32_t JointOf(uint32_t dof) const {
    return skeleton.members[skeleton.links[skeleton.dofs[dof].link].member].joint;
  }

  Skeleton skeleton;
  std::vector<Articulation> each;
  Articulation all;  // They follow each other in it. It has no keyframes.
  std::vector<SensorDef> sensors;
  std::vector<uint32_t> imu_bodies;  // The ids of those whose acceleration is read, in order.
};

// Gives a robot's axes their held efforts, and if `sets_targets`, their targets. `controls` and `efforts` are
// the robot's own. input_of(axis) returns a reference to a Motor, or to a record with the same fields.
template <typename InputOf>
void DriveAxes(const Articulation& robot, std::span<const double> controls, std::span<const double> efforts,
               bool sets_targets, const InputOf& input_of) {
  const auto for_controls = [&](const auto& change) {
    for (size_t i = 0; i < robot.controls.size(); ++i) {
      const Control& control = robot.controls[i];
      if (control.sets != Control::Sets::kEffort && !sets_targets) continue;
      auto& input = input_of(control.axis);
      change(control.sets == Control::Sets::kEffort   ? input.held_effort
             : control.sets == Control::Sets::kTarget ? input.target
                                                      : input.speed,
             control.gain * std::clamp(controls[i], control.min, control.max) + control.offset);
    }
  };
  for_controls([](double& sum, double /*value*/) { sum = 0; });
  for (size_t i = 0; i < efforts.size(); ++i) input_of(robot.joint_dofs[i]).held_effort = efforts[i];
  for_controls([](double& sum, double value) { sum += value; });
}

}  // namespace orrery::rigid
