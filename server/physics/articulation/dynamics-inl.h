// The articulated-body algorithm (Featherstone 2008, chapter 7).
//
// All is in the world's axes, and each link's point of reference is its anchor, so no matrix is ever rotated.
// With the angular acceleration al of a link and the acceleration a of that point, its joint passes it
//
//   torque = A al + B a + bias torque,   force = B^T al + C a + bias force.
//
// A, B and C start as the link's own inertia, and gain that of its children as their joints let it be felt.
// Gravity is an upward acceleration of the frame of reference. The speed of a link on a ball is its own spin,
// and not that relative to its parent.
#if defined(ORRERY_ARTICULATION_DYNAMICS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ARTICULATION_DYNAMICS_INL_H
#undef ORRERY_ARTICULATION_DYNAMICS_INL_H
#else
#define ORRERY_ARTICULATION_DYNAMICS_INL_H
#endif

#include "server/physics/articulation/lanes-inl.h"
#include "server/physics/parallel/yield.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::articulation::HWY_NAMESPACE {

template <typename R>
struct SpringLanes {
  HWY_INLINE R Force(R x, R rate) const {
    return Min(Max(MulAdd(stiffness, position - x, damping * (speed - rate)), -limit), limit);
  }

  R stiffness, position, damping, speed, limit;
};

// One degree of freedom, at a stage of a step.
template <typename R>
struct Freedom {
  R shift, speed;        // From the step's start; and now.
  R rate, acceleration;  // Of those two.
  R inertia;
};

template <typename R>
struct Node {
  uint32_t parent, first_freedom;
  JointType type;
  bool is_pushed;

  R mass;
  Vector<R> moments;
  Vector<R> lever, center;  // Its anchor from the parent's, in the parent's axes; its centre from its anchor.
  Rotation<R> start;  // At the step's start: its rotation, which is relative unless it is on a ball or free.

  Rotation<R> rotation;
  Matrix<R> axes;
  Vector<R> spin, arm, offset;  // The last two are the lever and the centre in the world's axes.
  Vector<R> drag;               // The acceleration of its anchor that the parent's spin gives.
  Symmetric<R> a, c;
  Matrix<R> b;
  Vector<R> bias_torque, bias_force;

  // Of a ball: al = free - gain a. Of a hinge or a slider, the columns of `gain` are the torque and the force
  // for a unit of acceleration along it, over its inertia, and the axis; free.x is its acceleration when the
  // parent has none.
  Matrix<R> gain;
  Vector<R> free;
  Vector<R> angular_acceleration, acceleration;

  Vector<R> axis, force, torque;
  R coordinate, armature, effort;
  SpringLanes<R> spring, actuator;
};

// Node 0 is the base.
template <typename R>
struct Dynamics {
  using V = Vector<R>;

  // Sets the poses, spins and own inertias for the freedoms' shifts and speeds, `time` after the step's
  // start.
  HWY_NOINLINE void FindKinematics(R time) {
    Node<R>& base = nodes[0];
    base.rotation = base_turns ? Rotation<R>::Turn(time * base.spin) * base.start : base.start;
    base.axes = base.rotation.Axes();
    for (Node<R>& node : nodes.subspan(1)) {
      YieldPoint(100);
      Move(node, nodes[node.parent], &freedoms[node.first_freedom]);
      SetInertia(node);
    }
  }

  // After FindKinematics, sets the freedoms' accelerations.
  HWY_NOINLINE void FindAccelerations() {
    for (size_t i = nodes.size() - 1; i > 0; --i) {
      YieldPoint(100);
      PassInward(nodes[i], nodes[nodes[i].parent], &freedoms[nodes[i].first_freedom]);
    }
    nodes[0].angular_acceleration = V::Zero();
    nodes[0].acceleration = -gravity;
    for (Node<R>& node : nodes.subspan(1))
      PassOutward(node, nodes[node.parent], &freedoms[node.first_freedom]);
  }

  static HWY_INLINE V Get(const Freedom<R>* own, R Freedom<R>::*member) {
    return {own[0].*member, own[1].*member, own[2].*member};
  }
  static HWY_INLINE void Set(Freedom<R>* own, R Freedom<R>::*member, const V& value) {
    own[0].*member = value.x;
    own[1].*member = value.y;
    own[2].*member = value.z;
  }

  std::span<Node<R>> nodes;
  std::span<Freedom<R>> freedoms;
  V gravity;
  bool base_turns, has_loads;

