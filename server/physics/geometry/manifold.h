// Where two convex pieces touch, or will first: up to four points with one normal.
#pragma once

#include "server/physics/geometry/distance.h"

namespace orrery {

struct Manifold {
  struct Point {
    Vec3 on_b;  // on its surface
    double separation;
  };

  Vec3 normal;  // from a to b
  absl::InlinedVector<Point, 12> points;
};

// The points that are at most `reach` apart. There are none at an edge of a mesh that a neighbouring triangle
// hides.
Manifold MakeManifold(const PlacedConvex& a, const PlacedConvex& b, const Separation& gap, double reach);

// A quicker way for boxes that meet on a face. It sets `distance` to no more than theirs, and gives nothing
// if the general way is needed.
std::optional<Manifold> MakeBoxManifold(const PlacedConvex& a, const PlacedConvex& b, double reach,
                                        double& distance);

}  // namespace orrery
