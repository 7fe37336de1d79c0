// A solver with its commands and its part of the layout. The world holds every solver as one of these.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "orrery/v1/service.pb.h"
#include "server/physics/solver/solver.h"

namespace orrery {

// The group that a command is for.
const std::string& GroupOf(const v1::Command& command);

// The base class handles the commands `set` and `push`, which it hands to the solver as assignments.
class SolverControl {
 public:
  explicit SolverControl(std::unique_ptr<Solver> solver) : solver_(std::move(solver)) {}
  virtual ~SolverControl() = default;

  Solver& solver() const { return *solver_; }

  // The source of the memory that it needs beyond its plan, and that is not metered.
  virtual void SetMemorySource(const MemorySource& source) { solver_->SetMemorySource(source); }

  // Checks a command for one of the solver's groups as if those before it had been applied, and keeps it. The
  // command must outlive the next Commit or Abort.
  virtual absl::Status Prepare(const std::string& path, const v1::Command& command, size_t group);

  // Checks the commands that were kept as a whole.
  virtual absl::Status CheckPrepared() { return absl::OkStatus(); }

  // Applies the commands that were kept, and says whether the layout has changed. It may throw NoRoom.
  virtual bool Commit(Executor& executor);

  // Drops the commands that were kept.
  virtual void Abort() { assignments_ = {}; }

  // Called after each step of the whole world. It may fail for lack of memory.
  virtual absl::Status FinishStep() { return absl::OkStatus(); }

  virtual void Describe(size_t group, v1::GroupLayout& layout) const;

  // As Solver::VisitState, with whatever the control adds to the state.
  virtual void VisitState(Archive& archive, const StepTime& now) { solver_->VisitState(archive, now); }

  // Only a control of the group "bodies" is asked, and only with rays that have passed CheckRays.
  virtual v1::RayHit CastRay(const v1::Ray& /*ray*/) const { return {}; }

 private:
  std::unique_ptr<Solver> solver_;
  std::vector<Assignment> assignments_;
};

}  // namespace orrery
