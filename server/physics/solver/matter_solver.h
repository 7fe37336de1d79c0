// A solver whose matter exchanges momentum with the rigid bodies, in one or more coupling steps to a step.
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/solver/collider.h"
#include "server/physics/solver/grains.h"
#include "server/physics/solver/solver.h"
#include "server/physics/solver/substep_driver.h"

namespace orrery {

class Boundaries;

// Where a solver's matter is, or is about to come from an emitter.
struct MatterBounds {
  void Add(const MatterBounds& part) {
    box.Include(part.box);
    speed = std::max(speed, part.speed);
    acceleration = std::max(acceleration, part.acceleration);
  }

  Aabb box = Aabb::Empty();
  double speed = 0;         // The largest, m/s.
  double acceleration = 0;  // The largest, where forces may make it more than gravity, m/s^2.
};

// A time in which two things cannot close a gap, if they start at this speed and have twice this
// acceleration, s.
inline double TimeToMeet(double gap, double speed, double acceleration) {
  if (std::isinf(gap)) return HUGE_VAL;
  return gap > 0 ? gap / (2 * speed + 2 * std::sqrt(acceleration * gap)) : 0;
}

// A step is StartStep, then SetColliders and Proceed for each coupling step, and FinishStep.
class MatterSolver : public Solver {
 public:
  absl::Status Advance(double duration, Executor& executor) final {
    StartStep(duration, executor);
    if (absl::Status status = Proceed(duration, executor); !status.ok()) return status;
    FinishStep(executor);
    return absl::OkStatus();
  }

  // Gives the solver its view of the bodies, in order of id. They stay valid until the next call. The first
  // call comes before any step.
  virtual void SetColliders(std::span<Collider> colliders, Executor& executor) = 0;

  // Offers the bodies' constrained response, for the rest of the solver's life. One that takes it gives its
  // impulses to that, and not to its colliders, which are then the bodies themselves.
  virtual void SetBoundaries(Boundaries& /*boundaries*/) {}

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

  // The rest is how other matter meets it, between coupling steps.
  virtual MatterBounds Bounds(Executor& executor) const = 0;

  // Appends its grains that lie in a box and are of one of these kinds, in an order that follows from the
  // state.
  virtual void ListGrains(const Aabb& /*box*/, unsigned /*kinds*/, MeteredVector<Grain>& /*grains*/,
                          Executor& /*executor*/) const {}

  // The time for which gravity acts on it in a coupling step of h seconds.
  virtual double KickOf(double h) const { return h; }

  // Gives each of those its load. The next coupling step, for which their accelerations are, lasts h seconds.
  virtual void LoadGrains(std::span<const Grain> /*grains*/, std::span<const GrainLoad> /*loads*/,
                          double /*h*/, Executor& /*executor*/) {}
};

}  // namespace orrery
