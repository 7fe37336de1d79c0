#include "server/physics/rigid/robot/kinematics.h"

#include "server/physics/parallel/yield.h"

namespace orrery::rigid {
namespace {

// The place of the quaternion among a link's positions, and of the spin among its velocities.
uint32_t TurnOffset(const Skeleton::Link& link) { return link.type == JointType::kFree ? 3 : 0; }

std::optional<MovingFrame> FrameOfLink(const Skeleton& skeleton, const Skeleton::Link& link,
                                       const RigidSolver& bodies) {
  const Skeleton::Member& member = skeleton.members[link.member];
  const Body* const body = bodies.FindBody(member.body);
  if (body == nullptr) return std::nullopt;
  return MovingFrame{body->pose, {body->velocity, body->spin}}.At(member.pose.Inverse());
}

}  // namespace

MovingFrame BaseOf(const Skeleton::Link& link, const RigidSolver* bodies) {
  const Body* const body = bodies != nullptr && link.base != kNone ? bodies->FindBody(link.base) : nullptr;
  return body != nullptr ? MovingFrame{body->pose, {body->velocity, body->spin}}
                         : MovingFrame{link.base_pose};
}

void FindLinkFrames(const Skeleton& skeleton, const Coordinates& state, std::span<const double> accelerations,
                    const RigidSolver* bodies, LinkFrames& frames) {
  const std::span<const double> q = state.positions, v = state.velocities;
  YieldPoint(60 * skeleton.links.size());
  frames.clear();
  frames.reserve(skeleton.links.size());
  for (const Skeleton::Link& link : skeleton.links) {
    const uint32_t at = link.first_position, dof = link.first_dof;
    Pose own = link.rest;
    if (link.type == JointType::kSlider) own = own * Pose{{0, 0, q[at]}};
    if (link.type == JointType::kHinge) own.rotation = own.rotation * QuickTurn({0, 0, q[at]});
    if (link.type == JointType::kBall) own.rotation = own.rotation * QuatAt(q, at);
    if (link.type == JointType::kFree) own = {VectorAt(q, at), QuatAt(q, at + 3)};
    MovingFrame frame = (link.parent != kNone ? frames[link.parent] : BaseOf(link, bodies)).At(own);

    const auto along_joint = [&](std::span<const double> rates) -> Twist {
      if (rates.empty() || link.type == JointType::kWeld) return {};
      if (link.type == JointType::kFree)
        return {VectorAt(rates, dof), frame.pose.rotation * VectorAt(rates, dof + 3)};
      const Vec3 rate = frame.pose.rotation *
                        (link.type == JointType::kBall ? VectorAt(rates, dof) : Vec3{0, 0, rates[dof]});
      return link.type == JointType::kSlider ? Twist{rate, {}} : Twist{{}, rate};
    };
    const Twist twist = along_joint(v);
    const Twist coriolis = {2 * Cross(frame.twist.spin, twist.velocity), Cross(frame.twist.spin, twist.spin)};
    frame.acceleration = frame.acceleration + coriolis + along_joint(accelerations);
    frame.twist = frame.twist + twist;
    frames.push_back(frame);
  }
}

Vec3 AnchorOf(const Skeleton& skeleton, const LinkFrames& frames, const Skeleton::Member& member) {
  const Skeleton::Link& link = skeleton.links[member.link];
  if (member.is_forward || link.type != JointType::kSlider || &skeleton.members[link.member] != &member)
    return frames[member.link].pose * member.anchor;
  return (link.parent != kNone ? frames[link.parent].pose : link.base_pose) * link.rest *
         Vec3{0, 0, skeleton.start[link.first_position]};
}

Coordinates ReadCoordinates(const Skeleton& skeleton, const RigidSolver& bodies) {
  Coordinates state{skeleton.start, std::vector<double>(skeleton.dofs.size())};
  for (const Skeleton::Link& link : skeleton.links) {
    YieldPoint(200);
    const uint32_t at = link.first_position, dof = link.first_dof;
    if (DegreesOfFreedom(link.type) == 1) {
      const Joint* const joint = bodies.FindJoint(skeleton.members[link.member].joint);
      if (joint == nullptr) continue;
      const JointState own = StateOf(bodies.model(), *joint);
      state.positions[at] = own.coordinate;
      state.velocities[dof] = own.speed;
    }
    if (link.type < JointType::kBall) continue;
    const std::optional<MovingFrame> frame = FrameOfLink(skeleton, link, bodies),
                                     parent = link.parent != kNone
                                                  ? FrameOfLink(skeleton, skeleton.links[link.parent], bodies)
                                                  : BaseOf(link, &bodies);
    if (!frame || !parent) continue;
    const Quat& rotation = frame->pose.rotation;
    Put(((parent->pose.rotation * link.rest.rotation).Inverse() * rotation).Normalized(), state.positions,
        at + TurnOffset(link));
    Put(rotation.Inverse() * (frame->twist.spin - parent->twist.spin), state.velocities,
        dof + TurnOffset(link));
    if (link.type != JointType::kFree) continue;
    Put(frame->pose.position, state.positions, at);
    Put(frame->twist.velocity, state.velocities, dof);
  }
  return state;
}

Twist TwistOfDof(const Skeleton& skeleton, const LinkFrames& frames, uint32_t dof, const Vec3& point) {
  const Skeleton::Link& link = skeleton.links[skeleton.dofs[dof].link];
  const Pose& pose = frames[skeleton.dofs[dof].link].pose;
  const int index = DegreesOfFreedom(link.type) == 1 ? 2 : static_cast<int>(dof - link.first_dof) % 3;
  const Vec3 axis = pose.rotation * Mat3()[index];
  if (skeleton.dofs[dof].turns) return {Cross(axis, point - pose.position), axis};
  return {link.type == JointType::kFree ? Mat3()[index] : axis, {}};
}

void Displace(const Skeleton& skeleton, uint32_t dof, double amount, std::span<double> positions) {
  const Skeleton::Link& link = skeleton.links[skeleton.dofs[dof].link];
  const uint32_t index = dof - link.first_dof, at = link.first_position + TurnOffset(link);
  if (link.type >= JointType::kBall && skeleton.dofs[dof].turns) {
    Put(QuatAt(positions, at) * QuickTurn(amount * Mat3()[static_cast<int>(index % 3)]), positions, at);
  } else {
    positions[link.first_position + index] += amount;
  }
}

std::vector<double> Displacement(const Skeleton& skeleton, std::span<const double> from,
                                 std::span<const double> to) {
  std::vector<double> change(skeleton.dofs.size());
  for (const Skeleton::Link& link : skeleton.links) {
    const uint32_t at = link.first_position, turn = TurnOffset(link);
    const uint32_t plain = DegreesOfFreedom(link.type) == 1 ? 1 : turn;
    for (uint32_t i = 0; i < plain; ++i) change[link.first_dof + i] = to[at + i] - from[at + i];
    if (link.type >= JointType::kBall)
      Put((QuatAt(from, at + turn).Inverse() * QuatAt(to, at + turn)).AsTurn(), change,
          link.first_dof + turn);
  }
  return change;
}

}  // namespace orrery::rigid
