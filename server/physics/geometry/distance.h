// How far apart two convex pieces are, or how deep they overlap.
#pragma once

#include <optional>

#include "server/physics/geometry/convex.h"

namespace orrery {

struct Separation {
  double distance = 0;  // The signed distance, m. It is negative when they overlap.
  Vec3 normal;          // The unit normal, from a to b.
  Vec3 on_a, on_b;      // The witness points: the closest points of the two cores.
};

// The kind of `a` must not come before that of `b` in ConvexKind, and `b` is neither a triangle nor a wall.
Separation SeparationOf(const PlacedConvex& a, const PlacedConvex& b);

// Returns the separation of the cores, without their radii, by GJK and EPA (gjk.cc). Neither may be a wall.
Separation SeparationOfCores(const PlacedConvex& a, const PlacedConvex& b);

// Returns the time of impact, as the share of `travel` after which `b` first touches `a`, and their
// separation there. Returns nothing if they never touch, or start overlapped.
std::optional<std::pair<double, Separation>> ShapeCast(const PlacedConvex& a, PlacedConvex b,
                                                       const Vec3& travel);

}  // namespace orrery
