// How long a substep may be.
#pragma once

#include "server/physics/liquid/liquid.h"
#include "server/physics/liquid/motion.h"
#include "server/physics/liquid/tank.h"

namespace orrery::liquid {

struct SubstepSize {
  double seconds;  // may be infinite
  SubstepLimit limit;
};

SubstepSize LongestSubstep(const Tank& tank, const Motion& motion);

}  // namespace orrery::liquid
