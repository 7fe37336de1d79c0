// What all contacts share.
#pragma once

#include "server/physics/math/vec3.h"
#include "server/physics/soft/tuning.h"

namespace orrery::soft {

// The change of a substep's relative `move` that ends a `depth` along the normal, with Coulomb's friction.
inline Vec3 Response(const Vec3& normal, const Vec3& move, double depth, double friction, double h,
                     double recovery = kTuning.depenetration_speed) {
  const double along = Dot(normal, move), push = std::min(depth, h * recovery - along);
  if (push <= 0) return {};
  const Vec3 slip = move - along * normal;
  const double grip = friction * push, square = Square(slip);
  return push * normal - (square > grip * grip ? grip / std::sqrt(square) : 1) * slip;
}

}  // namespace orrery::soft
