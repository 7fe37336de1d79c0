// What a session does on the thread that it has borrowed.
#include <malloc.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "server/session/guards.h"
#include "server/session/session.h"
#include "server/telemetry/log.h"

namespace orrery {
namespace {

using Clock = Session::Clock;

// A session that plays makes up for a delay of at most this.
constexpr std::chrono::milliseconds kMostLag{250};

// It takes a step after so many callers at the latest.
constexpr int kMostTurns = 32;

// Watchers get frames at such a rate that making and sending those takes this share of the time.
constexpr double kWatchersShare = 0.05;

// What sending costs on other threads, s.
constexpr double kSendingAFrame = 50e-6, kSendingAByte = 1e-9;

Clock::duration Lasting(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(std::min(seconds, 1e8)));
}

}  // namespace

int64_t Session::Still::Bytes() const {
  const Holdings& holdings = *session_.holdings_;
  return StateBytes(*holdings.world, session_.executor_) + std::ssize(holdings.scene);
}

absl::Status Session::Still::Save(snapshot::Writer::Sink sink, snapshot::Writer::Packing packing,
                                  bool is_checkpoint) const {
  v1::SnapshotHeader header;
  header.set_compute_seconds(session_.compute_seconds_);
  if (is_checkpoint) {
    const std::lock_guard lock(session_.mutex_);
    *header.mutable_record() = session_.record_;
    session_.checkpoints_.is_stale = false;
  }
  snapshot::Writer writer(std::move(sink), packing, OnCoresOf(session_.executor_));
  return SaveWorld(*session_.holdings_->world, std::move(header), session_.holdings_->scene, writer,
                   session_.executor_);
}

absl::Status Session::Still::Restart(absl::FunctionRef<absl::Status(Holdings&, Executor&)> rebuild) const {
  Session& own = session_;
  Lock lock(own.mutex_);
  if (absl::Status status = own.CheckIsUndriven(); !status.ok()) return status;
  own.summary_.reset();
  absl::Status status;
  try {
    const Unlocked unlocked(lock);
    status = rebuild(*own.holdings_, own.executor_);
  } catch (const std::bad_alloc& error) {
    status = StatusOf(error);
  }
  if (!own.holdings_->world) own.Fail(Prefixed("the simulation failed to start again: ", status), lock);
  if (!status.ok()) return status;
  own.holdings_->world->FollowLayout(own.layout_->version());
  own.failure_ = absl::OkStatus();
  own.compute_seconds_ = 0;
  own.record_.clear_playing();
  own.NoteChange();
  return status;
}

absl::Status Session::Still::Advance(std::optional<int64_t> expected_step, const Commands& commands,
                                     int64_t steps, const std::atomic<bool>& is_cancelled) const {
  Session& own = session_;
  Lock lock(own.mutex_);
  if (absl::Status status = own.CheckIsUndriven(); !status.ok()) return status;
  if (own.IsPlaying() && steps > 0) return absl::FailedPreconditionError("the session is playing; Pause it");
  own.used_ = Clock::now();
  try {
    if (absl::Status status = own.Admit(expected_step, commands, {}, lock); !status.ok()) return status;
    for (int64_t step = 0; step < steps && own.Refusal().ok(); ++step) {
      if (step > 0) {
        own.in_batch_ = true;
        const absl::Cleanup done = [&own] { own.in_batch_ = false; };
        own.ServeBystanders(lock);
        if (is_cancelled || !own.Refusal().ok()) return is_cancelled ? absl::CancelledError() : own.Refusal();
      }
      own.TakeStep(lock);
    }
  } catch (const std::bad_alloc& error) {
    own.Fail(Prefixed(absl::StrCat("the simulation failed in step ", own.step_ + 1, ": "), StatusOf(error)),
             lock);
  }
  return own.Refusal();
}

void Session::Work() {
  Lock lock(mutex_);
  try {
    while (HasWork()) DoNext(lock);
  } catch (
      const WorkAbandoned&) {  // NOLINT(bugprone-empty-catch): the session is closed, and is freed below.
  } catch (const std::exception& error) {
    Fail(Prefixed(absl::StrCat("the simulation failed in step ", step_ + 1, ": "), StatusOf(error)), lock);
  }
  claim_.Release();
  if (freed_) Free(lock);
  working_ = false;
}

