// The joints of nets, which close too many loops for the direct solver. Each solves its locked directions as
// one block, and drives its free ones with the mass that those leave. Their directions follow the bodies from
// substep to substep, as in RATTLE, so that a swing keeps its energy.
#if defined(ORRERY_RIGID_JOINTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_RIGID_JOINTS_INL_H
#undef ORRERY_RIGID_JOINTS_INL_H
#else
#define ORRERY_RIGID_JOINTS_INL_H
#endif

#include "server/physics/rigid/solver/drives-inl.h"
#include "server/physics/rigid/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

template <rigid::JointKind kKind>
class JointRows {
  using enum rigid::JointKind;
  static constexpr size_t kLocked = rigid::kLockedRows[static_cast<size_t>(kKind)];
  static constexpr size_t kDriven = rigid::kDrivenRows[static_cast<size_t>(kKind)], kRows = kLocked + kDriven;
  static constexpr bool kIsSpan = kKind == kRod || kKind == kTether;
  static constexpr bool kIsPinned =
      !kIsSpan && kKind != kSlider;  // the first three rows are the world's axes

  // A slider's rows are two across, three of rotation, and one along.
  static constexpr bool IsLinear(size_t row) { return kKind == kSlider ? row < 2 || row == 5 : row < 3; }

 public:
  // A fixed body's part of the joint is given in world axes, as if it had not turned, and about the anchor
  // itself.
  void Prepare(const SubstepContext& step, const rigid::Batch& batch) {
    static constexpr rigid::Joint kNoJoint;
    std::array<const rigid::Joint*, kLanes> joints;
    std::array<std::array<Float4, kLanes>, 5> given;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const rigid::Joint& joint =
          *(joints[lane] =
                batch.items[lane] == rigid::kNone ? &kNoJoint : &step.model.joints[batch.items[lane]]);
      const auto side = [&](uint32_t index, const Pose& frame, Float4& anchor, Float4& rotation) {
        const rigid::Body& body = step.model.bodies[index];
        const bool is_fixed = body.motion == rigid::Motion::kFixed;
        const Pose used = is_fixed ? Pose{{}, body.pose.rotation * frame.rotation} : frame;
        anchor = ToFloat4(used.position, joint.coordinate);
        rotation = ToFloat4(used.rotation.v, used.rotation.w);
        return is_fixed ? body.pose * frame.position : body.pose.position;
      };
      const Vec3 from = side(joint.a, joint.frame_a, given[0][lane], given[1][lane]);
      given[4][lane] =
          ToFloat4(side(joint.b, joint.frame_b, given[2][lane], given[3][lane]) - from, joint.length);
    }
    anchor_a_ = Load(given[0].data()).xyz;
    frame_a_ = Load(given[1].data());
    anchor_b_ = Load(given[2].data()).xyz;
    frame_b_ = Load(given[3].data());
    apart_ = Load(given[4].data());
    for (size_t i = 0; i < kLocked; ++i) {
      Column force;
      for (size_t lane = 0; lane < kLanes; ++lane)
        force.lanes[lane] = static_cast<float>(joints[lane]->forces[i]);
      rows_[i].impulse = Splat(step.h) * force.Get();
    }
    for (size_t i = 0; i < kDriven; ++i) {
      rows_[kLocked + i].kicked = rows_[kLocked + i].impulse = drives_[i].Read(joints, i, step.h);
      rows_[kLocked + i].value = Load(given[0].data()).w;
    }
    SpatialLanes warm_a = Gather(step.work.warm, batch.a), warm_b = Gather(step.work.warm, batch.b);
    inverse_mass_a_ = Gather(&step.work.velocity[0].linear, batch.a.data()).w;
    inverse_mass_b_ = Gather(&step.work.velocity[0].linear, batch.b.data()).w;
    Follow(step, batch);
    for (size_t i = 0; i < kRows; ++i) Push(i, rows_[i].impulse, warm_a, warm_b);
    Scatter(warm_a, batch.a, step.work.dynamic, step.work.warm);
    Scatter(warm_b, batch.b, step.work.dynamic, step.work.warm);
  }

  HWY_FLATTEN void Solve(const SubstepContext& step, const rigid::Batch& batch) {
    SpatialLanes a = Gather(step.work.velocity, batch.a), b = Gather(step.work.velocity, batch.b);
#pragma GCC unroll 7
    for (Row& row : rows_) row.kicked = row.impulse;
    Correct<false>(step, a, b);
    Scatter(a, batch.a, step.work.dynamic, step.work.velocity);
    Scatter(b, batch.b, step.work.dynamic, step.work.velocity);
  }

  // The bodies' second half kick took the joint's impulses along its old directions. That is put right, and
  // so is their warm start, to which the change of velocity will be added.
  HWY_FLATTEN void Relax(const SubstepContext& step, const rigid::Batch& batch) {
    Workspace& work = step.work;
    const SpatialLanes zero{Zero3(), Zero3(), Splat(0)};
    SpatialLanes kick_a = zero, kick_b = zero, warm_a = zero, warm_b = zero;
    const auto push = [&](float sign) HWY_ATTR {
#pragma GCC unroll 7
      for (size_t i = 0; i < kRows; ++i) {
        const V half = Splat(0.5f * sign) * rows_[i].kicked,
                rest = hn::MulSub(Splat(sign), rows_[i].impulse, half);
        // The world's axes do not turn.
        kIsPinned ? rows_[i].jacobian.Push(half, kick_a, kick_b) : Push(i, half, kick_a, kick_b);
        kIsPinned ? rows_[i].jacobian.Push(rest, warm_a, warm_b) : Push(i, rest, warm_a, warm_b);
      }
    };
    const auto plus = [](const SpatialLanes& vectors, const SpatialLanes& change) HWY_ATTR {
      return SpatialLanes{kIsPinned ? vectors.linear : vectors.linear + change.linear,
                          vectors.angular + change.angular, vectors.extra};
    };
    push(-1);
    Follow(step, batch);
    push(1);
    Scatter<!kIsPinned>(plus(Gather(work.warm, batch.a), warm_a), batch.a, work.dynamic, work.warm);
    Scatter<!kIsPinned>(plus(Gather(work.warm, batch.b), warm_b), batch.b, work.dynamic, work.warm);
    SpatialLanes a = plus(Gather(work.velocity, batch.a), kick_a),
                 b = plus(Gather(work.velocity, batch.b), kick_b);
    Correct<true>(step, a, b);
    Scatter(a, batch.a, work.dynamic, work.velocity);
    Scatter(b, batch.b, work.dynamic, work.velocity);
  }

  void Store(const SubstepContext& step, const rigid::Batch& batch) {
    const V inverse_h = Splat(1 / step.h);
    V3 force = Zero3(), torque = Zero3();
    V twisted = Splat(0);
    std::array<Column, kRows> forces;
    for (size_t i = 0; i < kRows; ++i) {
      const V along = inverse_h * rows_[i].impulse;
      forces[i] = Column(along);
      if (IsLinear(i)) force = MulAdd(along, Direction(i), force);
      if (!IsLinear(i)) torque = MulAdd(along, rows_[i].jacobian.b, torque);
      if (!IsLinear(i))
        twisted =
            hn::Max(twisted, hn::Abs(along) * rows_[i].jacobian.InverseEffectiveMass(rows_[i].jacobian));
    }
    torque = Rotate(Inverse(Gather(&step.work.swing[0].linear, batch.b.data())), torque);
    std::array<Float4, kLanes> pulls, turns, values;
    HWY_NAMESPACE::Store(V4{force, Length(force) * (inverse_mass_a_ + inverse_mass_b_)}, pulls.data());
    HWY_NAMESPACE::Store(V4{torque, twisted}, turns.data());
    HWY_NAMESPACE::Store(V4{Zero3(), rows_[kDriven > 0 ? kLocked : 0].value}, values.data());
    for (size_t lane = 0; lane < kLanes && batch.items[lane] != rigid::kNone; ++lane) {
      rigid::Joint& joint = step.model.joints[batch.items[lane]];
      const rigid::Body &a = step.model.bodies[joint.a], &b = step.model.bodies[joint.b];
      const double size =
          2 * std::min(a.is_dynamic() ? a.reach : HUGE_VAL, b.is_dynamic() ? b.reach : HUGE_VAL);
      joint.force = pulls[lane].xyz();
      joint.torque = turns[lane].xyz();
      joint.strain = std::max(static_cast<float>(pulls[lane].w / size), turns[lane].w);
      if (kDriven > 0) joint.coordinate = values[lane].w;
      for (size_t i = 0; i < kLocked; ++i) joint.forces[i] = forces[i].lanes[lane];
    }
    for (size_t i = 0; i < kDriven; ++i) drives_[i].Write(step, batch, i);
  }

 private:
  struct Row {
    AngularJacobian jacobian;
    V3 direction;
    V value;                       // the error of a locked row, and the coordinate of a driven one
    V impulse, kicked;             // now, and at the start of the substep
    V mass;                        // with the locked rows before it held
    std::array<V, kLocked> lower;  // its row of L in K = L D L^T
  };

  HWY_INLINE V3 Direction(size_t row) const {
    return kIsPinned ? V3{Splat(row == 0 ? 1 : 0), Splat(row == 1 ? 1 : 0), Splat(row == 2 ? 1 : 0)}
                     : rows_[row].direction;
  }

  HWY_INLINE V Rate(size_t row, const SpatialLanes& a, const SpatialLanes& b) const {
    const V angular = rows_[row].jacobian.Rate(a, b);
    if (!IsLinear(row)) return angular;
    return angular + (kIsPinned ? (b.linear - a.linear)[static_cast<int>(row)]
                                : Dot(b.linear - a.linear, rows_[row].direction));
  }

  HWY_INLINE void Push(size_t row, V impulse, SpatialLanes& a, SpatialLanes& b) const {
    rows_[row].jacobian.Push(impulse, a, b);
    if (!IsLinear(row)) return;
    if (!kIsPinned) return PushLinear(impulse * rows_[row].direction, inverse_mass_a_, inverse_mass_b_, a, b);
    const int axis = static_cast<int>(row);
    a.linear[axis] = hn::NegMulAdd(impulse, inverse_mass_a_, a.linear[axis]);
    b.linear[axis] = hn::MulAdd(impulse, inverse_mass_b_, b.linear[axis]);
  }

  // One body's, in its own swinging axes. The pinned rows' follow from its `arm`.
  template <V3 AngularJacobian::*kLever, V3 AngularJacobian::*kSpin>
  HWY_INLINE void SetJacobian(const Workspace& work, const Offsets& slots, const V3& arm,
                              std::array<V3, kRows>& jacobian) {
    if (work.has_sticks) {
      const M3 s = RotationMatrix(Gather(&work.swing[0].linear, slots.data()));
#pragma GCC unroll 7
      for (size_t i = kIsPinned ? 3 : 0; i < kRows; ++i) jacobian[i] = s * jacobian[i];
      if constexpr (kIsPinned) {
        jacobian[0] = NegMulAdd(arm.y, s.column[2], arm.z * s.column[1]);
        jacobian[1] = NegMulAdd(arm.z, s.column[0], arm.x * s.column[2]);
        jacobian[2] = NegMulAdd(arm.x, s.column[1], arm.y * s.column[0]);
      }
    } else if constexpr (kIsPinned) {
      jacobian[0] = {Splat(0), arm.z, hn::Neg(arm.y)};
      jacobian[1] = {hn::Neg(arm.z), Splat(0), arm.x};
      jacobian[2] = {arm.y, hn::Neg(arm.x), Splat(0)};
    }
    const SpatialLanes inertia = Gather(work.inertia, slots);
#pragma GCC unroll 7
    for (size_t i = 0; i < kRows; ++i) {
      rows_[i].jacobian.*kLever = jacobian[i];
      rows_[i].jacobian.*kSpin = Times(inertia, jacobian[i]);
    }
  }

  // Sets the rows for the bodies' present poses.
  HWY_INLINE void Follow(const SubstepContext& step, const rigid::Batch& batch) {
    const Workspace& work = step.work;
    const V4 qa = Gather(&work.attitude[0].linear, batch.a.data()),
             qb = Gather(&work.attitude[0].linear, batch.b.data());
    const V3 moved =
        Gather(&work.shift[0].linear, batch.b.data()).xyz - Gather(&work.shift[0].linear, batch.a.data()).xyz;
    const V3 ra = Rotate(qa, anchor_a_), rb = Rotate(qb, anchor_b_), gap = apart_.xyz + moved + rb - ra;
    std::array<V3, kRows> jacobian_a, jacobian_b;  // in the world's axes
    const auto along = [&](size_t row, const V3& direction, V value) {
      rows_[row].direction = direction;
      jacobian_a[row] = Cross(ra + gap, direction);
      jacobian_b[row] = Cross(rb, direction);
      rows_[row].value = value;
    };
    const auto about = [&](size_t row, const V3& axis, V value) {
      jacobian_a[row] = jacobian_b[row] = axis;
      rows_[row].value = value;
    };
    if constexpr (kIsPinned) {
#pragma GCC unroll 3
      for (int i = 0; i < 3; ++i) rows_[i].value = gap[i];
    }
    if constexpr (kIsSpan) {
      along(0, InverseOrZero(Length(gap)) * gap, Length(gap) - (kKind == kRod ? apart_.w : Splat(0)));
    } else if constexpr (kKind != kBall) {
      const V4 frame = Product(qa, frame_a_);
      const M3 axes = RotationMatrix(frame);
      V4 turn = Product(Inverse(frame), Product(qb, frame_b_));
      turn = {hn::CopySign(Splat(1), turn.w) * turn.xyz, hn::Abs(turn.w)};
      const V3 &v = turn.xyz, small = v + v;
      const V3 tilt = {small.x * turn.w - small.y * v.z, small.y * turn.w + small.x * v.z,
                       Splat(0)};  // Z x the other Z
      if constexpr (kKind == kSlider) {
        along(0, axes.column[0], Dot(gap, axes.column[0]));
        along(1, axes.column[1], Dot(gap, axes.column[1]));
        along(5, axes.column[2], Dot(gap, axes.column[2]));
      }
      if constexpr (kKind == kSlider || kKind == kWeld) {
        about(kLocked - 3, axes.column[0], small.x);
        about(kLocked - 2, axes.column[1], small.y);
        about(kLocked - 1, axes.column[2], small.z);
      } else if constexpr (kKind == kHinge) {
        about(3, axes.column[0], tilt.x);
        about(4, axes.column[1], tilt.y);
        const V angle = Splat(2) * Atan2(v.z, turn.w), whole = Splat(2 * std::numbers::pi_v<float>);
        about(5, axes.column[2], hn::MulAdd(hn::Round((rows_[5].value - angle) / whole), whole, angle));
      } else {
        // The gradient of the twist leans towards the other Z.
        const V across = hn::Sqrt(v.x * v.x + v.y * v.y), upright = hn::MulAdd(v.z, v.z, turn.w * turn.w);
        const V swing = Splat(2) * Atan2(across, hn::Sqrt(upright)), scale = InverseOrZero(Length(tilt));
        about(3,
              MulAdd(Splat(0.5f) / hn::Max(upright, Splat(0.1f)),
                     tilt.y * axes.column[0] - tilt.x * axes.column[1], axes.column[2]),
              Splat(2) * Atan2(v.z, turn.w));
        about(4, axes.column[0], swing * scale * tilt.x);
        about(5, axes.column[1], swing * scale * tilt.y);
        about(6, MulAdd(scale * tilt.x, axes.column[0], scale * tilt.y * axes.column[1]), swing);
      }
    }
    SetJacobian<&AngularJacobian::a, &AngularJacobian::spin_a>(work, batch.a, ra, jacobian_a);
    SetJacobian<&AngularJacobian::b, &AngularJacobian::spin_b>(work, batch.b, rb, jacobian_b);
    Factor();
    for (size_t i = kLocked; i < kRows; ++i) {
      const V change = drives_[i - kLocked].Stretch(rows_[i].value, rows_[i].mass, step.h);
      rows_[i].impulse = rows_[i].impulse + change;
      rows_[i].kicked = rows_[i].kicked + change;
    }
  }

  HWY_INLINE void Factor() {
    const V give = inverse_mass_a_ + inverse_mass_b_;
#pragma GCC unroll 7
    for (size_t i = 0; i < kRows; ++i) {
      Row& row = rows_[i];
      std::array<V, kLocked> scaled;  // L D
      const V own = row.jacobian.InverseEffectiveMass(row.jacobian) + (IsLinear(i) ? give : Splat(0));
      V pivot = own;
#pragma GCC unroll 6
      for (size_t j = 0; j < kLocked; ++j) {
        if (j >= i) break;
        scaled[j] = row.jacobian.InverseEffectiveMass(rows_[j].jacobian);
#pragma GCC unroll 6
        for (size_t k = 0; k < j; ++k) scaled[j] = hn::NegMulAdd(scaled[k], rows_[j].lower[k], scaled[j]);
        row.lower[j] = scaled[j] * rows_[j].mass;
        pivot = hn::NegMulAdd(row.lower[j], scaled[j], pivot);
      }
      row.mass = InverseOrZero(hn::Max(pivot, Splat(1e-6f) * own));
    }
  }

  template <bool kRelaxes>
  HWY_INLINE void Correct(const SubstepContext& step, SpatialLanes& a, SpatialLanes& b) {
    std::array<V, kLocked> y;
    const V closing = Splat(kRelaxes ? 0 : rigid::kTuning.joint_bias / step.h);
#pragma GCC unroll 6
    for (size_t i = 0; i < kLocked; ++i) {
      y[i] = hn::MulAdd(closing, rows_[i].value, Rate(i, a, b));
#pragma GCC unroll 6
      for (size_t j = 0; j < i; ++j) y[i] = hn::NegMulAdd(rows_[i].lower[j], y[j], y[i]);
    }
    for (size_t i = kLocked; i < kRows; ++i) {
      Row& row = rows_[i];
      V rate = Rate(i, a, b);
#pragma GCC unroll 6
      for (size_t j = 0; j < kLocked; ++j) rate = hn::NegMulAdd(row.lower[j], y[j], rate);
      const V change = drives_[i - kLocked].template Solve<kRelaxes>(row.value, rate, row.mass, step.h);
      row.impulse = row.impulse + change;
      Push(i, change, a, b);
#pragma GCC unroll 6
      for (size_t j = 0; j < kLocked; ++j)
        y[j] = hn::MulAdd(change * row.lower[j], InverseOrZero(rows_[j].mass), y[j]);
    }
#pragma GCC unroll 6
    for (size_t back = 0; back < kLocked; ++back) {
      const size_t i = kLocked - 1 - back;
      y[i] = y[i] * rows_[i].mass;
#pragma GCC unroll 6
      for (size_t j = i + 1; j < kLocked; ++j) y[i] = hn::NegMulAdd(rows_[j].lower[i], y[j], y[i]);
      const V change = kRelaxes ? hn::Neg(y[i])
                                : Splat(rigid::kTuning.joint_softness - 1) * y[i] -
                                      Splat(rigid::kTuning.joint_softness) * rows_[i].impulse;
      rows_[i].impulse = rows_[i].impulse + change;
      Push(i, change, a, b);
    }
  }

  V3 anchor_a_, anchor_b_;
  V4 frame_a_, frame_b_;
  V4 apart_;  // b's centre from a's at the start, and a rod's length
  V inverse_mass_a_, inverse_mass_b_;
  std::array<Row, kRows> rows_;
  std::array<DriveRows, kDriven> drives_;
};

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
