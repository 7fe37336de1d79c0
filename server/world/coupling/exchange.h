// Steps the rigid bodies together with the matter that touches them.
//
// A step is cut into coupling steps. In each, the solvers of matter take their turns, and the bodies answer
// them among their joints and contacts: a particle-grid liquid through Boundaries, and the others through
// ShownBodies. Then the bodies' own solver moves them under all of those impulses.
#pragma once

#include <optional>

#include "server/physics/solver/boundaries.h"
#include "server/physics/solver/boundary_solver.h"
#include "server/physics/solver/matter_solver.h"
#include "server/world/coupling/parties.h"

namespace orrery {

class Exchange {
 public:
  // `boundaries` may be null.
  Exchange(BoundarySolver* boundaries, std::span<const Matter> matter, const ForceFields& fields,
           const Vec3& gravity, int64_t max_substeps, Executor& executor);

  absl::Status Step(double time, double dt, Executor& executor);

  // Call this after bodies have been added or removed.
  void UpdateColliders(Executor& executor);

  // These have the contracts of Solver's methods. The bodies must be loaded
  // before it, and the matter after it.
  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive);

 private:
  // A solver that moves the bodies in its own substeps, with its view of them.
  struct Participant {
    MatterSolver* solver;
    std::vector<Collider> shown;
    std::string name;  // Of its arrays in a snapshot.
  };
  // The solver that uses Boundaries, with its view of them and their leads.
  struct Direct {
    Direct(MatterSolver* solver, const BoundarySolver* boundaries) : solver(solver), response(boundaries) {}

    MatterSolver* solver;
    Boundaries response;
    std::vector<Collider> shown;
    std::vector<Impulse> leads;
  };

  void SyncWithBodies();
  void SetSolverColliders(Executor& executor);
  void ShowBodies(Executor& executor);
  double Interval() const;
  absl::Status SteerBodies(Substep& part, double shortest, Executor& executor);
  absl::Status MoveBodies(double h, std::vector<BodyLoad>& loads, std::vector<BodyLoad> given,
                          Executor& executor);
  std::vector<BodyLoad> FieldLoads(double time, double h);
  absl::Status TakeTurns(double time, double h, std::span<BodyLoad> loads, Executor& executor);
  absl::Status CouplingStep(double time, double h, Executor& executor);

  BoundarySolver* boundaries_;
  int64_t max_substeps_;
  Parties parties_;
  ForceFields fields_;  // Those that act on the bodies.
  // For each solver, the place of its participant, or else -1.
  std::vector<int> places_;
  std::vector<Participant> participants_;
  std::optional<Direct> direct_;
  std::vector<Collider> bodies_;
  double usual_step_ = 0;  // The longest that the present coupling step might have been, s.
  // For each body, the force that the particle-grid liquid expects beside its own. It is mostly that of the
  // solvers after it, in the last coupling step.
  std::vector<Impulse> later_forces_;
};

}  // namespace orrery
