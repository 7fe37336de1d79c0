// Point masses on bodies. After each coupling step, a point's path is followed to the surfaces that it has
// met. There it bounces by Newton's law, or comes to rest, with Coulomb's friction.
#pragma once

#include "server/physics/ode/points/point_masses.h"
#include "server/physics/particles/collider_set.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery::ode {

class BodyImpacts {
 public:
  explicit BodyImpacts(const PointMassesDef& def) : def_(def), bodies_(kResolution, {}) {}

  void SetColliders(std::span<Collider> colliders) { bodies_.SetColliders(colliders); }
  bool empty() const { return bodies_.colliders().empty(); }

  // The longest coupling step for points within these bounds, s.
  double LongestStep(const MatterBounds& points) const;

  // Moves the bodies by h seconds, in which the points have come from the state `before` to `y`. Returns
  // whether that has changed `y`.
  bool Resolve(const double* before, double* y, double h);

 private:
  // To which meshes are simplified, and a tenth of which points keep from surfaces, m.
  static constexpr double kResolution = 1e-5;

  // A point's way through the coupling step.
  struct Flight {
    double inverse_mass;
    Vec3 from, to, velocity, acceleration;  // The velocity is that at the end.
  };

  bool Strike(Collider& body, const Vec3& arm, const Vec3& normal, double change, Flight& flight);
  bool Meet(uint32_t body, const ColliderMotion& start, double h, Flight& flight);

  const PointMassesDef& def_;
  ColliderSet bodies_;
};

}  // namespace orrery::ode
