// Which parts of a scene act on each other.
#pragma once

#include "server/world/load/loader.h"

namespace orrery {

// How many of the solvers that touch rigid bodies it needs.
int CountCoupledSolvers(const v1::Scene& scene);

// Warns of every two things in it that pass through each other.
void WarnOfUncoupled(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

}  // namespace orrery
