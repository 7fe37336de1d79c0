#include "server/physics/rigid/direct/joint_rows.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {

using articulation::Constraints;
using articulation::Row;
using articulation::Spring;

namespace {

Spring SpringOf(const Drive& drive) { return {drive.stiffness, drive.rest, drive.damping}; }

bool HasLimits(const Drive& drive) { return drive.lower > -kUnlimited || drive.upper < kUnlimited; }

// How much of an error a projection undoes after a substep of h. `scale` is the joint's size, or 1 for an
// angle.
double Undone(double error, double scale, double h) {
  return std::copysign(
      std::min({std::abs(error), h * (kTuning.escape_rate * scale + kTuning.closing_rate * std::abs(error)),
                0.3 * scale + 0.3 * std::abs(error)}),
      error);
}

}  // namespace

// Writes the rows of one direction of a joint.
class JointRows::Writer {
 public:
  Writer(JointRows& all, const Entry& entry, size_t direction, Phase phase, double h,
         Constraints& constraints)
      : all_(all),
        entry_(all.entries_[&entry - all.entries_.data()]),
        direction_(direction),
        phase_(phase),
        h_(h),
        x_(entry.frame.directions[direction].value),
        scale_(all.ScaleOf(entry, direction)),
        mass_(all.MassOf(entry, direction)),
        constraints_(constraints) {}

  // Loops often have more rows than they need, which rounding sets against each other. So these rows are not
  // quite rigid. A locked direction has the error x: x + h v = 0 in the first kick, and v = 0 otherwise. An
  // error that is more than a substep leaves is for the projection, as it would give speed.
  void AddLock(Part part, double error) {
    const double little = kTuning.touching_gap * scale_;
    Row& row = Add(part);
    if (phase_ == Phase::kFirstKick) row.target = -std::clamp(error, -little, little) / std::max(h_, 1e-3);
    if (phase_ == Phase::kProjection) row.target = -Undone(error, scale_, h_);
    row.is_passive = true;
    row.stiffness = kTuning.lock_stiffness * all_.total_mass_ * math::Squared(entry_.size / scale_);
  }

  // x - multiplier x_leader - offset = 0.
  void AddMimic() {
    const Entry& leader = all_.entries_[entry_.leader];
    AddLock(Part::kMimic, all_.MimicError(entry_));
    AddBodyTerms(leader, leader.locked, -entry_.joint->multiplier);
  }

  // A limit only pushes: room + h v >= 0 in the first kick, and where there is no room, v >= 0.
  void AddLimit(Part part, double room, bool is_wary) {
    const double sign = part == Part::kLower ? 1 : -1, little = kTuning.touching_gap * scale_;
    const bool is_loaded = DriveOf().forces[static_cast<size_t>(part)] != 0;
    double reach = is_loaded && phase_ == Phase::kSecondKick ? 10 * little : little;
    if (phase_ == Phase::kFirstKick)
      reach = is_wary ? kUnlimited / 2
                      : 10 * little + 2 * h_ * std::max(-sign * all_.RateOf(entry_, direction_), 0.0);
    if (phase_ == Phase::kProjection) reach = 0.5 * scale_;
    if (room > reach) {
      if (phase_ == Phase::kFirstKick || phase_ == Phase::kSecondKick)
        DriveOf().forces[static_cast<size_t>(part)] = 0;
      return;
    }
    Row& row = Add(part);
    (sign > 0 ? row.lower : row.upper) = 0;
    row.is_passive = true;
    if (phase_ == Phase::kFirstKick) row.target = sign * ClosingRate(room, sign * row.impulse / row.mass, h_);
    if (phase_ == Phase::kProjection) row.target = -sign * (room > 0 ? room : Undone(room, scale_, h_));
  }

  // Friction and a motor each hold a speed, with a bounded force.
  void AddSpeed(Part part, double speed, double most) {
    Row& row = Add(part);
    row.target = speed;
    row.upper = h_ / 2 * most;
    row.lower = -row.upper;
  }

