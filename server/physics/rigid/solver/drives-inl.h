// What acts along a joint's free direction: a spring with its damper, friction, a motor, and limits.
#if defined(ORRERY_RIGID_DRIVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_RIGID_DRIVES_INL_H
#undef ORRERY_RIGID_DRIVES_INL_H
#else
#define ORRERY_RIGID_DRIVES_INL_H
#endif

#include "server/physics/rigid/solver/lanes-inl.h"
#include "server/physics/rigid/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

class DriveRows {
 public:
  // Returns the impulse that it starts with.
  HWY_INLINE V Read(const std::array<const rigid::Joint*, kLanes>& joints, size_t which, float h) {
    const auto load = [&](double rigid::Drive::*field) {
      Column column;
      for (size_t lane = 0; lane < kLanes; ++lane)
        column.lanes[lane] = static_cast<float>(joints[lane]->drives[which].*field);
      return column.Get();
    };
    const auto of_motor = [&](double rigid::Motor::*field) {
      Column column;
      for (size_t lane = 0; lane < kLanes; ++lane)
        column.lanes[lane] = static_cast<float>(joints[lane]->motor.*field);
      return column.Get();
    };
    using rigid::Drive;
    using rigid::Motor;
    lower_ = load(&Drive::lower);
    upper_ = load(&Drive::upper);
    stiffness_ = load(&Drive::stiffness);
    rest_ = load(&Drive::rest);
    damping_ = load(&Drive::damping);
    friction_ = Splat(h) * load(&Drive::friction);
    effort_ = Splat(h) * (of_motor(&Motor::effort) + of_motor(&Motor::held_effort));
    motor_force_ = of_motor(&Motor::force);
    motor_speed_ = of_motor(&Motor::speed);
    motor_target_ = of_motor(&Motor::target);
    seeks_target_ = of_motor(&Motor::seeks_target);
    spring_ = Splat(0);
    V total = effort_;
    for (size_t i = 0; i < impulses_.size(); ++i) {
      Column force;
      for (size_t lane = 0; lane < kLanes; ++lane)
        force.lanes[lane] = static_cast<float>(joints[lane]->drives[which].forces[i]);
      total = total + (impulses_[i] = Splat(h) * force.Get());
    }
    return total;
  }

  HWY_INLINE void Write(const SubstepContext& step, const rigid::Batch& batch, size_t which) const {
    for (size_t i = 0; i < impulses_.size(); ++i) {
      const Column force(impulses_[i] * Splat(1 / step.h));
      for (size_t lane = 0; lane < kLanes && batch.items[lane] != rigid::kNone; ++lane)
        step.model.joints[batch.items[lane]].drives[which].forces[i] = force.lanes[lane];
    }
  }

  // A spring that is soft enough is explicit, and so loses nothing. Returns the change of its impulse.
  HWY_INLINE V Stretch(V x, V mass, float h) {
    const V before = spring_;
    spring_ = hn::IfThenZeroElse(IsStiff(mass, h), Splat(h) * stiffness_ * (rest_ - x));
    return spring_ - before;
  }

  // Returns the impulse to add, at coordinate `x`.
  template <bool kRelaxes>
  HWY_INLINE V Solve(V x, V rate, V mass, float step) {
    const V h = Splat(step), give = InverseOrZero(mass), zero = Splat(0);
    V total = zero;
    const auto set = [&](Part part, V impulse) {
      rate = hn::MulAdd(impulse - impulses_[part], give, rate);
      total = total + (impulse - impulses_[part]);
      impulses_[part] = impulse;
    };
    if (!kRelaxes) {
      // The damper is implicit, and so is a stiff spring.
      const V pull = hn::IfThenElseZero(IsStiff(mass, step), h * stiffness_), drag = h * (damping_ + pull);
      const V wanted = pull * (rest_ - x) - drag * rate;
      set(kDamper, impulses_[kDamper] + (wanted - impulses_[kDamper]) / hn::MulAdd(drag, give, Splat(1)));
    }
    set(kFriction, Clamp(impulses_[kFriction] - mass * rate, friction_));

    // Near its target, a motor goes no faster than half its force can stop. It does not press on a limit.
    const V way = hn::Min(hn::Max(motor_target_, lower_), upper_) - x;
    const V approach = Clamp(hn::Min(Splat(rigid::kTuning.approach_rate), Splat(0.2f) / h) * way,
                             hn::Min(motor_speed_, hn::Sqrt(motor_force_ * give * hn::Abs(way))));
    const V free_speed = hn::IfThenElse(seeks_target_ > zero, approach, motor_speed_),
            reach = Splat(0.5f) / h;
    const V speed = hn::Min(hn::Max(free_speed, reach * (lower_ - x)), reach * (upper_ - x));
    // One that holds a target leaks as a joint does, or a chain of them would shake.
    const V kept = Splat(1) - Splat(kRelaxes ? 0 : rigid::kTuning.joint_softness) * seeks_target_;
    set(kMotor, Clamp(kept * (impulses_[kMotor] - mass * (rate - speed)), h * motor_force_));

    const auto stop = [&](V room, V opening, V held) {
      const V bias = hn::IfThenElse(room > zero, hn::Min(room, Splat(1e9f)),
                                    Splat(kRelaxes ? 0 : rigid::kTuning.joint_bias) * room) /
                     h;
      return Positive(
          hn::IfThenElse(room > zero, Splat(1), Splat(kRelaxes ? 1 : 1 - rigid::kTuning.joint_softness)) *
          (held - mass * (opening + bias)));
    };
    set(kLower, stop(x - lower_, rate, impulses_[kLower]));
    set(kUpper, hn::Neg(stop(upper_ - x, hn::Neg(rate), hn::Neg(impulses_[kUpper]))));
    return total;
  }

 private:
  enum Part : size_t { kDamper, kFriction, kMotor, kLower, kUpper };

  HWY_INLINE hn::Mask<decltype(kFloats)> IsStiff(V mass, float h) const {
    return stiffness_ * Splat(10 * h * h) > mass;
  }

  V lower_, upper_, stiffness_, rest_, damping_, friction_, effort_, spring_;
  V motor_force_, motor_speed_, motor_target_, seeks_target_;
  std::array<V, 5> impulses_;
};

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
