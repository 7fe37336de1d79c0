// How long a substep may be.
#pragma once

#include "server/physics/grid/space.h"

namespace orrery::grid {

struct SubstepSize {
  double seconds = 0;
  bool is_implicit = false;  // in its viscosity
  const char* cause = "";
};

class SubstepRule {
 public:
  // `hottest` is the largest temperature at the start, either way from 0.
  SubstepRule(const GridDef& def, const Space& space, double hottest);

  // `pace` is the most cells a second that the flow, a wall or a body crosses, and `age` the time since the
  // flow was started or jolted.
  SubstepSize Longest(double pace, double age) const;

 private:
  double source_pace_ = 0, share_of_age_ = 0;
  double gain_ = 0;     // the most that the pace can gain by buoyancy and other forces, 1/s^2
  double damping_ = 0;  // the rate at which viscosity takes the shortest wave, 1/s
};

}  // namespace orrery::grid
