// The calls that step sessions and watch them.
#include "absl/strings/str_cat.h"
#include "server/session/batch.h"
#include "server/session/request_checks.h"
#include "server/session/service.h"

namespace orrery {
namespace {

// What a reader costs beside its frames.
constexpr int64_t kStreamBytes = 64 << 10;

template <typename Request>
absl::StatusOr<Selection> SelectFor(const Request& request, const Session& session, Unnamed unnamed,
                                    int64_t max_points = 0) {
  return Select(*session.layout(), request.arrays(), request.has_stride() ? request.stride() : 1, unnamed,
                request.slice(), max_points);
}

}  // namespace

absl::StatusOr<Budget::Reservation> Service::OpenStream(const Caller& caller) {
  if (caller.is_guest()) return CheckIsTenant(caller);
  return caller.tenant->streams.Reserve(1, "another stream");
}

Service::Feed Service::Step(const Caller& caller, const v1::StepRequest& request,
                            std::function<void()> wake) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return session.status();
  if (absl::Status status = CheckSteps(request.steps()); !status.ok()) return status;
  if (absl::Status status = CheckRequestId(request.request_id()); !status.ok()) return status;
  absl::StatusOr<Selection> selection = SelectFor(request, **session, Unnamed::kNothing);
  if (!selection.ok()) return selection.status();
  const absl::StatusOr<int64_t> limit = ReplyLimit(request, caller);
  if (!limit.ok()) return limit.status();
  if (selection->frame_bytes > *limit) {
    return OverLimit(
        v1::LIMIT_REPLY_SIZE,
        absl::StrCat(
            "arrays: the reply would take up to ", selection->frame_bytes, " bytes, and max_reply_bytes is ",
            *limit,
            ". No step was taken. Use Run, which sends a frame in parts, or fewer arrays, or a stride"));
  }
  return Place(**session, {.selection = *std::move(selection),
                           .steps = request.steps(),
                           .expected_step = ExpectedStep(request),
                           .request_id = request.request_id(),
                           .commands = request.commands(),
                           .rays = request.rays(),
                           .wake = std::move(wake)});
}

Service::Abandon Service::StepMany(const Caller& caller, const v1::StepManyRequest& request,
                                   Reply<v1::StepManyResponse> reply) {
  if (caller.is_guest()) return Refuse(reply, CheckIsTenant(caller));
  const absl::StatusOr<std::shared_ptr<const SessionTable::Roster>> roster = table_.FindMany(caller, request);
  if (!roster.ok()) return Refuse(reply, roster.status());
  const auto batch = std::make_shared<Batch>(request, *roster, *caller.tenant, context_, reply);
  const auto start = [this, batch, caller, &request,
                      reply = std::move(reply)](const absl::Status& /*replayed*/) {
    if (absl::Status status = batch->Prepare(caller); !status.ok()) return reply(status);
    const bool resets = std::ranges::any_of(request.own(), &v1::StepManyRequest::Own::reset);
    WithStateOf(caller, resets ? request.reset_from() : "",
                [batch, reply](const absl::StatusOr<std::shared_ptr<const SavedState>>& state) {
                  if (!state.ok()) return reply(state.status());
                  batch->Start(*state);
                });
  };
  // The reply takes its shapes from the first session that there is, which may have a replay to finish.
  if (Session* const first = batch->FirstSession(); first != nullptr && first->IsLayoutBehind()) {
    first->Submit({nullptr, start});
  } else {
    start(absl::OkStatus());
  }
  return [weak = std::weak_ptr(batch)] {
    if (const auto held = weak.lock()) held->Cancel();
  };
}

Service::Feed Service::Run(const Caller& caller, const v1::RunRequest& request, std::function<void()> wake) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return session.status();
  const int64_t steps = request.has_steps() ? request.steps() : (*session)->scene_steps();
  if (absl::Status status = CheckSteps(steps); !status.ok()) return status;
  const int64_t every = request.has_every() ? request.every() : 1;
  if (every < 1) return absl::InvalidArgumentError(absl::StrCat("every: must be at least 1, not ", every));
  absl::StatusOr<Selection> selection = SelectFor(request, **session, Unnamed::kDefaults);
  if (!selection.ok()) return selection.status();
  return Place(**session, {.kind = Order::Kind::kRun,
                           .selection = *std::move(selection),
                           .steps = steps,
                           .every = every,
                           .expected_step = ExpectedStep(request),
                           .wake = std::move(wake)});
}

