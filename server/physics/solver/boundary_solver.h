// A solver whose bodies are boundaries for matter: it shows them as colliders, and takes impulses on them.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/physics/solver/collider.h"
#include "server/physics/solver/solver.h"

namespace orrery {

// A step is StartStep, then Steer and Proceed for each coupling step, and FinishStep.
class BoundarySolver : public Solver {
 public:
  // Returns the bodies that can collide, in order of id.
  virtual std::vector<Collider> Colliders() = 0;

  // Whether some bodies follow given paths, and so need Steer.
  virtual bool has_paths() const = 0;

  virtual void StartStep() = 0;

  // Sets the velocities of the bodies on paths for the next coupling step, and returns its length, s. That is
  // `time` or an equal part of it.
  virtual absl::StatusOr<double> Steer(double time, Executor& executor) = 0;

  // Advances the bodies by `duration` seconds, while matter applies `impulses` to the bodies with those ids.
  // It fails as Advance does.
  virtual absl::Status Proceed(double duration, std::span<const std::pair<uint32_t, Impulse>> impulses,
                               Executor& executor) = 0;

  virtual void FinishStep() = 0;
};

}  // namespace orrery
