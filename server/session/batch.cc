#include "server/session/batch.h"

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "common/problems.h"
#include "common/text/quote.h"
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

absl::Status Batch::Prepare(const Caller& caller, const SessionTable& table) {
  const int count = request_.session_ids_size();
  if (count < 1 || count > kMostSessions)
    return absl::InvalidArgumentError(
        absl::StrCat("session_ids: must have from 1 to ", kMostSessions, " entries, not ", count));
  members_.resize(count);
  absl::Status status = CheckSteps(request_.steps());
  status.Update(CheckRequestId(request_.request_id()));
  status.Update(commands_.Prepare());
  status.Update(ReadOwnOrders());
  if (!status.ok()) return status;

  absl::flat_hash_set<const Session*> seen(count);
  for (int i = 0; i < count; ++i) {
    absl::StatusOr<std::shared_ptr<Session>> session = table.Find(caller, request_.session_ids(i));
    if (absl::IsUnavailable(session.status())) return session.status();
    members_[i].status = session.status();
    if (!session.ok()) continue;
    if (!seen.insert(session->get()).second)
      return absl::InvalidArgumentError(absl::StrCat("session_ids[", i, "]: is named twice"));
    if (!first_layout_) first_layout_ = (*session)->layout();
    members_[i].session = *std::move(session);
  }
  return MakeRoom(caller);
}

absl::Status Batch::ReadOwnOrders() {
  for (int i = 0; i < request_.own_size(); ++i) {
    const v1::StepManyRequest::Own& own = request_.own(i);
    if (own.index() < 0 || own.index() >= std::ssize(members_) || members_[own.index()].own != nullptr)
      return absl::InvalidArgumentError(
          absl::StrCat("own[", i, "].index: ", own.index(), " is no session's place, or is named twice"));
    if (absl::Status status = CheckSteps(own.steps()); !status.ok())
      return Prefixed(absl::StrCat("own[", i, "]."), status);
    members_[own.index()].own = &own;
  }
  return absl::OkStatus();
}

absl::Status Batch::MakeRoom(const Caller& caller) {
  const int count = request_.session_ids_size();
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
  const int count = request_.session_ids_size();
  unfinished_ = count + 1;
  int started = 0;
  while (started < std::min(count, context_.scheduler.cores()) &&
         context_.threads.Start([self = self_] { self->Work(); }))
    ++started;
  if (started == 0) {
    for (Member& member : members_) member.status = NoThread();
    unfinished_ = 1;
  }
  CountDown();
}

// It must not touch the request once the last session may be done.
void Batch::Work() {
  Scheduler::Claim cores(context_.scheduler, tenant_.cores);
  const auto count = static_cast<int>(members_.size());
  const int run = std::clamp(count / (16 * context_.scheduler.cores()), 1, 16);
  for (int first = next_.fetch_add(run); first < count; first = next_.fetch_add(run)) {
    for (int i = first; i < std::min(first + run, count); ++i) {
      const Member& member = members_[i];
      if (!member.session) {
        CountDown();
        continue;
      }
      const auto done = [this, i](const absl::Status& status) {
        members_[i].status = status;
        CountDown();
      };
      member.session->SubmitHere({[this, i](const BetweenSteps& state) { return Serve(i, state); }, done,
                                  member.own != nullptr && member.own->reset(), /*drives=*/true},
                                 cores);
    }
  }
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

absl::Status Batch::Serve(int index, const BetweenSteps& state) {
  if (is_cancelled_) return absl::CancelledError();
  const v1::StepManyRequest::Own* const own = members_[index].own;
  const bool resets = own != nullptr && own->reset();

  // The arrays are looked for before the steps, and again if a reset or the commands have changed the layout.
  absl::InlinedVector<Selection::Pick, 8> picks;
  const auto match = [&] {
    picks.clear();
    for (const Stack& stack : stacks_) {
      const absl::StatusOr<Selection::Pick> pick =
          state.arrays_key() == first_arrays_key_ ? stack.pick : Match(stack, *state.world().layout());
      if (!pick.ok()) return pick.status();
      picks.push_back(*pick);
    }
    return absl::OkStatus();
  };
  const uint64_t key = state.arrays_key();
  if (absl::Status status = resets ? absl::OkStatus() : match(); !status.ok()) return status;

  Commands room;
  const ChangeRequest change{.commands = own != nullptr ? own->commands() : commands_.For(index, room),
                             .steps = own != nullptr && own->has_steps() ? own->steps() : request_.steps(),
                             .expected_step = own != nullptr ? ExpectedStep(*own) : std::nullopt,
                             .request_id = request_.request_id()};
  const ResetRequest reset{kept_.get()};
  const absl::StatusOr<BetweenSteps::Advanced> advanced =
      state.Advance(change, resets ? &reset : nullptr, is_cancelled_);
  if (!advanced.ok()) return advanced.status();
  members_[index].advanced = *advanced;
  if (absl::Status status = resets || state.arrays_key() != key ? match() : absl::OkStatus(); !status.ok())
    return status;

  for (size_t i = 0; i < stacks_.size(); ++i) {
    const auto& [pick, bytes, data] = stacks_[i];
    state.world().ReadWhole(picks[i], std::as_writable_bytes(std::span(data + index * bytes, bytes)),
                            state.executor());
  }
  if (request_.summaries()) {
    v1::Frame& summary = *response_.mutable_summaries(index) = state.world().Summary(state.executor());
    summary.set_compute_seconds(state.compute_seconds());
  }
  response_.set_steps(index, state.world().step());
  return absl::OkStatus();
}

void Batch::CountDown() {
  if (--unfinished_ == 0) Finish();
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
