// Errors on their way through gRPC, with the problems of a refused scene.
#pragma once

#include <grpcpp/support/status.h>

#include <vector>

#include "absl/status/status.h"
#include "orrery/v1/service.pb.h"

namespace orrery {

// An error whose message has a line "path: message" for each problem, and which carries the problems
// themselves. gRPC sends errors as headers, of which stock clients take 8 KiB: problems beyond that are only
// counted.
absl::Status StatusWithProblems(absl::StatusCode code, const std::vector<v1::Problem>& problems);

// The problems that an error carries; often none.
std::vector<v1::Problem> ProblemsOf(const absl::Status& status);

// On the wire, problems are the details of a google.rpc.Status.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace orrery
