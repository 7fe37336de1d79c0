// Errors that carry the problems of a refused scene.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "orrery/v1/service.pb.h"

namespace orrery {

// The key of the payload in which a Status keeps them, as a serialised StatusDetails.
inline constexpr const char* kDetailsUrl = "type.googleapis.com/google.rpc.Status";

// An error whose message has a line "path: message" for each problem, and which carries the problems
// themselves. gRPC sends errors as headers, of which stock clients take 8 KiB: problems beyond that are only
// counted.
absl::Status StatusWithProblems(absl::StatusCode code, const std::vector<v1::Problem>& problems);

// Whether it ended a simulation, which has diverged or met a limit in mid-step.
inline bool IsFailedSimulation(const absl::Status& status) {
  return std::string(status.message()).starts_with("the simulation failed");
}

// The problems that an error carries; often none.
std::vector<v1::Problem> ProblemsOf(const absl::Status& status);

}  // namespace orrery