Service::Feed Service::Watch(const Caller& caller, const v1::WatchRequest& request,
                             std::function<void()> wake) {
  const auto session = table_.Find(caller, request.session_id(), SessionTable::Use::kWatch);
  if (!session.ok()) return session.status();
  absl::StatusOr<Selection> selection =
      SelectFor(request, **session, Unnamed::kDefaults, request.max_points());
  if (!selection.ok()) return selection.status();
  return Place(**session, {.kind = Order::Kind::kWatch,
                           .selection = *std::move(selection),
                           .watch_secret = caller.watch_secret,
                           .wake = std::move(wake)});
}

// A session comes with room for its driver's frames, with the default arrays. More arrays need more.
// Watchers, and drivers that come while an earlier one's frames are still unread, need room of their own.
Service::Feed Service::Place(Session& session, Order order) {
  Tenant& tenant = session.tenant();
  // Guests leave the owner some of each.
  const Budget &streams = tenant.streams.Fullest(), &room = tenant.memory.Fullest();
  const bool lacks_streams = streams.left() <= (streams.limit() - 1) / 4 + 1;
  const Budget& lacking = lacks_streams ? streams : room;
  if (!order.watch_secret.empty() &&
      (lacks_streams || room.left() - kFramesHeld * order.selection.frame_bytes < room.limit() / 8))
    return OverLimit(lacking.kind(), absl::StrCat("what is left of the server's ", lacking.flag(),
                                                  " is not for watch tokens. Try later"));
  if (order.kind != Order::Kind::kStep) {
    auto stream = tenant.streams.Reserve(1, "another stream");
    if (!stream.ok()) return stream.status();
    order.stream = *std::move(stream);
  }
  if (order.kind != Order::Kind::kWatch) order.memory = session.LendFrameMemory();
  if (!order.memory && (order.kind != Order::Kind::kStep || !order.selection.picks.empty())) {
    auto memory = tenant.memory.Reserve(kStreamBytes + kFramesHeld * order.selection.frame_bytes,
                                        "another reader of these arrays");
    if (!memory.ok()) return memory.status();
    order.memory = *std::move(memory);
  } else if (const int64_t lack = kFramesHeld * order.selection.frame_bytes - session.frame_bytes();
             lack > kStreamBytes) {
    auto more = tenant.memory.Reserve(lack, "a reader of these arrays");
    if (!more.ok()) return more.status();
    const auto both =
        std::make_shared<std::pair<Budget::Share, Budget::Reservation>>(order.memory, *std::move(more));
    order.memory = Budget::Share(both, both->second.get());
  }
  return session.Place(std::move(order));
}

Service::Abandon Service::Play(const Caller& caller, const v1::PlayRequest& request,
                               Reply<v1::PlayResponse> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());
  v1::Playing playing;
  playing.set_speed(request.has_speed() ? request.speed() : 1);
  if (!(playing.speed() >= 0 && std::isfinite(playing.speed())))
    return Refuse(reply, absl::InvalidArgumentError(absl::StrCat(
                             "speed: must be a positive number, or 0 for flat out, not ", playing.speed())));
  if (absl::Status status = CheckSteps(request.steps()); !status.ok()) return Refuse(reply, status);
  if (request.has_steps()) playing.set_until_step(request.steps());
  (*session)->Play(playing, Describing(*session, /*with_layout=*/false, std::move(reply)));
  return nullptr;
}

Service::Abandon Service::Pause(const Caller& caller, const v1::PauseRequest& request,
                                Reply<v1::PauseResponse> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());
  if (absl::Status status = (*session)->Pause(); !status.ok()) return Refuse(reply, status);
  (*session)->Submit({nullptr, Describing(*session, /*with_layout=*/false, std::move(reply))});
  return nullptr;
}

}  // namespace orrery
