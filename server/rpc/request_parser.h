// Parses requests. A large one takes long, and can take a hundred times its size in memory: an empty body is
// two bytes on the wire.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "absl/status/statusor.h"
#include "server/physics/parallel/executor.h"
#include "server/rpc/answer.h"
#include "server/session/budget.h"

namespace orrery::rpc {

// A request of up to this size is parsed within a few milliseconds, whatever it holds.
inline constexpr size_t kSmallRequestBytes = 64 << 10;

absl::Status ParseSmallRequest(grpc::ByteBuffer& bytes, Message& request);

// It yields between pieces. Before it parses, it reserves what the request will take beyond 32 MiB.
absl::StatusOr<Budget::Reservation> ParseLargeRequest(const grpc::ByteBuffer& bytes, Message& request,
                                                      Budget& memory, Executor& executor);

}  // namespace orrery::rpc