// Runs an errand, and shows the watchers that are due. Gives the time at which any others will be.
Clock::time_point Session::ServeBystanders(Lock& lock) {
  if (!errands_.empty()) {
    const Errand errand = std::move(errands_.front());
    errands_.pop_front();
    RunErrand(errand, lock);
  }

  Clock::time_point next = Clock::time_point::max();
  Calls due;
  for (const auto& watcher : watchers_) {
    if (!IsDue(*watcher)) continue;
    if (watcher->shown_revision < 0 || Clock::now() >= next_show_) due.push_back(watcher);
    next = next_show_;
  }
  Show(due, lock);
  return due.empty() ? next : Clock::time_point::min();
}

// Errands, watchers and the driver each get a turn, so none can starve the others.
void Session::DoNext(Lock& lock) {
  Clock::time_point next = ServeBystanders(lock);
  if (!closed_.ok()) return;

  const bool plays = IsPlaying() && Clock::now() >= next_play_;
  if (plays && (drivers_.empty() || (turns_since_play_ >= kMostTurns && !drivers_.front()->is_admitted)))
    return PlayStep(lock);
  if (!drivers_.empty() && !drivers_.front()->WaitsForReader())
    return Drive(std::shared_ptr(drivers_.front()), lock);

  if (IsPlaying() && !plays) next = std::min(next, next_play_);
  if (next == Clock::time_point::min() || !errands_.empty() || !HasWork()) return;
  claim_.Release();
  resumed_.wait_until(lock, std::min(next, Clock::now() + std::chrono::seconds(1)));
}

void Session::RunErrand(const Errand& errand, Lock& lock) {
  const bool was_in_errand = std::exchange(in_errand_, true);
  absl::Status status;
  try {
    const Unlocked unlocked(lock);
    if (errand.work) status = errand.work(Still(*this));
  } catch (const WorkAbandoned&) {
    status = closed_;
  } catch (const std::exception& error) {
    status = StatusOf(error);
  }
  in_errand_ = was_in_errand;
  const Unlocked unlocked(lock);
  errand.done(status);
}

// Commands and the step after them are one act, which a cancellation can only interrupt. So a caller who
// asked for steps, and finds the session at the step that it expected, knows that its commands were not
// applied.
void Session::Drive(const std::shared_ptr<Call>& driver, Lock& lock) {
  if (!std::exchange(driver->is_admitted, true)) {
    ++turns_since_play_;
    const Order& order = driver->order;
    if (const absl::Status status = Admit(order.expected_step, order.commands, order.rays, lock);
        !status.ok())
      return End({driver}, status, lock);
  }
  if (driver->steps_to_frame == 0) return SendFrame(driver, lock);
  TakeStep(lock);
  --driver->steps_left;
  --driver->steps_to_frame;
}

absl::Status Session::Admit(std::optional<int64_t> expected_step, const Commands& commands,
                            const World::Rays& rays, Lock& lock) {
  if (expected_step.value_or(step_) != step_) {
    return absl::FailedPreconditionError(absl::StrCat(
        "expected_step: is ", *expected_step, ", but the session is at step ", step_, ". Nothing was done"));
  }
  World& world = *holdings_->world;
  if (commands.empty() && rays.empty()) return absl::OkStatus();
  summary_.reset();
  absl::Status status;
  {
    const Unlocked unlocked(lock);
    status = world.CheckRays(rays);
    if (status.ok() && !commands.empty()) status = world.Apply(commands, executor_);
  }
  if (status.ok() && !commands.empty()) NoteChange();
  return status;
}

void Session::PlayStep(Lock& lock) {
  turns_since_play_ = 0;
  const auto is_over = [this] {
    return record_.playing().has_until_step() && step_ >= record_.playing().until_step();
  };
  const double speed = record_.playing().speed();
  next_play_ =
      std::max(next_play_, Clock::now() - kMostLag) + Lasting(speed > 0 ? description_.dt() / speed : 0);
  if (!is_over()) TakeStep(lock);
  if (!is_over()) return;
  record_.clear_playing();
  checkpoints_.is_stale = true;
}

void Session::TakeStep(Lock& lock) {
  summary_.reset();
  stepping_ = true;
  absl::Status status;
  {
    const Unlocked unlocked(lock);
    const auto before = cores_->busy_time();
    status = holdings_->world->Step(executor_);
    const std::chrono::nanoseconds spent = cores_->busy_time() - before;
    compute_seconds_ += std::chrono::duration<double>(spent).count();
    commons_.metrics.compute_nanoseconds += spent.count();
    ++commons_.metrics.steps;
  }
  stepping_ = false;
  status.ok() ? NoteChange() : Fail(status, lock);
}

