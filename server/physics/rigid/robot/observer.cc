#include "server/physics/rigid/robot/observer.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/drag.h"

namespace orrery::rigid {
namespace {

// A load about a point, as one about a point that is `arm` before it.
Impulse Carried(const Impulse& load, const Vec3& arm) {
  return {load.linear, load.angular + Cross(arm, load.linear)};
}

AxisReading ReadingOf(const JointState& state, const Joint& joint) {
  constexpr size_t kMotorForce = 2;
  const Motor& motor = joint.motor;
  const double drive =
      motor.stiffness * (motor.target - state.coordinate) + motor.damping * (motor.speed - state.speed);
  return {state.coordinate, state.speed,
          motor.held_effort + (motor.is_actuator != 0 ? std::clamp(drive, -motor.force, motor.force)
                                                      : joint.drives[0].forces[kMotorForce])};
}

}  // namespace

const LinkFrames& Observer::frames() const {
  if (frames_->empty())
    FindLinkFrames(model_.robots->skeleton, state_->coordinates, state_->accelerations, nullptr, *frames_);
  return *frames_;
}

std::optional<MovingFrame> Observer::PrincipalFrame(uint32_t id) const {
  const Robots& robots = *model_.robots;
  if (const uint32_t member = robots.skeleton.MemberOf(id); state_ != nullptr && member != kNone)
    return frames()[robots.skeleton.members[member].link].At(robots.skeleton.members[member].pose);
  const Body* const body = bodies_.FindBody(id);
  if (body == nullptr) return std::nullopt;
  const auto imu = std::ranges::lower_bound(robots.imu_bodies, id);
  const bool has_imu = state_ == nullptr && imu != robots.imu_bodies.end() && *imu == id;
  return MovingFrame{body->pose,
                     {body->velocity, body->spin},
                     has_imu ? accelerations_[imu - robots.imu_bodies.begin()] : Twist()};
}

std::optional<MovingFrame> Observer::GivenFrame(uint32_t id) const {
  const std::optional<MovingFrame> frame = PrincipalFrame(id);
  return frame ? std::optional(frame->At(model_.def->bodies[id].shape->frame.Inverse())) : std::nullopt;
}

Body Observer::LaneBody(uint32_t id) const {
  const Skeleton& skeleton = model_.robots->skeleton;
  const std::vector<Body>& all = bodies_.model().bodies;
  Body body = all[all.size() - model_.def->bodies.size() + id];
  if (!body.is_dynamic()) return body;
  const Skeleton::Member& member = skeleton.members[skeleton.MemberOf(id)];
  const MovingFrame frame = frames()[member.link].At(member.pose);
  std::tie(body.pose, body.velocity, body.spin) =
      std::tie(frame.pose, frame.twist.velocity, frame.twist.spin);
  const double mass = parameters_->properties.bodies[id].mass;
  if (mass == body.mass) return body;
  body.inverse_inertia = body.mass / mass * body.inverse_inertia;
  body.mass = mass;
  body.inverse_mass = 1 / mass;
  return body;
}

std::vector<Vec3> Observer::LaneContactForces() const {
  const LaneModel& lanes = *model_.lanes;
  std::vector<Vec3> forces(model_.def->bodies.size());
  for (const Touch& touch : state_->mean_touches) {
    const LaneModel::Pair& pair = lanes.pairs[touch.pair];
    if (const uint32_t body = lanes.pieces[pair.a].body; body != kNone) forces[body] -= touch.force;
    forces[lanes.pieces[pair.b].body] += touch.force;
  }
  return forces;
}

// The general solver has one friction for all points of a pair, and it is shared out by load.
void Observer::ForContacts(absl::FunctionRef<void(const ContactLoad&)> visit) const {
  if (state_ != nullptr) {
    const LaneModel& lanes = *model_.lanes;
    for (const Touch& touch : state_->touches) {
      const LaneModel::Pair& pair = lanes.pairs[touch.pair];
      visit(
          {lanes.pieces[pair.a].body, lanes.pieces[pair.b].body, touch.position, touch.normal, touch.force});
    }
    return;
  }
  const Model& model = bodies_.model();
  for (size_t i = 0; i < model.pairs.size(); ++i) {
    YieldPoint(10);
    const Pair& pair = model.pairs[i];
    if (pair.points == 0) continue;
    const Contact& contact = model.contacts[i];
    const Body &a = model.bodies[pair.body_a], &b = model.bodies[pair.body_b];
    const Vec3 normal = contact.normal.xyz();
    const double load = double{contact.forces.x} + contact.forces.y + contact.forces.z + contact.forces.w;
    for (size_t point = 0; point < pair.points; ++point) {
      const double force = Lane(contact.forces, point), share = force / load;
      if (!(force > 0)) continue;
      visit({a.id, b.id, b.pose.position + contact.arm_b[point].xyz(), normal,
             force * normal + share * contact.grip.xyz(),
             share * (contact.grip.w * normal + contact.roll.xyz())});
    }
  }
}

// The recursive Newton-Euler algorithm, body by body.
std::vector<Impulse> Observer::LaneJointLoads() const {
  const Skeleton& skeleton = model_.robots->skeleton;
  std::vector<Impulse> loads(skeleton.members.size());
  std::vector<Vec3> centers(loads.size());
  for (size_t i = 0; i < loads.size(); ++i) {
    const Skeleton::Member& member = skeleton.members[i];
    const Body body = LaneBody(member.body);
    const Twist acceleration = frames()[member.link].At(member.pose).acceleration;
    const Quat& rotation = body.pose.rotation;
    const Vec3 torque = rotation * Times(body.mass * member.moments, rotation.Inverse() * acceleration.spin);
    centers[i] = body.pose.position;
    loads[i] = {body.mass * (acceleration.velocity - gravity()),
                torque + Cross(body.spin, body.AngularMomentum())};
    loads[i] += -1 * DragOn(bodies_.model().medium, body);
    if (!state_->last_pushes.empty()) loads[i] += -1 * state_->last_pushes[member.body];
  }
  ForContacts([&](const ContactLoad& contact) {
    for (const auto& [id, sign] : {std::pair(contact.a, 1.0), {contact.b, -1.0}}) {
      if (const uint32_t i = skeleton.MemberOf(id); i != kNone)
        loads[i] += sign * Impulse::At(contact.position - centers[i], contact.force);
    }
  });
  for (size_t i = loads.size(); i-- > 0;) {
    const Skeleton::Member& member = skeleton.members[i];
    if (member.parent != kNone)
      loads[member.parent] += Carried(loads[i], centers[i] - centers[member.parent]);
    loads[i] =
        (member.is_forward ? 1 : -1) * Carried(loads[i], centers[i] - AnchorOf(skeleton, frames(), member));
  }
  return loads;
}

std::optional<Impulse> Observer::JointLoad(uint32_t id, const Vec3& point) const {
  if (state_ != nullptr) {
    const Skeleton& skeleton = model_.robots->skeleton;
    const uint32_t member = skeleton.MemberAt(id);
    if (state_->progress.substeps == 0) return Impulse();
    return Carried(LaneJointLoads()[member], AnchorOf(skeleton, frames(), skeleton.members[member]) - point);
  }
  const Joint* const joint = bodies_.FindJoint(id);
  if (joint == nullptr) return std::nullopt;
  return Carried({joint->force, joint->torque},
                 bodies_.model().bodies[joint->b].pose * joint->frame_b.position - point);
}

AxisReading Observer::ReadLaneAxis(uint32_t index) const {
  const LaneModel::Axis& axis = model_.lanes->axes[index];
  AxisReading reading{};
  for (const LaneModel::Term& term : axis.terms) {
    reading.position += term.coefficient * state_->coordinates.positions[term.position];
    reading.speed += term.coefficient * state_->coordinates.velocities[term.dof];
  }
  const AxisGains<double>& gains = parameters_->gains[index];
  const AxisInput<double>& input = state_->inputs[index];
  const double drive = gains.actuator_stiffness * (input.target - reading.position) +
                       gains.actuator_damping * (input.speed - reading.speed);
  reading.effort = input.held_effort + std::clamp(drive, -axis.max_effort, axis.max_effort);
  return reading;
}

std::optional<AxisReading> Observer::ReadJoint(uint32_t id) const {
  if (state_ != nullptr) return ReadLaneAxis(model_.robots->skeleton.LinkOf({false, id}).first_dof);
  const Joint* const joint = bodies_.FindJoint(id);
  return joint != nullptr ? std::optional(ReadingOf(StateOf(bodies_.model(), *joint), *joint)) : std::nullopt;
}

std::optional<AxisReading> Observer::ReadTendon(uint32_t index) const {
  if (state_ != nullptr)
    return ReadLaneAxis(static_cast<uint32_t>(model_.robots->skeleton.dofs.size()) + index);
  const Tendon& tendon = bodies_.model().tendons[index];
  const std::optional<JointState> state = StateOf(bodies_.model(), tendon);
  return state ? std::optional(ReadingOf(*state, tendon.axis)) : std::nullopt;
}

double Observer::TendonEffortOn(uint32_t joint_id) const {
  const std::vector<Tendon>& tendons = model_.def->tendons;
  double sum = 0;
  for (uint32_t i = 0; i < tendons.size(); ++i) {
    YieldPoint(5 * tendons[i].terms.size());
    for (const auto& [joint, coefficient] : tendons[i].terms) {
      if (joint == joint_id) sum += coefficient * ReadTendon(i).value_or(AxisReading()).effort;
    }
  }
  return sum;
}

Twist AccelerationOf(const RigidSolver& bodies, const Observer& observer, const Body& body,
                     const Impulse& push) {
  if (body.sleeping_island != kNone) return {};
  const Model& model = bodies.model();
  const Vec3& center = body.pose.position;
  Impulse sum = push;
  sum += DragOn(model.medium, body);
  if (const auto load = bodies.loads().find(body.id); load != bodies.loads().end()) sum += load->second;
  observer.ForContacts([&](const ContactLoad& contact) {
    if (contact.a == body.id || contact.b == body.id)
      sum += (contact.b == body.id ? 1 : -1) *
             Carried({contact.force, contact.torque}, contact.position - center);
  });
  for (const Joint& joint : model.joints) {
    YieldPoint(10);
    const Body &a = model.bodies[joint.a], &b = model.bodies[joint.b];
    if (&a == &body || &b == &body)
      sum += (&b == &body ? 1 : -1) *
             Carried({joint.force, joint.torque}, b.pose * joint.frame_b.position - center);
  }
  return {model.gravity + body.inverse_mass * sum.linear,
          body.SpinFrom(sum.angular - Cross(body.spin, body.AngularMomentum()))};
}

}  // namespace orrery::rigid
