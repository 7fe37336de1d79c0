#include "server/physics/parallel/worker_pool.h"

#include "server/physics/base/check.h"

namespace orrery {
namespace {

// How long to spin before sleeping: about a tenth of a millisecond.
constexpr int kSpins = 4000;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

void WorkerPool::Mailbox::Signal(State next) {
  if (state.exchange(next) == kAsleep) state.notify_one();
}

// A worker may be paused in mid-chunk for any time, so the leader does not spin for long.
void WorkerPool::Mailbox::WaitUntilDone() {
  for (int spins = 0; spins < kSpins && state == kBusy; ++spins) Pause();
  if (state == kBusy && CompareAndSwap(kBusy, kAwaited)) state.wait(kAwaited);
}

void WorkerPool::Serve(int member) {
  ORRERY_DCHECK(member > 0 && member < size());
  Mailbox& mailbox = mailboxes_[member];
  for (int spins = 0;; ++spins) {
    const uint32_t state = mailbox.state.load(std::memory_order_relaxed);
    if (state == kDismissed) return;
    if (state == kOffered && mailbox.CompareAndSwap(kOffered, kBusy)) {
      (*mailbox.job)(member);
      if (mailbox.state.exchange(kIdle) == kAwaited) mailbox.state.notify_one();
      spins = 0;
    } else if (spins < kSpins) {
      Pause();
    } else if (mailbox.CompareAndSwap(kIdle, kAsleep)) {
      mailbox.state.wait(kAsleep);
      spins = 0;
    }
  }
}

void WorkerPool::Run(int members, absl::FunctionRef<void(int)> job) {
  ORRERY_DCHECK(members <= size());
  for (int member = 1; member < members; ++member) {
    mailboxes_[member].job = &job;
    mailboxes_[member].Signal(kOffered);
  }
  job(0);
  for (int member = 1; member < members; ++member) {
    Mailbox& mailbox = mailboxes_[member];
    if (mailbox.state == kOffered) mailbox.CompareAndSwap(kOffered, kIdle);
    mailbox.WaitUntilDone();
  }
}

void WorkerPool::Dismiss() {
  for (Mailbox& mailbox : mailboxes_) mailbox.Signal(kDismissed);
}

}  // namespace orrery
