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

// The manifold along a given normal from a to b, on the face of one piece that has this normal. It has no
// points if that piece has no such face, or if the other is not over it.
Manifold MakeFaceManifold(const PlacedConvex& a, const PlacedConvex& b, const Vec3& normal, bool face_is_on_a,
                          double reach);

// A faster path for two boxes in face contact, by the separating axis test (SAT). It sets `distance` to a
// lower bound on their distance, and returns nothing if MakeManifold is needed.
std::optional<Manifold> MakeBoxManifold(const PlacedConvex& a, const PlacedConvex& b, double reach,
                                        double& distance);

// As SeparationOf, but measured with b moved by `lift`. GJK's normal is unreliable for cores that just touch,
// and EPA is slow, so those are best measured a little apart.
Separation SeparationOfResting(const PlacedConvex& a, PlacedConvex b, const Vec3& lift);

// The manifold of any two pieces. `lift` is as above for two that rest on each other, and otherwise 0.
Manifold FindManifold(const PlacedConvex& a, const PlacedConvex& b, double reach, const Vec3& lift);

}  // namespace orrery
