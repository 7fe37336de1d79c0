// One simulation, and the calls that step it and watch it.
//
// No method waits for a step. The session borrows a thread while it has work, and gives it back when it has
// none or waits for a slow reader. The one exception is a step that nobody wants any more: its thread sleeps
// in mid-step, with no core, until a call needs the state again.
//
// Its parts hold the state, under one mutex. session.cc is what callers do with them, session_work.cc what
// the borrowed thread does next, and session_changes.cc how the simulation is changed and the journal told.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "server/session/broadcast.h"
#include "server/session/lifecycle.h"
#include "server/session/persistence.h"
#include "server/session/playback.h"
#include "server/session/replay.h"
#include "server/session/server_context.h"
#include "server/session/task_queue.h"

namespace orrery {

// Takes a session to step 0, or to the state of another.
struct ResetRequest {
  const SavedState* from = nullptr;  // Null stands for step 0.
};

// What has come of a ChangeRequest so far.
struct ChangeOutcome {
  int64_t steps_left = 0;
  std::optional<int64_t> commands_step;
  bool is_repeated = false;
};

class Session final : public std::enable_shared_from_this<Session>, private CoreSource {
 public:
  // A caller's end of an order. Destroying it cancels the order.
  class Feed {
   public:
    Feed(std::shared_ptr<Session> session, std::shared_ptr<Subscription> subscription, Budget::Share memory,
         Budget::Share stream)
        : session_(std::move(session)),
          subscription_(std::move(subscription)),
          memory_(std::move(memory)),
          stream_(std::move(stream)) {}
    ~Feed() { session_->Cancel(*subscription_); }
    Feed(const Feed&) = delete;
    Feed& operator=(const Feed&) = delete;

    Delivery Take() { return session_->Take(*subscription_); }

   private:
    std::shared_ptr<Session> session_;
    std::shared_ptr<Subscription> subscription_;
    Budget::Share memory_, stream_;
  };

  using Done = std::function<void(const absl::Status&)>;

  // `description` has the fields that never change.
  Session(v1::Session description, v1::SessionRecord record, std::unique_ptr<Simulation> simulation,
          Tenant& tenant, const ServerContext& context);

  // It has just been built from this checkpoint. The replay comes before any other work.
  void Recover(const v1::SnapshotHeader& checkpoint, std::unique_ptr<Replay> replay);

  // After a restart: it goes on playing if it was, and its idle time starts anew.
  void Resume();

  // Room for kFramesHeld of its frames, for one order at a time. Null while another has it.
  Budget::Share LendFrameMemory();
  int64_t frame_bytes() const { return frame_bytes_; }

  absl::StatusOr<std::unique_ptr<Feed>> Place(Order order);

  // The task runs at the end of the step under way.
  void Submit(Task task);

  // The same, but if the session is small and idle, at once on this thread and with these cores.
  void SubmitHere(Task task, Scheduler::Claim& cores);

  // `until_step` counts from now.
  void Play(const v1::Playing& playing, Done done);
  absl::Status Pause();

  // Stops playing for now, even if that cannot be kept.
  void ForcePause();

  absl::Status Keep(double seconds);
  absl::StatusOr<std::string> WatchToken(bool renew);
  bool Admits(const Digest& watch_secret) const;

  // Counts as use, which puts off its expiry.
  void Touch();
  bool HasExpired() const;

  // As in Persistence. A session that has failed is never due.
  bool BeginCheckpoint(const CheckpointPolicy& policy);
  void EndCheckpoint(const absl::StatusOr<CheckpointMark>& mark);
  bool HasChangedSinceCheckpoint() const;

  // Ends the calls that drive it, refuses new ones and stops playing, but still runs tasks.
  void Halt(const absl::Status& reason);

  // Ends all calls: watchers with `for_watchers`, the others with `reason`. Calls `freed` once the world is
  // gone.
  void Close(const absl::Status& reason, const absl::Status& for_watchers, std::function<void()> freed);

  // As of the last whole step.
  v1::Session Describe() const;

  // The same with its layout, unless that has the version which the caller knows.
  v1::Session DescribeWithLayout(int64_t known_version = 0) const;

  std::shared_ptr<const v1::Layout> layout() const;

  // Whether it gains from taking its steps together with others of its scene.
  bool StepsSideBySide() const;

  // Whether a replay has yet to reach the layout that callers were last shown.
  bool IsLayoutBehind() const;

  const std::string& id() const { return description_.id(); }
  int64_t serial() const { return serial_; }
  int64_t scene_steps() const { return description_.scene_steps(); }
  int64_t planned_bytes() const { return description_.memory_bytes(); }
  Tenant& tenant() const { return tenant_; }