  // Near its target, a motor goes no faster than half its force can stop. It does not press on a limit.
  void AddMotor() {
    const Motor& motor = entry_.joint->motor;
    const Drive& drive = DriveOf();
    double speed = motor.speed;
    if (motor.seeks_target > 0) {
      const double way = std::clamp(motor.target, drive.lower, drive.upper) - x_;
      const double rate =
          kTuning.approach_rate / (phase_ == Phase::kFirstKick ? 1 + kTuning.approach_rate * h_ / 2 : 1);
      speed = std::copysign(
          std::min({rate * std::abs(way), motor.speed, std::sqrt(motor.force / mass_ * std::abs(way))}), way);
    }
    AddSpeed(Part::kMotor,
             std::clamp(speed, std::min(drive.lower - x_, 0.0) / h_, std::max(drive.upper - x_, 0.0) / h_),
             motor.force);
  }

  void AddConstant(Part part, double impulse) {
    Row& row = Add(part);
    row.lower = row.upper = impulse;
  }

  // The rotor of a joint that closes a loop resists any change of its speed.
  void AddRotor() {
    Row& row = Add(Part::kRotor);
    row.stiffness = entry_.joint->armature;
    row.target = entry_.rotor_speed;
  }

  // The force F = k (position - x) + d (speed - v) is taken at the substep's middle, implicitly. That is of
  // second order, stable, and keeps the energy of a spring. What is too fast for the substep would ring, so
  // there the force leans to that at the end: by a share s for the spring, and t for the second kick as a
  // whole.
  //
  //   first kick:   P0 = h / 2 F(x + (1 + s) h v / 2, v)
  //   second kick:  P1 = (1 - t) P0 + t h / 2 F(x + s h v, v)
  void AddSpring(Part part, const Spring& spring) {
    if (spring.stiffness + spring.damping == 0 || spring.limit == 0) return;
    const double lean = std::max(1 - (mass_ + h_ * spring.damping) / (spring.stiffness * h_ * h_), 0.0),
                 drag = h_ * spring.damping / mass_;
    const double pull = h_ / 2 * (spring.stiffness * (spring.position - x_) + spring.damping * spring.speed);
    double impulse = pull, stiffness = h_ / 2 * (spring.stiffness * (1 + lean) * h_ / 2 + spring.damping);
    if (phase_ == Phase::kSecondKick) {
      const double share = std::max(lean, drag / (2 + drag));
      impulse = (1 - share) * entry_.first_impulses[part == Part::kMotor ? 4 : direction_ - entry_.locked] +
                share * pull;
      stiffness = share * h_ / 2 * (spring.stiffness * lean * h_ + spring.damping);
    }
    const double most = h_ / 2 * spring.limit;
    if (stiffness == 0) return AddConstant(part, std::clamp(impulse, -most, most));
    Row& row = Add(part);
    row.stiffness = stiffness;
    row.target = impulse / stiffness;
    row.lower = -most;
    row.upper = most;
  }

  void AddSprings() {
    AddSpring(Part::kSpring, SpringOf(DriveOf()));
    if (entry_.driven == 1) AddSpring(Part::kMotor, entry_.joint->motor.AsSpring());
  }

 private:
  Drive& DriveOf() const { return entry_.joint->drives[direction_ - entry_.locked]; }

  void AddBodyTerms(const Entry& entry, size_t index, double scale) {
    const Forest& forest = *all_.forest_;
    const JointFrame frame = entry.link == kNone ? entry.frame
                                                 : JointFrame(*entry.joint, forest.states[entry.a].pose,
                                                              forest.states[entry.b].pose, 0);
    const JointFrame::Direction& direction = frame.directions[index];
    if (direction.is_linear)
      return forest.AddLinearTerms(entry.a, entry.b, scale * direction.axis, frame.point, constraints_);
    forest.AddAngularTerms(entry.a, entry.b, scale * direction.axis, constraints_);
  }

