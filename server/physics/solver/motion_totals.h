// The diagnostics that every group with mass has.
#pragma once

#include <vector>

#include "server/physics/math/vec3.h"
#include "server/physics/solver/solver.h"

namespace orrery {

inline std::vector<DiagnosticInfo> MotionDiagnostics() {
  return {{"count", ""},
          {"mass", "kg"},
          {"kinetic_energy", "J"},
          {"potential_energy", "J"},
          {"momentum_x", "kg m/s"},
          {"momentum_y", "kg m/s"},
          {"momentum_z", "kg m/s"},
          {"angular_momentum_x", "kg m^2/s"},
          {"angular_momentum_y", "kg m^2/s"},
          {"angular_momentum_z", "kg m^2/s"}};
}

struct MotionTotals {
  double count = 0, mass = 0, kinetic_energy = 0, potential_energy = 0;
  Vec3 momentum, angular_momentum;  // Angular momentum is about the origin.

  // Adds a point mass to every total except the potential energy.
  void AddPoint(double point_mass, const Vec3& position, const Vec3& velocity) {
    count += 1;
    mass += point_mass;
    kinetic_energy += point_mass * Dot(velocity, velocity) / 2;
    momentum += point_mass * velocity;
    angular_momentum += point_mass * Cross(position, velocity);
  }

  void Add(const MotionTotals& part) {
    count += part.count;
    mass += part.mass;
    kinetic_energy += part.kinetic_energy;
    potential_energy += part.potential_energy;
    momentum += part.momentum;
    angular_momentum += part.angular_momentum;
  }

  // In the order of MotionDiagnostics.
  std::vector<double> Values() const {
    return {count,      mass,       kinetic_energy,     potential_energy,   momentum.x,
            momentum.y, momentum.z, angular_momentum.x, angular_momentum.y, angular_momentum.z};
  }
};

// Sums over points of equal mass, from which Totals makes MotionTotals.
struct EqualPoints {
  double count = 0, speed2 = 0;
  Vec3 position, velocity, moment;

  static EqualPoints One(const Vec3& position, const Vec3& velocity) {
    return {1, Square(velocity), position, velocity, Cross(position, velocity)};
  }

  void Add(const EqualPoints& part) {
    count += part.count;
    speed2 += part.speed2;
    position += part.position;
    velocity += part.velocity;
    moment += part.moment;
  }

  MotionTotals Totals(double mass, const Vec3& gravity) const {
    return {count,           mass * count, mass * speed2 / 2, 0 - mass * Dot(gravity, position),
            mass * velocity, mass * moment};
  }
};

}  // namespace orrery
