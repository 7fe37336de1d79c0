// Steps the rigid bodies together with the matter that touches them.
//
// Each solver pushes copies of the bodies, as if they were free. What a copy receives in an exchange then
// acts on the body itself, among its joints and contacts, so momentum is kept exactly. Where those keep the
// body from following its copy, a spring and a damper bring the copy back. They are as stiff as the interval
// allows, and stable for any masses,
// and the interval is shortened while they would stretch too far. A copy never jumps, so no particle finds
// itself on the wrong side of a wall.
#pragma once

#include "server/physics/solver/boundary_solver.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery {

class Exchange {
 public:
  // `boundaries` may be null.
  Exchange(BoundarySolver* boundaries, const std::vector<MatterSolver*>& solvers, int64_t max_substeps,
           Executor& executor);

  absl::Status Step(double dt, Executor& executor);

  // After bodies have come or gone.
  void UpdateColliders(Executor& executor);

  // As a Solver's. All of this state is a cache. The bodies must be loaded first, and the matter after it.
  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive);

 private:
  // What a copy's spring does not feel of its errors in place and in angle.
  struct Slack {
    Vec3 shift, turn;
  };
  struct Participant {
    MatterSolver* solver;
    std::vector<Collider> copies;
    std::vector<Slack> slacks;
  };
  // Of a body, from the last exchange.
  struct LoadHistory {
    double supported_share = 0;    // The share of its weight that joints and contacts have lately carried.
    double pushers = 1;            // How many solvers pushed it.
    double load_acceleration = 0;  // What its copies' springs have lately had to give its surface, m/s^2.
    double peak_acceleration = 0;  // The largest recent value of that.
  };

  void FollowCommands();
  void LendColliders(Executor& executor);
  double Interval() const;
  void UpdateLoadHistory(double h, const Collider& before, const Impulse& received, int pushers, size_t body);
  void ApplySprings(double h, Participant& participant) const;
  absl::Status CouplingStep(double h, Executor& executor);

  BoundarySolver* boundaries_;
  int64_t max_substeps_;
  std::vector<Participant> participants_;
  std::vector<Collider> bodies_;
  std::vector<LoadHistory> histories_;  // One for each body.
  double last_interval_ = 0;            // The length of the last coupling step, s.
  bool has_wind_ = false;
};

}  // namespace orrery
