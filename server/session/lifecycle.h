// Where a session is in its life, which decides what it still does.
#pragma once

#include <utility>

#include "absl/status/status.h"

namespace orrery {

class Lifecycle {
 public:
  enum class Phase {
    kActive,
    kFailed,    // Its simulation has failed. It can be described, reset and deleted.
    kStopping,  // The server is shutting down. It takes no more steps, but still runs tasks.
    kClosed,    // Its world is gone, or is about to go.
  };

  // Every phase but kActive needs a reason. No phase follows kClosed.
  void Enter(Phase phase, absl::Status reason = absl::OkStatus()) {
    if (phase_ == Phase::kClosed) return;
    phase_ = phase;
    reason_ = std::move(reason);
  }

  bool is_active() const { return phase_ == Phase::kActive; }
  bool is_failed() const { return phase_ == Phase::kFailed; }
  bool is_stopping() const { return phase_ == Phase::kStopping; }
  bool is_closed() const { return phase_ == Phase::kClosed; }

  // Why a call that steps or reads it is refused. It is OK while the session is active.
  const absl::Status& refusal() const { return reason_; }

 private:
  Phase phase_ = Phase::kActive;
  absl::Status reason_;
};

}  // namespace orrery
