// Bodies in the flow: they hold the fluid at their own velocity, and count the momentum that this takes.
#pragma once

#include "absl/functional/function_ref.h"
#include "server/physics/grid/footprints.h"
#include "server/physics/solver/solver.h"
#include "server/physics/solver/state_hasher.h"

namespace orrery::grid {

class Obstacles {
 public:
  Obstacles(const Space& space, double density) : space_(space), density_(density), footprints_(space) {}

  // Takes the bodies as they are at an exchange, and moves and pushes them until the next. True if they are
  // not where and as fast as they were left, but for the velocities of those that are steered.
  bool SetColliders(std::span<Collider> colliders, Executor& executor);

  // Cells a second that the fastest surface in the domain may cross during `duration`.
  double Pace(double duration) const;

  // Moves those that move. True if any does.
  // Where that opens or closes faces, it calls `refit`, while the bodies still have their old speeds. What
  // that counts comes from the steps of the grid, and reaches a body in the time that it takes to cross a
  // cell.
  bool Move(double h, float* pressure, absl::FunctionRef<void()> refit, Executor& executor);

  // Gives the cells at the rim of a moving body the mean of a field in the fluid beside them, or empties all
  // of its.
  void Extend(float* field) const;
  void Empty(float* field) const;

  // An inflow's faces that a body covers have the body's speed.
  void CoverInflows(const Fields& velocity) const;

  // At the end of a substep: gives the bodies what it has counted, and those that are dynamic their buoyancy.
  void Settle(double h, const Vec3& gravity);

  // Sets the closed faces. With `counts`, the bodies pay for it.
  void Hold(const Fields& velocity, bool counts);

  // Finds the immersed_faces' rates of drag for this flow. A boundary layer that is thinner than a cell is
  // taken as a cell thick, or the flow would see steps where the surface passes between faces.
  void FindDrag(const Fields& velocity, double viscosity);

  // Applies that drag for h seconds, by backward Euler.
  void Drag(const Fields& velocity, double h, bool counts);

  // Adds h times the viscous drag at `velocity` to `change`.
  void AddDrag(const Fields& velocity, double viscosity, double h, const Fields& change) const;

  // Counts h seconds of holding and viscous drag, without changing the fluid. `free` is what `velocity` would
  // become without them.
  void CountSteady(const Fields& velocity, const Fields& free, double viscosity, double h);

  // Of the step, and of the substep.
  void ClearImpulses() { impulses_.assign(colliders_.size(), {}); }
  void ClearCounts() { counts_.assign(colliders_.size(), {}); }

  const Footprints& footprints() const { return footprints_; }
  // As the last exchange left them.
  const std::vector<Collider>& colliders() const { return colliders_; }
  const std::vector<Impulse>& impulses() const { return impulses_; }

  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive, bool has_caches);

 private:
  // The fluid on faces from `at` on has gained `sum` of speed, with `moment` the sum of each gain times its
  // place.
  void Count(uint32_t body, int axis, ptrdiff_t at, double sum, double moment);
  bool FindFootprints(Executor& executor);
  void CountCargo(double h);
  void Respond(size_t index, double h, const Vec3& gravity);
  void ForMovingCells(absl::FunctionRef<void(const Index3&)> visit) const;

  const Space& space_;
  const double density_;
  // Of a dynamic body. It has no padding, so it can be hashed as bytes.
  struct Inertia {
    Vec3 velocity, spin;                   // that the fluid last saw
    Vec3 acceleration, spin_acceleration;  // from gravity and the fluid, in the last substep
  };

  std::span<Collider> lent_;
  std::vector<Collider> colliders_;
  std::vector<Inertia> inertias_;
  Footprints footprints_;
  std::vector<ColliderMotion> printed_;     // those that the footprints are of
  std::array<std::vector<float>, 3> drag_;  // for each immersed, 1/s
  std::vector<Impulse> impulses_, counts_;
  std::vector<Impulse> deferred_;  // Counted, but not yet given.
};

}  // namespace orrery::grid
