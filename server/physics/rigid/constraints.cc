// The joints and contacts as constraints on the bodies' velocities, for matter that pushes the bodies.
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/narrow_phase.h"
#include "server/physics/rigid/rigid_solver.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

// A point with no force counts as touching within this share of the smaller body's size.
constexpr double kTouchingShare = 0.002;

// A contact slides if its friction has this share of its bound.
constexpr double kSlidingShare = 0.9;

// `x` is the coordinate along `free`, which is expected to change by `travel`.
void AddDrive(const Constraint& free, const Drive& drive, const Joint& joint, double x, double travel,
              double h, MeteredVector<Constraint>& rows) {
  const Motor& motor = joint.motor;
  const auto add = [&](double speed, double lower, double upper, double damping = HUGE_VAL) -> Constraint& {
    Constraint& row = rows.emplace_back(free);
    row.speed += speed;
    row.force = lower == upper ? lower : 0;
    std::tie(row.lower, row.upper, row.damping) = std::tie(lower, upper, damping);
    return row;
  };
  if (const double damping = drive.damping + h / 2 * drive.stiffness; damping > 0)
    add(drive.stiffness * (drive.rest - x) / damping, -HUGE_VAL, HUGE_VAL, damping);
  if (motor.Effort() != 0) add(0, motor.Effort(), motor.Effort());
  if (const double damping = motor.damping + h / 2 * motor.stiffness; damping > 0)
    add((motor.stiffness * (motor.target - x) + motor.damping * motor.speed) / damping, -motor.force,
        motor.force, damping);
  if (joint.armature > 0) add(joint.speed, -HUGE_VAL, HUGE_VAL, joint.armature).has_inertia = true;

  // A motor and friction would each hold the joint at a speed of their own, so friction only weakens a
  // motor.
  if (motor.HoldsSpeed() && motor.force > drive.friction) {
    const double way = std::clamp(motor.target, drive.lower, drive.upper) - x, cap = std::abs(motor.speed);
    const double speed =
        motor.seeks_target > 0 ? std::clamp(kTuning.approach_rate * way, -cap, cap) : motor.speed;
    const double drag = std::copysign(drive.friction, speed);
    add(std::min(std::max(speed, (drive.lower - x) / h), (drive.upper - x) / h), -motor.force - drag,
        motor.force - drag);
  } else if (drive.friction > 0) {
    add(0, -drive.friction, drive.friction);
  }
  if (drive.forces[3] > 0 || x <= drive.lower)
    add(0, 0, HUGE_VAL).force = drive.forces[3];
  else if (x + travel < drive.lower)
    add((drive.lower - x) / h, 0, HUGE_VAL);
  if (drive.forces[4] < 0 || x >= drive.upper)
    add(0, -HUGE_VAL, 0).force = drive.forces[4];
  else if (x + travel > drive.upper)
    add((drive.upper - x) / h, -HUGE_VAL, 0);
}

// Adds a multiple of one row to another.
void AddTerm(const Constraint& term, double coefficient, Constraint& sum) {
  sum.speed += coefficient * term.speed;
  term.ForEnds([&](uint32_t body, const Impulse& jacobian) {
    if (sum.a == Constraint::kWorld) {
      std::tie(sum.a, sum.on_a) = std::pair(body, coefficient * jacobian);
    } else if (sum.b == Constraint::kWorld) {
      std::tie(sum.b, sum.on_b) = std::pair(body, coefficient * jacobian);
    } else {
      sum.more.emplace_back(body, coefficient * jacobian);
    }
  });
}

// Adds the rows between two bodies. Their forces act on b, and their opposites on a.
class ConstraintWriter {
 public:
  ConstraintWriter(const Model& model, std::span<const uint32_t> colliders, uint32_t a, uint32_t b,
                   MeteredVector<Constraint>& rows)
      : a_(model.bodies[a]), b_(model.bodies[b]), empty_{.a = colliders[a], .b = colliders[b]}, rows_(rows) {}

  bool has_dynamic_body() const { return empty_.a != Constraint::kWorld || empty_.b != Constraint::kWorld; }

  Constraint Along(const Vec3& direction, const Vec3& point) const {
    return Row(Impulse::At(point - a_.pose.position, -direction),
               Impulse::At(point - b_.pose.position, direction));
  }
  Constraint About(const Vec3& axis) const { return Row({{}, -axis}, {{}, axis}); }

