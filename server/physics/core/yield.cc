#include "server/physics/core/yield.h"

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "server/physics/core/executor.h"

namespace orrery {
namespace {

// How soon a thread that stands in for a call notices that its core is wanted.
constexpr std::chrono::milliseconds kPoll{1};

constinit thread_local Yielder* current_yielder = nullptr;

// The uninterruptible calls that are running, and the threads that hold a core for one or in order to start
// one.
std::atomic<int> running_calls = 0;
std::atomic<int> stand_ins = 0;

class StandIn {
 public:
  StandIn() { ++stand_ins; }
  ~StandIn() { --stand_ins; }
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
};

void YieldAsStandIn() {
  --stand_ins;
  const absl::Cleanup come_back = [] { ++stand_ins; };
  current_yielder->Yield();
}

bool TryToStartCall() {
  int running = running_calls;
  return running <= stand_ins && running_calls.compare_exchange_strong(running, running + 1);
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

  const StandIn stand_in;
  YieldAsStandIn();
  while (!TryToStartCall()) {
    std::this_thread::sleep_for(kPoll);
    YieldAsStandIn();
  }
  absl::Cleanup count_out = [] { --running_calls; };
  std::thread([task = std::move(task), count_out = std::move(count_out)]() mutable { task(); }).detach();

  while (end.wait_for(kPoll) != std::future_status::ready) YieldAsStandIn();
  end.get();
}

}  // namespace orrery
