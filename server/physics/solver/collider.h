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

// A rigid body, as matter meets it. Matter that does not use Boundaries has its own copy of each body, which
// it pushes and moves in its own substeps. So a light body gives way at once, as it must for the coupling to
// be stable.
struct Collider {
  bool is_dynamic() const { return inverse_mass > 0; }
  double FastestSpeed() const { return Norm(motion.velocity) + reach * Norm(motion.spin); }

  Vec3 SpinFrom(const Vec3& moment) const {
    return motion.pose.rotation * Times(inverse_inertia, motion.pose.rotation.Inverse() * moment);
  }
  // Returns the speed that the point at `arm` gains along `direction` for a unit impulse there, 1/kg.
  double InverseEffectiveMass(const Vec3& arm, const Vec3& direction) const {
    if (!is_dynamic()) return 0;
    const Vec3 angular_jacobian = motion.pose.rotation.Inverse() * Cross(arm, direction);
    return inverse_mass + Dot(angular_jacobian, Times(inverse_inertia, angular_jacobian));
  }

  void Push(const Impulse& impulse) {
    received += impulse;
    if (!is_dynamic()) return;
    motion.velocity += inverse_mass * impulse.linear;
    motion.spin += SpinFrom(impulse.angular);
  }
  // Symplectic Euler: Kick updates the velocities at the start of a substep, and Drift the pose at its end.
  void Kick(double h) {
    motion.velocity += h * acceleration;
    motion.spin += h * spin_acceleration;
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
  bool is_steered = false;  // Forces or a path move it, so its velocities may change within a step.
  double inverse_mass = 0;
  Vec3 inverse_inertia;                  // The inverse principal moments of inertia, 1/(kg m^2).
  Vec3 acceleration, spin_acceleration;  // What everything but this solver causes, m/s^2 and rad/s^2.
  Impulse received;                      // The impulse that this solver has applied in the coupling step.
};

inline std::vector<ColliderMotion> MotionsOf(std::span<const Collider> colliders) {
  std::vector<ColliderMotion> motions(colliders.size());
  for (size_t i = 0; i < motions.size(); ++i) motions[i] = colliders[i].motion;
  return motions;
}

}  // namespace orrery
