// Makes a reply small enough for its caller.
//
// A call that has made or changed something must succeed, or its caller would not learn the ids and might
// make it again. So its reply loses what can be asked for later, and says so.
#pragma once

#include "absl/status/statusor.h"
#include "server/rpc/answer.h"

namespace orrery::rpc {

// A copy of at most `answer.max_bytes`. A read that cannot be shortened fails with LIMIT_REPLY_SIZE.
absl::StatusOr<std::unique_ptr<Message>> Abridged(const Answer& answer);

}  // namespace orrery::rpc
