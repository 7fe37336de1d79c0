// Wind and air drag on cloth.
#pragma once

#include "server/physics/soft/model.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery::soft {

// Changes an object's velocities by h seconds of its wind.
void Blow(const Object& cloth, const Wind& air, double time, double h, Model& model);

}  // namespace orrery::soft
