// Which parts of a scene act on each other.
#pragma once

#include "server/world/load/loader.h"

namespace orrery {

// Returns how many of the scene's solvers are coupled to rigid bodies.
int CountCoupledSolvers(const v1::Scene& scene);

// Warns where the scene's fields keep two of its parts from meeting.
void WarnOfUncoupled(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

}  // namespace orrery
