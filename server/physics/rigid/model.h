// Bodies, joints and contacts. These records are hashed as bytes, so none has padding.
#pragma once

#include "server/physics/articulation/flow.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/aabb.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/math/float4.h"
#include "server/physics/math/quick_turn.h"
#include "server/physics/rigid/contact_forces.h"
#include "server/physics/rigid/contact_rules.h"
#include "server/physics/rigid/medium.h"

namespace orrery::rigid {

inline constexpr uint32_t kNone = -1;
inline constexpr float kUnlimited = 1e30f;

// A body with this mass, kg, stands for a massless frame between joints.
inline constexpr double kLeastMass = 1e-12;

struct Mechanisms;

enum class Motion : uint32_t { kFixed, kKinematic, kDynamic };

struct Body {
  Pose pose;  // of its shape's own frame
  Vec3 velocity, spin;
  Vec3 force, torque;              // until the end of the next step
  Vec3 borne_force, borne_torque;  // from other matter, when that last changed enough to wake it
  Vec3 shift;                      // in the last step
  double turn = 0;                 // likewise, rad at most
  double mass = 0, inverse_mass = 0;
  Vec3 inverse_inertia;
  double reach = 0, size = 0;  // as its shape's
  double friction = 0, restitution = 0;
  double first_friction = 0;  // before any command changed it
  double rolling = 0;         // the resisting torque over the load, m
  double still_time = 0;      // s
  double pace = 0;            // the substeps a second that its island needs
  int64_t substeps = 0;       // that it took in the last step
  double stray = 0;           // how far it may leave its straight path in this step, m
  double next_stray = 0;      // the same for the next, as far as its joints go
  double flow_step = 0;       // of a tree's root: the step with which its free motion goes on, s
  int64_t pile_size = 0;      // the bodies of its island in the last step, if the iterative solver had that
  Motion motion = Motion::kFixed;
  uint32_t id = kNone, shape = kNone;
  uint32_t first_piece = 0, pieces = 0;
  uint32_t group = 1, mask = kNone;
  uint32_t sleeping_island = kNone;  // what those that fell asleep together share; kNone while awake

  bool is_dynamic() const { return motion == Motion::kDynamic; }
  bool bears_matter() const { return Square(borne_force) + Square(borne_torque) > 0; }

  // Whether a command pushes it. It must not fall asleep then, since it would miss the end of the push.
  // Under matter, the exchange sees to that.
  bool is_pushed() const { return Square(force) + Square(torque) > 0 && !bears_matter(); }

  Vec3 VelocityAt(const Vec3& arm) const { return velocity + Cross(spin, arm); }
  Vec3 SpinFrom(const Vec3& momentum) const {
    return pose.rotation * Times(inverse_inertia, pose.rotation.Inverse() * momentum);
  }

  // About its centre. Only for a dynamic one.
  Vec3 AngularMomentum() const {
    const Vec3 own = pose.rotation.Inverse() * spin;
    return pose.rotation *
           Vec3{own.x / inverse_inertia.x, own.y / inverse_inertia.y, own.z / inverse_inertia.z};
  }

  // If nothing acts on it.
  Pose PoseAfter(double t) const {
    return {pose.position + t * velocity, QuickTurn(t * spin) * pose.rotation};
  }
};

// What acts along one of a joint's free directions, in radians or metres.
struct Drive {
  double lower = -kUnlimited, upper = kUnlimited;
  double stiffness = 0, rest = 0, damping = 0, friction = 0;
  std::array<double, 5> forces{};  // of the spring, friction, the motor, and the two limits
};

// What commands drive a joint's first free direction with. A motor holds a speed. An actuator is a spring and
// a damper towards `target` and `speed`.
struct Motor {
  bool HoldsSpeed() const { return is_actuator == 0 && force > 0; }
  articulation::Spring AsSpring() const {
    return is_actuator == 0 ? articulation::Spring()
                            : articulation::Spring{stiffness, target, damping, speed, force};
  }

  double Effort() const { return effort + held_effort; }

  double effort = 0;       // until the end of the next step
  double held_effort = 0;  // from a robot's controls
  double force = 0;        // the most that it has
  double speed = 0, target = 0;
  double has_force = 0;     // 1 once it has been given a force, which may be 0
  double seeks_target = 0;  // 1 if a motor goes to its target, at no more than its speed
  double is_actuator = 0, stiffness = 0, damping = 0;
};

enum class JointKind : uint32_t { kBall, kDrivenBall, kHinge, kSlider, kWeld, kRod, kTether };
inline constexpr size_t kJointKinds = 7;

constexpr bool IsAxis(JointKind kind) { return kind == JointKind::kHinge || kind == JointKind::kSlider; }
constexpr bool IsDistance(JointKind kind) { return kind == JointKind::kRod || kind == JointKind::kTether; }

// The directions that each kind locks, and those that it drives. A driven ball's are Z, X, Y, and the angle
// between the frames' Z.
inline constexpr std::array<size_t, kJointKinds> kLockedRows = {3, 3, 5, 5, 6, 1, 0},
                                                 kDrivenRows = {0, 4, 1, 1, 0, 0, 1};

// Holds b to a. The axis is the frames' Z.
struct Joint {
  uint32_t a = 0, b = 0;
  JointKind kind = JointKind::kBall;
  uint32_t id = 0;
  uint32_t color = kNone;
  float strain = 0;         // the acceleration that its load would give, over the bodies' size
  uint32_t leader = kNone;  // the id of the joint that it mimics
  uint32_t is_hidden = 0;   // 1 for the weld of an attached body; these have the last ids
  Pose frame_a, frame_b;    // in the bodies
  double length = 0;        // of a rod
  double coordinate = 0;    // along its first driven direction; an angle counts whole turns
  double speed = 0;         // of a hinge or a slider in a tree, before any push that the tree has yet to take
  double inertia = 0;       // the articulated inertia along a joint in a tree, or 0 if it is not known
  Vec3 force, torque;       // on b, about the anchor
  double armature = 0;
  double multiplier = 1, offset = 0;  // its coordinate is multiplier times the leader's, plus offset
  double mimic_force = 0;
  std::array<double, 6> forces{};
  Motor motor;
  std::array<Drive, 4> drives;
};

// Its length is a weighted sum of the coordinates of hinges and sliders. It stops acting if one of them goes.
struct Tendon {
  struct Term {
    uint32_t joint;  // an id
    double coefficient;
  };