void Session::NoteChange() {
  latest_.clear();
  step_ = holdings_->world->step();
  if (layout_ != holdings_->world->layout()) {
    layout_ = holdings_->world->layout();
    arrays_key_ = KeyOfArrays(*layout_);
  }
  grown_bytes_ = holdings_->grown_bytes();
  ++revision_;
  checkpoints_.is_stale = true;
  used_ = Clock::now();
}

void Session::SendFrame(const std::shared_ptr<Call>& driver, Lock& lock) {
  // The caller of a Run may delete the session as soon as it has the last frame, so watchers get theirs
  // first.
  if (driver->steps_left == 0 && driver->order.kind == Order::Kind::kRun) Show(Calls(watchers_), lock);
  std::shared_ptr<const v1::Frame> frame = FrameFor(driver->order.selection, lock);
  std::vector<v1::RayHit> hits;
  if (!driver->order.rays.empty()) {
    const Unlocked unlocked(lock);
    hits = holdings_->world->CastRays(driver->order.rays, executor_);
  }
  if (driver->end) return;
  driver->frames.push_back({.frame = std::move(frame), .layout = layout_, .hits = std::move(hits)});
  driver->steps_to_frame = std::min(driver->order.every, driver->steps_left);
  if (driver->steps_left == 0) {
    driver->end = absl::OkStatus();
    drivers_.pop_front();
  }
  Wake({driver}, lock);
}

void Session::Show(const Calls& watchers, Lock& lock) {
  if (watchers.empty()) return;
  const auto before = claim_.busy_time();
  double sending = 0;
  std::vector<std::shared_ptr<const v1::Frame>> shared;  // until all have had them
  for (const auto& watcher : watchers) {
    if (watcher->end || watcher->shown_revision == revision_) continue;
    {
      const Unlocked unlocked(lock);
      executor_.Yield();
    }
    shared.push_back(FrameFor(watcher->order.selection, lock));
    if (watcher->end) continue;
    watcher->frames.assign(1, {.frame = shared.back(), .layout = layout_});
    watcher->shown_revision = revision_;
    sending += kSendingAFrame + kSendingAByte * static_cast<double>(watcher->order.selection.frame_bytes);
    Wake({watcher}, lock);
  }
  const double cost = std::chrono::duration<double>(claim_.busy_time() - before).count() +
                      sending / commons_.scheduler.cores();
  next_show_ = std::max(next_show_, Clock::now() + Lasting(cost / kWatchersShare));
}

std::shared_ptr<const v1::Frame> Session::FrameFor(const Selection& selection, Lock& lock) {
  if (selection.picks.empty() && summary_) return summary_;
  std::erase_if(latest_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [picked, frame] : latest_) {
    if (auto shared = frame.lock(); shared && picked == selection) return shared;
  }
  std::shared_ptr<v1::Frame> frame;
  {
    const Unlocked unlocked(lock);
    frame = std::make_shared<v1::Frame>(holdings_->world->Read(selection, executor_));
    frame->set_compute_seconds(compute_seconds_);
  }
  if (selection.picks.empty()) return summary_ = frame;
  latest_.emplace_back(selection, frame);
  return frame;
}

void Session::Fail(const absl::Status& failure, Lock& lock) {
  failure_ = failure;
  used_ = Clock::now();
  ++commons_.metrics.failures;
  Log(LogLevel::kWarning, "session_failed", {{"session", id()}, {"cause", std::string(failure.message())}});
  EndAll(failure, failure, lock);
}

void Session::Free(Lock& lock) {
  const std::function<void()> freed = std::exchange(freed_, nullptr);
  frame_memory_.reset();
  const Unlocked unlocked(lock);
  holdings_.reset();
  malloc_trim(0);  // The allocator would keep the small arrays.
  freed();
}

int Session::Acquire(int wanted) {
  while (true) {
    if (interrupted_) {
      Lock lock(mutex_);
      while (closed_.ok() && stepping_ && !in_errand_ && !HasWork()) {
        claim_.Release();
        resumed_.wait(lock);
      }
      if (!closed_.ok()) throw WorkAbandoned();
      // A cancelled read is short, and runs to its end.
      interrupted_ = false;
    }
    const int granted = cores_->Acquire(wanted);
    if (!interrupted_) return granted;
  }
}

}  // namespace orrery
