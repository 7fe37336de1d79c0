// Wind and air drag on cloth.
#pragma once

#include "server/physics/soft/model.h"

namespace orrery::soft {

// Changes an object's velocities by h seconds of its air.
void Blow(const Object& cloth, const Air& air, double time, double h, Model& model);

}  // namespace orrery::soft
