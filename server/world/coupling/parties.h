// The solvers of matter in a world, with the couplers between them. It takes them through a coupling step.
#pragma once

#include "absl/functional/function_ref.h"
#include "server/physics/solver/boundary_solver.h"
#include "server/world/coupling/registry.h"

namespace orrery {

struct Matter {
  MatterKind kind;
  MatterSolver* solver;
};

class Parties {
 public:
  Parties(std::span<const Matter> matter, const ForceFields& fields, const Vec3& gravity);

  // `bodies` may be null.
  void StartStep(double dt, const BoundarySolver* bodies, Executor& executor);
  void FinishStep(Executor& executor);

  // The longest that a coupling step from `time` on may be, s. `remaining` is what is left of the step.
  double LongestStep(double time, double remaining, Executor& executor);

  // The caller's part of a solver's turn. Solvers are numbered as they were given.
  struct Turns {
    // Gives it its colliders, with these after the bodies.
    absl::FunctionRef<void(size_t solver, std::span<const Collider> guests)> before;
    // Takes those guests back.
    absl::FunctionRef<void(size_t solver, std::span<Collider> guests)> after;
  };

  // A coupling step is LongestStep, Proceed and, once the bodies have moved, Finish.
  absl::Status Proceed(double time, double h, const Turns& turns, Executor& executor);
  absl::Status Finish(Executor& executor);

  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive, bool has_caches);

 private:
  Vec3 gravity_;
  std::vector<MatterKind> kinds_;
  std::vector<Party> parties_;
  std::vector<size_t> order_;
  std::vector<std::unique_ptr<Coupler>> couplers_;
  // For each party, those that have to do with it.
  std::vector<std::vector<Coupler*>> couplers_of_;
  Moment now_ = {};
};

}  // namespace orrery
