// Where the numbers of a tile of copies are. Each is a row with a lane for each copy.
#pragma once

#include "server/physics/ode/equations.h"

namespace orrery::ode {

// The first rows of the parts of a tile. The state starts at row 0.
struct TileLayout {
  explicit TileLayout(const EquationsDef& def);

  size_t size() const { return rows * lanes; }

  // Whether a tile's numbers are possible between two steps.
  bool CanHold(const double* tile, double time) const;

  size_t lanes = 1;
  bool marches = true;         // all copies take the same steps, and keep no clock
  size_t parameters = 0;       // those of ParameterLayout from `own` on
  size_t caches = 0;           // the part of those from `events` on, and all that follows up to stop_time
  size_t clock = 0;            // its time, and then its next step
  size_t stiffness = 0;        // if the method may change
  size_t memory = 0;           // the method's, if there is one lane
  size_t stop_time = 0;        // with events
  std::vector<size_t> events;  // each: the count, and then the record of each kept crossing, oldest first
  size_t rows = 0;
};

}  // namespace orrery::ode
