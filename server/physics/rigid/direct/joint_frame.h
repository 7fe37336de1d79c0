// A joint's directions and coordinates, for the poses of its two bodies.
#pragma once

#include "server/physics/rigid/model.h"

namespace orrery::rigid {

struct JointFrame {
  struct Direction {
    Vec3 axis;         // The value's rate is that of b from a, along or about this.
    double value = 0;  // The error of a locked direction, and the coordinate of a driven one.
    bool is_linear = false;
  };

  JointFrame() = default;

  // A hinge's angle is the one that is nearest to `coordinate`.
  JointFrame(const Joint& joint, const Pose& a, const Pose& b, double coordinate);

  // A driven ball's twist leans away from its Z axis. Its damper needs axes at right angles, so it has this
  // too.
  static constexpr size_t kBallTwist = 3, kBallAxis = 7;

  std::array<Direction, 8> directions;  // The locked ones come first.
  Vec3 point;                           // b's anchor.
};

}  // namespace orrery::rigid
