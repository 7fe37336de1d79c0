#include "server/rpc/pollers.h"

#include <grpcpp/completion_queue.h>

#include <chrono>
#include <memory>

namespace orrery::rpc {
namespace {

// An event waits for at most twice this behind a slow one.
constexpr std::chrono::milliseconds kPatience{4};

}  // namespace

Pollers::Pollers(grpc::CompletionQueue& queue, int count) : queue_(queue), count_(count) {
  for (int i = 0; i < count; ++i) StartPoller();
  supervisor_ = std::thread(&Pollers::Supervise, this);
}

Pollers::~Pollers() {
  is_stopping_ = true;
  ++events_;
  events_.notify_one();
  supervisor_.join();
  queue_.Shutdown();
}

// If the system allows no more threads, the supervisor tries again.
void Pollers::StartPoller() {
  ++idle_;
  if (!threads_.Start([this] { Poll(); })) --idle_;
}

void Pollers::Poll() {
  void* tag = nullptr;
  bool ok = false;
  while (queue_.Next(&tag, &ok)) {
    --idle_;
    ++events_;
    events_.notify_one();
    (*std::unique_ptr<Continuation>(static_cast<Continuation*>(tag)))(ok);
    int idle = idle_;
    do {
      if (idle >= count_) return;
    } while (!idle_.compare_exchange_weak(idle, idle + 1));
  }
}

void Pollers::Supervise() {
  while (true) {
    const uint32_t seen = events_;
    if (is_stopping_) return;
    std::this_thread::sleep_for(kPatience);
    if (events_ != seen) continue;
    if (idle_ == 0) {
      StartPoller();
    } else {
      events_.wait(seen);
    }
  }
}

}  // namespace orrery::rpc
