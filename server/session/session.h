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
#include "server/session/order.h"
#include "server/session/tenants.h"
#include "server/session/thread_cache.h"
#include "server/telemetry/metrics.h"
#include "server/world/snapshot.h"

namespace orrery {

// What all sessions share.
struct Commons {
  const ServiceOptions& options;
  Scheduler& scheduler;
  ThreadCache& threads;
  Metrics& metrics;
};

class Session final : public std::enable_shared_from_this<Session>, private CoreSource {
  struct Call;

 public:
  using Clock = Scheduler::Clock;
  using Commands = google::protobuf::RepeatedPtrField<v1::Command>;

  // A caller's end of an order. Destroying it cancels the order.
  class Feed {
   public:
    Feed(std::shared_ptr<Session> session, std::shared_ptr<Call> call, Budget::Share memory,
         Budget::Share stream)
        : session_(std::move(session)),
          call_(std::move(call)),
          memory_(std::move(memory)),
          stream_(std::move(stream)) {}
    ~Feed() { session_->Cancel(call_); }
    Feed(const Feed&) = delete;
    Feed& operator=(const Feed&) = delete;

    Delivery Take() { return session_->Take(*call_); }

   private:
    std::shared_ptr<Session> session_;
    std::shared_ptr<Call> call_;
    Budget::Share memory_, stream_;
  };

  // A world, and what is given back with its memory.
  struct Holdings {
    Budget::Reservation place, memory, growth;
    std::string scene;  // serialised
    std::unique_ptr<World> world;

    int64_t grown_bytes() const { return growth ? growth.get_deleter().amount : 0; }
  };

  // What an errand may do with the state between two steps.
  class Still {
   public:
    int64_t step() const { return session_.holdings_->world->step(); }
    int64_t Bytes() const;  // of a snapshot, unpacked, roughly

    // Only a checkpoint has the session's record.
    absl::Status Save(snapshot::Writer::Sink sink, snapshot::Writer::Packing packing,
                      bool is_checkpoint) const;

    const std::string& scene() const { return session_.holdings_->scene; }

    // Has `rebuild` give the holdings a new world, unless a call is stepping the old one.
    absl::Status Restart(absl::FunctionRef<absl::Status(Holdings&, Executor&)> rebuild) const;

    // As a Step does. It gives up between two steps once `is_cancelled`.
    absl::Status Advance(std::optional<int64_t> expected_step, const Commands& commands, int64_t steps,
                         const std::atomic<bool>& is_cancelled) const;

    World& world() const { return *session_.holdings_->world; }
    uint64_t arrays_key() const { return session_.arrays_key_; }
    Executor& executor() const { return session_.executor_; }
    double compute_seconds() const { return session_.compute_seconds_; }

   private:
    friend class Session;
    explicit Still(Session& session) : session_(session) {}

    Session& session_;
  };

  struct Errand {
    std::function<absl::Status(const Still&)> work;  // may be null
    std::function<void(const absl::Status&)> done;   // is called once, on any thread
    bool despite_failure = false;
  };

  // `description` has the fields that never change. `frame_memory` is given back once no call has it either.
  Session(v1::Session description, v1::SessionRecord record, std::unique_ptr<Holdings> holdings,
          Budget::Reservation frame_memory, double compute_seconds, Tenant& tenant, const Commons& commons);

  // Room for kFramesHeld of its frames, for one order at a time. Null while another has it.
  Budget::Share LendFrameMemory();
  int64_t frame_bytes() const { return frame_bytes_; }

  absl::StatusOr<std::unique_ptr<Feed>> Place(Order order);

  // It runs at the end of the step under way, whoever drives the session.
  void Attend(Errand errand);

  // The same, but if it is small and idle, at once on this thread and with these cores.
  void AttendHere(Errand errand, Scheduler::Claim& cores);

  // `until_step` counts from now.
  absl::Status Play(v1::Playing playing);
  void Pause();

  void Keep(double seconds);
  std::string WatchToken(bool renew);
  bool Admits(const Digest& watch_secret) const;

  // Empty once it is deleted.
  std::optional<v1::SessionRecord> Record() const;

  // Counts as use, which puts off its expiry.
  void Touch();
  bool HasExpired() const;

  // True if it has changed since its last checkpoint, and the last attempt was at least so long ago or has
  // been outdated by a change of its record. Then EndCheckpoint must follow, with the step that was saved.
  bool BeginCheckpoint(double seconds);
  void EndCheckpoint(const absl::StatusOr<int64_t>& step);

  // It has just been read from its checkpoint. It goes on playing, if it was.
  void Recovered();

  // Ends the calls that drive it, refuses new ones and stops playing, but still runs errands.
  void Halt(const absl::Status& reason);

