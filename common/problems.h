// Errors that carry the problems of a refused scene, and the form in which any error is sent.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "common/error_info.h"
#include "orrery/v1/service.pb.h"

namespace orrery {

// An error whose message has a line "path: message" for each problem, and which carries the problems
// themselves. gRPC sends errors as headers, of which stock clients take 8 KiB: problems beyond that are only
// counted.
absl::Status StatusWithProblems(absl::StatusCode code, const std::vector<v1::Problem>& problems);

// The problems that an error carries; often none.
std::vector<v1::Problem> ProblemsOf(const absl::Status& status);

// An error with its problems and its ErrorInfo, cut to fit in gRPC's headers; and back.
v1::StatusDetails ToDetails(const absl::Status& status);
absl::Status FromDetails(const v1::StatusDetails& details);

}  // namespace orrery