  Row& Add(Part part) {
    YieldPoint(100);
    const Source& source = all_.sources_.emplace_back(
        Source{static_cast<uint32_t>(&entry_ - all_.entries_.data()), static_cast<uint8_t>(direction_), part,
               part == Part::kMimic ? all_.MimicError(entry_) : x_});
    all_.source_rows_.push_back(static_cast<uint32_t>(constraints_.rows.size()));
    Row& row = NewRow(constraints_, mass_, kTuning.rate_tolerance * scale_);
    if (const double* const force = all_.ForceOf(source); force != nullptr && phase_ <= Phase::kSecondKick)
      row.impulse = h_ / 2 * *force;
    if (entry_.link == kNone || part == Part::kMimic) {
      AddBodyTerms(entry_, direction_, 1);
      return row;
    }
    const Vec3& axis = entry_.frame.directions[direction_].axis;
    const Vec3 jacobian = entry_.driven == 1 ? Vec3{1, 0, 0} : entry_.link == entry_.b ? axis : -axis;
    constraints_.terms.push_back({articulation::ToVec6(jacobian, {}), entry_.link, true});
    row.terms = 1;
    return row;
  }

  JointRows& all_;
  Entry& entry_;
  const size_t direction_;
  const Phase phase_;
  const double h_, x_, scale_, mass_;
  Constraints& constraints_;
};

// A joint in a tree needs an entry only if something acts along it.
void JointRows::Load(Forest& forest, std::span<const uint32_t> joints, double horizon) {
  forest_ = &forest;
  joints_ = joints;
  entries_.clear();
  sources_.clear();
  source_rows_.clear();
  Model& model = forest.model();
  const Mechanisms& mechanisms = *model.mechanisms;
  for (const uint32_t index : joints) {
    YieldPoint(50);
    Joint& joint = model.joints[index];
    const auto kind = static_cast<size_t>(joint.kind);
    const uint32_t child = mechanisms.children[index];
    if (child != kNone && kDrivenRows[kind] == 0) continue;
    const Body &a = model.bodies[joint.a], &b = model.bodies[joint.b];
    const double size =
        2 * std::min(a.is_dynamic() ? a.reach : HUGE_VAL, b.is_dynamic() ? b.reach : HUGE_VAL);
    entries_.push_back({&joint, forest.PlaceOf(joint.a), forest.PlaceOf(joint.b),
                        child == kNone ? kNone : forest.PlaceOf(child), mechanisms.leaders[index],
                        kLockedRows[kind], kDrivenRows[kind], size, joint.coordinate});
  }
  for (Entry& entry : entries_) {
    if (entry.leader == kNone) continue;
    entry.leader = static_cast<uint32_t>(
        std::ranges::lower_bound(entries_, &model.joints[entry.leader], {}, &Entry::joint) -
        entries_.begin());
  }
  total_mass_ = 0;
  for (const Forest::Tree& tree : forest.trees) total_mass_ += tree.source != kNone ? tree.mass : 0;
  for (const Entry& entry : entries_)
    total_mass_ +=
        entry.joint->armature / math::Squared(entry.joint->kind == JointKind::kHinge ? entry.size : 1);
  Follow();
  Accept();
  FindLeastInertias(horizon);
}

// A spring moves the parent too. The parent alone bounds how far that gives way, and only where the bound
// would make the spring stiff is the tree asked.
void JointRows::FindLeastInertias(double horizon) {
  constexpr uint32_t kMostLinks = 200;
  Forest& forest = *forest_;
  uint32_t prepared = kNone;
  for (Entry& entry : entries_) {
    YieldPoint(30);
    if (entry.link == kNone) continue;
    const Joint& joint = *entry.joint;
    const articulation::Link& link = forest.links[entry.link];
    const double stiffness = joint.drives[0].stiffness + joint.motor.stiffness,
                 damping = joint.drives[0].damping + joint.motor.damping;
    entry.least_inertia = forest.responses[entry.link].inertia;
    if (link.is_root() || stiffness + damping == 0) continue;
    const articulation::Link& parent = forest.links[entry.link - link.parent_offset];
    const double mobility = link.type == articulation::JointType::kSlider
                                ? 1 / parent.mass + Square(link.parent_anchor) / parent.moments.x
                                : 1 / parent.moments.x;
    const double bound =
        joint.armature + 1 / (1 / std::max(entry.least_inertia - joint.armature, 1e-300) + mobility);
    if (horizon * damping <= kTuning.max_explicit_damping * bound && horizon * horizon * stiffness <= bound)
      continue;
    const uint32_t tree = forest.tree_of[entry.link];
    if (forest.trees[tree].count > kMostLinks) {
      entry.least_inertia = bound;
      continue;
    }
    if (std::exchange(prepared, tree) != tree) forest.PrepareMobilities(forest.trees[tree]);
    entry.least_inertia = 1 / forest.mobilities().MobilityOfJoint(entry.link);
  }
}

