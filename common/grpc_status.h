// Errors on their way through gRPC.
#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"

namespace orrery {

// On the wire, problems and the ErrorInfo are the details of a google.rpc.Status.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace orrery
