// The exponential map for inner loops.
#pragma once

#include "server/physics/math/rotation.h"

namespace orrery {

// As Quat::Turn to within rounding, and several times as fast for up to 2 rad, where it is a series.
inline Quat QuickTurn(const Vec3& turn) {
  const double square = Square(turn) / 4;
  if (!(square < 1)) return Quat::Turn(turn);
  double cosine = 1, sine = 1;
#pragma GCC unroll 9
  for (int k = 9; k > 0; --k) {
    cosine = 1 - cosine * (square * (1.0 / (2 * k * (2 * k - 1))));
    sine = 1 - sine * (square * (1.0 / (2 * k * (2 * k + 1))));
  }
  return {cosine, sine / 2 * turn};
}

}  // namespace orrery
