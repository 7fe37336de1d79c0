#include "server/physics/parallel/worker_pool.h"

namespace orrery {
namespace {

// About a tenth of a millisecond.
constexpr int kSpins = 4000;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

void WorkerPool::Post::Tell(State news) {
  if (state.exchange(news) == kAsleep) state.notify_one();
}

// A helper may be paused in mid-chunk for any time, so the leader does not spin for long.
void WorkerPool::Post::AwaitEnd() {
  for (int spins = 0; spins < kSpins && state == kBusy; ++spins) Pause();
  if (state == kBusy && Change(kBusy, kAwaited)) state.wait(kAwaited);
}

void WorkerPool::Serve(int member) {
  Post& post = posts_[member];
  for (int spins = 0;; ++spins) {
    const uint32_t state = post.state.load(std::memory_order_relaxed);
    if (state == kDismissed) return;
    if (state == kOffered && post.Change(kOffered, kBusy)) {
      (*post.job)(member);
      if (post.state.exchange(kIdle) == kAwaited) post.state.notify_one();
      spins = 0;
    } else if (spins < kSpins) {
      Pause();
    } else if (post.Change(kIdle, kAsleep)) {
      post.state.wait(kAsleep);
      spins = 0;
    }
  }
}

void WorkerPool::Run(int members, absl::FunctionRef<void(int)> job) {
  for (int member = 1; member < members; ++member) {
    posts_[member].job = &job;
    posts_[member].Tell(kOffered);
  }
  job(0);
  for (int member = 1; member < members; ++member) {
    Post& post = posts_[member];
    if (post.state == kOffered) post.Change(kOffered, kIdle);
    post.AwaitEnd();
  }
}

void WorkerPool::Dismiss() {
  for (Post& post : posts_) post.Tell(kDismissed);
}

}  // namespace orrery
