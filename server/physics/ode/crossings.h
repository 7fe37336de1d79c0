// Finds where guards pass through zero inside a step.
#pragma once

#include "absl/functional/function_ref.h"
#include "server/physics/base/memory_meter.h"

namespace orrery::ode {

// The solution at one time.
struct Probe {
  double t = 0;
  MeteredVector<double> state;
  MeteredVector<double> guards;  // their values, and then their rates
};

// A guard that starts at 0 has not crossed; one that ends there has.
inline bool Crosses(double before, double after) {
  return (before > 0 && after <= 0) || (before < 0 && after >= 0);
}

// Whether a guard that must be positive clearly stays so for h seconds, by its values and rates at both ends.
bool StaysPositive(double start, double start_rate, double end, double end_rate, double h);

// Calls `found` at each time from `start` to `end` at which guards cross, until it returns false. It gets a
// probe just past that time, and one before it with no other crossing in between. If the solution
// `is_smooth`, the step is cut up until each guard is seen either to stay clear of zero or to pass it once,
// so that crossings in close pairs are found too.
void FindCrossings(const Probe& start, const Probe& end, bool is_smooth,
                   absl::FunctionRef<Probe(double t)> probe,
                   absl::FunctionRef<bool(const Probe& before, const Probe& at)> found);

}  // namespace orrery::ode
