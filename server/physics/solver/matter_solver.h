// A solver whose matter trades momentum with the rigid bodies, several times in a step if need be.
#pragma once

#include "server/physics/solver/collider.h"
#include "server/physics/solver/solver.h"
#include "server/physics/solver/substep_driver.h"

namespace orrery {

// A fluid that can be sampled, as wind. Any number of threads may call it.
class VelocityField {
 public:
  virtual ~VelocityField() = default;
  virtual Vec3 VelocityAt(const Vec3& point) const = 0;
};

// A step is StartStep, then SetColliders and Proceed for each exchange, and FinishStep.
class MatterSolver : public Solver {
 public:
  absl::Status Advance(double duration, Executor& executor) final {
    StartStep(duration, executor);
    if (absl::Status status = Proceed(duration, executor); !status.ok()) return status;
    FinishStep(executor);
    return absl::OkStatus();
  }

  // Lends it its copies of the bodies, in order of id, until the next call. The first comes before any step.
  virtual void SetColliders(std::span<Collider> colliders, Executor& executor) = 0;

  // The longest that it can go now without news of the bodies, s. May be infinite.
  virtual double ExchangeInterval() const = 0;

  // The length below which it cannot tell where a surface is, m.
  virtual double Resolution() const = 0;

  virtual void StartStep(double duration, Executor& executor) = 0;
  // Takes its matter and its copies through a part of the step. It fails as Advance does.
  virtual absl::Status Proceed(double duration, Executor& executor) = 0;
  virtual void FinishStep(Executor& /*executor*/) {}

  // What it is to others as wind, if anything.
  virtual const VelocityField* Wind() const { return nullptr; }
  // Offers it another's, for good. True if it has a use for it.
  virtual bool Feel(const VelocityField& /*wind*/) { return false; }
};

}  // namespace orrery