 private:
  HWY_INLINE void Move(Node<R>& node, const Node<R>& parent, Freedom<R>* own) const {
    const bool is_ball = node.type >= JointType::kBall;
    if (is_ball) {
      // The rate of the exponential coordinates, to the order that the method needs.
      const V shift = Get(own, &Freedom<R>::shift);
      node.spin = Get(own, &Freedom<R>::speed);
      const V twisted = Cross(shift, node.spin);
      Set(own, &Freedom<R>::rate,
          MulAdd(R::Of(1.0 / 12), Cross(shift, twisted), NegMulAdd(R::Of(0.5), twisted, node.spin)));
      node.rotation = Rotation<R>::Turn(shift) * node.start;
      if (node.type == JointType::kFree) Set(own + 3, &Freedom<R>::rate, Get(own + 3, &Freedom<R>::speed));
    } else {
      node.rotation = parent.rotation * node.start;
      if (node.type == JointType::kHinge)
        node.rotation = node.rotation * Rotation<R>::Turn(own->shift * node.axis);
      node.spin = parent.spin;
    }
    node.axes = node.rotation.Axes();
    node.arm = parent.axes * node.lever;
    V sweep = V::Zero();
    if (!is_ball && node.type != JointType::kWeld) {
      const V axis = node.axes * node.axis;
      node.gain.z = axis;
      own->rate = own->speed;
      if (node.type == JointType::kHinge) {
        node.spin = MulAdd(own->speed, axis, node.spin);
      } else {
        node.arm = MulAdd(node.coordinate + own->shift, axis, node.arm);
        sweep = (own->speed + own->speed) * axis;
      }
    }
    node.drag = Cross(parent.spin, CrossAdd(parent.spin, node.arm, sweep));
  }

  static HWY_INLINE void SetInertia(Node<R>& node) {
    const R zero = R::Of(0);
    const V offset = node.axes * node.center, moment = node.mass * offset;
    const R diagonal = Dot(moment, offset) + node.moments.y;
    node.offset = offset;
    node.a = Symmetric<R>{diagonal, diagonal, diagonal, zero, zero, zero}
                 .PlusOuter(-moment, offset)
                 .PlusOuter((node.moments.x - node.moments.y) * node.axes.x, node.axes.x)
                 .PlusOuter((node.moments.z - node.moments.y) * node.axes.z, node.axes.z);
    node.b = {{zero, moment.z, -moment.y}, {-moment.z, zero, moment.x}, {moment.y, -moment.x, zero}};
    node.c = {node.mass, node.mass, node.mass, zero, zero, zero};
    node.bias_force = Cross(node.spin, Cross(node.spin, moment));
    node.bias_torque = Cross(node.spin, node.a * node.spin);
    if (!node.is_pushed) return;
    node.bias_force = node.bias_force - node.force;
    node.bias_torque = node.bias_torque - CrossAdd(offset, node.force, node.torque);
  }

  // Adds an inertia at `r` from the parent's anchor: B' = B + [r] C, and A' = A + [r] B^T + ([r] B'^T)^T.
  template <bool kHasTorque>
  static HWY_INLINE void AddToParent(const Symmetric<R>& a, const Matrix<R>& b, const Symmetric<R>& c,
                                     const V& torque, const V& force, const V& r, Node<R>& parent) {
    const Matrix<R> full = c.Full();
    Matrix<R> moved = {Cross(r, full.x), Cross(r, full.y), Cross(r, full.z)};
    if constexpr (kHasTorque) moved = {moved.x + b.x, moved.y + b.y, moved.z + b.z};
    const Matrix<R> rows = moved.Transposed(),
                    second = {Cross(r, rows.x), Cross(r, rows.y), Cross(r, rows.z)};
    parent.a =
        parent.a + Symmetric<R>{second.x.x, second.y.y, second.z.z, second.x.y, second.x.z, second.y.z};
    if constexpr (kHasTorque) {
      const Matrix<R> own = b.Transposed(), first = {Cross(r, own.x), Cross(r, own.y), Cross(r, own.z)};
      parent.a =
          parent.a + a + Symmetric<R>{first.x.x, first.y.y, first.z.z, first.y.x, first.z.x, first.z.y};
    }
    parent.b = {parent.b.x + moved.x, parent.b.y + moved.y, parent.b.z + moved.z};
    parent.c = parent.c + c;
    parent.bias_force = parent.bias_force + force;
    parent.bias_torque = CrossAdd(r, force, parent.bias_torque + torque);
  }

