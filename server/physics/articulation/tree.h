// Trees of rigid links in joint coordinates (Featherstone 2008, Rigid Body Dynamics Algorithms). A joint in a
// tree cannot open, since the links' poses follow from the coordinates.
//
// A link's frame is at its centre of mass, along its principal axes. A parent comes before its children, so
// several trees can follow each other in one list, which is a forest. A lone body is a tree of one link.
#pragma once

#include <cstdint>
#include <span>

#include "server/physics/math/rotation.h"
#include "server/physics/math/spatial.h"

namespace orrery::articulation {

// Only a root can be free.
enum class JointType : uint8_t { kWeld, kHinge, kSlider, kBall, kFree };

constexpr int DegreesOfFreedom(JointType type) {
  constexpr std::array kCounts = {0, 1, 1, 3, 6};
  return kCounts[static_cast<size_t>(type)];
}

// A link, with the joint that holds it to its parent. A root that is not free has the base as its parent.
struct Link {
  bool is_root() const { return parent_offset == 0; }

  uint32_t parent_offset = 0;  // How many places before it the parent is.
  JointType type = JointType::kFree;
  double mass = 0;      // kg
  Vec3 moments;         // The principal moments of inertia, kg m^2.
  Vec3 parent_anchor;   // The joint's place in the parent's frame at a coordinate of 0, m.
  Vec3 anchor;          // The joint's place in its own frame, m.
  Quat rest_rotation;   // Its rotation in the parent's frame at a coordinate of 0.
  Vec3 axis;            // The unit axis of a hinge or a slider, in its own frame.
  double armature = 0;  // An inertia that only the joint's own speed has, kg m^2 or kg.
};

struct LinkState {
  Pose pose;
  Twist twist;
  double coordinate = 0;  // Of a hinge or a slider, rad or m.
  Vec3 speed;     // Its x is that coordinate's rate. Of a ball, it is the spin relative to the parent.
  Quat relative;  // Unless it is a ball or free, its rotation in the parent's frame.
};

// A body that carries a tree, and keeps its twist whatever the tree does.
struct Base {
  Pose pose;
  Twist twist;
};

// The momentum and the angular momentum of a link that has this twist.
inline Impulse MomentumOf(const Link& link, const Quat& rotation, const Twist& twist) {
  return {link.mass * twist.velocity, rotation * Times(link.moments, rotation.Inverse() * twist.spin)};
}

// Set one link's pose from its parent's, and its twist from its parent's motion, as below.
void FindPose(const Link& link, const Pose& parent, LinkState& state);
void FindTwist(const Link& link, const Base& parent, LinkState& state);

// Forward kinematics. It takes the coordinates of hinges and sliders, the rotations of links on balls, and
// the pose of a free root, and sets all poses.
void FindPoses(std::span<const Link> links, const Base& base, std::span<LinkState> states);

// Takes the poses, the joints' speeds and the twist of a free root, and sets all twists.
void FindTwists(std::span<const Link> links, const Base& base, std::span<LinkState> states);

}  // namespace orrery::articulation
