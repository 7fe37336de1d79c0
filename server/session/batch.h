// One StepMany.
//
// Waking a thread for each session would cost more than a small one's step. So a few threads go from session
// to session, each with a Cohort, and only sessions that are large or busy get the work as a task.
#pragma once

#include "server/session/cohort.h"
#include "server/session/session_table.h"
#include "server/session/varied_commands.h"

namespace orrery {

class Batch : public std::enable_shared_from_this<Batch> {
 public:
  using Reply = std::function<void(absl::StatusOr<v1::StepManyResponse>)>;

  // The request must live until the reply.
  Batch(const v1::StepManyRequest& request, std::shared_ptr<const SessionTable::Roster> roster,
        Tenant& tenant, const ServerContext& context, Reply reply)
      : request_(request),
        roster_(std::move(roster)),
        tenant_(tenant),
        context_(context),
        reply_(std::move(reply)) {}

  // The reply takes its shapes from it. It is null if none of the sessions exists.
  Session* FirstSession() const;

  // An error is about the request as a whole, and then nothing is done.
  absl::Status Prepare(const Caller& caller);

  // `kept` is what resets go to, or null for step 0.
  void Start(std::shared_ptr<const SavedState> kept);

  // Sessions that have not begun stay as they are, and the others stop after the step under way.
  void Cancel() { is_cancelled_ = true; }

 private:
  struct Member {
    int own = -1;  // Its place in the request's `own`, if it has one.
    int row = 0;   // Its place among the sessions that share its commands.
    absl::Status status;
    BetweenSteps::Advanced advanced{};
  };

  // An array of the reply.
  struct Stack {
    Selection::Pick pick;  // in `first_layout_`
    size_t bytes_each;
    char* data;
  };

  // A thread starts with the share of the sessions that belongs to its CPU, whose cache has them from the
  // last call. It then helps with the others.
  struct alignas(64) Share {
    std::atomic<int> next = 0;
    int end = 0;
  };

  class Worker;

  int count() const { return static_cast<int>(members_.size()); }
  const v1::StepManyRequest::Own* OwnOf(int index) const {
    return members_[index].own >= 0 ? &request_.own(members_[index].own) : nullptr;
  }
  absl::Status ReadOwnOrder(int place);
  ChangeRequest ChangeOf(int index, VariedCommands::Room& room) const;
  absl::Status MakeRoom(const Caller& caller);
  void SubmitTask(int index, Scheduler::Claim& cores);
  absl::Status Serve(int index, const BetweenSteps& state);
  absl::Status CheckArrays(const BetweenSteps& state) const;
  absl::Status Read(int index, const BetweenSteps& state);
  absl::StatusOr<Selection::Pick> Match(const Stack& stack, const v1::Layout& layout) const;
  void CountDown(int done = 1);
  void Finish();
  v1::StatusDetails DetailsOf(const absl::Status& error);

  const v1::StepManyRequest& request_;
  const std::shared_ptr<const SessionTable::Roster> roster_;
  Tenant& tenant_;
  const ServerContext& context_;
  Reply reply_;
  std::vector<VariedCommands> commands_;  // The request's, and then those of each of its `own`.
  int run_ = 1;                           // The sessions that a thread takes at a time.
  std::vector<Member> members_;
  std::shared_ptr<const v1::Layout> first_layout_;  // the first session's
  uint64_t first_arrays_key_ = 0;
  std::vector<Stack> stacks_;
  v1::StepManyResponse response_;
  int64_t spare_bytes_ = 0;  // What the reply has left for errors that are longer than their share.
  Budget::Reservation memory_;
  std::shared_ptr<const SavedState> kept_;

  std::shared_ptr<Batch> self_;  // from the start to the reply
  std::vector<Share> shares_;
  std::atomic<int> unfinished_ = 0;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace orrery
