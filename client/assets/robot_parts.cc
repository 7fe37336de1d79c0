#include "client/assets/robot_parts.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/assets/files.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

bool Matches(const std::string& pattern, const std::string& name) {
  const std::string only_stars = absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"[", "\\["}, {"?", "\\?"}});
  return fnmatch(only_stars.c_str(), name.c_str(), 0) == 0;
}

bool MatchesAny(const std::string& pattern, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return Matches(pattern, name); });
}

// The patterns in the order in which they apply.
template <typename Settings>
std::vector<std::string> PatternsOf(const google::protobuf::Map<std::string, Settings>& all) {
  std::vector<std::string> patterns;
  for (const auto& [pattern, settings] : all) patterns.push_back(pattern);
  std::ranges::sort(patterns, {}, [](const std::string& pattern) {
    return std::tuple(pattern.find('*') == std::string::npos, pattern.size(), pattern);
  });
  return patterns;
}

template <typename Settings>
Settings Merged(const google::protobuf::Map<std::string, Settings>& all,
                const std::vector<std::string>& names) {
  Settings merged;
  for (const std::string& pattern : PatternsOf(all)) {
    if (MatchesAny(pattern, names)) merged.MergeFrom(all.at(pattern));
  }
  return merged;
}

void CheckPattern(const std::string& pattern, const std::vector<std::string>& names, const char* kind,
                  const char* field) {
  if (!MatchesAny(pattern, names))
    throw Failure(absl::StrCat("no ", kind, " is called ", Quote(pattern), ".", DidYouMean(pattern, names)),
                  field);
}

void CheckRange(const std::string& field, double value, double low, double high) {
  if (!(value >= low && value <= high))
    throw Failure(absl::StrCat("must be from ", low, " to ", high, ", not ", value), field);
}

}  // namespace

v1::Robot::JointSettings SettingsOfJoint(const v1::Robot& robot, const std::string& name) {
  return Merged(robot.joints(), {name});
}

v1::Robot::LinkSettings SettingsOfLink(const v1::Robot& robot, const std::string& name) {
  return Merged(robot.links(), {name});
}

v1::Robot::LinkSettings SettingsOfLinks(const v1::Robot& robot, const std::vector<std::string>& names) {
  return Merged(robot.links(), names);
}

void CheckSettings(const v1::Robot& robot, const std::vector<std::string>& joints,
                   const std::vector<std::string>& links) {
  for (const std::string& pattern : PatternsOf(robot.joints())) {
    CheckPattern(pattern, joints, "hinge or slider", "joints");
    const v1::Robot::JointSettings& own = robot.joints().at(pattern);
    for (const auto& [field, value] : {std::pair{"armature", own.armature()},
                                       {"stiffness", own.stiffness()},
                                       {"damping", own.damping()},
                                       {"friction", own.friction()},
                                       {"actuator.stiffness", own.actuator().stiffness()},
                                       {"actuator.damping", own.actuator().damping()},
                                       {"actuator.max_effort", own.actuator().max_effort()}})
      CheckRange(absl::StrCat("joints.", pattern, ".", field), value, 0, 1e18);
  }
  for (const std::string& pattern : PatternsOf(robot.links())) {
    CheckPattern(pattern, links, "link", "links");
    const v1::Robot::LinkSettings& own = robot.links().at(pattern);
    if (own.has_mass()) CheckRange(absl::StrCat("links.", pattern, ".mass"), own.mass(), 1e-12, 1e15);
    CheckRange(absl::StrCat("links.", pattern, ".friction"), own.friction(), 0, 100);
  }
}

void ApplySettings(const v1::Robot::JointSettings& settings, double max_effort, v1::Joint& joint) {
  const auto apply = [&](auto& kind) {
    if (settings.has_armature()) kind.set_armature(settings.armature());
    if (settings.has_stiffness()) kind.set_stiffness(settings.stiffness());
    if (settings.has_damping()) kind.set_damping(settings.damping());
    if (settings.has_friction()) kind.set_friction(settings.friction());
    // A joint that mimics another is driven through that one.
    if (!settings.has_actuator() || kind.has_mimic()) return;
    kind.clear_motor();
    *kind.mutable_actuator() = settings.actuator();
    if (!settings.actuator().has_max_effort() && max_effort > 0)
      kind.mutable_actuator()->set_max_effort(std::min(max_effort, 1e18));
  };
  if (joint.has_hinge()) apply(*joint.mutable_hinge());
  if (joint.has_slider()) apply(*joint.mutable_slider());
}

}  // namespace orrery::assets
