// The planes that hold a scene in: the ground, and the sides of the domain.
#pragma once

namespace orrery {

struct Wall {
  int axis = 2;
  double side = 1;      // 1 keeps things above `position` along the axis, and -1 below it.
  double position = 0;  // m
  double friction = 0, restitution = 0;
};

}  // namespace orrery
