// What both ends put in gRPC's headers: errors, and the limit on replies.
#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"

namespace orrery {

// The largest reply that the caller can receive, in bytes, if that is more than gRPC's stock 4 MiB.
inline constexpr const char* kMaxReplyHeader = "orrery-max-reply-bytes";

// On the wire, problems and the ErrorInfo are the details of a google.rpc.Status.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace orrery
