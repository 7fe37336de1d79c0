// Point masses with springs, rods and gravitation: what the rest of the server sees of them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/physics/geometry/wall.h"
#include "server/physics/math/vec3.h"
#include "server/physics/ode/stepper.h"
#include "server/physics/solver/force_field.h"
#include "server/physics/solver/solver.h"

namespace orrery::ode {

struct PointDef {
  Vec3 position, velocity;
  double mass = 1;
  bool fixed = false;
  double radius = 0;  // In other matter, m.

  double weight() const { return fixed ? 0 : 1 / mass; }  // its share of a force
};

// A spring, or with only a length, a rod.
struct Link {
  uint32_t a = 0, b = 0;
  double length = 0, stiffness = 0, damping = 0;
};

struct PointMassesDef {
  std::string name;
  IntegratorDef integrator;
  std::vector<PointDef> points;
  std::vector<Link> springs, rods;
  double gravitation = 0;
  Vec3 gravity;
  std::vector<Wall> walls;
  ForceFields force_fields;
};

struct PointMassesCost {
  double bytes, frame_bytes;
  bool too_dense;  // a matrix would take too long to factor
};
PointMassesCost EstimatePointMasses(const PointMassesDef& def);

std::unique_ptr<Solver> MakePointMassesSolver(std::shared_ptr<const PointMassesDef> def, double dt,
                                              Executor& executor);

// Positions, velocities and forces are flat arrays, with three numbers for each point.
inline Vec3 At(const double* array, size_t point) {
  return {array[3 * point], array[3 * point + 1], array[3 * point + 2]};
}
inline void Put(double* array, size_t point, const Vec3& value) {
  for (int axis = 0; axis < 3; ++axis) array[3 * point + axis] = value[axis];
}
inline void Add(double* array, size_t point, const Vec3& value) {
  Put(array, point, At(array, point) + value);
}
inline Vec3 Across(const double* array, const Link& link) { return At(array, link.b) - At(array, link.a); }

}  // namespace orrery::ode
