// The work that waits for a session's thread.
#pragma once

#include <algorithm>
#include <deque>

#include "server/session/clock.h"
#include "server/session/order.h"

namespace orrery {

class BetweenSteps;

// Work that needs the state between two steps.
struct Task {
  std::function<absl::Status(const BetweenSteps&)> work;  // It may be null.
  std::function<void(const absl::Status&)> done;          // It is called once, on any thread.
  bool despite_failure = false;
  bool drives = false;  // Whether it steps or resets the session, which it cannot while another call does.
};

// A call that has found another one driving the session. That one may have been cancelled already, since a
// cancellation and the caller's next call can overtake each other. So it waits a moment before it is refused.
struct Contender {
  static constexpr std::chrono::milliseconds kPatience{500};

  std::function<void()> go_on;  // It is called once, with no lock held.
  bool queues_behind_steps = false;
  Clock::time_point deadline = Clock::now() + kPatience;
};

// The session's mutex guards it.
struct TaskQueue {
  static constexpr size_t kMostWaiting = 1000;

  bool IsFull() const { return drivers.size() + contenders.size() >= kMostWaiting; }

  bool HasRun() const {
    return std::ranges::any_of(drivers,
                               [](const auto& driver) { return driver->order.kind == Order::Kind::kRun; });
  }

  // Whether a call is in the middle of its steps.
  bool IsDriven() const {
    return is_batch_driving || HasRun() || (!drivers.empty() && drivers.front()->has_begun);
  }

  bool CanDriverGoOn() const { return !drivers.empty() && !drivers.front()->WaitsForReader(); }

  bool Blocks(const Contender& contender) const {
    return contender.queues_behind_steps ? HasRun() : IsDriven();
  }

  void RemoveEnded() {
    std::erase_if(drivers, [](const auto& driver) { return driver->end.has_value(); });
  }

  std::deque<std::shared_ptr<Subscription>> drivers;  // The Steps and Runs, in turn.
  std::deque<Task> tasks;
  std::deque<Contender> contenders;
  bool is_batch_driving = false;  // Whether a StepMany is between two of its steps.
};

}  // namespace orrery
