// A scene's robots as trees of links in generalised coordinates. Bodies that are welded together make one
// link.
//
// A link's frame is at its joint. A hinge turns it about its z axis, and a slider moves it along that axis. A
// link that is free or on a ball has the axes in which its first body was given, and its angular velocity is
// in those axes. A parent comes before its children.
#pragma once

#include <optional>

#include "server/physics/rigid/rigid_solver.h"

namespace orrery::rigid {

using articulation::DegreesOfFreedom;
using articulation::JointType;

constexpr int PositionsOf(JointType type) {
  return DegreesOfFreedom(type) + (type >= JointType::kBall ? 1 : 0);
}

// A hinge, a slider or a ball; or a body that is the root of a free tree.
struct Coordinate {
  bool is_free = false;
  uint32_t id = 0;
};

struct Skeleton {
  struct Link {
    uint32_t parent = kNone;
    uint32_t base = kNone;  // For a root, the id of the body that carries it. kNone stands for the world.
    JointType type = JointType::kFree;
    uint32_t first_position = 0, first_dof = 0;
    uint32_t last_dof = kNone;  // Its own last degree of freedom, or that of the nearest link above it.
    uint32_t member = 0;        // The body that its joint holds.
    uint32_t origin = 0;        // The first link of its tree that is no massless frame.
    Pose rest;                  // At a coordinate of 0, in the frame of its parent or its base.
    Pose base_pose;             // At the start.
  };

  // A body. Each comes after the one that it hangs on.
  struct Member {
    uint32_t body = 0, link = 0, parent = kNone;
    uint32_t joint = kNone;  // The id of the joint that holds it, unless it is free.
    bool is_forward = true;  // Whether it is that joint's `body`, and not its `base`.
    Pose pose, given_pose;   // In its link: its principal frame, and the frame in which it was given.
    Vec3 anchor;             // Of its joint, in its link.
    Vec3 moments;            // For unit mass, m^2.
  };

  // A degree of freedom. Its row of the mass matrix has an entry for each one above it, from the root down,
  // and then its own.
  struct Dof {
    uint32_t link = 0, first_entry = 0, depth = 0;
    bool turns = false;
  };

  std::span<const uint32_t> ChainOf(uint32_t dof) const {
    return std::span(entries).subspan(dofs[dof].first_entry, dofs[dof].depth + 1);
  }
  uint32_t MemberOf(uint32_t body) const { return body < body_members.size() ? body_members[body] : kNone; }
  uint32_t MemberAt(uint32_t joint) const {
    return joint < joint_members.size() ? joint_members[joint] : kNone;
  }
  const Link& LinkOf(const Coordinate& coordinate) const {
    return links[members[coordinate.is_free ? MemberOf(coordinate.id) : MemberAt(coordinate.id)].link];
  }

  std::vector<Link> links;
  std::vector<Member> members;
  std::vector<Dof> dofs;
  std::vector<uint32_t> entries;  // The column of each. It is empty for more than kMostDenseDofs.
  std::vector<uint32_t> body_members, joint_members;  // By id.
  std::vector<double> start;                          // The positions at the start.
  bool is_whole = false;                              // Whether it has every dynamic body and every joint.
};

// The mass matrix and the derivatives exist for up to so many degrees of freedom.
inline constexpr size_t kMostDenseDofs = 256;

// The lanes take scenes with up to so many degrees of freedom, and bodies.
inline constexpr size_t kMostLaneDofs = 64, kMostLaneBodies = 160;

// The coordinates of all that `taken` leaves out: first the free roots, and then the joints that close no
// loop.
std::vector<Coordinate> OtherCoordinates(const RigidDef& def, std::span<const Coordinate> taken);

// The place of the first coordinate that keeps them from forming trees, and the cause.
std::optional<std::pair<size_t, const char*>> FaultOf(const RigidDef& def,
                                                      std::span<const Coordinate> coordinates);

// The coordinates must have no fault. It takes in all that hangs on them, and in a small scene, the other
// bodies too.
Skeleton MakeSkeleton(const RigidDef& def, std::vector<Coordinate> coordinates);

}  // namespace orrery::rigid
