#include "server/session/batch.h"

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "common/text/quote.h"
#include "server/session/guards.h"
#include "server/session/request_checks.h"

namespace orrery {
namespace {

// Errors after so many are cut short, so that they cannot swell the reply.
constexpr int kWholeErrors = 100;
constexpr size_t kShortError = 60, kLongError = 1000;
constexpr int64_t kBytesOfSession = 100;

void Blank(v1::ElementType type, std::span<char> bytes) {
  // All bits set are a NaN of either width.
  std::ranges::fill(bytes, type == v1::ELEMENT_TYPE_UINT32 ? 0 : -1);
}

std::string Cut(const std::string& text, size_t most) {
  if (text.size() <= most) return text;
  while (most > 0 && (text[most] & 0xc0) == 0x80) --most;
  return text.substr(0, most) + "...";
}

}  // namespace

absl::Status Batch::Prepare(const Caller& caller, const SessionTable& table) {
  const int count = request_.session_ids_size();
  if (count < 1 || count > kMostSessions)
    return absl::InvalidArgumentError(
        absl::StrCat("session_ids: must have from 1 to ", kMostSessions, " entries, not ", count));
  members_.resize(count);
  absl::Status status = CheckSteps(request_.steps());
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
    if (!model_) model_ = (*session)->layout();
    members_[i].session = *std::move(session);
  }
  return MakeRoom();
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

absl::Status Batch::MakeRoom() {
  const int count = request_.session_ids_size();
  response_.mutable_steps()->Resize(count, -1);
  for (int i = 0; request_.summaries() && i < count; ++i) response_.add_summaries();
  if (!model_) return absl::OkStatus();
  model_key_ = Session::KeyOfArrays(*model_);
  const absl::StatusOr<Selection> selection = Select(*model_, request_.arrays(), 1, Unnamed::kNothing);
  const absl::StatusOr<int64_t> limit = selection.ok() ? ReplyLimit(request_) : selection.status();
  if (!limit.ok()) return limit.status();

  int64_t each =
      kBytesOfSession + (request_.summaries() ? Select(*model_, {}, 1, Unnamed::kNothing)->frame_bytes : 0);
  for (const Selection::Pick& pick : selection->picks) {
    const v1::ArrayLayout& array = model_->groups(pick.group).arrays(pick.array);
    if (array.rows_vary())
      return absl::InvalidArgumentError("arrays: " + Quote(array.name()) +
                                        " cannot be stacked, because its rows vary. Use Step");
    each += selection->BytesOf(array);
  }
  if (each > *limit / count) {
    return absl::ResourceExhaustedError(absl::StrCat("the reply would take up to ", each * count,
                                                     " bytes, and max_reply_bytes is ", *limit,
                                                     ". No step was taken"));
  }
  if (absl::Status status = tenant_.memory.Extend(memory_, each * count, "the reply"); !status.ok())
    return status;
  for (const Selection::Pick& pick : selection->picks) {
    const v1::GroupLayout& group = model_->groups(pick.group);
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

void Batch::Start(std::shared_ptr<const std::string> kept) {
  if (const absl::Status status = tenant_.StartTask(); !status.ok()) return reply_(status);
  kept_ = std::move(kept);
  self_ = shared_from_this();
  const int count = request_.session_ids_size();
  unfinished_ = count + 1;
  int started = 0;
  while (started < std::min(count, commons_.scheduler.cores()) &&
         commons_.threads.Start([self = self_] { self->Work(); }))
    ++started;
  if (started == 0) {
    for (Member& member : members_) member.status = NoThread();
    unfinished_ = 1;
  }
  CountDown();
}

// It must not touch the request once the last session may be done.
void Batch::Work() {
  Scheduler::Claim cores(commons_.scheduler, tenant_.cores);
  const auto count = static_cast<int>(members_.size());
  const int run = std::clamp(count / (16 * commons_.scheduler.cores()), 1, 16);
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
      member.session->AttendHere({[this, i](const Session::Still& still) { return Serve(i, still); }, done,
                                  member.own != nullptr && member.own->reset()},
                                 cores);
    }
  }
}

absl::StatusOr<Selection::Pick> Batch::Match(const Stack& stack, const v1::Layout& layout) const {
  const v1::GroupLayout& group = model_->groups(stack.pick.group);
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

absl::Status Batch::Reset(const Session::Still& still) {
  still.executor().Yield();
  std::unique_lock lock(mutex_);
  std::shared_ptr<const ScenePlan> plan = plan_.first == still.scene() ? plan_.second : nullptr;
  lock.unlock();
  if (!plan) {
    plan = std::make_shared<ScenePlan>(workshop_.Plan(still.scene(), tenant_));
    const std::lock_guard writing(mutex_);
    plan_ = {still.scene(), plan};
  }
  return still.Restart([&](Session::Holdings& holdings, Executor& executor) {
    return workshop_.Rebuild(holdings, *plan, kept_.get(), tenant_, executor);
  });
}

absl::Status Batch::Serve(int index, const Session::Still& still) {
  if (is_cancelled_) return absl::CancelledError();
  const v1::StepManyRequest::Own* const own = members_[index].own;
  if (absl::Status status = own != nullptr && own->reset() ? Reset(still) : absl::OkStatus(); !status.ok())
    return status;

  // Before the steps, and again if the commands have changed the layout.
  absl::InlinedVector<Selection::Pick, 8> picks;
  const auto match = [&] {
    picks.clear();
    for (const Stack& stack : stacks_) {
      const absl::StatusOr<Selection::Pick> pick =
          still.arrays_key() == model_key_ ? stack.pick : Match(stack, *still.world().layout());
      if (!pick.ok()) return pick.status();
      picks.push_back(*pick);
    }
    return absl::OkStatus();
  };
  const uint64_t key = still.arrays_key();
  absl::Status status = match();
  if (!status.ok()) return status;
  Session::Commands room;
  status =
      own == nullptr
          ? still.Advance({}, commands_.For(index, room), request_.steps(), is_cancelled_)
          : still.Advance(own->has_expected_step() ? std::optional(own->expected_step()) : std::nullopt,
                          own->commands(), own->has_steps() ? own->steps() : request_.steps(), is_cancelled_);
  if (status.ok() && still.arrays_key() != key) status = match();
  if (!status.ok()) return status;

  for (size_t i = 0; i < stacks_.size(); ++i) {
    const auto& [pick, bytes, data] = stacks_[i];
    still.world().ReadWhole(picks[i], std::as_writable_bytes(std::span(data + index * bytes, bytes)),
                            still.executor());
  }
  if (request_.summaries()) {
    v1::Frame& summary = *response_.mutable_summaries(index) = still.world().Summary(still.executor());
    summary.set_compute_seconds(still.compute_seconds());
  }
  response_.set_steps(index, still.step());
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
    if (own.ok()) continue;
    if (absl::IsUnavailable(own)) status = own;
    v1::StatusDetails& error = (*response_.mutable_errors())[i];
    error.set_code(static_cast<int>(own.code()));
    error.set_message(
        Cut(std::string(own.message()), response_.errors_size() <= kWholeErrors ? kLongError : kShortError));
    for (const auto& [pick, bytes, data] : stacks_)
      Blank(model_->groups(pick.group).arrays(pick.array).type(), {data + i * bytes, bytes});
  }
  kept_.reset();
  memory_.reset();
  tenant_.EndTask();
  const Reply reply = std::exchange(reply_, nullptr);
  status.ok() ? reply(std::move(response_)) : reply(status);
}

}  // namespace orrery
