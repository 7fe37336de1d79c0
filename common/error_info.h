// The typed part of an error, which programs read in place of its message.
#pragma once

#include "absl/status/status.h"
#include "orrery/v1/status_details.pb.h"

namespace orrery {

// The same error, with the fields that `info` sets.
absl::Status WithInfo(absl::Status status, const v1::ErrorInfo& info);
absl::Status WithReason(absl::Status status, v1::ErrorReason reason);

// RESOURCE_EXHAUSTED, for a call that is refused.
absl::Status OverLimit(v1::Limit limit, absl::string_view message);

// An error that was given no reason has the usual one of its code.
v1::ErrorInfo InfoOf(const absl::Status& status);

// Whether it ended a simulation, which has diverged or met a limit in mid-step.
inline bool IsFailedSimulation(const absl::Status& status) {
  return InfoOf(status).reason() == v1::ERROR_REASON_SIMULATION_FAILED;
}

}  // namespace orrery