  void AddContact(const Pair& pair, const Contact& contact) const {
    const Vec3 normal = contact.normal.xyz();
    Vec3 center;
    double load = 0;
    std::vector<Vec3> points;
    for (size_t i = 0; i < pair.points; ++i) {
      const double force = Lane(contact.forces, i);
      if (!(force > 0) && contact.arm_a[i].w > kTouchingShare * contact.arm_b[0].w) continue;
      points.push_back(b_.pose.position + contact.arm_b[i].xyz());
      center += points.back();
      load += force;
      Constraint row = Along(normal, points.back());
      row.lower = 0;
      AddContactRow(row, 0, force);
    }
    if (points.empty()) return;
    center = center / static_cast<double>(points.size());

    // The bounds on friction form a square, so one of its sides faces the last force. While the contact
    // slides, a small velocity to the side only turns that force, and so meets a damper.
    const Vec3 last = contact.grip.xyz() - Dot(contact.grip.xyz(), normal) * normal;
    Vec3 slip = b_.VelocityAt(center - b_.pose.position) - a_.VelocityAt(center - a_.pose.position);
    slip -= Dot(slip, normal) * normal;
    const double friction = std::max<double>(contact.normal.w, 1e-30), radius = Norm(points[0] - center);
    const bool slides = Dot(last, slip) < 0 && Norm(last) > kSlidingShare * friction * load;
    const Vec3 u = slides                 ? -Unit(slip)
                   : Square(last) > 1e-30 ? Unit(last)
                                          : Quat::FromZ(normal) * Vec3{1, 0, 0};
    const double damping = slides ? Norm(last) / Norm(slip) : HUGE_VAL;
    AddContactRow(Along(u, center), friction, Norm(last));
    AddContactRow(Along(Cross(normal, u), center), friction, 0, damping);
    if (points.size() > 1)
      AddContactRow(About(normal), friction * radius + 1e-30, contact.grip.w,
                    damping * (radius * radius / 2 + 1e-30));
  }

  // Each point may close its gap in h seconds, and no more.
  void AddImpact(const Pair& pair, const Contact& contact, double h) const {
    for (size_t i = 0; i < pair.points; ++i) {
      Constraint row = Along(contact.normal.xyz(), b_.pose.position + contact.arm_b[i].xyz());
      row.lower = 0;
      row.speed -= std::max(contact.arm_a[i].w, 0.0f) / h;
      AddContactRow(row, 0, 0);
    }
  }

  // The row of a hinge's or a slider's coordinate.
  Constraint AxisOf(const Joint& joint) const {
    const Vec3 z = (a_.pose * joint.frame_a).rotation * Vec3{0, 0, 1};
    return joint.kind == JointKind::kHinge ? About(z) : Along(z, (b_.pose * joint.frame_b).position);
  }

  // `ahead` is the time within which a limit that will be reached counts already, s.
  void AddJoint(const Joint& joint, double h, double ahead) const {
    const auto drive = [&](const Constraint& free, size_t index, double x) {
      const double rate =
          Dot(free.on_a, Twist{a_.velocity, a_.spin}) + Dot(free.on_b, Twist{b_.velocity, b_.spin});
      AddDrive(free, joint.drives[index], joint, x, ahead * rate, h, rows_);
    };
    const Pose from = a_.pose * joint.frame_a, to = b_.pose * joint.frame_b;
    const Mat3 frame = from.rotation.Matrix();
    const Vec3 x = frame * Vec3{1, 0, 0}, y = frame * Vec3{0, 1, 0}, z = frame * Vec3{0, 0, 1};
    const Vec3 gap = to.position - from.position;
    if (joint.kind == JointKind::kRod || joint.kind == JointKind::kTether) {
      if (Square(gap) == 0) return;
      const Constraint row = Along(Unit(gap), to.position);
      if (joint.kind == JointKind::kRod) return rows_.push_back(row);
      return drive(row, 0, Norm(gap));
    }

    rows_.push_back(Along(x, to.position));
    rows_.push_back(Along(y, to.position));
    if (joint.kind != JointKind::kSlider) rows_.push_back(Along(z, to.position));
    if (joint.kind == JointKind::kDrivenBall) {
      const Vec3 turn = (from.rotation.Inverse() * to.rotation).AsTurn(), tilt = turn.x * x + turn.y * y;
      drive(About(z), 0, turn.z);
      drive(About(x), 1, turn.x);
      drive(About(y), 2, turn.y);
      if (Square(tilt) > 0) drive(About(Unit(tilt)), 3, Norm(tilt));
    }
    if (joint.kind == JointKind::kBall || joint.kind == JointKind::kDrivenBall) return;
    rows_.push_back(About(x));
    rows_.push_back(About(y));
    if (joint.kind == JointKind::kHinge) return drive(AxisOf(joint), 0, joint.coordinate);
    rows_.push_back(About(z));
    if (joint.kind == JointKind::kSlider) drive(AxisOf(joint), 0, Dot(gap, z));
  }

