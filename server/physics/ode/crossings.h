// Finds where guards pass through zero inside a step.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"

namespace orrery::ode {

// The solution at one time.
struct Probe {
  double t = 0;
  std::vector<double> state;
  std::vector<double> guards;  // their values, and then their rates
};

struct Crossing {
  size_t guard;
  bool rising;
  Probe at;  // just past the zero
};

// Calls `found` for each crossing from `start` to `end` in order of time, until it returns false. A guard
// that starts at 0 has not crossed; one that ends there has. The step is cut up until each guard is seen
// either to stay clear of zero or to pass it once, so that crossings in close pairs are found too.
void FindCrossings(const Probe& start, const Probe& end, absl::FunctionRef<Probe(double t)> probe,
                   absl::FunctionRef<bool(const Crossing&)> found);

}  // namespace orrery::ode
