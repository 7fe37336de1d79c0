// A body, as the solvers of other matter see it.
#pragma once

#include <cstdint>
#include <memory>

#include "server/physics/geometry/solid.h"
#include "server/physics/math/spatial.h"
#include "server/physics/solver/archive.h"

namespace orrery {

// A rigid body's pose, velocity (m/s) and angular velocity (rad/s). It has no padding, so it can be hashed as
// bytes.
struct ColliderMotion {
  Pose pose;
  Vec3 velocity, spin;

  // The motion that takes a body from one pose to another in h seconds.
  static ColliderMotion Between(const Pose& from, const Pose& to, double h) {
    return {from, (to.position - from.position) / h, (to.rotation * from.rotation.Inverse()).AsTurn() / h};
  }

  Twist twist() const { return {velocity, spin}; }
  bool IsMoving() const { return Square(velocity) + Square(spin) > 0; }
  Vec3 VelocityAt(const Vec3& point) const { return velocity + Cross(spin, point - pose.position); }
  ColliderMotion After(double t) const {
    return {{pose.position + t * velocity, Quat::Turn(t * spin) * pose.rotation}, velocity, spin};
  }
};

inline bool IsSane(const Impulse& impulse) { return AreSane(impulse.linear, impulse.angular); }
inline bool IsSane(const ColliderMotion& motion) {
  return IsSane(motion.pose) && Square(motion.velocity) + Square(motion.spin) < 1e40;
}

class ShownBodies;

// A rigid body, as matter meets it. A solver pushes and moves it in its own substeps. So a light body gives
// way at once, as it must for the coupling to be stable, and one that joints or contacts hold only as they
// let it.
struct Collider {
  bool is_dynamic() const { return inverse_mass > 0; }
  double FastestSpeed() const { return Norm(motion.velocity) + reach * Norm(motion.spin); }

  Vec3 SpinFrom(const Vec3& moment) const {
    return motion.pose.rotation * Times(inverse_inertia, motion.pose.rotation.Inverse() * moment);
  }
  Twist FreeResponse(const Impulse& impulse) const {
    return {inverse_mass * impulse.linear, SpinFrom(impulse.angular)};
  }
  Impulse MomentumOf(const Twist& twist) const {
    const Vec3 own = motion.pose.rotation.Inverse() * twist.spin;
    return {twist.velocity / inverse_mass,
            motion.pose.rotation *
                Vec3{own.x / inverse_inertia.x, own.y / inverse_inertia.y, own.z / inverse_inertia.z}};
  }
  Twist accelerations() const { return {acceleration, spin_acceleration}; }

  // Returns the speed that the point at `arm` would gain along `direction` for a unit impulse there, if the
  // body were free, 1/kg. A held one never gains more.
  double InverseEffectiveMass(const Vec3& arm, const Vec3& direction) const {
    if (!is_dynamic()) return 0;
    const Vec3 angular_jacobian = motion.pose.rotation.Inverse() * Cross(arm, direction);
    return inverse_mass + Dot(angular_jacobian, Times(inverse_inertia, angular_jacobian));
  }

  // Makes its velocities and accelerations those that it has among its joints and contacts, and under the
  // loads of other matter. That is put off until matter is about to push it. This and the next two may change
  // other dynamic bodies, so they must not run in parallel.
  void Engage();
  // Returns the speed that it really gains, while the same constraints hold.
  double InverseHeldMass(const Vec3& arm, const Vec3& direction);
  void Push(const Impulse& impulse) {
    if (among != nullptr) return PushAmongOthers(impulse);
    received += impulse;
    if (!is_dynamic()) return;
    motion.velocity += inverse_mass * impulse.linear;
    motion.spin += SpinFrom(impulse.angular);
  }
  void PushAmongOthers(const Impulse& impulse);
  // As ReviseConstraints, for those that hold this body.
  bool ReviseIsland();

  // Symplectic Euler: Kick updates the velocities at the start of a substep, and Drift the pose at its end.
  void Kick(double h) {
    motion.velocity += h * acceleration;
    motion.spin += h * spin_acceleration;
    kicked += h;
  }
  void Drift(double h) {
    if (!motion.IsMoving()) return;
    motion = motion.After(h);
    motion.pose.rotation = motion.pose.rotation.Normalized();
  }

  uint32_t id = 0;
  std::shared_ptr<const Solid> solid;
  ColliderMotion motion;  // The pose and velocities of its centre of mass.
  double reach = 0;       // The bounding radius about its position, m.
  double friction = 0, restitution = 0;
  double volume = 0;
  bool is_steered = false;     // Forces or a path move it, so its velocities may change within a step.
  bool is_held = false;        // It has a joint or a contact.
  bool has_neighbors = false;  // It may soon have a contact.
  double inverse_mass = 0;
  Vec3 inverse_inertia;                  // The inverse principal moments of inertia, 1/(kg m^2).
  Vec3 acceleration, spin_acceleration;  // What everything but this solver causes, m/s^2 and rad/s^2.
  Impulse received;                      // The impulse that this solver has applied in the coupling step.
  double kicked = 0;                     // The time of its kicks in the coupling step, s.
  ShownBodies* among = nullptr;          // It is null once a dynamic body is known to be free.
};

inline std::vector<ColliderMotion> MotionsOf(std::span<const Collider> colliders) {
  std::vector<ColliderMotion> motions(colliders.size());
  for (size_t i = 0; i < motions.size(); ++i) motions[i] = colliders[i].motion;
  return motions;
}

}  // namespace orrery