JointFrame JointRows::FrameOf(const Entry& entry) const {
  return {*entry.joint, forest_->states[entry.a].pose, forest_->states[entry.b].pose, entry.coordinate};
}

void JointRows::Follow() {
  for (Entry& entry : entries_) {
    YieldPoint(100);
    if (entry.link != kNone && entry.driven == 1) {
      entry.frame.directions[entry.locked] = {
          {}, forest_->states[entry.link].coordinate, entry.joint->kind == JointKind::kSlider};
    } else {
      entry.frame = FrameOf(entry);
    }
  }
}

void JointRows::Accept() {
  for (Entry& entry : entries_) {
    if (entry.driven == 0) continue;
    entry.coordinate = entry.frame.directions[entry.locked].value;
    if (entry.joint->armature > 0) entry.rotor_speed = RateOf(entry, entry.locked);
  }
}

double JointRows::RateOf(const Entry& entry, size_t index) const {
  if (entry.link != kNone && entry.driven == 1) return forest_->states[entry.link].speed.x;
  const LinkState &a = forest_->states[entry.a], &b = forest_->states[entry.b];
  const JointFrame::Direction& direction = entry.frame.directions[index];
  const Vec3& point = entry.frame.point;
  return Dot(direction.axis, direction.is_linear
                                 ? b.twist.At(point - b.pose.position) - a.twist.At(point - a.pose.position)
                                 : b.twist.spin - a.twist.spin);
}

// Outside a tree, it is that of the two bodies alone.
double JointRows::MassOf(const Entry& entry, size_t index) const {
  if (entry.link != kNone) return entry.least_inertia;
  const JointFrame::Direction& direction = entry.frame.directions[index];
  double inverse = 0;
  for (const uint32_t place : {entry.a, entry.b}) {
    const Body& body = forest_->BodyAt(place);
    const Pose& pose = forest_->states[place].pose;
    const Vec3 lever =
        pose.rotation.Inverse() *
        (direction.is_linear ? Cross(entry.frame.point - pose.position, direction.axis) : direction.axis);
    inverse += (direction.is_linear ? body.inverse_mass : 0) + Dot(lever, Times(body.inverse_inertia, lever));
  }
  return 1 / std::max(inverse, 1e-30) + (index >= entry.locked ? entry.joint->armature : 0);
}

double JointRows::MimicError(const Entry& entry) const {
  const Entry& leader = entries_[entry.leader];
  return entry.frame.directions[entry.locked].value -
         entry.joint->multiplier * leader.frame.directions[leader.locked].value - entry.joint->offset;
}

double* JointRows::ForceOf(const Source& source) const {
  const Entry& entry = entries_[source.entry];
  if (source.part < Part::kLocked)
    return &entry.joint->drives[source.direction - entry.locked].forces[static_cast<size_t>(source.part)];
  return source.part == Part::kLocked  ? &entry.joint->forces[source.direction]
         : source.part == Part::kMimic ? &entry.joint->mimic_force
                                       : nullptr;
}

// Whether its springs need rows even if nothing else does. The free motion has no springs on balls, and is
// explicit.
bool JointRows::HasStiffSprings(const Entry& entry, double h) const {
  const Drive& drive = entry.joint->drives[0];
  if (entry.link == kNone || (entry.driven > 1 && drive.stiffness > 0)) return true;
  const Spring actuator = entry.joint->motor.AsSpring();
  const double mass = MassOf(entry, entry.locked);
  return h * (drive.damping + actuator.damping) > kTuning.max_explicit_damping * mass ||
         drive.stiffness + actuator.stiffness > math::Squared(kTuning.max_spring_rate) * mass;
}

