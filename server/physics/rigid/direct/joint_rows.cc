#include "server/physics/rigid/direct/joint_rows.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/direct/joint_row_writer.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {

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
    if (entry.leader != kNone) entry.leader = EntryOf(model.joints[entry.leader], entries_.size());
  }
  tendon_terms_.clear();
  if (!mechanisms.tendons.empty()) AddTendons();
  total_mass_ = 0;
  for (const Forest::Tree& tree : forest.trees) total_mass_ += tree.source != kNone ? tree.mass : 0;
  for (const Entry& entry : entries_)
    total_mass_ +=
        entry.joint->armature / math::Squared(entry.joint->kind == JointKind::kHinge ? entry.size : 1);
  Follow();
  Accept();
  FindLeastInertias(horizon);
}

// It must be among the first `count`.
uint32_t JointRows::EntryOf(const Joint& joint, size_t count) const {
  const std::span<const Entry> own = std::span(entries_).first(count);
  return static_cast<uint32_t>(std::ranges::lower_bound(own, &joint, {}, &Entry::joint) - own.begin());
}

void JointRows::AddTendons() {
  Model& model = forest_->model();
  const size_t count = entries_.size();
  for (const uint32_t index : joints_) {
    for (const auto& [first, number] : std::ranges::equal_range(model.mechanisms->tendons, index, {},
                                                                &std::pair<uint32_t, uint32_t>::first)) {
      Tendon& tendon = model.tendons[number];
      YieldPoint(100 * tendon.terms.size());
      const Entry& lead = entries_[EntryOf(model.joints[first], count)];
      Entry entry{&tendon.axis, lead.a, lead.b, kNone, kNone, 0, 1};
      entry.first_term = static_cast<uint32_t>(tendon_terms_.size());
      entry.terms = static_cast<uint32_t>(tendon.terms.size());
      for (const auto& [id, coefficient] : tendon.terms) {
        const Joint& joint = *std::ranges::lower_bound(model.joints, id, {}, &Joint::id);
        tendon_terms_.push_back({EntryOf(joint, count), coefficient});
        const double scale = joint.kind == JointKind::kHinge ? 1 : entries_[tendon_terms_.back().entry].size;
        entry.size = std::max({entry.size, std::abs(coefficient) * scale, 1e-12});
      }
      entries_.push_back(entry);
    }
  }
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
    if (entry.terms > 0) {
      double length = 0;
      for (const auto& [index, coefficient] : TermsOf(entry))
        length += coefficient * entries_[index].frame.directions[entries_[index].locked].value;
      entry.frame.directions[0] = {{}, length, true};
    } else if (entry.link != kNone && entry.driven == 1) {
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
  double sum = 0;
  for (const auto& [own, coefficient] : TermsOf(entry))
    sum += coefficient * RateOf(entries_[own], entries_[own].locked);
  if (entry.terms > 0) return sum;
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
  double inverse = 0;
  for (const auto& [own, coefficient] : TermsOf(entry))
    inverse += coefficient * coefficient / MassOf(entries_[own], entries_[own].locked);
  if (entry.terms > 0) return 1 / std::max(inverse, 1e-30);
  const JointFrame::Direction& direction = entry.frame.directions[index];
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
      if (entry.link == kNone && joint.motor.Effort() != 0)
        writer.AddConstant(Part::kEffort, h / 2 * joint.motor.Effort());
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
    // The swing of a ball about X or Y is no coordinate that its friction or its damper could act on.
    if (source.part == Part::kRotor || source.part == Part::kDamper ||
        (entry.driven > 1 && source.part == Part::kFriction))
      continue;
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
    if (double* const impulse = FirstImpulseOf(entry, source.direction, source.part)) *impulse = row.impulse;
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
    if (entry.driven > 0 && entry.terms == 0) entry.joint->coordinate = entry.coordinate;
    if (entry.link == kNone && entry.joint->armature > 0) entry.joint->speed = entry.rotor_speed;
  }
}

// A mimic or a tendon acts through its joints, so it counts towards their forces.
void JointRows::AddAxialForce(const Entry& entry, double force) const {
  const JointFrame::Direction direction = FrameOf(entry).directions[entry.locked];
  (direction.is_linear ? entry.joint->force : entry.joint->torque) += force * direction.axis;
}

void JointRows::Store(double h, const Constraints& constraints) const {
  StoreCoordinates();
  for (const Entry& entry : entries_) {
    if (entry.link == kNone) entry.joint->force = entry.joint->torque = {};
  }
  for (size_t i = 0; i < sources_.size(); ++i) {
    YieldPoint(10);
    const Entry& entry = entries_[sources_[i].entry];
    const double force = constraints.rows[source_rows_[i]].impulse / (h / 2);
    for (const auto& [own, coefficient] : TermsOf(entry)) AddAxialForce(entries_[own], coefficient * force);
    if (sources_[i].part == Part::kMimic) {
      AddAxialForce(entry, force);
      AddAxialForce(entries_[entry.leader], -entry.joint->multiplier * force);
    } else if (entry.terms == 0 && (entry.link == kNone || entry.driven != 1)) {
      const JointFrame::Direction& direction = entry.frame.directions[sources_[i].direction];
      (direction.is_linear ? entry.joint->force : entry.joint->torque) += force * direction.axis;
    }
  }
}

}  // namespace orrery::rigid
