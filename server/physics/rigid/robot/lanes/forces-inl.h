// The forces along joints and tendons, and on bodies from the medium and from commands.
//
// A kick at one time changes the velocity from v0 to v1, and stands for half of the drift before it and half
// of the one after. A spring's force there is
//
//   F = k (target - x - lead v1) + d (speed - v0 - share (v1 - v0)).
//
// With no lead, and the share at which the kick's time lies between the drifts' middles, that is of second
// order. What is too stiff for the substep would ring, so there the force is taken later, by as little as
// prevents that. The part that depends on v1 goes to the diagonal of the mass matrix, or to a row if the
// force is bounded or belongs to a tendon.
#if defined(ORRERY_ROBOT_FORCES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ROBOT_FORCES_INL_H
#undef ORRERY_ROBOT_FORCES_INL_H
#else
#define ORRERY_ROBOT_FORCES_INL_H
#endif

#include "server/physics/rigid/robot/lanes/tree-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::rigid::HWY_NAMESPACE {

// The times of a pass. They are 0 in lanes that take no kick.
template <typename R>
struct KickTimes {
  Flags<R> kicks;
  R drift;  // The length of the next one.
  R span;   // The time that the kick stands for.
  R inverse_span;
  R share;  // Of that, the part before it.
  R spin;   // Of the fastest link, rad/s.
  // The lanes whose kick is plain and drifts, leads up to an impact, and is one.
  uint32_t may_wait, before_impact, strikes;
};

template <typename R>
class ForceLanes {
 public:
  using V = Vector<R>;

  struct Axis {
    R position, speed;
    R lead, share;
  };

  ForceLanes(const LaneModel& model, TreeLanes<R>& tree, LaneScratch& scratch)
      : gains(scratch.TakeZeros<AxisGains<R>>(model.axes.size())),
        inputs(scratch.TakeZeros<AxisInput<R>>(model.axes.size())),
        axes(scratch.TakeZeros<Axis>(model.axes.size())),
        model_(model),
        tree_(tree) {}

  // Takes the drag from the links' loads.
  HWY_NOINLINE void AddDrag() {
    for (const LaneModel::Dragged& body : model_.dragged) {
      const auto& link = tree_.links[body.link];
      const Matrix<R> own = Product(link.axes, body.axes);
      const V arm = link.position - tree_.OriginOf(body.link) + link.axes * Broadcast<R>(body.position);
      const auto resist = [&](const V& motion, double viscous, const Vec3& inertial) HWY_ATTR {
        const V rate = own.Into(motion), factor = Broadcast<R>(inertial);
        const R base = R::Of(viscous);
        return own * V{rate.x * MulAdd(factor.x, Abs(rate.x), base),
                       rate.y * MulAdd(factor.y, Abs(rate.y), base),
                       rate.z * MulAdd(factor.z, Abs(rate.z), base)};
      };
      const V force = resist(link.velocity.At(arm) - Broadcast<R>(model_.wind), body.drag.viscous_force,
                             body.drag.inertial_force);
      const V torque = resist(link.velocity.angular, body.drag.viscous_torque, body.drag.inertial_torque);
      tree_.loads[body.link] = tree_.loads[body.link] + Spatial<R>{CrossAdd(arm, force, torque), force};
    }
  }

  // Likewise the pushes on one lane's bodies.
  HWY_NOINLINE void AddPushes(size_t lane, std::span<const Impulse> pushes) {
    for (const Skeleton::Member& member : model_.skeleton.members) {
      const Impulse& push = pushes[member.body];
      if (IsZero(push)) continue;
      const auto& link = tree_.links[member.link];
      const Vec3 arm = InLane(
          link.position - tree_.OriginOf(member.link) + link.axes * Broadcast<R>(member.pose.position), lane);
      Spatial<R>& load = tree_.loads[member.link];
      SetLane(load.linear, lane, InLane(load.linear, lane) - push.linear);
      SetLane(load.angular, lane, InLane(load.angular, lane) - push.angular - Cross(arm, push.linear));
    }
  }

  // Adds the axes' forces at the velocities `v`, which in a kick are v0, and their part of the diagonal.
  HWY_NOINLINE void AddAxes(const R* q, const R* v, const KickTimes<R>& times, R* forces) {
    const R zero = R::Of(0);
    for (uint32_t i = 0; i < model_.axes.size(); ++i) {
      const LaneModel::Axis& axis = model_.axes[i];
      const bool is_tendon = i >= tree_.count;
      if (axis.terms.empty() && model_.skeleton.links[model_.skeleton.dofs[i].link].type == JointType::kFree)
        continue;
      const AxisGains<R>& gain = gains[i];
      Axis own = {zero, axis.terms.empty() ? v[i] : zero};
      for (const LaneModel::Term& term : axis.terms) {
        own.position = MulAdd(R::Of(term.coefficient), q[term.position], own.position);
        own.speed = MulAdd(R::Of(term.coefficient), v[term.dof], own.speed);
      }
      own.share = Where(times.kicks,
                        Max(times.share, NegMulAdd(gain.inertia_over_damping, times.inverse_span, R::Of(1))));
      const R stable = NegMulAdd(gain.inertia_over_stiffness, times.inverse_span,
                                 NegMulAdd(own.share, gain.damping_over_stiffness, times.drift));
      own.lead = Max((own.share - times.share) * times.span, stable);
      axes[i] = own;

      const R ahead = MulAdd(own.lead, own.speed, own.position);
      const R spring = NegMulAdd(gain.damping, own.speed, gain.stiffness * (R::Of(axis.rest) - ahead));
      R force = inputs[i].effort + inputs[i].held_effort + (is_tendon ? Where(!times.kicks, spring) : spring);
      R resistance = MulAdd(gain.stiffness, own.lead, gain.damping * own.share);
      if (axis.max_effort > 0) {
        const R drive = MulAdd(gain.actuator_stiffness, inputs[i].target - ahead,
                               gain.actuator_damping * (inputs[i].speed - own.speed));
        if (axis.has_actuator_row) {
          force = force + Where(!times.kicks, Clamp(drive, R::Of(-axis.max_effort), R::Of(axis.max_effort)));
        } else {
          force = force + drive;
          resistance =
              MulAdd(gain.actuator_stiffness, own.lead, MulAdd(gain.actuator_damping, own.share, resistance));
        }
      }
      if (is_tendon) {
        for (const LaneModel::Term& term : axis.terms)
          forces[term.dof] = MulAdd(R::Of(term.coefficient), force, forces[term.dof]);
      } else {
        forces[i] = forces[i] + force;
        tree_.Diagonal(i) = tree_.Diagonal(i) + MulAdd(times.span, resistance, gain.armature);
      }
    }
  }

  AxisGains<R>* const gains;
  AxisInput<R>* const inputs;
  Axis* const axes;

 private:
  const LaneModel& model_;
  TreeLanes<R>& tree_;
};

}  // namespace orrery::rigid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
