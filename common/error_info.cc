#include "common/error_info.h"

#include <string>
#include <utility>

#include "absl/strings/cord.h"

namespace orrery {
namespace {

constexpr const char* kInfoKey = "type.googleapis.com/orrery.v1.ErrorInfo";

v1::ErrorInfo GivenInfo(const absl::Status& status) {
  v1::ErrorInfo info;
  if (const auto payload = status.GetPayload(kInfoKey)) info.ParseFromString(std::string(*payload));
  return info;
}

v1::ErrorReason UsualReason(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kOk:
      return v1::ERROR_REASON_UNSPECIFIED;
    case absl::StatusCode::kInvalidArgument:
      return v1::ERROR_REASON_BAD_INPUT;
    case absl::StatusCode::kResourceExhausted:
      return v1::ERROR_REASON_OVER_LIMIT;
    case absl::StatusCode::kAborted:
      return v1::ERROR_REASON_SIMULATION_FAILED;
    case absl::StatusCode::kNotFound:
      return v1::ERROR_REASON_NO_SESSION;
    case absl::StatusCode::kOutOfRange:
      return v1::ERROR_REASON_NO_CHECKPOINT;
    case absl::StatusCode::kUnauthenticated:
      return v1::ERROR_REASON_UNKNOWN_TOKEN;
    case absl::StatusCode::kPermissionDenied:
      return v1::ERROR_REASON_WATCH_ONLY;
    case absl::StatusCode::kUnavailable:
      return v1::ERROR_REASON_SHUTTING_DOWN;
    case absl::StatusCode::kCancelled:
      return v1::ERROR_REASON_CANCELLED;
    default:
      return v1::ERROR_REASON_INTERNAL;
  }
}

}  // namespace

absl::Status WithInfo(absl::Status status, const v1::ErrorInfo& info) {
  v1::ErrorInfo merged = GivenInfo(status);
  if (!info.groups().empty()) merged.clear_groups();
  merged.MergeFrom(info);
  status.SetPayload(kInfoKey, absl::Cord(merged.SerializeAsString()));
  return status;
}

absl::Status WithReason(absl::Status status, v1::ErrorReason reason) {
  v1::ErrorInfo info;
  info.set_reason(reason);
  return WithInfo(std::move(status), info);
}

absl::Status OverLimit(v1::Limit limit, absl::string_view message) {
  v1::ErrorInfo info;
  info.set_limit(limit);
  return WithInfo(absl::ResourceExhaustedError(message), info);
}

v1::ErrorInfo InfoOf(const absl::Status& status) {
  v1::ErrorInfo info = GivenInfo(status);
  if (info.reason() == v1::ERROR_REASON_UNSPECIFIED) info.set_reason(UsualReason(status.code()));
  return info;
}

}  // namespace orrery
