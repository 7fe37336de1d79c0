// Threads that stand by between loops. Starting an OpenMP region takes about 2 microseconds, and as long as
// the slowest thread needs to wake; calling on a pool only passes a few cache lines, and waits for no
// sleeper.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"

namespace orrery {

// Member 0 is the leader, and the others are workers.
class WorkerPool {
 public:
  explicit WorkerPool(int size) : mailboxes_(size) {}

  int size() const { return static_cast<int>(mailboxes_.size()); }

  // A worker's main loop, which returns after Dismiss. It spins for a moment after a job, and then sleeps.
  void Serve(int member);

  // Calls job(0), and offers job(member) to the first `members`. An offer that has not been taken when the
  // leader is done is withdrawn.
  void Run(int members, absl::FunctionRef<void(int)> job);

  void Dismiss();

 private:
  enum State : uint32_t { kIdle, kAsleep, kOffered, kBusy, kAwaited, kDismissed };

  struct alignas(64) Mailbox {
    std::atomic<uint32_t> state = kIdle;
    const absl::FunctionRef<void(int)>* job = nullptr;

    bool CompareAndSwap(uint32_t from, uint32_t to) { return state.compare_exchange_strong(from, to); }
    void Signal(State next);
    void WaitUntilDone();
  };

  std::vector<Mailbox> mailboxes_;
};

}  // namespace orrery
