// How far apart two convex pieces are, or how deep they overlap.
#pragma once

#include <optional>

#include "server/physics/geometry/convex.h"

namespace orrery {

struct Separation {
  double distance = 0;  // negative when they overlap
  Vec3 normal;          // from a to b
  Vec3 on_a, on_b;      // the nearest points of their cores
};

// The kind of `a` must not come before that of `b`, and `b` is a solid.
Separation SeparationOf(const PlacedConvex& a, const PlacedConvex& b);

// Between the cores of any two but a wall. In gjk.cc.
Separation SeparationOfCores(const PlacedConvex& a, const PlacedConvex& b);

// The share of `travel` after which `b` first touches `a`, and their gap there. Nothing if it does not, or if
// they start overlapped.
std::optional<std::pair<double, Separation>> ShapeCast(const PlacedConvex& a, PlacedConvex b,
                                                       const Vec3& travel);

}  // namespace orrery
