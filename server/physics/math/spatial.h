// Spatial vectors: the motions of rigid bodies, and what changes them. Both are in the world's axes.
#pragma once

#include "server/physics/math/vec3.h"

namespace orrery {

// A rigid body's velocity, m/s, and angular velocity, rad/s, or a change of them.
struct Twist {
  friend Twist operator+(const Twist& a, const Twist& b) {
    return {a.velocity + b.velocity, a.spin + b.spin};
  }
  friend Twist operator*(double s, const Twist& a) { return {s * a.velocity, s * a.spin}; }

  friend Twist operator-(const Twist& a, const Twist& b) {
    return {a.velocity - b.velocity, a.spin - b.spin};
  }

  // The velocity of the body's point at `arm` from its position.
  Vec3 At(const Vec3& arm) const { return velocity + Cross(spin, arm); }

  Vec3 velocity, spin;
};

// A linear impulse, N s, and an angular impulse about the body's position, N m s.
struct Impulse {
  static Impulse At(const Vec3& arm, const Vec3& linear) { return {linear, Cross(arm, linear)}; }
  Impulse& operator+=(const Impulse& other) {
    return *this = {linear + other.linear, angular + other.angular};
  }
  friend Impulse operator*(double s, const Impulse& a) { return {s * a.linear, s * a.angular}; }

  Vec3 linear, angular;
};

inline double Dot(const Impulse& impulse, const Twist& twist) {
  return Dot(impulse.linear, twist.velocity) + Dot(impulse.angular, twist.spin);
}
inline bool IsZero(const Impulse& impulse) { return Square(impulse.linear) + Square(impulse.angular) == 0; }

}  // namespace orrery