 private:
  // The velocity of a body that is not dynamic goes into the target speed.
  Constraint Row(const Impulse& on_a, const Impulse& on_b) const {
    Constraint row = empty_;
    row.on_a = on_a;
    row.on_b = on_b;
    if (row.a == Constraint::kWorld) row.speed -= Dot(on_a, Twist{a_.velocity, a_.spin});
    if (row.b == Constraint::kWorld) row.speed -= Dot(on_b, Twist{b_.velocity, b_.spin});
    return row;
  }

  void AddContactRow(Constraint row, double friction, double force, double damping = HUGE_VAL) const {
    row.damping = damping;
    row.is_contact = true;
    row.friction = friction;
    row.force = force;
    rows_.push_back(row);
  }

  const Body &a_, &b_;
  const Constraint empty_;
  MeteredVector<Constraint>& rows_;
};

// A mimic or a tendon stops acting if one of its joints is gone.
void AddMimicsAndTendons(const Model& model, std::span<const uint32_t> places,
                         absl::FunctionRef<const Joint*(uint32_t)> find_joint, double h,
                         MeteredVector<Constraint>& rows) {
  const auto add_sum = [&](std::span<const Tendon::Term> terms, const Joint* tendon) {
    Constraint sum;
    double length = 0;
    for (const auto& [id, coefficient] : terms) {
      YieldPoint(200);
      const Joint* const joint = find_joint(id);
      if (joint == nullptr) return;
      AddTerm(ConstraintWriter(model, places, joint->a, joint->b, rows).AxisOf(*joint), coefficient, sum);
      length += coefficient * joint->coordinate;
    }
    if (sum.a == Constraint::kWorld) return;
    if (tendon == nullptr) return rows.push_back(sum);
    AddDrive(sum, tendon->drives[0], *tendon, length, 0, h, rows);
  };
  for (const Joint& joint : model.joints) {
    if (joint.leader != kNone)
      add_sum(std::array{Tendon::Term{joint.id, 1}, Tendon::Term{joint.leader, -joint.multiplier}}, nullptr);
  }
  for (const Tendon& tendon : model.tendons) add_sum(tendon.terms, &tendon.axis);
}

// Adds the rows of the pairs that will hit within h seconds.
void AddImpacts(const Model& model, std::span<const uint32_t> places, double h,
                MeteredVector<Constraint>& rows) {
  for (size_t i = 0; i < model.pairs.size(); ++i) {
    YieldPoint(30);
    Pair pair = model.pairs[i];
    const Piece &a = model.pieces[pair.a], &b = model.pieces[pair.b];
    const double least = kTouchingShare * std::min(a.size, b.size);
    if (h * (Norm(b.velocity.xyz() - a.velocity.xyz()) + a.whirl + b.whirl) < least) continue;
    YieldPoint(500);
    Contact contact = model.contacts[i];
    UpdateCopy(model, h, pair, contact);
    const ConstraintWriter writer(model, places, pair.body_a, pair.body_b, rows);
    if (writer.has_dynamic_body() && DepthOfHit(model, pair, contact, h) > least)
      writer.AddImpact(pair, contact, h);
  }
}

}  // namespace

Constraints RigidSolver::ListConstraints(double h, bool with_impacts) const {
  Constraints constraints;
  MeteredVector<Constraint>& rows = constraints.rows;
  std::vector<uint32_t> places(model_.bodies.size(), Constraint::kWorld);
  uint32_t next = 0;
  for (size_t index = progress_.first_shown; index < places.size(); ++index) {
    YieldPoint(10);
    if (model_.bodies[index].mask == 0) continue;
    if (model_.bodies[index].is_dynamic()) places[index] = next;
    ++next;
  }
  for (const Joint& joint : model_.joints) {
    YieldPoint(500);
    for (const uint32_t index : {joint.a, joint.b}) {
      if (!model_.bodies[index].is_dynamic() || places[index] != Constraint::kWorld) continue;
      places[index] = next++;
      constraints.hidden.push_back(ColliderAt(index));
    }
    const ConstraintWriter writer(model_, places, joint.a, joint.b, rows);
    if (writer.has_dynamic_body()) writer.AddJoint(joint, h, with_impacts ? 2 * h : 0);
  }
  AddMimicsAndTendons(
      model_, places, [&](uint32_t id) { return FindJoint(id); }, h, rows);
  for (size_t i = 0; i < model_.pairs.size(); ++i) {
    const Pair& pair = model_.pairs[i];
    YieldPoint(10 + 100 * pair.points);
    if (pair.points == 0) continue;
    const ConstraintWriter writer(model_, places, pair.body_a, pair.body_b, rows);
    if (writer.has_dynamic_body()) writer.AddContact(pair, model_.contacts[i]);
  }
  if (with_impacts) AddImpacts(model_, places, h, rows);
  return constraints;
}

}  // namespace orrery::rigid
