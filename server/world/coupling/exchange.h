// Steps the rigid bodies together with the matter that touches them.
//
// The particle-grid liquids meet the bodies themselves, through Boundaries.
//
// In each coupling step, every other solver of matter pushes its own copies of the bodies, as if they were
// free. The impulse that a copy receives then acts on the body itself, among its joints and contacts, so
// momentum is conserved exactly. Where those keep the body from following its copy, a spring and a damper
// bring the copy back. They are as stiff as the coupling step allows, and stable for any masses, and the
// coupling step is shortened while they would stretch too far. A copy never jumps, so no particle finds
// itself on the wrong side of a wall.
#pragma once

#include <list>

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
  // The rest offset of a copy's spring: the errors in position (m) and angle (rad) that give no force.
  struct Slack {
    Vec3 shift, turn;
  };
  struct Participant {
    MatterSolver* solver;
    std::vector<Collider> copies;
    std::vector<Slack> slacks;
    std::string name;  // Of its arrays in a snapshot.
  };
  // A solver that meets the bodies themselves, with its view of them and their leads.
  struct Direct {
    Direct(MatterSolver* solver, const BoundarySolver* boundaries) : solver(solver), response(boundaries) {}

    MatterSolver* solver;
    Boundaries response;
    std::vector<Collider> shown;
    std::vector<Impulse> leads;
  };
  // The recent loads on a body, updated in each coupling step.
  struct LoadHistory {
    double supported_share = 0;    // The share of its weight that joints and contacts have lately carried.
    double pushers = 1;            // How many solvers pushed it.
    double load_acceleration = 0;  // What its copies' springs have lately had to give its surface, m/s^2.
    double peak_acceleration = 0;  // The largest recent load_acceleration, m/s^2.
  };

  void SyncWithBodies();
  void SetSolverColliders(Executor& executor);
  void ShowBodies(Executor& executor);
  void VisitCopies(Archive& archive, bool has_caches, size_t index);
  double Interval() const;
  void UpdateLoadHistory(double h, const Collider& before, const Impulse& received, int pushers, size_t body);
  void ApplySprings(double h, Participant& participant) const;
  absl::Status SteerBodies(Substep& part, double shortest, Executor& executor);
  absl::Status MoveBodies(double h, std::vector<BodyLoad>& loads, std::vector<BodyLoad> given,
                          Executor& executor);
  std::vector<BodyLoad> FieldLoads(double time, double h);
  absl::Status CouplingStep(double time, double h, Executor& executor);

  BoundarySolver* boundaries_;
  int64_t max_substeps_;
  Parties parties_;
  ForceFields fields_;  // Those that act on the bodies.
  // For each solver, the place of its participant, or else -1.
  std::vector<int> places_;
  std::vector<Participant> participants_;  // The solvers that have copies.
  std::optional<Direct> direct_;
  std::vector<Collider> bodies_;
  std::vector<LoadHistory> histories_;  // One for each body.
  double last_interval_ = 0;            // The length of the last coupling step, s.
  // For each body, the force of the solvers that come after the particle-grid liquid, in the last coupling
  // step.
  std::vector<Impulse> later_forces_;
};

}  // namespace orrery
