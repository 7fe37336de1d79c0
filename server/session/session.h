// One world, and the calls that step it and watch it.
//
// No method blocks. The session borrows a thread while it has work, and gives it back when it has none or
// waits for a slow reader. The one exception is a step that nobody wants any more: its thread sleeps in
// mid-step, with no core, until a call needs the state again.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "orrery/v1/service.pb.h"
#include "server/session/budget.h"
#include "server/session/scheduler.h"
#include "server/session/thread_cache.h"
#include "server/world/world.h"

namespace orrery {

// What a caller asks of a session.
struct Order {
  enum class Kind { kStep, kRun, kWatch };

  Kind kind = Kind::kStep;
  Selection selection;
  int64_t steps = 0;
  int64_t every = 1;
  google::protobuf::RepeatedPtrField<v1::Command> commands;
  World::Rays rays;
  Budget::Share memory;  // for its frames, held as long as its feed

  // Called, on any thread, when there is news for a reader whose last Take found none.
  std::function<void()> wake;
};

// The next thing for a reader: a frame, the end of the call, or for now neither.
struct Delivery {
  std::shared_ptr<const v1::Frame> frame;
  std::optional<absl::Status> end;
  std::shared_ptr<const v1::Layout> layout;  // the frame's
  std::vector<v1::RayHit> hits;
};

class Session final : public std::enable_shared_from_this<Session>, private CoreSource {
  struct Call;

 public:
  // A caller's end of an order. Destroying it cancels the order.
  class Feed {
   public:
    Feed(std::shared_ptr<Session> session, std::shared_ptr<Call> call, Budget::Share memory)
        : session_(std::move(session)), call_(std::move(call)), memory_(std::move(memory)) {}
    ~Feed() { session_->Cancel(call_); }
    Feed(const Feed&) = delete;
    Feed& operator=(const Feed&) = delete;

    Delivery Take() { return session_->Take(*call_); }

   private:
    std::shared_ptr<Session> session_;
    std::shared_ptr<Call> call_;
    Budget::Share memory_;
  };

  // `description` has the fields that never change. `reservations` are given back with the world's memory,
  // and `frame_memory` once no call has it either. A world that grows takes more of `memory`.
  Session(v1::Session description, std::unique_ptr<World> world,
          std::vector<Budget::Reservation> reservations, Budget::Share frame_memory, Budget& memory,
          Scheduler& scheduler, ThreadCache& threads);

  // Room for kFramesHeld of its frames, for one order at a time. Null while another has it.
  Budget::Share LendFrameMemory();

  absl::StatusOr<std::unique_ptr<Feed>> Place(Order order);

  // Ends all calls: watchers with `for_watchers`, the others with `reason`. Calls `freed` once the world is
  // gone.
  void Close(const absl::Status& reason, const absl::Status& for_watchers, std::function<void()> freed);

  // As of the last whole step, without the layout.
  v1::Session Describe() const;

  std::shared_ptr<const v1::Layout> layout() const;
  int64_t scene_steps() const { return description_.scene_steps(); }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Calls = std::vector<std::shared_ptr<Call>>;

  Delivery Take(Call& call);
  void Cancel(const std::shared_ptr<Call>& call);

  // These need the mutex.
  bool HasWork() const;
  [[nodiscard]] bool Rouse();
  bool IsDue(const Call& watcher) const;
  Calls EndAll(const absl::Status& reason, const absl::Status& for_watchers);
  static void Wake(const Calls& calls, Lock& lock);

  // These run on the borrowed thread, and let go of the lock while they compute.
  void Work();
  void DoNext(Lock& lock);
  void ApplyCommands(const std::shared_ptr<Call>& driver, Lock& lock);
  void TakeStep(Call& driver, Lock& lock);
  void SendFrame(const std::shared_ptr<Call>& driver, Lock& lock);
  void Show(const Calls& watchers, Lock& lock);
  std::shared_ptr<const v1::Frame> FrameFor(const Selection& selection, Lock& lock);
  absl::Status Grow(Budget& memory, int64_t bytes);
  void Fail(const absl::Status& failure, Lock& lock);
  void Free(Lock& lock);

  int Acquire(int wanted) override;
  bool ShouldYield() const override {
    return interrupted_.load(std::memory_order_relaxed) || claim_.ShouldYield();
  }

  const v1::Session description_;
  ThreadCache& threads_;

  // For the borrowed thread alone.
  std::unique_ptr<World> world_;
  std::vector<Budget::Reservation> reservations_;
  int64_t grown_bytes_ = 0;
  Scheduler::Claim claim_;
  Executor executor_{*this};
  Scheduler::Clock::duration compute_time_{};

  std::atomic<bool> interrupted_ = false;  // tells that thread to look at the fields below

  mutable std::mutex mutex_;
  std::condition_variable resumed_;
  std::deque<std::shared_ptr<Call>> drivers_;  // Steps and Runs, in turn
  Calls watchers_;
  Budget::Share frame_memory_;
  std::shared_ptr<const v1::Layout> layout_;
  int64_t step_ = 0;
  std::shared_ptr<const v1::Frame> summary_;  // this step's frame with no arrays, if it has been made
  std::weak_ptr<const v1::Frame> latest_;     // this step's last frame with arrays, while a reader has it
  Selection latest_selection_;
  bool working_ = false;
  bool stepping_ = false;
  absl::Status failure_;
  absl::Status closed_;  // why, once it is
  std::function<void()> freed_;
};

}  // namespace orrery
