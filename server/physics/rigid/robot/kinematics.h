// Between generalised coordinates and the motions of bodies, for one robot at a time.
#pragma once

#include "server/physics/rigid/robot/skeleton.h"

namespace orrery::rigid {

// A frame that moves. Its velocity and its acceleration are those of its origin.
struct MovingFrame {
  // The frame that has this pose in it, and moves with it.
  MovingFrame At(const Pose& own) const {
    const Vec3 arm = pose.rotation * own.position, sweep = Cross(twist.spin, arm);
    return {{pose.position + arm, pose.rotation * own.rotation},
            {twist.velocity + sweep, twist.spin},
            {acceleration.At(arm) + Cross(twist.spin, sweep), acceleration.spin}};
  }

  Pose pose;
  Twist twist, acceleration;
};

struct Coordinates {
  std::vector<double> positions, velocities;
};

using LinkFrames = std::vector<MovingFrame>;

inline Vec3 VectorAt(std::span<const double> numbers, size_t first) {
  return {numbers[first], numbers[first + 1], numbers[first + 2]};
}
inline Quat QuatAt(std::span<const double> numbers, size_t first) {
  return {numbers[first], VectorAt(numbers, first + 1)};
}
inline void Put(const Vec3& vector, std::span<double> numbers, size_t first) {
  for (int axis = 0; axis < 3; ++axis) numbers[first + axis] = vector[axis];
}
inline void Put(const Quat& rotation, std::span<double> numbers, size_t first) {
  numbers[first] = rotation.w;
  Put(rotation.v, numbers, first + 1);
}

// The motion of a root's base: that which `bodies` has for it, or if that is null, its pose at the start.
MovingFrame BaseOf(const Skeleton::Link& link, const RigidSolver* bodies);

// Forward kinematics. `accelerations` may be empty, and then stands for zeros.
void FindLinkFrames(const Skeleton& skeleton, const Coordinates& state, std::span<const double> accelerations,
                    const RigidSolver* bodies, LinkFrames& frames);

// Where a member's joint is. On a slider, that is the anchor in the joint's `body`.
Vec3 AnchorOf(const Skeleton& skeleton, const LinkFrames& frames, const Skeleton::Member& member);

// Links whose bodies have been removed are read as they were at the start.
Coordinates ReadCoordinates(const Skeleton& skeleton, const RigidSolver& bodies);

// The twist that a unit speed of a degree of freedom gives a point that it moves.
Twist TwistOfDof(const Skeleton& skeleton, const LinkFrames& frames, uint32_t dof, const Vec3& point);

// Moves the positions by `amount` along one degree of freedom.
void Displace(const Skeleton& skeleton, uint32_t dof, double amount, std::span<double> positions);

// The displacement from some positions to others, with an entry for each degree of freedom.
std::vector<double> Displacement(const Skeleton& skeleton, std::span<const double> from,
                                 std::span<const double> to);

}  // namespace orrery::rigid