void JointRows::AddConstraints(Phase phase, double h, bool is_wary, std::span<const uint8_t> is_kicked,
                               Constraints& constraints) {
  sources_.clear();
  source_rows_.clear();
  for (const Entry& entry : entries_) {
    YieldPoint(50);
    const Joint& joint = *entry.joint;
    for (size_t i = 0; i < entry.locked && entry.link == kNone; ++i)
      Writer(*this, entry, i, phase, h, constraints).AddLock(Part::kLocked, entry.frame.directions[i].value);
    const bool has_forces =
        phase == Phase::kFirstKick || (phase == Phase::kSecondKick &&
                                       (entry.link == kNone || is_kicked[forest_->tree_of[entry.link]] != 0));
    for (size_t i = entry.locked; i < entry.locked + entry.driven; ++i) {
      const Drive& drive = joint.drives[i - entry.locked];
      Writer writer(*this, entry, i, phase, h, constraints);
      if (HasLimits(drive)) {
        writer.AddLimit(Part::kLower, entry.frame.directions[i].value - drive.lower, is_wary);
        writer.AddLimit(Part::kUpper, drive.upper - entry.frame.directions[i].value, is_wary);
      }
      if (entry.leader != kNone) writer.AddMimic();
      if (entry.link == kNone && joint.armature > 0 && phase != Phase::kProjection) writer.AddRotor();
      if (!has_forces) continue;
      if (drive.friction > 0) writer.AddSpeed(Part::kFriction, 0, drive.friction);
      if (joint.motor.HoldsSpeed()) writer.AddMotor();
      if (entry.link == kNone && joint.motor.effort != 0)
        writer.AddConstant(Part::kEffort, h / 2 * joint.motor.effort);
      if (HasStiffSprings(entry, h)) writer.AddSprings();
    }
  }
}

void JointRows::AddSprings(Phase phase, double h, std::span<const uint8_t> is_kicked,
                           Constraints& constraints) {
  for (const Entry& entry : entries_) {
    YieldPoint(50);
    if (entry.link == kNone || is_kicked[forest_->tree_of[entry.link]] == 0 || HasStiffSprings(entry, h))
      continue;
    for (size_t i = entry.locked; i < entry.locked + entry.driven; ++i)
      Writer(*this, entry, i, phase, h, constraints).AddSprings();
  }
}

void JointRows::Measure(std::span<double> moves) const {
  for (size_t i = 0; i < sources_.size(); ++i) {
    const Source& source = sources_[i];
    const Entry& entry = entries_[source.entry];
    // The swing of a ball about X or Y is no coordinate that its friction could hold.
    if (source.part == Part::kRotor || (entry.driven > 1 && source.part == Part::kFriction)) continue;
    moves[source_rows_[i]] =
        (source.part == Part::kMimic ? MimicError(entry) : entry.frame.directions[source.direction].value) -
        source.value;
  }
}

void JointRows::KeepForces(double h, const Constraints& constraints) {
  for (size_t i = 0; i < sources_.size(); ++i) {
    YieldPoint(10);
    const Source& source = sources_[i];
    const Row& row = constraints.rows[source_rows_[i]];
    Entry& entry = entries_[source.entry];
    if (double* const force = ForceOf(source); force != nullptr && h > 0) *force = row.impulse / (h / 2);
    if (source.part == Part::kSpring) entry.first_impulses[source.direction - entry.locked] = row.impulse;
    if (source.part == Part::kMotor) entry.first_impulses[4] = row.impulse;
    if (source.part == Part::kRotor) entry.rotor_speed = row.target - row.impulse / row.stiffness;
  }
}

double JointRows::WorstLimit() const {
  double worst = 0;
  for (const Entry& entry : entries_) {
    YieldPoint(20);
    for (size_t i = entry.locked; i < entry.locked + entry.driven; ++i) {
      const Drive& drive = entry.joint->drives[i - entry.locked];
      const double x = entry.frame.directions[i].value;
      worst = std::max(worst, std::max(drive.lower - x, x - drive.upper) / ScaleOf(entry, i));
    }
  }
  return worst / kTuning.touching_gap;
}

double JointRows::WorstError() const {
  double worst = 0;
  for (const Entry& entry : entries_) {
    YieldPoint(20);
    for (size_t i = 0; i < entry.locked && entry.link == kNone; ++i)
      worst = std::max(worst, std::abs(entry.frame.directions[i].value) / ScaleOf(entry, i));
    if (entry.leader != kNone)
      worst = std::max(worst, std::abs(MimicError(entry)) / ScaleOf(entry, entry.locked));
  }
  return std::max(worst / kTuning.touching_gap, WorstLimit());
}

