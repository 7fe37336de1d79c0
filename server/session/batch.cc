#include "server/session/batch.h"

#include <sched.h>

#include "common/problems.h"
#include "common/text/quote.h"
#include "server/physics/base/prefetch.h"
#include "server/session/errors.h"
#include "server/session/request_checks.h"

namespace orrery {
namespace {

// Each session's share of the reply beside its arrays. It holds an error with its ErrorInfo and a few words.
constexpr int64_t kBytesOfSession = 100, kBytesAroundError = 20;
constexpr size_t kShortestMessage = 12;

// Longer errors take at most this much more, all together.
constexpr int64_t kBytesOfLongErrors = 256 << 10;

void Blank(v1::ElementType type, std::span<char> bytes) {
  // All bits set are a NaN of either width.
  std::ranges::fill(bytes, type == v1::ELEMENT_TYPE_UINT32 ? 0 : -1);
}

absl::Status ReplyIsTooLarge(int64_t bytes, int64_t limit) {
  return OverLimit(v1::LIMIT_REPLY_SIZE,
                   absl::StrCat("the reply would take up to ", bytes, " bytes, and max_reply_bytes is ",
                                limit, ". No step was taken"));
}

}  // namespace

// One of the batch's threads.
class Batch::Worker final : public Cohort::Owner {
 public:
  explicit Worker(Batch& batch)
      : batch_(batch),
        cores_(batch.context_.scheduler, batch.tenant_.cores),
        cohort_(*this, batch.context_, cores_, batch.is_cancelled_) {}

  // It must not touch the request once the last session may be done, so it counts its own only at the end.
  void Run() {
    const size_t shares = batch_.shares_.size(), own = std::max(sched_getcpu(), 0);
    for (size_t i = 0; i < shares; ++i) Run(batch_.shares_[(own + i) % shares]);
    cohort_.Report();
    if (done_ > 0) batch_.CountDown(done_);
  }

 private:
  void Run(Share& share) {
    const int run = batch_.run_;
    for (int first = share.next.fetch_add(run); first < share.end; first = share.next.fetch_add(run)) {
      for (int i = first; i < std::min(first + run, share.end); ++i) Take(i);
      cohort_.Run();
    }
  }

  void Take(int index) {
    Session* const session = batch_.roster_->sessions[index].get();
    const v1::StepManyRequest::Own* const own = batch_.OwnOf(index);
    if (session == nullptr) return static_cast<void>(++done_);
    if (const Session* const next = batch_.roster_->sessions[std::min(index + 1, batch_.count() - 1)].get())
      Prefetch(next, sizeof(Session));
    try {
      if ((own == nullptr || !own->reset()) &&
          cohort_.Join(*session, index, batch_.ChangeOf(index, rooms_[own != nullptr ? 1 : 0])))
        return;
    } catch (const std::bad_alloc& error) {
      return Release(index, StatusOf(error), {});
    }
    // A task may be a long one, which the members of the cohort must not have to wait for.
    cohort_.Run();
    batch_.SubmitTask(index, cores_);
  }

  absl::Status Admit(int /*index*/, const BetweenSteps& state) override {
    return batch_.is_cancelled_ ? absl::CancelledError() : batch_.CheckArrays(state);
  }

  absl::Status Read(int index, const BetweenSteps& state) override { return batch_.Read(index, state); }

  void Release(int index, absl::Status status, const BetweenSteps::Advanced& advanced) override {
    batch_.members_[index].status = std::move(status);
    batch_.members_[index].advanced = advanced;
    ++done_;
  }

