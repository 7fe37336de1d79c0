#include "server/physics/rigid/readout.h"

#include <cstring>
#include <numbers>

#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/touching.h"
#include "server/physics/solver/motion_totals.h"

namespace orrery::rigid {
namespace {

using namespace body_array;  // NOLINT(google-build-using-namespace)

class Writer {
 public:
  explicit Writer(std::byte* to) : to_(to) {}

  std::byte* end() const { return to_; }

  template <typename... Values>
  void operator()(const Values&... values) {
    ((std::memcpy(to_, &values, sizeof(values)), to_ += sizeof(values)), ...);
  }

 private:
  std::byte* to_;
};

void WriteBody(size_t array, const Body& body, const Shape& shape, const Loads& loads, Writer& write) {
  if (array == kPosition) write((body.pose * shape.frame.Inverse()).position);
  if (array == kQuaternion) write(body.pose.rotation * shape.frame.rotation.Inverse());
  if (array == kVelocity) write(body.velocity);
  if (array == kAngularVelocity) write(body.spin);
  if (array == kId) write(body.id);
  if (array == kShape) write(body.shape);
  if (array == kCenter) write(body.pose.position);
  if (array == kMass) write(body.mass);
  if (array == kCouplingForce || array == kCouplingTorque) {
    const Impulse load = loads.contains(body.id) ? loads.at(body.id) : Impulse();
    write(array == kCouplingForce ? load.linear : load.angular);
  }
  if (array == kAsleep) write(uint32_t{body.sleeping_island != kNone});
  for (int axis = 0; axis < 3 && array == kInertia; ++axis)
    write(shape.frame.rotation *
          Times(body.mass * shape.moments, shape.frame.rotation.Inverse() * Mat3()[axis]));
}

void WriteJoint(size_t array, const Model& model, const Joint& joint, Writer& write) {
  if (array == kJointId) return write(joint.id);
  if (array == kJointForce || array == kJointTorque)
    return write(array == kJointForce ? joint.force : joint.torque);
  if (array == kJointPath) {
    const Body &a = model.bodies[joint.a], &b = model.bodies[joint.b];
    const Vec3 from = a.pose * joint.frame_a.position, to = b.pose * joint.frame_b.position;
    return write(a.is_dynamic() ? a.pose.position : from, from, to, b.is_dynamic() ? b.pose.position : to);
  }
  const JointState state = StateOf(model, joint);
  write(array == kJointPosition ? state.coordinate : array == kJointSpeed ? state.speed : state.error);
}

void WriteContact(size_t array, const ContactReport& contact, Writer& write) {
  if (array == kContactBodies) write(contact.bodies);
  if (array == kContactPosition) write(contact.position);
  if (array == kContactNormal) write(contact.normal.xyz());
  if (array == kContactImpulse) write(contact.impulse);
}

struct Sums {
  MotionTotals motion;
  double asleep = 0, joint_error = 0;

