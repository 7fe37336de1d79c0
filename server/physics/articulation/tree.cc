#include "server/physics/articulation/tree.h"

#include "server/physics/math/quick_turn.h"
#include "server/physics/parallel/yield.h"

namespace orrery::articulation {

void FindPose(const Link& link, const Pose& parent, LinkState& state) {
  if (link.type == JointType::kFree) return;
  if (link.type != JointType::kBall) {
    state.relative = link.rest_rotation;
    if (link.type == JointType::kHinge)
      state.relative = state.relative * QuickTurn(state.coordinate * link.axis);
    state.pose.rotation = (parent.rotation * state.relative).Normalized();
  }
  const Vec3 center =
      link.type == JointType::kSlider ? state.coordinate * link.axis - link.anchor : -link.anchor;
  state.pose.position =
      parent.position + (parent.rotation * link.parent_anchor + state.pose.rotation * center);
}

void FindTwist(const Link& link, const Base& parent, LinkState& state) {
  if (link.type == JointType::kFree) return;
  state.twist = {parent.twist.At(state.pose.position - parent.pose.position), parent.twist.spin};
  if (link.type == JointType::kWeld) return;
  const Vec3 own =
      link.type == JointType::kBall ? state.speed : state.speed.x * (state.pose.rotation * link.axis);
  if (link.type == JointType::kSlider) {
    state.twist.velocity += own;
  } else {
    state.twist = state.twist + Twist{Cross(state.pose.rotation * link.anchor, own), own};
  }
}

void FindPoses(std::span<const Link> links, const Base& base, std::span<LinkState> states) {
  for (size_t i = 0; i < links.size(); ++i) {
    YieldPoint(60);
    FindPose(links[i], links[i].is_root() ? base.pose : states[i - links[i].parent_offset].pose, states[i]);
  }
}

void FindTwists(std::span<const Link> links, const Base& base, std::span<LinkState> states) {
  for (size_t i = 0; i < links.size(); ++i) {
    YieldPoint(30);
    const LinkState& parent = states[i - links[i].parent_offset];
    FindTwist(links[i], links[i].is_root() ? base : Base{parent.pose, parent.twist}, states[i]);
  }
}

}  // namespace orrery::articulation
