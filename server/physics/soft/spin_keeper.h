// Constraints pull from where points are heading, not from where they are, and so take a share spin^2 h of
// the angular momentum each second. An object that nothing has touched in a step gets it back.
#pragma once

#include "server/physics/soft/model.h"

namespace orrery::soft {

class SpinKeeper {
 public:
  // At the start of the step.
  explicit SpinKeeper(Model& model);

  void Restore(Model& model) const;

 private:
  std::vector<std::optional<Vec3>> momenta_;  // of each object with no pin, drag or air
};

}  // namespace orrery::soft