// A force F at an arm r makes a link swing as a spring of F r would (Andrews, Teichmann and Kry 2017). A rod
// of length L that carries F is a spring of F / L across itself.
double JointRows::LongestSubstep() const {
  const Forest& forest = *forest_;
  const Model& model = forest.model();
  stiffnesses_.assign(forest.states.size(), 0);
  for (const uint32_t index : joints_) {
    YieldPoint(30);
    const Joint& joint = model.joints[index];
    const double force = Norm(joint.force);
    if (model.bodies[joint.a].is_dynamic())
      stiffnesses_[forest_->PlaceOf(joint.a)] += force * Norm(joint.frame_a.position);
    if (model.bodies[joint.b].is_dynamic())
      stiffnesses_[forest_->PlaceOf(joint.b)] += force * Norm(joint.frame_b.position);
  }
  double swing = 0, turn = 0;  // Squares of rates.
  for (size_t i = 0; i < forest.links.size(); ++i) {
    const articulation::Link& link = forest.links[i];
    if (link.type == articulation::JointType::kWeld || link.type == articulation::JointType::kSlider)
      continue;
    swing = std::max(
        swing, stiffnesses_[i] / std::max(forest.responses[i].inertia,
                                          link.type == articulation::JointType::kFree ? link.moments.y : 0));
  }
  for (const Entry& entry : entries_) {
    YieldPoint(50);
    const Joint& joint = *entry.joint;
    if (entry.driven > 0) {
      const Spring actuator = joint.motor.AsSpring();
      const double stiffness = joint.drives[0].stiffness + actuator.stiffness,
                   damping = joint.drives[0].damping + actuator.damping;
      const double mass = stiffness > 0 ? MassOf(entry, entry.locked) : 1;
      if (damping * damping < stiffness * mass && stiffness <= math::Squared(kTuning.max_spring_rate) * mass)
        turn = std::max(turn, stiffness / mass);
    }
    for (const auto& [place, arm] :
         {std::pair(entry.a, joint.frame_a.position), {entry.b, joint.frame_b.position}}) {
      const LinkState& state = forest.states[place];
      if (entry.link == kNone)
        turn = std::max(turn, Square(Cross(state.twist.spin, state.pose.rotation * arm)) /
                                  (Square(arm) + 0.01 * entry.size * entry.size));
    }
    if (!IsDistance(joint.kind)) continue;
    const LinkState &a = forest.states[entry.a], &b = forest.states[entry.b];
    const JointFrame::Direction& along = entry.frame.directions[0];
    const double length =
        std::max(joint.kind == JointKind::kRod ? joint.length : along.value, 0.01 * entry.size);
    const Vec3 velocity = b.twist.At(entry.frame.point - b.pose.position) -
                          a.twist.At(a.pose.rotation * joint.frame_a.position);
    turn = std::max(turn, Square(Cross(velocity, along.axis)) / (length * length));
    swing = std::max(swing, 2 * Norm(joint.force) / (length * MassOf(entry, 0)));
  }
  return std::min(kTuning.max_swing_phase / std::sqrt(swing), kTuning.max_direct_angle / std::sqrt(turn));
}

void JointRows::StoreCoordinates() const {
  for (const Entry& entry : entries_) {
    if (entry.driven > 0) entry.joint->coordinate = entry.coordinate;
    if (entry.link == kNone && entry.joint->armature > 0) entry.joint->speed = entry.rotor_speed;
  }
}

void JointRows::Store(double h, const Constraints& constraints) const {
  StoreCoordinates();
  for (const Entry& entry : entries_) {
    if (entry.link == kNone) entry.joint->force = entry.joint->torque = {};
  }
  for (size_t i = 0; i < sources_.size(); ++i) {
    YieldPoint(10);
    const Entry& entry = entries_[sources_[i].entry];
    if (entry.link != kNone && entry.driven == 1) continue;
    const JointFrame::Direction& direction = entry.frame.directions[sources_[i].direction];
    (direction.is_linear ? entry.joint->force : entry.joint->torque) +=
        constraints.rows[source_rows_[i]].impulse / (h / 2) * direction.axis;
  }
}

}  // namespace orrery::rigid
