// The threads that take events off a completion queue.
//
// One thread answers small calls fastest, since several would wake each other for every event. But a call
// that is slow to handle must not hold up the others. So a supervisor starts another poller when all have
// been busy for a few milliseconds, and a poller that finds enough of them idle ends.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

#include "server/session/thread_cache.h"

namespace grpc {
class CompletionQueue;
}

namespace orrery::rpc {

// Every tag on a queue is one of these. Whoever takes it off calls it and deletes it.
using Continuation = std::function<void(bool ok)>;

class Pollers {
 public:
  Pollers(grpc::CompletionQueue& queue, int count);

  // Shuts the queue down, and waits until it is empty.
  ~Pollers();

 private:
  void StartPoller();
  void Poll();
  void Supervise();

  grpc::CompletionQueue& queue_;
  const int count_;
  std::atomic<int> idle_ = 0;         // Pollers that wait for an event.
  std::atomic<uint32_t> events_ = 0;  // Events taken so far. The supervisor sleeps until it changes.
  std::atomic<bool> is_stopping_ = false;
  std::thread supervisor_;
  ThreadCache threads_;  // It comes last, so that the pollers end before the rest is gone.
};

}  // namespace orrery::rpc
