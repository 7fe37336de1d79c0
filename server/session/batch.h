// One StepMany.
//
// Waking a thread for each session would cost more than a small one's step. So a few threads go from session
// to session, and only those that are large or busy get the work as a task on their own.
#pragma once

#include "server/session/between_steps.h"
#include "server/session/session_table.h"
#include "server/session/varied_commands.h"

namespace orrery {

class Batch : public std::enable_shared_from_this<Batch> {
 public:
  static constexpr int kMostSessions = 100'000;

  using Reply = std::function<void(absl::StatusOr<v1::StepManyResponse>)>;

  // The request must live until the reply.
  Batch(const v1::StepManyRequest& request, Tenant& tenant, const ServerContext& context, Reply reply)
      : request_(request), tenant_(tenant), context_(context), reply_(std::move(reply)), commands_(request) {}

  // An error is about the request as a whole, and then nothing is done.
  absl::Status Prepare(const Caller& caller, const SessionTable& table);

  // `kept` is what resets go to, or null for step 0.
  void Start(std::shared_ptr<const SavedState> kept);

  // Sessions that have not begun stay as they are, and the others stop after the step under way.
  void Cancel() { is_cancelled_ = true; }

 private:
  struct Member {
    std::shared_ptr<Session> session;
    const v1::StepManyRequest::Own* own = nullptr;
    absl::Status status;
    BetweenSteps::Advanced advanced{};
  };

  // An array of the reply.
  struct Stack {
    Selection::Pick pick;  // in `first_layout_`
    size_t bytes_each;
    char* data;
  };

  absl::Status ReadOwnOrders();
  absl::Status MakeRoom(const Caller& caller);
  void Work();
  absl::Status Serve(int index, const BetweenSteps& state);
  absl::StatusOr<Selection::Pick> Match(const Stack& stack, const v1::Layout& layout) const;
  void CountDown();
  void Finish();
  v1::StatusDetails DetailsOf(const absl::Status& error);

  const v1::StepManyRequest& request_;
  Tenant& tenant_;
  const ServerContext& context_;
  Reply reply_;
  VariedCommands commands_;
  std::vector<Member> members_;
  std::shared_ptr<const v1::Layout> first_layout_;  // the first session's
  uint64_t first_arrays_key_ = 0;
  std::vector<Stack> stacks_;
  v1::StepManyResponse response_;
  int64_t spare_bytes_ = 0;  // What the reply has left for errors that are longer than their share.
  Budget::Reservation memory_;
  std::shared_ptr<const SavedState> kept_;

  std::shared_ptr<Batch> self_;  // from the start to the reply
  std::atomic<int> next_ = 0, unfinished_ = 0;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace orrery
