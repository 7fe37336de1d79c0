// How far apart two convex pieces are, or how deep they overlap.
#pragma once

#include <optional>

#include "server/physics/rigid/shapes/convex.h"

namespace orrery::rigid {

struct Gap {
  double distance = 0;  // negative when they overlap
  Vec3 normal;          // from a to b
  Vec3 on_a, on_b;      // the nearest points of their cores
};

// The kind of `a` must not come before that of `b`, and `b` is a solid.
Gap GapBetween(const Placed& a, const Placed& b);

// Between the cores of any two but a wall. In gjk.cc.
Gap GapBetweenCores(const Placed& a, const Placed& b);

// The share of `travel` after which `b` first touches `a`, and their gap there. Nothing if it does not, or if
// they start overlapped.
std::optional<std::pair<double, Gap>> Cast(const Placed& a, Placed b, const Vec3& travel);

}  // namespace orrery::rigid
