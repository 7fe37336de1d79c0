// What all contacts share.
#pragma once

#include "server/physics/math/vec3.h"
#include "server/physics/soft/tuning.h"

namespace orrery::soft {

// How far a contact pushes along its normal in a substep of h seconds, to end a `depth`.
inline double NormalPush(const Vec3& normal, const Vec3& move, double depth, double h,
                         double recovery = kTuning.depenetration_speed) {
  return std::max(std::min(depth, h * recovery - Dot(normal, move)), 0.0);
}

// The change of a substep's relative `move` by Coulomb's friction, which can take at most `most` of the slip.
inline Vec3 FrictionOn(const Vec3& normal, const Vec3& move, double most) {
  const Vec3 slip = move - Dot(normal, move) * normal;
  const double square = Square(slip);
  return -(square > most * most ? most / std::sqrt(square) : 1) * slip;
}

// Both together.
inline Vec3 Response(const Vec3& normal, const Vec3& move, double depth, double friction, double h) {
  const double push = NormalPush(normal, move, depth, h);
  return push * normal + FrictionOn(normal, move, friction * push);
}

}  // namespace orrery::soft