 private:
  friend class BetweenSteps;
  friend class Cohort;

  // These are in session.cc.
  Delivery Take(Subscription& subscription);
  void Cancel(Subscription& subscription);
  absl::Status Enqueue(const std::shared_ptr<Subscription>& driver) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Enqueue(Task task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status StartPlaying(v1::Playing playing) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status ChangeRecord(v1::SessionRecord record) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Contend(Contender contender) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReleaseContenders();
  void EndWorkHere() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsPlaying() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsSmall() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  double SecondsToLive() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasWork() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  [[nodiscard]] bool Schedule() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void End(Subscriptions subscriptions, const absl::Status& reason) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndAll(const absl::Status& reason, const absl::Status& for_watchers)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Wake(Subscription& subscription) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These are in session_work.cc. They run on the borrowed thread, and let go of the mutex while they
  // compute.
  void Work();
  void DoNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Clock::time_point ServeBystanders() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunTask(const Task& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Drive(const std::shared_ptr<Subscription>& driver) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PlayStep() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SendFrame(const std::shared_ptr<Subscription>& driver) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Show(const Subscriptions& watchers) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::shared_ptr<const v1::Frame> FrameFor(const Selection& selection) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int Acquire(int wanted) override;
  bool ShouldYield() const override {
    return is_interrupted_.load(std::memory_order_relaxed) || cores_->ShouldYield();
  }

  // These are in session_changes.cc, and run on that thread too. An error has either changed nothing, or has
  // failed the session.
  absl::StatusOr<ChangeOutcome> BeginChange(const ChangeRequest& request, const ResetRequest* reset)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Change(const ChangeRequest* request, std::optional<uint64_t> key = {})
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status TakeStep() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return Change(nullptr); }
  absl::Status TakeFurtherStep() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Reset(const ResetRequest& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool FinishReplay() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReplayNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<journal::Journal::Slot> Reserve(journal::Kind kind, std::string_view body);
  absl::Status StepWorld();
  uint64_t ArraysKey();
  void Commit(journal::Journal::Slot slot, Clock::time_point now = Clock::now())
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Publish(Clock::time_point now = Clock::now()) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Fail(const absl::Status& failure) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status FailInNextStep(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const v1::Session description_;
  const int64_t serial_;
  const int64_t state_bytes_;  // As a Simulation's.
  Tenant& tenant_;
  const ServerContext& context_;

  // These are for the borrowed thread alone.
  std::unique_ptr<Simulation> simulation_;
  Scheduler::Claim claim_;
  Scheduler::Claim* cores_ = &claim_;
  Executor executor_{*this};
  std::shared_ptr<const v1::Layout> keyed_layout_;
  uint64_t arrays_key_ = 0;  // That layout's.

  std::atomic<bool> is_interrupted_ = false;  // It tells that thread to look at the fields below.
  int64_t frame_bytes_;

  // What callers see of the simulation, as of its last whole step.
  struct Published {
    int64_t step = 0;
    int64_t grown_bytes = 0;
    std::shared_ptr<const v1::Layout> layout;
    int64_t replayed_step = 0;  // During a replay `step` is where that ends, and this is where it is.
    bool steps_side_by_side = false;
  };

  // What the borrowed thread is doing.
  struct Worker {
    bool is_busy = false;
    bool is_changing = false;  // Whether it is in the middle of commands or a step.
    bool is_in_task = false;
    std::function<void()> freed;  // Once it is set, the simulation is to be freed.
  };

  mutable Mutex mutex_;
  Condition resumed_, driver_left_;
  Lifecycle lifecycle_ ABSL_GUARDED_BY(mutex_);
  TaskQueue queue_ ABSL_GUARDED_BY(mutex_);
  Playback playback_ ABSL_GUARDED_BY(mutex_);
  Broadcast broadcast_ ABSL_GUARDED_BY(mutex_);
  Persistence persistence_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Replay> replay_ ABSL_GUARDED_BY(mutex_);  // It is null once it has ended.
  Published published_ ABSL_GUARDED_BY(mutex_);
  Worker worker_ ABSL_GUARDED_BY(mutex_);
  Budget::Share frame_memory_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point used_ ABSL_GUARDED_BY(mutex_) = Clock::now();
};

// Says in a refusal how far a call that had begun has got.
absl::Status StoppedAt(int64_t step, const absl::Status& refusal);

// It is the same for layouts with the same groups and arrays.
uint64_t KeyOfArrays(const v1::Layout& layout);

}  // namespace orrery
