// The scene's force fields, on the grid's faces.
#pragma once

#include <optional>
#include "server/physics/grid/space.h"

namespace orrery::grid {

class FieldForces {
 public:
  FieldForces(const GridDef& def, const Space& space, Executor& executor);

  // Evaluates them for a time. Returns the cells a second that they alone would soon make the flow cross.
  double SetTime(double time, Executor& executor);

  // Adds what h seconds of them do.
  void Push(double h, const Fields& velocity, Executor& executor) const;

 private:
  const ForceFields& fields_;
  const Space& space_;
  std::array<Field, 3> accelerations_;
  std::optional<double> pace_;
};

}  // namespace orrery::grid
