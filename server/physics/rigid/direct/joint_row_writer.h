// The rows for what acts along one direction of a joint. Only joint_rows.cc includes it.
#pragma once

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/direct/joint_rows.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {

using articulation::Constraints;
using articulation::Row;
using articulation::Spring;

inline Spring SpringOf(const Drive& drive) { return {drive.stiffness, drive.rest, drive.damping}; }

inline bool HasLimits(const Drive& drive) { return drive.lower > -kUnlimited || drive.upper < kUnlimited; }

// How much of an error a projection undoes after a substep of h. `scale` is the joint's size, or 1 for an
// angle.
inline double Undone(double error, double scale, double h) {
  return std::copysign(
      std::min({std::abs(error), h * (kTuning.escape_rate * scale + kTuning.closing_rate * std::abs(error)),
                0.3 * scale + 0.3 * std::abs(error)}),
      error);
}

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
      impulse = (1 - share) * *FirstImpulseOf(entry_, direction_, part) + share * pull;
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

  // A ball's spring acts on its swing and twist, and its damper on its angular velocity.
  void AddSprings() {
    const Drive& drive = DriveOf();
    if (entry_.driven == 1) {
      AddSpring(Part::kSpring, SpringOf(drive));
      return AddSpring(Part::kMotor, entry_.joint->motor.AsSpring());
    }
    AddSpring(Part::kSpring, {drive.stiffness, drive.rest});
    Writer(all_, entry_, direction_ == JointFrame::kBallTwist ? JointFrame::kBallAxis : direction_, phase_,
           h_, constraints_)
        .AddSpring(Part::kDamper, {0, 0, drive.damping});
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
    for (const auto& [index, coefficient] : all_.TermsOf(entry_))
      AddBodyTerms(all_.entries_[index], all_.entries_[index].locked, coefficient);
    if (entry_.terms > 0) return row;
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

}  // namespace orrery::rigid
