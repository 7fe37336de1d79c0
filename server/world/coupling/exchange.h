// Steps the rigid bodies together with the matter that touches them.
//
// Each solver pushes copies of the bodies, as if they were free. What a copy receives in an exchange then
// acts on the body itself, among its joints and contacts, so momentum is kept exactly. Where those keep the
// body from following its copy, a spring and a damper bring the copy back. They are as stiff as the interval
// allows, and stable for any masses,
// and the interval is shortened while they would stretch too far. A copy never jumps, so no particle finds
// itself on the wrong side of a wall.
#pragma once

#include "server/physics/rigid/rigid_solver.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery {

class Exchange {
 public:
  // `rigid` may be null.
  Exchange(rigid::RigidSolver* rigid, const std::vector<MatterSolver*>& solvers, int64_t max_substeps,
           Executor& executor);

  absl::Status Step(double dt, Executor& executor);

  // After bodies have come or gone.
  void Reintroduce(Executor& executor);

  // With that of the solvers of other matter. The bodies must be loaded first.
  void VisitState(Archive& archive, double time, Executor& executor);

 private:
  // What a copy's spring does not feel of its errors in place and in angle.
  struct Slack {
    Vec3 shift, turn;
  };
  struct Party {
    MatterSolver* solver;
    std::vector<Collider> copies;
    std::vector<Slack> slacks;
  };
  // Of a body, from the last exchange.
  struct Memory {
    double held = 0;     // the share of its weight that joints and contacts have lately carried
    double parties = 1;  // that pushed it
    double strain = 0;   // the acceleration that its copies' springs have lately had to give its surface
    double peak = 0;     // of that
  };

  void FollowCommands();
  void Introduce(Executor& executor);
  double Interval() const;
  void Remember(double h, const Collider& before, const Impulse& received, int pushers, size_t body);
  void Guide(double h, Party& party) const;
  absl::Status Trade(double h, Executor& executor);

  rigid::RigidSolver* rigid_;
  int64_t max_substeps_;
  std::vector<Party> parties_;
  std::vector<Collider> bodies_;
  std::vector<Memory> memories_;  // of each
  double last_ = 0;               // exchange, s
  bool has_wind_ = false;
};

}  // namespace orrery
