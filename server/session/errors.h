// Errors that several parts of the session layer give.
#pragma once

#include <new>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/error_info.h"

namespace orrery {

inline absl::Status NoThread() {
  return OverLimit(v1::LIMIT_MACHINE, "the system allows the server no more threads");
}

inline absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

inline absl::Status SessionIsBusy(const char* message) {
  return WithReason(absl::FailedPreconditionError(message), v1::ERROR_REASON_SESSION_BUSY);
}

inline absl::Status SessionIsPlaying() {
  return WithReason(absl::FailedPreconditionError(
                        "the session is playing; Pause it, or ask for 0 steps to send commands and read it"),
                    v1::ERROR_REASON_SESSION_PLAYING);
}

// The error for any exception but WorkAbandoned.
inline absl::Status StatusOf(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr
             ? OverLimit(v1::LIMIT_MACHINE, "the machine ran out of memory; lower the server's --max-memory")
             : absl::InternalError(error.what());
}

// The refusal of a change that the data directory cannot keep. A `cause` that is RESOURCE_EXHAUSTED stands
// for a full disk.
inline absl::Status NotKept(const char* consequence, const absl::Status& cause) {
  const std::string message = absl::StrCat("the server's data directory cannot keep a change, so ",
                                           consequence, ": ", cause.message());
  return WithReason(
      OverLimit(absl::IsResourceExhausted(cause) ? v1::LIMIT_DISK : v1::LIMIT_UNSPECIFIED, message),
      v1::ERROR_REASON_NOT_KEPT);
}

}  // namespace orrery
