// Moves a scene's state between the lanes and the general solver.
#pragma once

#include "server/physics/rigid/robot/robot_model.h"

namespace orrery::rigid {

// Whether commands have left the scene as the model's lanes know it, but for its properties.
bool LanesStillFit(const RobotModel& model, const RigidSolver& bodies);

// The contacts' forces are not taken along.
LaneState LaneStateOf(const RobotModel& model, const Parameters& parameters, const RigidSolver& bodies);

// The result depends on the arguments alone.
std::unique_ptr<RigidSolver> GeneralSolverOf(const RobotModel& model, const LaneState& state,
                                             const Parameters& parameters, double time, Executor& executor);

}  // namespace orrery::rigid