  HWY_INLINE void PassInwardAtBall(Node<R>& node, Node<R>& parent, Freedom<R>* own) const {
    const V torque = has_loads ? node.spring.damping * (parent.spin - node.spin) : V::Zero();
    const Symmetric<R> inverse = node.a.Inverse();
    const Matrix<R>& b = node.b;
    const Matrix<R> gain = {inverse * b.x, inverse * b.y, inverse * b.z};
    const Symmetric<R> c = {node.c.xx - Dot(b.x, gain.x), node.c.yy - Dot(b.y, gain.y),
                            node.c.zz - Dot(b.z, gain.z), node.c.xy - Dot(b.x, gain.y),
                            node.c.xz - Dot(b.x, gain.z), node.c.yz - Dot(b.y, gain.z)};
    node.gain = gain;
    node.free = inverse * (torque - node.bias_torque);
    Set(own, &Freedom<R>::inertia, {node.a.xx, node.a.yy, node.a.zz});
    const V force = node.bias_force + b.Into(node.free);
    if (node.type == JointType::kFree) {
      node.acceleration = -(c.Inverse() * force);
      Set(own + 3, &Freedom<R>::inertia, V::Zero());
    } else if (node.parent != 0) {
      AddToParent<false>(c, b, c, torque, force + c * node.drag, node.arm, parent);
    }
  }

  HWY_INLINE void PassInward(Node<R>& node, Node<R>& parent, Freedom<R>* own) const {
    if (node.type >= JointType::kBall) return PassInwardAtBall(node, parent, own);
    Symmetric<R> a = node.a, c = node.c;
    Matrix<R> b = node.b;
    V torque = node.bias_torque + b * node.drag, force = node.bias_force + c * node.drag;
    if (node.type != JointType::kWeld) {
      const bool turns = node.type == JointType::kHinge;
      const V axis = node.gain.z;
      if (turns) {
        const V swing = Cross(parent.spin, node.spin);
        torque = torque + a * swing;
        force = force + b.Into(swing);
      }
      const V unit_torque = turns ? a * axis : b * axis, unit_force = turns ? b.Into(axis) : c * axis;
      const R x = node.coordinate + own->shift;
      const R effort =
          has_loads ? node.effort + node.spring.Force(x, own->speed) + node.actuator.Force(x, own->speed)
                    : R::Of(0);
      own->inertia = Dot(axis, turns ? unit_torque : unit_force) + node.armature;
      const R inverse = R::Of(1) / own->inertia;
      node.gain.x = inverse * unit_torque;
      node.gain.y = inverse * unit_force;
      node.free.x = inverse * (effort - Dot(axis, turns ? torque : force));
      a = a.PlusOuter(-unit_torque, node.gain.x);
      c = c.PlusOuter(-unit_force, node.gain.y);
      b = {NegMulAdd(unit_force.x, node.gain.x, b.x), NegMulAdd(unit_force.y, node.gain.x, b.y),
           NegMulAdd(unit_force.z, node.gain.x, b.z)};
      torque = MulAdd(node.free.x, unit_torque, torque);
      force = MulAdd(node.free.x, unit_force, force);
    }
    if (node.parent != 0) AddToParent<true>(a, b, c, torque, force, node.arm, parent);
  }

  HWY_INLINE void PassOutward(Node<R>& node, const Node<R>& parent, Freedom<R>* own) const {
    const V carried = CrossAdd(parent.angular_acceleration, node.arm, parent.acceleration);
    if (node.type == JointType::kFree) {
      Set(own + 3, &Freedom<R>::acceleration, node.acceleration + gravity);
    } else {
      node.acceleration = carried + node.drag;
    }
    if (node.type >= JointType::kBall) {
      node.angular_acceleration = node.free - node.gain * node.acceleration;
      return Set(own, &Freedom<R>::acceleration, node.angular_acceleration);
    }
    node.angular_acceleration = parent.angular_acceleration;
    if (node.type == JointType::kWeld) return;
    own->acceleration =
        node.free.x - Dot(node.gain.x, parent.angular_acceleration) - Dot(node.gain.y, carried);
    if (node.type == JointType::kHinge) {
      node.angular_acceleration =
          CrossAdd(parent.spin, node.spin, MulAdd(own->acceleration, node.gain.z, node.angular_acceleration));
    } else {
      node.acceleration = MulAdd(own->acceleration, node.gain.z, node.acceleration);
    }
  }
};

}  // namespace orrery::articulation::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
