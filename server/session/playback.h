// The pace of a session that steps by itself.
#pragma once

#include "server/session/clock.h"

namespace orrery {

class Playback {
 public:
  void Restart() { next_step_ = Clock::now(); }

  Clock::time_point next_step() const { return next_step_; }
  bool IsDue() const { return Clock::now() >= next_step_; }

  // Callers go before a step that is due, but only so many in a row.
  void CountCaller() { ++callers_since_step_; }
  bool HasWaitedForCallers() const { return callers_since_step_ >= kMostCallers; }

  // Notes a step that begins now, and that should last so long. A speed of 0 means flat out.
  void BeginStep(double dt, double speed) {
    callers_since_step_ = 0;
    next_step_ = std::max(next_step_, Clock::now() - kMostLag) + Lasting(speed > 0 ? dt / speed : 0);
  }

  // Notes a step that could not be taken for now.
  void Postpone() { next_step_ = Clock::now() + kRetryDelay; }

 private:
  static constexpr int kMostCallers = 32;

  // It makes up for a delay of at most this.
  static constexpr std::chrono::milliseconds kMostLag{250};

  static constexpr std::chrono::milliseconds kRetryDelay{500};

  Clock::time_point next_step_;
  int callers_since_step_ = 0;
};

}  // namespace orrery
