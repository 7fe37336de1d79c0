// A fluid that drags bodies, and is not disturbed by them.
//
// A body counts as the box that has its inertia. That meets Stokes's drag on a sphere of its mean side, and
// along each of its axes, a drag of half the density times the face's area times the square of the speed.
// This is the "inertia-based" model of MuJoCo's documentation, for which MJCF files are written.
#pragma once

#include <numbers>

#include "server/physics/math/vec3.h"

namespace orrery::rigid {

struct Medium {
  bool Drags() const { return density + viscosity > 0; }

  double density = 0, viscosity = 0;
  Vec3 wind;
};

// Along each principal axis, the resistance to a rate r is r (viscous + inertial |r|).
struct Drag {
  // `moments` are the body's principal ones for unit mass.
  Drag(const Medium& medium, const Vec3& moments) {
    Vec3 sides;
    for (int i = 0; i < 3; ++i)
      sides[i] = std::sqrt(6 * std::max(moments.x + moments.y + moments.z - 2 * moments[i], 0.0));
    const double diameter = (sides.x + sides.y + sides.z) / 3;
    viscous_force = 3 * std::numbers::pi * medium.viscosity * diameter;
    viscous_torque = viscous_force * diameter * diameter / 3;
    for (int i = 0; i < 3; ++i) {
      const double first = sides[(i + 1) % 3], second = sides[(i + 2) % 3];
      inertial_force[i] = medium.density / 2 * first * second;
      inertial_torque[i] = medium.density / 64 * sides[i] *
                           (first * first * first * first + second * second * second * second);
    }
  }

  // These are in the body's principal axes.
  Vec3 Force(const Vec3& velocity) const { return Resistance(velocity, viscous_force, inertial_force); }
  Vec3 Torque(const Vec3& spin) const { return Resistance(spin, viscous_torque, inertial_torque); }

  // The fastest rate at which it brings a change of these velocities to rest, 1/s.
  double DecayRate(double mass, const Vec3& moments, const Vec3& velocity, const Vec3& spin) const {
    double most = 0;
    for (int i = 0; i < 3; ++i) {
      most = std::max({most, viscous_force + 2 * inertial_force[i] * std::abs(velocity[i]),
                       (viscous_torque + 2 * inertial_torque[i] * std::abs(spin[i])) / moments[i]});
    }
    return most / mass;
  }

  double viscous_force, viscous_torque;
  Vec3 inertial_force, inertial_torque;

 private:
  static Vec3 Resistance(const Vec3& rate, double viscous, const Vec3& inertial) {
    Vec3 resistance;
    for (int i = 0; i < 3; ++i) resistance[i] = -rate[i] * (viscous + inertial[i] * std::abs(rate[i]));
    return resistance;
  }
};

}  // namespace orrery::rigid
