// The kernels of springs, hinges and tetrahedra.
#pragma once

#include "server/physics/soft/schedule.h"

namespace orrery::soft {

// Corrects the shifts for a substep of h seconds.
void Solve(const Task& task, Model& model, double h);

// Slows the deformation, for h seconds, by forces of the task's damping times those of its elements' rates.
void Damp(const Task& task, Model& model, double h);

// In J, with no spring stiffer than substeps of h can make it.
double EnergyOf(const Task& task, const Model& model, double h);

}  // namespace orrery::soft
