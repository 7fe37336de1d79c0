// How long a substep may be.
#pragma once

#include "server/physics/liquid/liquid.h"
#include "server/physics/liquid/motion.h"
#include "server/physics/liquid/tank.h"

namespace orrery::liquid {

SubstepLimit LongestSubstep(const Tank& tank, const Motion& motion);

}  // namespace orrery::liquid
