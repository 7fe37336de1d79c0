// The callers' side of a session.
#include "server/session/session.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "server/session/guards.h"

namespace orrery {
namespace {

// A Run may be this far ahead of its reader, or one frame if that is larger.
constexpr int64_t kQueueBytes = 32 << 10;

constexpr size_t kMostWaitingSteps = 1000;

// A larger session may have loops for a team, and needs a thread of its own for that.
constexpr int64_t kSmallBytes = 1 << 20;

double SecondsSince(Session::Clock::time_point then) {
  return std::chrono::duration<double>(Session::Clock::now() - then).count();
}

absl::Status RunIsDriving() {
  return absl::FailedPreconditionError(
      "a Run is driving the session; use Watch to see its frames, or wait for its end");
}

}  // namespace

bool Session::Call::WaitsForReader() const {
  return steps_to_frame == 0 && !frames.empty() &&
         (std::ssize(frames) + 1) * order.selection.frame_bytes > kQueueBytes;
}

Session::Session(v1::Session description, v1::SessionRecord record, std::unique_ptr<Holdings> holdings,
                 Budget::Reservation frame_memory, double compute_seconds, Tenant& tenant,
                 const Commons& commons)
    : description_(std::move(description)),
      serial_(record.serial()),
      frame_bytes_(frame_memory.get_deleter().amount),
      tenant_(tenant),
      commons_(commons),
      holdings_(std::move(holdings)),
      claim_(commons.scheduler, tenant.cores),
      compute_seconds_(compute_seconds),
      record_(std::move(record)),
      frame_memory_(std::move(frame_memory)),
      layout_(holdings_->world->layout()),
      step_(holdings_->world->step()),
      grown_bytes_(holdings_->grown_bytes()) {}

std::shared_ptr<const v1::Layout> Session::layout() const {
  const std::lock_guard lock(mutex_);
  return layout_;
}

uint64_t Session::KeyOfArrays(const v1::Layout& layout) {
  uint64_t key = 0;
  for (const v1::GroupLayout& group : layout.groups()) {
    key = absl::HashOf(key, group.name());
    for (const v1::ArrayLayout& array : group.arrays())
      key = absl::HashOf(key, array.name(), array.type(), array.rows_vary(),
                         absl::MakeConstSpan(array.shape()));
  }
  return key;
}

Budget::Share Session::LendFrameMemory() {
  const std::lock_guard lock(mutex_);
  return frame_memory_.use_count() == 1 ? frame_memory_ : nullptr;
}

absl::Status Session::Refusal() const { return !closed_.ok() ? closed_ : !halted_.ok() ? halted_ : failure_; }

bool Session::IsRunning() const {
  return std::ranges::any_of(drivers_,
                             [](const auto& driver) { return driver->order.kind == Order::Kind::kRun; });
}

absl::Status Session::CheckIsUndriven() const {
  if (!halted_.ok()) return halted_;
  return in_batch_ || IsRunning() || (!drivers_.empty() && drivers_.front()->is_admitted)
             ? absl::FailedPreconditionError("another call is driving the session; wait for its end")
             : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Session::Feed>> Session::Place(Order order) {
  const Order::Kind kind = order.kind;
  const int64_t steps = order.steps;
  const bool only_sums = steps == 0 && order.selection.picks.empty() && order.commands.empty() &&
                         order.rays.empty() && !order.expected_step;
  Budget::Share memory = std::move(order.memory), stream = std::move(order.stream);
  const auto call =
      std::make_shared<Call>(Call{std::move(order), steps, kind == Order::Kind::kStep ? steps : 0});

  const std::lock_guard lock(mutex_);
  if (absl::Status status = Refusal(); !status.ok()) return status;
  if (kind == Order::Kind::kWatch) {
    // The token may have been renewed since it was checked.
    if (!call->order.watch_secret.empty() && call->order.watch_secret != record_.watch_secret())
      return UnknownToken();
    watchers_.push_back(call);
  } else if (IsRunning()) {
    return RunIsDriving();
  } else if (IsPlaying() && steps > 0) {
    return absl::FailedPreconditionError(
        "the session is playing; Pause it, or ask for 0 steps to send commands and read it");
  } else if (only_sums && drivers_.empty() && summary_) {
    call->frames.push_back({.frame = summary_, .layout = layout_});
    call->end = absl::OkStatus();
  } else if (drivers_.size() >= kMostWaitingSteps) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the limit of ", kMostWaitingSteps, " waiting Steps on one session is reached; use Interact"));
  } else {
    drivers_.push_back(call);
    if (!Rouse()) {
      drivers_.pop_back();
      return NoThread();
    }
  }
  if (call->order.watch_secret.empty()) used_ = Clock::now();
  return std::make_unique<Feed>(shared_from_this(), call, std::move(memory), std::move(stream));
}

Delivery Session::Take(Call& call) {
  const std::lock_guard lock(mutex_);
  Delivery delivery;
  if (!call.frames.empty()) {
    delivery = std::move(call.frames.front());
    call.frames.pop_front();
  } else if (call.end) {
    delivery.end = call.end;
  } else {
    call.waiting = true;
  }
  if (!call.end && !Rouse()) return {.end = NoThread()};
  return delivery;
}

void Session::Cancel(const std::shared_ptr<Call>& call) {
  const std::lock_guard lock(mutex_);
  call->waiting = false;
  if (call->end) return;
  call->end = absl::CancelledError();
  if (std::erase(drivers_, call) > 0) used_ = Clock::now();
  std::erase(watchers_, call);
  interrupted_ = true;
  // The next in line may have been waiting behind a stalled Run, which held no thread. If none can be had
  // now, the session's next call or Take tries again.
  static_cast<void>(Rouse());
}

void Session::Attend(Errand errand) {
  Lock lock(mutex_);
  absl::Status status = closed_.ok() && !errand.despite_failure ? failure_ : closed_;
  if (status.ok()) {
    errands_.push_back(errand);
    if (Rouse()) return;
    errands_.pop_back();
    status = NoThread();
  }
  lock.unlock();
  errand.done(status);
}

void Session::AttendHere(Errand errand, Scheduler::Claim& cores) {
  Lock lock(mutex_);
  if (working_ || !Refusal().ok() || description_.memory_bytes() + grown_bytes_ > kSmallBytes) {
    lock.unlock();
    return Attend(std::move(errand));
  }
  working_ = true;
  cores_ = &cores;
  RunErrand(errand, lock);
  cores_ = &claim_;
  working_ = false;
  if (!Rouse() && freed_) Free(lock);
}

absl::Status Session::Play(v1::Playing playing) {
  const std::lock_guard lock(mutex_);
  if (absl::Status status = Refusal(); !status.ok()) return status;
  if (IsRunning()) return RunIsDriving();
  if (playing.has_until_step()) playing.set_until_step(step_ + playing.until_step());
  *record_.mutable_playing() = playing;
  checkpoints_.is_stale = checkpoints_.is_urgent = true;
  next_play_ = Clock::now();
  if (Rouse()) return absl::OkStatus();
  record_.clear_playing();
  return NoThread();
}

void Session::Pause() {
  const std::lock_guard lock(mutex_);
  if (record_.has_playing()) checkpoints_.is_stale = checkpoints_.is_urgent = true;
  record_.clear_playing();
  used_ = Clock::now();
}

void Session::Keep(double seconds) {
  const std::lock_guard lock(mutex_);
  used_ = Clock::now();
  record_.set_keep_seconds(seconds);
  checkpoints_.is_stale = true;
}

std::string Session::WatchToken(bool renew) {
  Lock lock(mutex_);
  if (renew) {
    record_.set_watch_secret(RandomSecret());
    checkpoints_.is_stale = true;
    Calls guests;
    std::ranges::copy_if(watchers_, std::back_inserter(guests),
                         [](const auto& watcher) { return !watcher->order.watch_secret.empty(); });
    End(std::move(guests), absl::UnauthenticatedError("the session's owner has ended this token"), lock);
  }
  return absl::StrCat(std::string(kWatchTokenPrefix), id(), "-", record_.watch_secret());
}

bool Session::Admits(const Digest& watch_secret) const {
  const std::lock_guard lock(mutex_);
  return Digest(record_.watch_secret()).Matches(watch_secret);
}

std::optional<v1::SessionRecord> Session::Record() const {
  const std::lock_guard lock(mutex_);
  return absl::IsNotFound(closed_) ? std::nullopt : std::optional(record_);
}

void Session::Touch() {
  const std::lock_guard lock(mutex_);
  used_ = Clock::now();
}

double Session::SecondsToLive() const {
  const bool is_in_use = !drivers_.empty() || IsPlaying();
  return std::max(commons_.options.idle_seconds, record_.keep_seconds()) -
         (is_in_use ? 0 : SecondsSince(used_));
}

bool Session::HasExpired() const {
  const std::lock_guard lock(mutex_);
  return SecondsToLive() < 0;
}

bool Session::BeginCheckpoint(double seconds) {
  const std::lock_guard lock(mutex_);
  Checkpoints& own = checkpoints_;
  if (!own.is_stale || own.is_under_way || !failure_.ok() ||
      !(own.is_urgent || SecondsSince(own.attempted) >= seconds))
    return false;
  own.is_urgent = false;
  return own.is_under_way = true;
}

void Session::EndCheckpoint(const absl::StatusOr<int64_t>& step) {
  const std::lock_guard lock(mutex_);
  checkpoints_.is_under_way = false;
  checkpoints_.is_stale |= !step.ok();
  checkpoints_.attempted = Clock::now();
  checkpoints_.failure = step.status();
  if (step.ok()) checkpoints_.step = *step;
}

void Session::Recovered() {
  const std::lock_guard lock(mutex_);
  checkpoints_ = {.is_stale = false, .step = step_, .recovered_step = step_};
  next_play_ = used_ = Clock::now();
  if (!Rouse()) record_.clear_playing();
}

void Session::Halt(const absl::Status& reason) {
  Lock lock(mutex_);
  halted_ = reason;
  interrupted_ = true;
  End({drivers_.begin(), drivers_.end()}, reason, lock);
}

void Session::Close(const absl::Status& reason, const absl::Status& for_watchers,
                    std::function<void()> freed) {
  Lock lock(mutex_);
  closed_ = reason;
  interrupted_ = true;
  EndAll(reason, for_watchers, lock);
  freed_ = std::move(freed);
  if (!Rouse()) Free(lock);
}

v1::Session Session::Describe(bool with_layout) const {
  v1::Session session = description_;
  if (with_layout) *session.mutable_layout() = *layout();
  const std::lock_guard lock(mutex_);
  session.set_step(step_);
  session.set_memory_bytes(session.memory_bytes() + grown_bytes_);
  session.set_time(static_cast<double>(step_) * session.dt());
  session.set_state(IsPlaying()        ? v1::SESSION_STATE_PLAYING
                    : drivers_.empty() ? v1::SESSION_STATE_IDLE
                                       : v1::SESSION_STATE_RUNNING);
  if (IsPlaying()) *session.mutable_playing() = record_.playing();
  if (!failure_.ok()) {
    session.set_state(v1::SESSION_STATE_FAILED);
    session.set_failure(std::string(failure_.message()));
  }
  if (checkpoints_.step) session.set_checkpoint_step(*checkpoints_.step);
  if (checkpoints_.recovered_step) session.set_recovered_step(*checkpoints_.recovered_step);
  session.set_checkpoint_failure(std::string(checkpoints_.failure.message()));
  session.set_keep_seconds(record_.keep_seconds());
  if (const double left = SecondsToLive(); std::isfinite(left))
    session.set_expires_in_seconds(std::max(left, 0.0));
  return session;
}

bool Session::IsDue(const Call& watcher) const {
  return watcher.waiting && watcher.shown_revision != revision_;
}

bool Session::HasWork() const {
  return closed_.ok() &&
         (!errands_.empty() || IsPlaying() || (!drivers_.empty() && !drivers_.front()->WaitsForReader()) ||
          std::ranges::any_of(watchers_, [this](const auto& watcher) { return IsDue(*watcher); }));
}

// Sees to it that a thread does whatever there is to do.
bool Session::Rouse() {
  if (working_) {
    resumed_.notify_one();
    return true;
  }
  if (!HasWork() && !freed_) return true;
  return working_ = commons_.threads.Start([self = shared_from_this()] { self->Work(); });
}

void Session::End(Calls calls, const absl::Status& reason, Lock& lock) {
  for (const auto& call : calls) call->end = call->end.value_or(reason);
  const auto has_ended = [](const auto& call) { return call->end.has_value(); };
  std::erase_if(drivers_, has_ended);
  std::erase_if(watchers_, has_ended);
  Wake(calls, lock);
}

void Session::EndAll(const absl::Status& reason, const absl::Status& for_watchers, Lock& lock) {
  End(watchers_, for_watchers, lock);
  End({drivers_.begin(), drivers_.end()}, reason, lock);
  const std::deque<Errand> errands = std::exchange(errands_, {});
  const Unlocked unlocked(lock);
  for (const Errand& errand : errands) errand.done(reason);
}

void Session::Wake(const Calls& calls, Lock& lock) {
  for (const auto& call : calls) {
    if (!std::exchange(call->waiting, false)) continue;
    const Unlocked unlocked(lock);
    call->order.wake();
  }
}

}  // namespace orrery
