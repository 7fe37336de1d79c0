// Contact manifolds: up to four points with one normal, where two convex pieces touch or are about to.
#pragma once

#include "server/physics/geometry/distance.h"

namespace orrery {

struct Manifold {
  struct Point {
    Vec3 on_b;  // The contact point on the surface of b.
    double separation;
  };

  Vec3 normal;  // The unit normal, from a to b.
  absl::InlinedVector<Point, 12> points;
};

// Builds the manifold by clipping the two supporting features, and keeps the points whose separation is at
// most `reach` (m). There are none at an internal edge of a mesh, which a neighbouring triangle hides.
Manifold MakeManifold(const PlacedConvex& a, const PlacedConvex& b, const Separation& gap, double reach);

// A faster path for two boxes in face contact, by the separating axis test (SAT). It sets `distance` to a
// lower bound on their distance, and returns nothing if MakeManifold is needed.
std::optional<Manifold> MakeBoxManifold(const PlacedConvex& a, const PlacedConvex& b, double reach,
                                        double& distance);

}  // namespace orrery
