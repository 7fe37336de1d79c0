// A scene's probes.
#pragma once

#include "server/world/load/scene_plan.h"

namespace orrery {

// Checks the probes, and adds them to the plan, whose solvers must be loaded. Returns the most bytes that
// reading them takes.
double LoadProbes(const v1::Scene& scene, ScenePlan& plan, SceneCheck& check);

}  // namespace orrery
