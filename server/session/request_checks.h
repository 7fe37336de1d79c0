// What Step, Run and StepMany check alike.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "server/world/scene_plan.h"

namespace orrery {

inline absl::Status CheckSteps(int64_t steps) {
  if (steps >= 0 && steps <= kMaxSteps) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("steps: must be from 0 to ", kMaxSteps, ", not ", steps));
}

template <typename Request>
absl::StatusOr<int64_t> ReplyLimit(const Request& request) {
  constexpr int64_t kStock = 4 << 20, kLargest = (int64_t{1} << 31) - 1;
  const int64_t limit =
      std::min(request.has_max_reply_bytes() ? request.max_reply_bytes() : kStock, kLargest);
  if (limit < 1)
    return absl::InvalidArgumentError(absl::StrCat("max_reply_bytes: must be positive, not ", limit));
  return limit;
}

}  // namespace orrery
