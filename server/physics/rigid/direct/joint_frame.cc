#include "server/physics/rigid/direct/joint_frame.h"

#include <numbers>

namespace orrery::rigid {

JointFrame::JointFrame(const Joint& joint, const Pose& a, const Pose& b, double coordinate) {
  const Pose from = a * joint.frame_a, to = b * joint.frame_b;
  const Vec3 gap = to.position - from.position;
  point = to.position;
  if (IsDistance(joint.kind)) {
    const double length = Norm(gap);
    directions[0] = {length > 0 ? gap / length : Vec3(),
                     joint.kind == JointKind::kRod ? length - joint.length : length, true};
    return;
  }

  const Mat3 axes = from.rotation.Matrix();
  for (int i = 0; i < 3; ++i) directions[i] = {axes[i], Dot(gap, axes[i]), true};
  if (joint.kind == JointKind::kBall) return;
  Quat turn = from.rotation.Inverse() * to.rotation;
  if (turn.w < 0) turn = {-turn.w, -turn.v};
  if (joint.kind == JointKind::kSlider || joint.kind == JointKind::kWeld) {
    const int first = joint.kind == JointKind::kSlider ? 2 : 3;
    if (joint.kind == JointKind::kSlider) directions[5] = directions[2];
    for (int i = 0; i < 3; ++i) directions[first + i] = {axes[i], 2 * turn.v[i]};
    return;
  }

  // The tilt is Z x the other Z.
  const Vec3& v = turn.v;
  const Vec3 tilt = {2 * (v.x * turn.w - v.y * v.z), 2 * (v.y * turn.w + v.x * v.z), 0};
  const double twist = 2 * math::Atan2(v.z, turn.w);
  if (joint.kind == JointKind::kHinge) {
    directions[3] = {axes[0], tilt.x};
    directions[4] = {axes[1], tilt.y};
    directions[5] = {axes[2], coordinate + std::remainder(twist - coordinate, 2 * std::numbers::pi)};
    return;
  }

  // The gradient of the twist leans towards the other Z.
  const double upright = v.z * v.z + turn.w * turn.w,
               swing = 2 * math::Atan2(std::sqrt(v.x * v.x + v.y * v.y), std::sqrt(upright));
  const Vec3 way = Square(tilt) > 0 ? Unit(tilt) : Vec3();
  directions[3] = {axes[2] + 0.5 / std::max(upright, 0.005) * (tilt.y * axes[0] - tilt.x * axes[1]), twist};
  directions[4] = {axes[0], swing * way.x};
  directions[5] = {axes[1], swing * way.y};
  directions[6] = {axes * way, swing};
  directions[kBallAxis] = {axes[2]};
}

}  // namespace orrery::rigid
