// The two ends of a substep, for the points of one patch.
#pragma once

#include "server/physics/soft/model.h"

namespace orrery::soft {

// Gives them `kick` seconds of gravity and drag, and shifts them by h seconds of their velocity. Pins go a
// `share` of the way to their targets.
void PredictPositions(const Patch& patch, double kick, double h, double share, Model& model);

struct Landing {
  void Add(const Landing& part) {
    speed = std::max(speed, part.speed);
    stray = std::max(stray, part.stray);
  }

  double speed = 0;  // the largest; not finite if any is not
  double stray = 0;  // the farthest that a point is from its course
};

// Where each point was and how it moved when pairs were last found.
struct Courses {
  std::vector<Float4> place, velocity;
};

// Makes their shifts their velocities and places. `age` is that of the courses, which may be empty.
Landing UpdateVelocities(const Patch& patch, double h, const Courses& courses, double age, Model& model);

}  // namespace orrery::soft
