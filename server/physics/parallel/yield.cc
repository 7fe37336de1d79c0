#include "server/physics/parallel/yield.h"

#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "server/physics/parallel/call_owner.h"
#include "server/physics/parallel/executor.h"

namespace orrery {
namespace {

// How often a thread that waits as a call's proxy checks whether its core is wanted.
constexpr std::chrono::milliseconds kPoll{1};

constinit thread_local Yielder* current_yielder = nullptr;

// Limits one owner's uninterruptible calls. It counts those that are running, and the proxy threads that hold
// a core for one, or in order to start one.
struct Gate {
  bool TryToStartCall() {
    int running = running_calls;
    return running <= proxies && running_calls.compare_exchange_strong(running, running + 1);
  }

  std::atomic<int> running_calls = 0;
  std::atomic<int> proxies = 0;
};

// The gates are never destroyed, since an abandoned call may outlive everything else.
Gate& GateOf(const void* owner) {
  static std::mutex mutex;
  static auto& gates = *new std::map<const void*, Gate>;
  const std::lock_guard lock(mutex);
  return gates[owner];
}

void YieldAsProxy(Gate& gate) {
  --gate.proxies;
  const absl::Cleanup come_back = [&gate] { ++gate.proxies; };
  current_yielder->Yield();
}

}  // namespace

Yielder::Yielder() : outer_(std::exchange(current_yielder, this)) {}

Yielder::~Yielder() { current_yielder = outer_; }

void YieldScope::Yield() { executor_.Yield(); }

void yield_internal::YieldNow() {
  countdown = kInterval;
  if (current_yielder != nullptr) current_yielder->Yield();
}

void yield_internal::RunOnOwnThread(std::function<void()> call) {
  if (current_yielder == nullptr) return call();
  std::packaged_task<void()> task(std::move(call));
  std::future<void> end = task.get_future();

  current_yielder->Yield();
  Gate& gate = GateOf(call_owner);
  ++gate.proxies;
  const absl::Cleanup leave = [&gate] { --gate.proxies; };
  while (!gate.TryToStartCall()) {
    std::this_thread::sleep_for(kPoll);
    YieldAsProxy(gate);
  }
  absl::Cleanup count_out = [&gate] { --gate.running_calls; };
  std::thread([task = std::move(task), count_out = std::move(count_out)]() mutable { task(); }).detach();

  while (end.wait_for(kPoll) != std::future_status::ready) YieldAsProxy(gate);
  end.get();
}

}  // namespace orrery
