// Small, idle sessions that one thread of a StepMany changes together.
//
// It does for each what a task with BetweenSteps::Advance would, but it takes a session's mutex only to join
// it and once for each step. Robots take their steps side by side in SIMD lanes, so a cohort has many of
// those, or else one session of another kind.
#pragma once

#include <array>

#include "absl/container/inlined_vector.h"
#include "server/session/between_steps.h"

namespace orrery {

class Cohort {
 public:
  static constexpr size_t kMostMembers = 32;

  // What the batch does with a member, which it knows by an index.
  class Owner {
   public:
    // The first comes before any change, and the second after the last. An error ends the member's part.
    virtual absl::Status Admit(int index, const BetweenSteps& state) = 0;
    virtual absl::Status Read(int index, const BetweenSteps& state) = 0;

    // It comes once the session is free again. The request may be gone after the last.
    virtual void Release(int index, absl::Status status, const BetweenSteps::Advanced& advanced) = 0;

   protected:
    ~Owner() = default;
  };

  Cohort(Owner& owner, const ServerContext& context, Scheduler::Claim& cores,
         const std::atomic<bool>& is_cancelled)
      : owner_(owner), context_(context), cores_(cores), is_cancelled_(is_cancelled) {}

  // Applies the request's commands, which need not outlive the call. It may run the members that there are.
  // Returns false, with nothing done, for a session that needs a task.
  bool Join(Session& session, int index, const ChangeRequest& request);

  // Takes all steps of the members, and lets them go. It must follow the last Join.
  void Run();

  // Adds the steps so far to the server's metrics.
  void Report();

 private:
  struct Member {
    Session* session = nullptr;
    int index = 0;
    int64_t steps = 0, steps_left = 0;
    std::string_view request_id;
    std::optional<uint64_t> key;
    bool has_receipt = false;  // Whether the change under way is noted among the receipts.
    std::string body;
    std::optional<journal::Journal::Slot> slot;  // It is set while a change is under way.
    absl::Status status;
    bool has_failed = false;  // Whether that status ends the simulation.
  };

  enum class Entry : uint8_t { kEntered, kNeedsTask, kNeedsRoom };

  Entry Enter(Session& session, const ChangeRequest& request, const std::optional<uint64_t>& key);
  void Begin(Member& member, const ChangeRequest& request);
  void Continue(Member& member);
  void TakeSteps();

  // Ends the change under way, and returns whether the member has more steps to take.
  bool Conclude(Member& member);
  void Commit(Member& member, Session& session) ABSL_EXCLUSIVE_LOCKS_REQUIRED(session.mutex_);
  bool MayGoOn(Member& member, Session& session) ABSL_EXCLUSIVE_LOCKS_REQUIRED(session.mutex_);

  template <typename Work>
  void Change(Member& member, const Work& work);

  Owner& owner_;
  const ServerContext& context_;
  Scheduler::Claim& cores_;
  const std::atomic<bool>& is_cancelled_;
  std::array<Member, kMostMembers> members_;  // They never move, since a slot refers to its body.
  absl::InlinedVector<Member*, kMostMembers> active_;
  bool is_side_by_side_ = false;
  Clock::time_point now_ = Clock::now();  // As of the last step.
  int64_t unreported_steps_ = 0;
  std::chrono::nanoseconds unreported_time_{};
};

}  // namespace orrery
