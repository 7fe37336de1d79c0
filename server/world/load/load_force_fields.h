// The scene's `force_fields`.
#pragma once

#include "server/world/load/loader.h"

namespace orrery {

ForceFields LoadForceFields(const v1::Scene& scene, SceneCheck& check);

// Checks that the groups which they name are among those of the report, and can feel them.
void CheckFieldGroups(const v1::Scene& scene, const v1::ValidateSceneResponse& report, SceneCheck& check);

}  // namespace orrery
