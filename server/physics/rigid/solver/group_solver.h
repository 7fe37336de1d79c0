// Takes a group through one step, in substeps of kick, solve, drift, kick and relax. That is velocity Verlet,
// with one pass of Gauss-Seidel on either side of the move. See Macklin and others 2019, "Small steps in
// physics simulation", and Catto 2024, "Solver2D".
#pragma once

#include "server/physics/parallel/executor.h"
#include "server/physics/rigid/solver/workspace.h"

namespace orrery::rigid {

// With no executor, it runs on the calling thread. The result is the same.
void SolveGroup(Model& model, const Group& group, std::vector<uint32_t>& slots, double dt, Workspace& work,
                Executor* executor);

}  // namespace orrery::rigid
