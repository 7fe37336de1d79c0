// Cuts a span of time into substeps, and holds them to the server's limit on their number.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace orrery {

// The length of each of the fewest equal parts of a time that are no longer than `longest`. A part may be
// longer by the share `slack`, so that rounding adds no part.
inline double EqualPart(double time, double longest, double slack = 1e-12) {
  return time / std::max(std::ceil(time / longest * (1 - slack)), 1.0);
}

// How long a solver's next substep may be, and why.
struct SubstepLimit {
  // The cause with its group, such as: the stiffness of "jelly".
  std::string Describe() const;

  double seconds = HUGE_VAL;  // It may be infinite.
  std::string_view cause{};   // For a message, such as "its speed".
  std::string_view group{};   // The group that the cause belongs to, if that needs saying.

  // The length that counts against the limit on substeps, where that is not `seconds`: a substep may be short
  // only for the moment.
  std::optional<double> sustained{};
};

// Where a substep lies in the span. All are in seconds.
struct Substep {
  bool is_last() const { return length == remaining; }

  double elapsed = 0;    // The time before it.
  double remaining = 0;  // The time from its start to the span's end.
  double length = 0;
  double previous = 0;  // The length of the substep before it, or 0.
};

struct SubstepDriver {
  enum class Plan {
    kAdaptive,       // After each substep, the remaining time is cut anew into equal parts.
    kAdaptiveBySum,  // The same, but the remaining time is the span less the sum of the substeps so far.
    kUniform,        // The span is cut once, by the first limit.
  };

  // Until `duration` has passed, asks `limit` how long the next substep may be, and has `take` take it. The
  // first gets a substep whose length is not set yet. The second may change the length, up to all that
  // remains. It stops at the first failure, or with TooManySubsteps.
  absl::Status Run(double duration, absl::FunctionRef<SubstepLimit(const Substep&)> limit,
                   absl::FunctionRef<absl::Status(Substep&)> take) const;

  double step;                           // The scene's dt, s. A span is a step or a part of one.
  int64_t max_substeps;                  // The most substeps in a step.
  std::string_view advice = "Lower dt";  // The advice in the error for too many substeps.
  Plan plan = Plan::kAdaptive;
  double slack = 1e-12;  // The `slack` that is passed to EqualPart.
};

}  // namespace orrery