  Joint axis{.kind = JointKind::kSlider};  // It has what acts along the length, and no bodies.
  std::vector<Term> terms;
};

// Two pieces whose loose bounds overlap.
struct Pair {
  uint32_t a, b, body_a, body_b;
  float clearance = 0;  // they are at least so far apart
  float strain = 0;     // as a joint's
  uint8_t points = 0;
  uint8_t color = UINT8_MAX;
  uint8_t has_impacts = 0;  // it may have one that is solved by itself
  uint8_t is_kept = 0;      // its contact has what it needs to be moved, and not made anew
  uint8_t is_near = 0;      // they may meet in this step, though it has no points
  uint8_t is_hit = 0;  // 1 if they meet hard enough to leave their paths; 2 if with a bounce, or harder still
  uint8_t may_be_flush = 0;  // its contact may lie on an inner edge, or hide one
  uint8_t unused = 0;
};

inline Quat QuatOf(const Float4& xyzw) { return {xyzw.w, xyzw.xyz()}; }

// One of a record's four numbers, where each belongs to a point.
template <typename Record>
auto& Lane(Record& record, size_t point) {
  return point == 0 ? record.x : point == 1 ? record.y : point == 2 ? record.z : record.w;
}

// A pair's manifold. Forces are those on b.
struct Contact {
  static constexpr float kFar = 1e10f;

  Float4 normal{};                // and the friction coefficient
  std::array<Float4, 4> arm_a{};  // from the body's centre; and the separation, which is kFar for no point
  std::array<Float4, 4>
      arm_b{};        // and first the smaller body's size, then -0.5 if a carries b, or 0.5 if b carries a
  Float4 forces{};    // along the normal, at each point
  Float4 grip{};      // the friction's force, and its torque about the normal
  Float4 roll{};      // the torque against rolling, and its limit over the load
  Float4 impulses{};  // along the normal at each point, in this step
  Float4 grip_impulse{};  // likewise; and the restitution

  // As it was made: b's place and rotation from a's, the normal in a with b's radius, and the points of b's
  // core in b with what to take from their height along the normal.
  Float4 place{}, rotation{}, own_normal{};
  std::array<Float4, 4> own_points{};
};

// A convex piece of a body, where it is now. It follows from the body.
struct Piece {
  Aabbf swept;  // all that it may touch in the next step
  uint32_t body = 0;
  float whirl = 0;             // the fastest that turning moves its core, m/s
  float turned = 0;            // the most that turning moved it in the last step, m
  float size = 0;              // its body's, or kUnlimited if that is fixed
  float stray = 0, reach = 0;  // its body's
  Float4 velocity{}, shift{};  // of its body
  PlacedConvex placed;
};

struct Model {
  Vec3 gravity;
  Medium medium;
  double friction_scale = 1;
  std::shared_ptr<const ContactRules> rules;  // It is null if there are none.
  bool has_ground = false;                    // whether that is the first wall
  std::vector<Body>
      bodies;  // first the world, which has no shape; then the walls; then the rest in order of id
  std::vector<Joint> joints;
  std::vector<Tendon> tendons;
  std::shared_ptr<const Mechanisms> mechanisms;
  size_t dynamic_bodies = 0;
  bool has_bounces = false;  // whether any body has a restitution
  std::vector<Piece> pieces;
  std::vector<Aabbf> loose;  // for each piece; they change only when it leaves them
  MeteredVector<Pair> pairs;
  MeteredVector<Contact> contacts;  // for each pair
  ContactForces contact_forces;
  std::vector<uint8_t> is_moving;  // for each body: awake, or just put somewhere
  std::vector<uint32_t> moving;    // those, in order
  std::vector<uint32_t> places;    // scratch: for each body, where the direct solver has it

  // For contact rules, which must exist.
  uint32_t ClassOf(const Piece& piece) const {
    return has_ground && piece.body == 1 ? rules->ground_class()
                                         : rules->ClassOf(bodies[piece.body].id, piece.placed.convex->part);
  }

  FrictionLaw FrictionLawOf(const Piece& a, const Piece& b) const {
    return {rules ? rules->Friction(ClassOf(a), ClassOf(b)) : -1, bodies[a.body].first_friction,
            bodies[b.body].first_friction};
  }

  double FrictionOf(const Pair& pair) const {
    return friction_scale * FrictionLawOf(pieces[pair.a], pieces[pair.b])
                                .For(bodies[pair.body_a].friction, bodies[pair.body_b].friction);
  }

  // Pieces this far apart get a contact even if they stand still, m.
  double Margin(double size, double dt) const {
    return std::min(0.02 * size + Norm(gravity) * dt * dt, 0.25 * size);
  }
};

}  // namespace orrery::rigid
