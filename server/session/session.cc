// The callers' side of a session.
#include "server/session/session.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "server/session/errors.h"

namespace orrery {
namespace {

// A larger session may have loops for a team, and needs a thread of its own for that.
constexpr int64_t kSmallBytes = 1 << 20;

absl::Status RunIsDriving() {
  return SessionIsBusy("a Run is driving the session; use Watch to see its frames, or wait for its end");
}

absl::Status TooManyWaiting() {
  return OverLimit(v1::LIMIT_CALLS,
                   absl::StrCat("the limit of ", TaskQueue::kMostWaiting,
                                " waiting calls on one session is reached; use Interact for many Steps"));
}

}  // namespace

uint64_t KeyOfArrays(const v1::Layout& layout) {
  uint64_t key = 0;
  for (const v1::GroupLayout& group : layout.groups()) {
    key = absl::HashOf(key, group.name());
    for (const v1::ArrayLayout& array : group.arrays())
      key = absl::HashOf(key, array.name(), array.type(), array.rows_vary(),
                         absl::MakeConstSpan(array.shape()));
  }
  return key;
}

Session::Session(v1::Session description, v1::SessionRecord record, std::unique_ptr<Simulation> simulation,
                 Tenant& tenant, const ServerContext& context)
    : description_(std::move(description)),
      serial_(record.serial()),
      state_bytes_(simulation->state_bytes()),
      tenant_(tenant),
      context_(context),
      simulation_(std::move(simulation)),
      claim_(context.scheduler, tenant.cores),
      persistence_(context.journal, std::move(record)) {
  Budget::Reservation frame_memory = simulation_->TakeFrameMemory();
  frame_bytes_ = frame_memory.get_deleter().amount;
  const MutexLock lock(mutex_);
  frame_memory_ = std::move(frame_memory);
  Publish();
}

void Session::Recover(const v1::SnapshotHeader& checkpoint, std::unique_ptr<Replay> replay) {
  const MutexLock lock(mutex_);
  published_.replayed_step = published_.step;
  if (!replay->is_done()) published_.step = replay->end().step;
  persistence_.Recover(checkpoint, replay->cursor(), published_.step);
  if (!replay->is_done()) replay_ = std::move(replay);
}

void Session::Resume() {
  const MutexLock lock(mutex_);
  used_ = Clock::now();
  playback_.Restart();
  if (!Schedule()) persistence_.StopPlaying();
}

std::shared_ptr<const v1::Layout> Session::layout() const {
  const MutexLock lock(mutex_);
  return published_.layout;
}

bool Session::StepsSideBySide() const {
  const MutexLock lock(mutex_);
  return published_.steps_side_by_side;
}

bool Session::IsLayoutBehind() const {
  const MutexLock lock(mutex_);
  return replay_ && replay_->end().layout_version != published_.layout->version();
}

Budget::Share Session::LendFrameMemory() {
  const MutexLock lock(mutex_);
  return frame_memory_.use_count() == 1 ? frame_memory_ : nullptr;
}

absl::StatusOr<std::unique_ptr<Session::Feed>> Session::Place(Order order) {
  Budget::Share memory = std::move(order.memory), stream = std::move(order.stream);
  const auto subscription = std::make_shared<Subscription>(Subscription{std::move(order)});
  const Order& placed = subscription->order;

  const MutexLock lock(mutex_);
  absl::Status status = lifecycle_.refusal();
  if (!status.ok()) return status;
  if (placed.kind == Order::Kind::kWatch) {
    // The token may have been renewed since it was checked.
    if (!placed.watch_secret.empty() && placed.watch_secret != persistence_.record().watch_secret())
      return UnknownToken();
    broadcast_.Add(subscription);
  } else if (queue_.HasRun()) {
    const auto go_on = [this, subscription] {
      const MutexLock again(mutex_);
      const absl::Status refusal = subscription->end ? absl::OkStatus() : Enqueue(subscription);
      if (!refusal.ok()) End({subscription}, refusal);
      if (subscription->end) Wake(*subscription);
    };
    status = Contend({go_on, /*queues_behind_steps=*/true});
  } else {
    status = Enqueue(subscription);
  }
  if (!status.ok()) return status;
  if (placed.watch_secret.empty()) used_ = Clock::now();
  return std::make_unique<Feed>(shared_from_this(), subscription, std::move(memory), std::move(stream));
}

absl::Status Session::Enqueue(const std::shared_ptr<Subscription>& driver) {
  const Order& order = driver->order;
  if (!lifecycle_.is_active()) return lifecycle_.refusal();
  if (queue_.HasRun()) return RunIsDriving();
  if (IsPlaying() && order.steps > 0) return SessionIsPlaying();
  if (auto frame = order.IsGlance() && queue_.drivers.empty() ? broadcast_.FindFrame({}) : nullptr) {
    driver->frames.push_back({.frame = std::move(frame), .layout = published_.layout});
    driver->end = absl::OkStatus();
    return absl::OkStatus();
  }
  if (queue_.IsFull()) return TooManyWaiting();
  queue_.drivers.push_back(driver);
  if (Schedule()) return absl::OkStatus();
  queue_.drivers.pop_back();
  return NoThread();
}

Delivery Session::Take(Subscription& subscription) {
  const MutexLock lock(mutex_);
  Delivery delivery;
  if (!subscription.frames.empty()) {
    delivery = std::move(subscription.frames.front());
    subscription.frames.pop_front();
  } else if (subscription.end) {
    delivery.end = subscription.end;
  } else {
    subscription.is_waiting = true;
  }
  if (!subscription.end && !Schedule()) return {.end = NoThread()};
  return delivery;
}

void Session::Cancel(Subscription& subscription) {
  const MutexLock lock(mutex_);
  subscription.is_waiting = false;
  if (subscription.end) return;
  subscription.end = absl::CancelledError();
  if (subscription.order.kind != Order::Kind::kWatch) used_ = Clock::now();
  queue_.RemoveEnded();
  broadcast_.RemoveEnded();
  is_interrupted_ = true;
  driver_left_.NotifyAll();
  // The next in line may have been waiting behind a stalled Run, which held no thread. If none can be had
  // now, the session's next call or Take tries again.
  static_cast<void>(Schedule());
}

absl::Status Session::Contend(Contender contender) {
  if (queue_.IsFull()) return TooManyWaiting();
  // One thread serves all the contenders, and ends with the last.
  if (queue_.contenders.empty() &&
      !context_.threads.Start([self = shared_from_this()] { self->ReleaseContenders(); }))
    return NoThread();
  queue_.contenders.push_back(std::move(contender));
  return absl::OkStatus();
}

void Session::ReleaseContenders() {
  const MutexLock lock(mutex_);
  while (!queue_.contenders.empty()) {
    // It stays in the queue until it has gone on, so that no second thread is started meanwhile.
    const Contender first = queue_.contenders.front();
    if (queue_.Blocks(first) && driver_left_.WaitUntil(mutex_, first.deadline)) continue;
    {
      const MutexUnlock unlock(mutex_);
      first.go_on();
    }
    queue_.contenders.pop_front();
  }
}

void Session::Submit(Task task) {
  const MutexLock lock(mutex_);
  if (!task.drives || !queue_.IsDriven()) return Enqueue(std::move(task));
  const absl::Status status = Contend({[this, task] {
    const MutexLock again(mutex_);
    Enqueue(task);
  }});
  if (status.ok()) return;
  const MutexUnlock unlock(mutex_);
  task.done(status);
}

void Session::Enqueue(Task task) {
  const bool is_refused = lifecycle_.is_closed() || (lifecycle_.is_failed() && !task.despite_failure);
  absl::Status status = is_refused ? lifecycle_.refusal() : absl::OkStatus();
  if (status.ok() && queue_.tasks.size() >= TaskQueue::kMostWaiting) status = TooManyWaiting();
  if (status.ok()) {
    queue_.tasks.push_back(task);
    if (Schedule()) return;
    queue_.tasks.pop_back();
    status = NoThread();
  }
  const MutexUnlock unlock(mutex_);
  task.done(status);
}

void Session::SubmitHere(Task task, Scheduler::Claim& cores) {
  const MutexLock lock(mutex_);
  if (worker_.is_busy || !lifecycle_.is_active() || !IsSmall() || !queue_.drivers.empty()) {
    const MutexUnlock unlock(mutex_);
    return Submit(std::move(task));
  }
  worker_.is_busy = true;
  cores_ = &cores;
  const bool can_run = FinishReplay();
  if (can_run) RunTask(task);
  EndWorkHere();
  if (!can_run) Enqueue(std::move(task));
}

void Session::EndWorkHere() {
  cores_ = &claim_;
  worker_.is_busy = false;
  if (!Schedule() && worker_.freed) Free();
}

void Session::Play(const v1::Playing& playing, Done done) {
  const auto go_on = [this, playing, done] {
    absl::Status status;
    {
      const MutexLock lock(mutex_);
      status = StartPlaying(playing);
    }
    done(status);
  };
  std::optional<absl::Status> contended;
  {
    const MutexLock lock(mutex_);
    if (queue_.HasRun()) contended = Contend({go_on, /*queues_behind_steps=*/true});
  }
  if (!contended) return go_on();
  if (!contended->ok()) done(*contended);
}

// A failed session has no more checkpoints, so nothing else would bound its entries.
absl::Status Session::ChangeRecord(v1::SessionRecord record) {
  constexpr int64_t kMostWhileFailed = 1000;
  if (lifecycle_.is_failed() && persistence_.record_changes() >= kMostWhileFailed)
    return lifecycle_.refusal();
  return persistence_.ChangeRecord(std::move(record));
}

absl::Status Session::StartPlaying(v1::Playing playing) {
  if (!lifecycle_.is_active()) return lifecycle_.refusal();
  if (queue_.HasRun()) return RunIsDriving();
  if (playing.has_until_step()) playing.set_until_step(published_.step + playing.until_step());
  v1::SessionRecord record = persistence_.record();
  *record.mutable_playing() = playing;
  if (absl::Status status = ChangeRecord(std::move(record)); !status.ok()) return status;
  playback_.Restart();
  if (Schedule()) return absl::OkStatus();
  persistence_.StopPlaying();
  return NoThread();
}

absl::Status Session::Pause() {
  const MutexLock lock(mutex_);
  used_ = Clock::now();
  if (!persistence_.record().has_playing()) return absl::OkStatus();
  v1::SessionRecord record = persistence_.record();
  record.clear_playing();
  return ChangeRecord(std::move(record));
}

void Session::ForcePause() {
  if (Pause().ok()) return;
  const MutexLock lock(mutex_);
  persistence_.StopPlaying();
}

absl::Status Session::Keep(double seconds) {
  const MutexLock lock(mutex_);
  used_ = Clock::now();
  v1::SessionRecord record = persistence_.record();
  record.set_keep_seconds(seconds);
  return ChangeRecord(std::move(record));
}

absl::StatusOr<std::string> Session::WatchToken(bool renew) {
  const MutexLock lock(mutex_);
  v1::SessionRecord record = persistence_.record();
  if (renew) {
    record.set_watch_secret(RandomSecret());
    if (absl::Status status = ChangeRecord(record); !status.ok()) return status;
    Subscriptions guests;
    std::ranges::copy_if(broadcast_.watchers(), std::back_inserter(guests),
                         [](const auto& watcher) { return !watcher->order.watch_secret.empty(); });
    End(std::move(guests), absl::UnauthenticatedError("the session's owner has ended this token"));
  }
  return absl::StrCat(std::string(kWatchTokenPrefix), id(), "-", record.watch_secret());
}

bool Session::Admits(const Digest& watch_secret) const {
  const MutexLock lock(mutex_);
  return Digest(persistence_.record().watch_secret()).Matches(watch_secret);
}

void Session::Touch() {
  const MutexLock lock(mutex_);
  used_ = Clock::now();
}

double Session::SecondsToLive() const {
  const bool is_in_use = !queue_.drivers.empty() || IsPlaying() || replay_;
  return std::max(context_.options.idle_seconds, persistence_.record().keep_seconds()) -
         (is_in_use ? 0 : SecondsSince(used_));
}

bool Session::HasExpired() const {
  const MutexLock lock(mutex_);
  return SecondsToLive() < 0;
}

bool Session::BeginCheckpoint(const CheckpointPolicy& policy) {
  const MutexLock lock(mutex_);
  return !lifecycle_.is_failed() && !lifecycle_.is_closed() && persistence_.BeginCheckpoint(policy);
}

void Session::EndCheckpoint(const absl::StatusOr<CheckpointMark>& mark) {
  const MutexLock lock(mutex_);
  persistence_.EndCheckpoint(mark);
}

bool Session::HasChangedSinceCheckpoint() const {
  const MutexLock lock(mutex_);
  return persistence_.HasChangedSinceCheckpoint();
}

void Session::Halt(const absl::Status& reason) {
  const MutexLock lock(mutex_);
  if (!lifecycle_.is_active()) return;
  lifecycle_.Enter(Lifecycle::Phase::kStopping, reason);
  is_interrupted_ = true;
  End({queue_.drivers.begin(), queue_.drivers.end()}, reason);
}

void Session::Close(const absl::Status& reason, const absl::Status& for_watchers,
                    std::function<void()> freed) {
  const MutexLock lock(mutex_);
  lifecycle_.Enter(Lifecycle::Phase::kClosed, reason);
  is_interrupted_ = true;
  EndAll(reason, for_watchers);
  worker_.freed = std::move(freed);
  // It may be the last to hold its model, and then frees that too.
  if ((!worker_.is_busy && IsSmall() && planned_bytes() <= kSmallBytes) || !Schedule()) Free();
}

v1::Session Session::DescribeWithLayout(int64_t known_version) const {
  const std::shared_ptr<const v1::Layout> present = layout();
  v1::Session session = Describe();
  if (present->version() != known_version) *session.mutable_layout() = *present;
  return session;
}

v1::Session Session::Describe() const {
  v1::Session session = description_;
  const MutexLock lock(mutex_);
  session.set_step(published_.step);
  session.set_memory_bytes(session.memory_bytes() + published_.grown_bytes);
  session.set_time(static_cast<double>(published_.step) * session.dt());
  if (lifecycle_.is_failed()) {
    session.set_state(v1::SESSION_STATE_FAILED);
    session.set_failure(std::string(lifecycle_.refusal().message()));
    *session.mutable_failure_info() = InfoOf(lifecycle_.refusal());
  } else if (IsPlaying()) {
    session.set_state(v1::SESSION_STATE_PLAYING);
    *session.mutable_playing() = persistence_.record().playing();
  } else {
    session.set_state(queue_.drivers.empty() ? v1::SESSION_STATE_IDLE : v1::SESSION_STATE_RUNNING);
  }
  if (replay_) session.set_replayed_step(published_.replayed_step);
  persistence_.Describe(session);
  if (const double left = SecondsToLive(); std::isfinite(left))
    session.set_expires_in_seconds(std::max(left, 0.0));
  return session;
}

bool Session::IsPlaying() const { return persistence_.record().has_playing() && lifecycle_.is_active(); }

bool Session::IsSmall() const { return state_bytes_ + published_.grown_bytes <= kSmallBytes; }

bool Session::HasWork() const {
  return !lifecycle_.is_closed() &&
         (!queue_.tasks.empty() || IsPlaying() || queue_.CanDriverGoOn() || broadcast_.HasWaitingWatcher());
}

// Sees to it that a thread does whatever there is to do. Returns false if none can be had.
bool Session::Schedule() {
  if (worker_.is_busy) {
    resumed_.NotifyAll();
    return true;
  }
  if (!HasWork() && !worker_.freed) return true;
  worker_.is_busy = context_.threads.Start([self = shared_from_this()] { self->Work(); });
  return worker_.is_busy;
}

void Session::End(Subscriptions subscriptions, const absl::Status& reason) {
  for (const auto& subscription : subscriptions) subscription->end = subscription->end.value_or(reason);
  queue_.RemoveEnded();
  broadcast_.RemoveEnded();
  driver_left_.NotifyAll();
  for (const auto& subscription : subscriptions) Wake(*subscription);
}

void Session::EndAll(const absl::Status& reason, const absl::Status& for_watchers) {
  // These go first, or one of them could run on a failed world while the others are being woken.
  const std::deque<Task> tasks = std::exchange(queue_.tasks, {});
  const Subscriptions drivers(queue_.drivers.begin(), queue_.drivers.end());
  queue_.drivers.clear();
  End(broadcast_.watchers(), for_watchers);
  End(drivers, reason);
  const MutexUnlock unlock(mutex_);
  for (const Task& task : tasks) task.done(reason);
}

void Session::Wake(Subscription& subscription) {
  if (!std::exchange(subscription.is_waiting, false)) return;
  const MutexUnlock unlock(mutex_);
  subscription.order.wake();
}

}  // namespace orrery
