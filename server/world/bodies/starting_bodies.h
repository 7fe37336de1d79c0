// Makes the solver of a scene's bodies at step 0.
#pragma once

#include <memory>
#include <mutex>

#include "server/world/bodies/catalog.h"

namespace orrery {

// Placing the pieces of a mesh and finding their pairs takes far longer than copying the result. So where
// bodies have several pieces each, and are few enough, this keeps a copy of the first solver as a prototype.
// Any thread may call it.
class StartingBodies {
 public:
  StartingBodies(std::shared_ptr<const rigid::RigidDef> def, const BodyCatalog& catalog);

  // An upper bound on the prototype's memory, in bytes.
  double bytes() const { return bytes_; }

  std::unique_ptr<Solver> MakeSolver(Executor& executor);

 private:
  const std::shared_ptr<const rigid::RigidDef> def_;
  double bytes_ = 0;
  size_t most_pairs_ = 0;
  std::mutex mutex_;
  std::shared_ptr<const rigid::RigidSolver> prototype_;
};

}  // namespace orrery
