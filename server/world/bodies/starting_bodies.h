// Makes the solver of a scene's bodies at step 0.
#pragma once

#include <memory>
#include <mutex>

#include "server/physics/rigid/robot/robot_model.h"
#include "server/world/bodies/catalog.h"

namespace orrery {

// Placing the pieces of a mesh and finding their pairs takes far longer than copying the result. So where
// bodies have several pieces each, and are few enough, this keeps a copy of the first solver as a prototype.
// Any thread may call it.
class StartingBodies {
 public:
  // `robots` is null unless the scene has articulations or sensors.
  StartingBodies(std::shared_ptr<const rigid::RigidDef> def, std::shared_ptr<const rigid::Robots> robots,
                 const BodyCatalog& catalog);

  // An upper bound on the memory of the prototype and the robots' model, in bytes.
  double bytes() const { return bytes_ + robot_bytes_; }

  // It is a RobotSolver if there are `robots`, and otherwise a RigidSolver.
  std::unique_ptr<Solver> MakeSolver(Executor& executor);

 private:
  std::unique_ptr<rigid::RigidSolver> MakeBodies(Executor& executor);

  const std::shared_ptr<const rigid::RigidDef> def_;
  const std::shared_ptr<const rigid::Robots> robots_;
  double bytes_ = 0, robot_bytes_ = 0;
  size_t most_pairs_ = 0;
  std::mutex mutex_;
  std::shared_ptr<const rigid::RigidSolver> prototype_;
  std::shared_ptr<const rigid::RobotModel> robot_model_;
};

}  // namespace orrery