  // Ends all calls: watchers with `for_watchers`, the others with `reason`. Calls `freed` once the world is
  // gone.
  void Close(const absl::Status& reason, const absl::Status& for_watchers, std::function<void()> freed);

  // As of the last whole step.
  v1::Session Describe(bool with_layout = false) const;

  std::shared_ptr<const v1::Layout> layout() const;

  // The same for layouts with the same groups and arrays.
  static uint64_t KeyOfArrays(const v1::Layout& layout);
  const std::string& id() const { return description_.id(); }
  int64_t serial() const { return serial_; }
  int64_t scene_steps() const { return description_.scene_steps(); }
  Tenant& tenant() const { return tenant_; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Calls = std::vector<std::shared_ptr<Call>>;

  struct Checkpoints {
    bool is_stale = true, is_urgent = false, is_under_way = false;
    Clock::time_point attempted = Clock::now();
    std::optional<int64_t> step, recovered_step;
    absl::Status failure;
  };

  Delivery Take(Call& call);
  void Cancel(const std::shared_ptr<Call>& call);

  // These need the mutex.
  absl::Status Refusal() const;
  bool IsPlaying() const { return record_.has_playing() && halted_.ok() && failure_.ok(); }
  bool IsRunning() const;
  absl::Status CheckIsUndriven() const;
  double SecondsToLive() const;
  bool HasWork() const;
  [[nodiscard]] bool Rouse();
  bool IsDue(const Call& watcher) const;
  void End(Calls calls, const absl::Status& reason, Lock& lock);
  void EndAll(const absl::Status& reason, const absl::Status& for_watchers, Lock& lock);
  static void Wake(const Calls& calls, Lock& lock);

  // These are in session_work.cc. They run on the borrowed thread, and let go of the lock while they compute.
  void Work();
  void DoNext(Lock& lock);
  Clock::time_point ServeBystanders(Lock& lock);
  void RunErrand(const Errand& errand, Lock& lock);
  void Drive(const std::shared_ptr<Call>& driver, Lock& lock);
  absl::Status Admit(std::optional<int64_t> expected_step, const Commands& commands, const World::Rays& rays,
                     Lock& lock);
  void PlayStep(Lock& lock);
  void TakeStep(Lock& lock);
  void NoteChange();
  void SendFrame(const std::shared_ptr<Call>& driver, Lock& lock);
  void Show(const Calls& watchers, Lock& lock);
  std::shared_ptr<const v1::Frame> FrameFor(const Selection& selection, Lock& lock);
  void Fail(const absl::Status& failure, Lock& lock);
  void Free(Lock& lock);

  int Acquire(int wanted) override;
  bool ShouldYield() const override {
    return interrupted_.load(std::memory_order_relaxed) || cores_->ShouldYield();
  }

  const v1::Session description_;
  const int64_t serial_, frame_bytes_;
  Tenant& tenant_;
  const Commons commons_;

  // For the borrowed thread alone.
  std::unique_ptr<Holdings> holdings_;
  Scheduler::Claim claim_;
  Scheduler::Claim* cores_ = &claim_;
  Executor executor_{*this};
  double compute_seconds_;
  Clock::time_point next_show_;  // before which watchers get no more frames
  int turns_since_play_ = 0;     // of drivers

  std::atomic<bool> interrupted_ = false;  // tells that thread to look at the fields below

  mutable std::mutex mutex_;
  std::condition_variable resumed_;
  v1::SessionRecord record_;
  std::deque<std::shared_ptr<Call>> drivers_;  // Steps and Runs, in turn
  Calls watchers_;
  std::deque<Errand> errands_;
  Budget::Share frame_memory_;
  std::shared_ptr<const v1::Layout> layout_;
  uint64_t arrays_key_ = KeyOfArrays(*layout_);
  int64_t step_;
  int64_t grown_bytes_;                       // beyond its estimate
  int64_t revision_ = 0;                      // counts steps and batches of commands
  std::shared_ptr<const v1::Frame> summary_;  // this revision's frame with no arrays, if it has been made
  std::vector<std::pair<Selection, std::weak_ptr<const v1::Frame>>>
      latest_;  // and those with arrays, while readers have them
  Clock::time_point next_play_, used_ = Clock::now();
  Checkpoints checkpoints_;
  bool working_ = false;
  bool stepping_ = false, in_errand_ = false, in_batch_ = false;
  absl::Status failure_;
  absl::Status halted_, closed_;  // why, once it is
  std::function<void()> freed_;
};

struct Session::Call {
  bool WaitsForReader() const;

  Order order;
  int64_t steps_left = 0;
  int64_t steps_to_frame = 0;
  int64_t shown_revision = -1;  // of a watcher's newest frame
  std::deque<Delivery> frames;
  std::optional<absl::Status> end;
  bool is_admitted = false;  // its step has been checked, and its commands applied
  bool waiting = false;      // its reader wants to be woken
};

}  // namespace orrery
