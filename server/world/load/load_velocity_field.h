// The `velocity_field` of a fill.
#pragma once

#include "server/world/load/loader.h"

namespace orrery {

// Compiles the three formulas at `path` into the fill, whose region must be good, and finds the field's
// largest speed from samples. The solvers check the value at each particle as they make it.
void LoadVelocityField(const std::string& path, const google::protobuf::RepeatedPtrField<std::string>& texts,
                       const Setting& setting, Fill& fill, SceneCheck& check);

}  // namespace orrery
