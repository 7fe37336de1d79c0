// Warnings about what is too few cells wide for a liquid to be right.
#pragma once

#include "server/world/bodies/catalog.h"
#include "server/world/load/tank_plan.h"

namespace orrery {

// Looks at the emitters, the fills' depths, the dynamic bodies and the gaps between the fixed ones. Each
// warning gives the spacing that would do. `catalog` may be null if the tank has no bodies.
void WarnOfCoarseFeatures(const TankDef& tank, const BodyCatalog* catalog, const TankFields& fields,
                          SceneCheck& check);

}  // namespace orrery
