// What Step, Run and StepMany check alike.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "server/session/tenants.h"
#include "server/world/load/scene_plan.h"

namespace orrery {

inline absl::Status CheckSteps(int64_t steps) {
  if (steps >= 0 && steps <= kMaxSteps) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("steps: must be from 0 to ", kMaxSteps, ", not ", steps));
}

inline absl::Status CheckRequestId(const std::string& id) {
  constexpr size_t kLongest = 128;
  if (id.size() <= kLongest) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("request_id: must have at most ", kLongest, " bytes, not ", id.size()));
}

template <typename Request>
absl::StatusOr<int64_t> ReplyLimit(const Request& request, const Caller& caller) {
  constexpr int64_t kLargest = (int64_t{1} << 31) - 1;
  const int64_t limit =
      std::min(request.has_max_reply_bytes() ? request.max_reply_bytes() : caller.max_reply_bytes, kLargest);
  if (limit < 1)
    return absl::InvalidArgumentError(absl::StrCat("max_reply_bytes: must be positive, not ", limit));
  return limit;
}

}  // namespace orrery