  void Add(const Sums& part) {
    motion.Add(part.motion);
    asleep += part.asleep;
    joint_error = std::max(joint_error, part.joint_error);
  }
};

void AddBody(const Body& body, const Vec3& gravity, Sums& sums) {
  if (!body.is_dynamic()) return;
  const Vec3 own = body.AngularMomentum();
  sums.motion.AddPoint(body.mass, body.pose.position, body.velocity);
  sums.motion.kinetic_energy += Dot(body.spin, own) / 2;
  sums.motion.angular_momentum += own;
  sums.motion.potential_energy -= body.mass * Dot(gravity, body.pose.position);
  sums.asleep += body.sleeping_island != kNone ? 1 : 0;
}

void AddJoint(const JointState& state, const Joint& joint, Sums& sums) {
  const Drive& drive = joint.drives[0];
  sums.motion.kinetic_energy += joint.armature / 2 * state.speed * state.speed;
  const double stretch = state.coordinate - drive.rest;
  sums.joint_error = std::max(sums.joint_error, state.error);
  sums.motion.potential_energy += drive.stiffness / 2 * stretch * stretch;
}

}  // namespace

std::byte* WriteBodyRow(size_t array, const Body& body, const Shape& shape, std::byte* out) {
  Writer write(out);
  WriteBody(array, body, shape, {}, write);
  return write.end();
}

JointState StateOf(const Model& model, const Joint& joint) {
  const Body &a = model.bodies[joint.a], &b = model.bodies[joint.b];
  const Pose from = a.pose * joint.frame_a, to = b.pose * joint.frame_b;
  const Vec3 gap = to.position - from.position, axis = from.rotation * Vec3{0, 0, 1};
  const double length = Norm(gap);
  const Vec3 parting =
      b.VelocityAt(to.position - b.pose.position) - a.VelocityAt(to.position - a.pose.position);
  if (joint.kind == JointKind::kSlider) return {Dot(gap, axis), Dot(parting, axis), Norm(Cross(gap, axis))};
  if (joint.kind == JointKind::kRod || joint.kind == JointKind::kTether) {
    const Drive& drive = joint.drives[0];
    return {length, length > 0 ? Dot(parting, gap) / length : 0,
            joint.kind == JointKind::kRod ? std::abs(length - joint.length)
                                          : std::max({drive.lower - length, length - drive.upper, 0.0})};
  }
  const Quat turn = from.rotation.Inverse() * to.rotation;
  const double near = joint.kind == JointKind::kHinge ? joint.coordinate : 0;
  return {near + std::remainder(2 * math::Atan2(turn.v.z, turn.w) - near, 2 * std::numbers::pi),
          Dot(b.spin - a.spin, axis), length};
}

std::optional<JointState> StateOf(const Model& model, const Tendon& tendon) {
  JointState sum;
  for (const auto& [id, coefficient] : tendon.terms) {
    const auto joint = std::ranges::lower_bound(model.joints, id, {}, &Joint::id);
    if (joint == model.joints.end() || joint->id != id) return std::nullopt;
    const JointState own = StateOf(model, *joint);
    sum.coordinate += coefficient * own.coordinate;
    sum.speed += coefficient * own.speed;
  }
  return sum;
}

GroupInfo Readout::Describe() const {
  constexpr auto kReal = ElementType::kFloat64, kWhole = ElementType::kUint32;
  const auto bodies = static_cast<int64_t>(Rows(kId)), joints = static_cast<int64_t>(Rows(kJointId));
  GroupInfo info{.name = "bodies",
                 .arrays = {{"position", kReal, {bodies, 3}, "m", true},
                            {"quaternion", kReal, {bodies, 4}, "", true},
                            {"velocity", kReal, {bodies, 3}, "m/s", true},
                            {"angular_velocity", kReal, {bodies, 3}, "rad/s", true},
                            {"id", kWhole, {bodies}, "", true},
                            {"shape", kWhole, {bodies}},
                            {"center_of_mass", kReal, {bodies, 3}, "m"},
                            {"mass", kReal, {bodies}, "kg"},
                            {"inertia", kReal, {bodies, 3, 3}, "kg m^2"},
                            {"asleep", kWhole, {bodies}},
                            {"coupling_force", kReal, {bodies, 3}, "N"},
                            {"coupling_torque", kReal, {bodies, 3}, "N m"},
                            {"contact_force", kReal, {bodies, 3}, "N"},
                            {"joint_id", kWhole, {joints}},
                            {"joint_position", kReal, {joints}},
                            {"joint_speed", kReal, {joints}},
                            {"joint_force", kReal, {joints, 3}, "N"},
                            {"joint_torque", kReal, {joints, 3}, "N m"},
                            {"joint_error", kReal, {joints}, "m"},
                            {"joint_path", kReal, {joints, 4, 3}, "m"},
                            {"contact_bodies", kWhole, {0, 2}, "", false, true},
                            {"contact_position", kReal, {0, 3}, "m", false, true},
                            {"contact_normal", kReal, {0, 3}, "", false, true},
                            {"contact_impulse", kReal, {0, 3}, "N s", false, true}},
                 .diagnostics = MotionDiagnostics()};
  info.diagnostics.insert(info.diagnostics.end(), {{"contacts", ""},
                                                   {"max_penetration", "m"},
                                                   {"max_joint_error", "m"},
                                                   {"asleep", ""},
                                                   {"substeps", ""}});
  return info;
}

void Readout::ForContacts(absl::FunctionRef<void(const ContactReport&)> visit) const {
  if (restored != nullptr) {
    for (const ContactReport& contact : *restored) {
      YieldPoint(30);
      visit(contact);
    }
    return;
  }
  for (size_t i = 0; i < model.pairs.size(); ++i) {
    YieldPoint(30);
    const Pair& pair = model.pairs[i];
    const Contact& contact = model.contacts[i];
    for (size_t point = 0; point < pair.points; ++point) {
      const Float4& all = contact.impulses;
      const double push = Lane(all, point);
      if (!(push > 0)) continue;
      const Body &a = model.bodies[pair.body_a], &b = model.bodies[pair.body_b];
      visit({{b.id, a.id},
             b.pose.position + contact.arm_b[point].xyz(),
             ToFloat3(contact.normal.xyz()),
             push * contact.normal.xyz() +
                 push / (all.x + all.y + all.z + all.w) * contact.grip_impulse.xyz()});
    }
  }
}

size_t Readout::Rows(size_t array) const {
  if (array < kJointId) return model.bodies.size() - first;
  if (array < kContactBodies)
    return std::ranges::lower_bound(model.joints, 1U, {}, &Joint::is_hidden) - model.joints.begin();
  size_t rows = 0;
  ForContacts([&](const ContactReport& /*contact*/) { ++rows; });
  return rows;
}

void Readout::ReadArray(size_t array, size_t stride, std::span<std::byte> out, Executor& executor) const {
  if (out.empty()) return;
  if (array >= kContactBodies) {
    Writer write(out.data());
    size_t row = 0;
    return ForContacts([&](const ContactReport& contact) {
      if (row++ % stride == 0) WriteContact(array, contact, write);
    });
  }
  const size_t rows = (Rows(array) - 1) / stride + 1;
  if (array == kContactForce) {
    const std::vector<Vec3> forces = model.contact_forces.Read(model);
    Writer write(out.data());
    for (size_t row = 0; row < rows; ++row) write(forces[first + row * stride]);
    return;
  }
  executor.ForRanges(rows, 512, [&](size_t begin, size_t end) {
    Writer write(&out[begin * (out.size() / rows)]);
    for (size_t i = begin * stride; i < end * stride; i += stride)
      array < kJointId ? WriteBody(array, model.bodies[first + i], *shapes[first + i], loads, write)
                       : WriteJoint(array, model, model.joints[i], write);
  });
}

std::vector<double> Readout::Diagnostics(int64_t substeps, Executor& executor) const {
  const size_t bodies = model.bodies.size();
  Sums sums = executor.Reduce(bodies + model.joints.size(), 512, Sums(), [&](size_t begin, size_t end) {
    Sums part;
    for (size_t i = begin; i < end; ++i) {
      i < bodies ? AddBody(model.bodies[i], model.gravity, part)
                 : AddJoint(StateOf(model, model.joints[i - bodies]), model.joints[i - bodies], part);
    }
    return part;
  });
  for (size_t i = 0; i < model.tendons.size(); ++i) {
    YieldPoint(100 * model.tendons[i].terms.size());
    if (const std::optional<JointState> state = StateOf(model, model.tendons[i]))
      AddJoint(*state, model.tendons[i].axis, sums);
  }
  sums.motion.count = static_cast<double>(Rows(kId));
  const Touching touching = FindTouching(model, executor);
  std::vector<double> values = sums.motion.Values();
  values.insert(values.end(), {touching.count, touching.depth, sums.joint_error, sums.asleep,
                               static_cast<double>(substeps)});
  return values;
}

}  // namespace orrery::rigid
