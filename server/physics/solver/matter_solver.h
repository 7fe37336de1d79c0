// A solver whose matter exchanges momentum with the rigid bodies, in one or more coupling steps to a step.
#pragma once

#include "server/physics/solver/collider.h"
#include "server/physics/solver/solver.h"
#include "server/physics/solver/substep_driver.h"

namespace orrery {

class Boundaries;

// A fluid that can be sampled, as wind. Any number of threads may call it.
class VelocityField {
 public:
  virtual ~VelocityField() = default;
  virtual Vec3 VelocityAt(const Vec3& point) const = 0;
};

// A step is StartStep, then SetColliders and Proceed for each coupling step, and FinishStep.
class MatterSolver : public Solver {
 public:
  absl::Status Advance(double duration, Executor& executor) final {
    StartStep(duration, executor);
    if (absl::Status status = Proceed(duration, executor); !status.ok()) return status;
    FinishStep(executor);
    return absl::OkStatus();
  }

  // Gives the solver its copies of the bodies, in order of id. They stay valid until the next call. The first
  // call comes before any step.
  virtual void SetColliders(std::span<Collider> colliders, Executor& executor) = 0;

  // Offers the bodies' constrained response, for the rest of the solver's life. Returns whether the solver
  // takes it. One that does gives its impulses to that, and not to its colliders, which are then the bodies
  // themselves.
  virtual bool SetBoundaries(Boundaries& /*boundaries*/) { return false; }

  // Such a solver ends a coupling step here, once the bodies have moved, if any can. Its colliders are still
  // at their starts, and have their true mean velocities.
  virtual absl::Status FollowBodies(Executor& /*executor*/) { return absl::OkStatus(); }

  // The longest coupling step that the solver can take now, s. It may be infinite.
  virtual double ExchangeInterval() const = 0;

  // The solver's spatial resolution, such as its particle spacing or cell size, m.
  virtual double Resolution() const = 0;

  virtual void StartStep(double duration, Executor& executor) = 0;
  // Advances the matter and the colliders by one coupling step. It fails as Advance does.
  virtual absl::Status Proceed(double duration, Executor& executor) = 0;
  virtual void FinishStep(Executor& /*executor*/) {}

  // The velocity field that other solvers may use as wind, or null.
  virtual const VelocityField* Wind() const { return nullptr; }
  // Offers another solver's velocity field as wind, for the rest of this solver's life. Returns whether the
  // solver uses it.
  virtual bool SetWind(const VelocityField& /*wind*/) { return false; }
};

}  // namespace orrery
