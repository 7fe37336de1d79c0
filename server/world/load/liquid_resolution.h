// Warnings about what is too few cells wide for a liquid to be right.
#pragma once

#include "server/physics/liquid/liquid_def.h"
#include "server/world/bodies/catalog.h"

namespace orrery {

// Looks at the emitters, the fills' depths, the dynamic bodies and the gaps between the fixed ones. Each
// warning gives the spacing that would do. `catalog` may be null if the tank has no bodies.
void WarnOfCoarseFeatures(const TankDef& tank, const BodyCatalog* catalog, const std::string& spacing_path,
                          SceneCheck& check);

}  // namespace orrery