  Batch& batch_;
  Scheduler::Claim cores_;
  Cohort cohort_;
  std::array<VariedCommands::Room, 2> rooms_;  // For the request's commands, and for others.
  int done_ = 0;
};

Session* Batch::FirstSession() const {
  const auto found =
      std::ranges::find_if(roster_->sessions, [](const auto& session) { return session != nullptr; });
  return found != roster_->sessions.end() ? found->get() : nullptr;
}

absl::Status Batch::Prepare(const Caller& caller) {
  members_.resize(roster_->sessions.size());
  for (int i = 0; i < count(); ++i) members_[i].row = i;
  for (const auto& [index, status] : roster_->errors) members_[index].status = status;
  absl::Status status = CheckSteps(request_.steps());
  status.Update(CheckRequestId(request_.request_id()));
  status.Update(commands_.emplace_back(request_.commands(), request_.varied(), count()).Prepare());
  for (int i = 0; i < request_.own_size() && status.ok(); ++i) {
    status = ReadOwnOrder(i);
    if (!status.ok()) status = Prefixed(absl::StrCat("own[", i, "]."), status);
  }
  if (!status.ok()) return status;

  // Robots need enough in a run to fill the lanes.
  const Session* const first = FirstSession();
  if (first != nullptr) first_layout_ = first->layout();
  const int runs_for_core = first != nullptr && first->StepsSideBySide() ? 2 : 16;
  run_ = std::clamp<int>(count() / (runs_for_core * context_.scheduler.cores()), 1, Cohort::kMostMembers);
  return MakeRoom(caller);
}

absl::Status Batch::ReadOwnOrder(int place) {
  const v1::StepManyRequest::Own& own = request_.own(place);
  if (own.index() != 0 && !own.indices().empty())
    return absl::InvalidArgumentError("indices: is not allowed beside index");
  const int rows = std::max(own.indices_size(), 1);
  for (int row = 0; row < rows; ++row) {
    const int index = own.indices().empty() ? own.index() : own.indices(row);
    if (index < 0 || index >= count() || members_[index].own >= 0) {
      return absl::InvalidArgumentError(absl::StrCat(own.indices().empty() ? "index: " : "indices: ", index,
                                                     " is no session's place, or is named twice"));
    }
    members_[index].own = place;
    members_[index].row = row;
  }
  absl::Status status = CheckSteps(own.steps());
  status.Update(commands_.emplace_back(own.commands(), own.varied(), rows).Prepare());
  return status;
}

ChangeRequest Batch::ChangeOf(int index, VariedCommands::Room& room) const {
  const v1::StepManyRequest::Own* const own = OwnOf(index);
  return {.commands = commands_[members_[index].own + 1].For(members_[index].row, room),
          .steps = own != nullptr && own->has_steps() ? own->steps() : request_.steps(),
          .expected_step = own != nullptr ? ExpectedStep(*own) : std::nullopt,
          .request_id = request_.request_id()};
}

absl::Status Batch::MakeRoom(const Caller& caller) {
  const int count = this->count();
  response_.mutable_steps()->Resize(count, -1);
  for (int i = 0; request_.summaries() && i < count; ++i) response_.add_summaries();
  const absl::StatusOr<int64_t> limit = ReplyLimit(request_, caller);
  if (!limit.ok()) return limit.status();
  spare_bytes_ = std::clamp<int64_t>(*limit - kBytesOfSession * count, 0, kBytesOfLongErrors);
  if (!first_layout_)
    return kBytesOfSession > *limit / count ? ReplyIsTooLarge(kBytesOfSession * count, *limit)
                                            : absl::OkStatus();
  first_arrays_key_ = KeyOfArrays(*first_layout_);
  const absl::StatusOr<Selection> selection = Select(*first_layout_, request_.arrays(), 1, Unnamed::kNothing);
  if (!selection.ok()) return selection.status();

  int64_t each = kBytesOfSession +
                 (request_.summaries() ? Select(*first_layout_, {}, 1, Unnamed::kNothing)->frame_bytes : 0);
  for (const Selection::Pick& pick : selection->picks) {
    const v1::ArrayLayout& array = first_layout_->groups(pick.group).arrays(pick.array);
    if (array.rows_vary())
      return absl::InvalidArgumentError("arrays: " + Quote(array.name()) +
                                        " cannot be stacked, because its rows vary. Use Step");
    each += selection->BytesOf(array);
  }
  if (each > *limit / count) return ReplyIsTooLarge(each * count, *limit);
  spare_bytes_ = std::min(spare_bytes_, *limit - each * count);
  if (absl::Status status = tenant_.memory.Extend(memory_, each * count, "the reply"); !status.ok())
    return status;
  for (const Selection::Pick& pick : selection->picks) {
    const v1::GroupLayout& group = first_layout_->groups(pick.group);
    const v1::ArrayLayout& layout = group.arrays(pick.array);
    v1::Array& array = (*(*response_.mutable_groups())[group.name()].mutable_arrays())[layout.name()];
    array.set_type(layout.type());
    array.add_shape(count);
    array.mutable_shape()->MergeFrom(layout.shape());
    const size_t bytes = selection->BytesOf(layout);
    array.mutable_data()->resize(bytes * count);
    stacks_.push_back({pick, bytes, array.mutable_data()->data()});
  }
  return absl::OkStatus();
}

void Batch::Start(std::shared_ptr<const SavedState> kept) {
  if (const absl::Status status = tenant_.StartTask(); !status.ok()) return reply_(status);
  kept_ = std::move(kept);
  self_ = shared_from_this();
  const int count = this->count();
  unfinished_ = count + 1;
  shares_ = std::vector<Share>(std::min(count, context_.scheduler.cores()));
  for (int64_t i = 0, shares = std::ssize(shares_); i < shares; ++i) {
    shares_[i].next = static_cast<int>(count * i / shares);
    shares_[i].end = static_cast<int>(count * (i + 1) / shares);
  }
  int started = 0;
  while (started < std::ssize(shares_) && context_.threads.Start([self = self_] { Worker(*self).Run(); }))
    ++started;
  if (started == 0) {
    for (Member& member : members_) member.status = NoThread();
    unfinished_ = 1;
  }
  CountDown();
}

void Batch::SubmitTask(int index, Scheduler::Claim& cores) {
  const auto done = [this, index](const absl::Status& status) {
    members_[index].status = status;
    CountDown();
  };
  const bool resets = OwnOf(index) != nullptr && OwnOf(index)->reset();
  roster_->sessions[index]->SubmitHere(
      {[this, index](const BetweenSteps& state) { return Serve(index, state); }, done, resets,
       /*drives=*/true},
      cores);
}

absl::StatusOr<Selection::Pick> Batch::Match(const Stack& stack, const v1::Layout& layout) const {
  const v1::GroupLayout& group = first_layout_->groups(stack.pick.group);
  const v1::ArrayLayout& wanted = group.arrays(stack.pick.array);
  for (int g = 0; g < layout.groups_size(); ++g) {
    const auto& arrays = layout.groups(g).arrays();
    for (int i = 0; i < arrays.size() && layout.groups(g).name() == group.name(); ++i) {
      const int a = (stack.pick.array + i) % arrays.size();
      if (arrays[a].name() == wanted.name() && arrays[a].type() == wanted.type() && !arrays[a].rows_vary() &&
          std::ranges::equal(arrays[a].shape(), wanted.shape()))
        return Selection::Pick{g, a};
    }
  }
  return absl::InvalidArgumentError("arrays: it has no " + Quote(group.name() + "." + wanted.name()) +
                                    " of the first session's shape");
}

absl::Status Batch::CheckArrays(const BetweenSteps& state) const {
  absl::Status status;
  for (size_t i = 0; i < stacks_.size() && state.arrays_key() != first_arrays_key_; ++i)
    status.Update(Match(stacks_[i], *state.world().layout()).status());
  return status;
}

absl::Status Batch::Serve(int index, const BetweenSteps& state) {
  if (is_cancelled_) return absl::CancelledError();
  const bool resets = OwnOf(index) != nullptr && OwnOf(index)->reset();
  if (absl::Status status = resets ? absl::OkStatus() : CheckArrays(state); !status.ok()) return status;
  VariedCommands::Room room;
  const ResetRequest reset{kept_.get()};
  const absl::StatusOr<BetweenSteps::Advanced> advanced =
      state.Advance(ChangeOf(index, room), resets ? &reset : nullptr, is_cancelled_);
  if (!advanced.ok()) return advanced.status();
  members_[index].advanced = *advanced;
  return Read(index, state);
}

// A reset or the commands may have changed the layout.
absl::Status Batch::Read(int index, const BetweenSteps& state) {
  const std::shared_ptr<const v1::Layout>& layout = state.world().layout();
  const bool is_as_first = layout == first_layout_ || state.arrays_key() == first_arrays_key_;
  for (const Stack& stack : stacks_) {
    const absl::StatusOr<Selection::Pick> pick = is_as_first ? stack.pick : Match(stack, *layout);
    if (!pick.ok()) return pick.status();
    state.world().ReadWhole(
        *pick, std::as_writable_bytes(std::span(stack.data + index * stack.bytes_each, stack.bytes_each)),
        state.executor());
  }
  if (request_.summaries()) {
    v1::Frame& summary = *response_.mutable_summaries(index) = state.world().Summary(state.executor());
    summary.set_compute_seconds(state.compute_seconds());
  }
  response_.set_steps(index, state.world().step());
  return absl::OkStatus();
}

void Batch::CountDown(int done) {
  if (unfinished_.fetch_sub(done) == done) Finish();
}

void Batch::Finish() {
  const std::shared_ptr<Batch> self = std::move(self_);
  absl::Status status;
  for (int i = 0; i < std::ssize(members_); ++i) {
    const absl::Status& own = members_[i].status;
    if (members_[i].advanced.is_repeated) response_.add_repeated(i);
    if (members_[i].advanced.has_recovery_warning) response_.add_recovery_warnings(i);
    if (own.ok()) continue;
    if (absl::IsUnavailable(own)) status = own;
    (*response_.mutable_errors())[i] = DetailsOf(own);
    for (const auto& [pick, bytes, data] : stacks_)
      Blank(first_layout_->groups(pick.group).arrays(pick.array).type(), {data + i * bytes, bytes});
  }
  kept_.reset();
  memory_.reset();
  tenant_.EndTask();
  const Reply reply = std::exchange(reply_, nullptr);
  if (!status.ok()) return reply(status);
  reply(std::move(response_));
}

// Once the spare bytes are used up, an error keeps its reason, limit and step, and loses the rest.
v1::StatusDetails Batch::DetailsOf(const absl::Status& error) {
  v1::StatusDetails details = ToDetails(error);
  const int64_t excess = static_cast<int64_t>(details.ByteSizeLong()) + kBytesAroundError - kBytesOfSession;
  if (excess <= spare_bytes_) {
    spare_bytes_ -= std::max<int64_t>(excess, 0);
    return details;
  }
  v1::ErrorInfo info = InfoOf(error);
  info.clear_groups();
  return ToDetails(WithInfo({error.code(), Shortened(details.message(), kShortestMessage)}, info));
}

}  // namespace orrery
