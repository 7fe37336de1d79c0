// What a robot's file adds to a scene, and the scene's changes to it. The readers of URDF and MJCF share
// this.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orrery/v1/scene.pb.h"

namespace orrery::assets {

// All names are the file's own, and each parent comes before its children.
struct RobotParts {
  std::vector<v1::Body> bodies;
  std::vector<v1::Joint> joints;
  v1::Articulation articulation;  // It has no coordinates if nothing moves.
  std::vector<v1::Tendon> tendons;
  std::vector<v1::ContactRule> contact_rules;
  std::vector<v1::Sensor> sensors;

  // The scene takes each of these unless it has its own.
  std::optional<double> dt;
  std::vector<double> gravity;
  std::optional<v1::Ground> ground;
  std::optional<v1::Medium> medium;

  std::vector<std::string> warnings;  // Those that bear on the physics.
  std::vector<std::string> cosmetic;  // Short names of what is left out and changes no motion.
};

inline bool HasVisuals(const v1::Robot& robot) { return !robot.has_visuals() || robot.visuals(); }

// Merges the settings whose patterns match a name.
v1::Robot::JointSettings SettingsOfJoint(const v1::Robot& robot, const std::string& name);
v1::Robot::LinkSettings SettingsOfLink(const v1::Robot& robot, const std::string& name);

// The same for links that make one body: a pattern applies if it matches any of them.
v1::Robot::LinkSettings SettingsOfLinks(const v1::Robot& robot, const std::vector<std::string>& names);

// Throws a Failure for a value that is out of range, or for a pattern that matches none of the file's hinges
// and sliders, or of its links.
void CheckSettings(const v1::Robot& robot, const std::vector<std::string>& joints,
                   const std::vector<std::string>& links);

// Applies the settings to a hinge or a slider. `max_effort` is the file's limit, or 0 if it has none.
void ApplySettings(const v1::Robot::JointSettings& settings, double max_effort, v1::Joint& joint);

}  // namespace orrery::assets
