// What a session does on the thread that it has borrowed.
#include <algorithm>
#include <utility>

#include "server/session/between_steps.h"
#include "server/session/errors.h"
#include "server/session/session.h"

namespace orrery {

void Session::Work() {
  const MutexLock lock(mutex_);
  while (HasWork()) {
    try {
      DoNext();
    } catch (const WorkAbandoned&) {
      break;  // The session is closed, and is freed below.
    } catch (const std::exception& error) {
      FailInNextStep(StatusOf(error)).IgnoreError();
    }
  }
  claim_.Release();
  if (worker_.freed) Free();
  worker_.is_busy = false;
}

// Tasks, watchers and the driver each get a turn, so none can starve the others.
void Session::DoNext() {
  if (replay_) return ReplayNext();
  Clock::time_point next = ServeBystanders();
  if (lifecycle_.is_closed()) return;

  const auto& drivers = queue_.drivers;
  const bool plays = IsPlaying() && playback_.IsDue();
  if (plays && (drivers.empty() || (playback_.HasWaitedForCallers() && !drivers.front()->has_begun)))
    return PlayStep();
  if (queue_.CanDriverGoOn()) return Drive(std::shared_ptr(drivers.front()));

  if (IsPlaying() && !plays) next = std::min(next, playback_.next_step());
  if (next == Clock::time_point::min() || !queue_.tasks.empty() || !HasWork()) return;
  claim_.Release();
  resumed_.WaitUntil(mutex_, std::min(next, Clock::now() + std::chrono::seconds(1)));
}

// Runs a task, and shows the watchers that are due. Returns the time at which any others will be.
Clock::time_point Session::ServeBystanders() {
  if (!queue_.tasks.empty()) {
    const Task task = std::move(queue_.tasks.front());
    queue_.tasks.pop_front();
    RunTask(task);
  }
  Clock::time_point next = Clock::time_point::max();
  const Subscriptions due = broadcast_.DueWatchers(next);
  Show(due);
  return due.empty() ? next : Clock::time_point::min();
}

void Session::RunTask(const Task& task) {
  const bool was_in_task = std::exchange(worker_.is_in_task, true);
  absl::Status status;
  try {
    const MutexUnlock unlock(mutex_);
    if (task.work) status = task.work(BetweenSteps(*this));
  } catch (const WorkAbandoned&) {
    status = lifecycle_.refusal();
  } catch (const std::exception& error) {
    status = StatusOf(error);
  }
  worker_.is_in_task = was_in_task;
  if (task.drives) driver_left_.NotifyAll();
  const MutexUnlock unlock(mutex_);
  task.done(status);
}

void Session::Drive(const std::shared_ptr<Subscription>& driver) {
  const Order& order = driver->order;
  if (!driver->has_begun) {
    driver->has_begun = true;
    playback_.CountCaller();
    absl::Status status;
    if (!order.rays.empty()) {
      const MutexUnlock unlock(mutex_);
      status = simulation_->world().CheckRays(order.rays);
    }
    if (!status.ok() || driver->end) return End({driver}, status);
    // A Run shows the present frame before its first step.
    const bool is_run = order.kind == Order::Kind::kRun;
    const absl::StatusOr<ChangeOutcome> outcome = BeginChange(
        {order.commands, is_run ? 0 : order.steps, order.expected_step, order.request_id}, nullptr);
    if (!outcome.ok()) return End({driver}, outcome.status());
    driver->steps_left = is_run ? order.steps : outcome->steps_left;
    driver->steps_to_frame = outcome->steps_left;
    driver->commands_step = outcome->commands_step;
    driver->is_repeated = outcome->is_repeated;
  } else if (driver->steps_to_frame == 0) {
    SendFrame(driver);
  } else if (const absl::Status status = TakeFurtherStep(); status.ok()) {
    --driver->steps_left;
    --driver->steps_to_frame;
  } else {
    End({driver}, status);
  }
}

void Session::PlayStep() {
  const v1::Playing playing = persistence_.record().playing();
  playback_.BeginStep(description_.dt(), playing.speed());
  const bool has_steps_left = !playing.has_until_step() || published_.step < playing.until_step();
  // While the disk is full, the session waits for room.
  if (has_steps_left && !TakeStep().ok()) playback_.Postpone();
  // A Play may have come during the step.
  const v1::Playing& now = persistence_.record().playing();
  if (now.has_until_step() && published_.step >= now.until_step()) persistence_.StopPlaying();
}

void Session::SendFrame(const std::shared_ptr<Subscription>& driver) {
  // The caller of a Run may delete the session as soon as it has the last frame, so watchers get theirs
  // first.
  if (driver->steps_left == 0 && driver->order.kind == Order::Kind::kRun)
    Show(Subscriptions(broadcast_.watchers()));
  std::shared_ptr<const v1::Frame> frame = FrameFor(driver->order.selection);
  std::vector<v1::RayHit> hits;
  if (!driver->order.rays.empty()) {
    const MutexUnlock unlock(mutex_);
    hits = simulation_->world().CastRays(driver->order.rays, executor_);
  }
  // Unless it has been ended meanwhile, it is still the first in the queue.
  if (queue_.drivers.empty() || queue_.drivers.front() != driver) return;
  driver->frames.push_back({.frame = std::move(frame),
                            .layout = published_.layout,
                            .hits = std::move(hits),
                            .commands_step = driver->commands_step,
                            .is_repeated = driver->is_repeated});
  driver->steps_to_frame = std::min(driver->order.every, driver->steps_left);
  if (driver->steps_left == 0) {
    driver->end = absl::OkStatus();
    queue_.drivers.pop_front();
    driver_left_.NotifyAll();
  }
  Wake(*driver);
}

void Session::Show(const Subscriptions& watchers) {
  if (watchers.empty()) return;
  const Clock::duration before = cores_->busy_time();
  std::vector<std::shared_ptr<const v1::Frame>> shared;  // They are held until all watchers have had them.
  for (const auto& watcher : watchers) {
    if (watcher->end || broadcast_.HasShown(*watcher)) continue;
    {
      const MutexUnlock unlock(mutex_);
      executor_.Yield();
    }
    shared.push_back(FrameFor(watcher->order.selection));
    if (watcher->end) continue;
    broadcast_.Show(*watcher, {.frame = shared.back(), .layout = published_.layout});
    Wake(*watcher);
  }
  broadcast_.Pace(cores_->busy_time() - before, context_.scheduler.cores());
}

std::shared_ptr<const v1::Frame> Session::FrameFor(const Selection& selection) {
  if (auto frame = broadcast_.FindFrame(selection)) return frame;
  std::shared_ptr<v1::Frame> frame;
  {
    const MutexUnlock unlock(mutex_);
    frame = std::make_shared<v1::Frame>(simulation_->world().Read(selection, executor_));
    frame->set_compute_seconds(simulation_->compute_seconds);
  }
  if (const std::string& warning = persistence_.record().recovery_warning(); !warning.empty())
    frame->set_recovery_warning(warning);
  persistence_.NoteHash(frame->hash());
  broadcast_.KeepFrame(selection, frame);
  return frame;
}

void Session::Free() {
  const std::function<void()> freed = std::exchange(worker_.freed, nullptr);
  frame_memory_.reset();
  std::unique_ptr<Replay> replay = std::move(replay_);
  std::unique_ptr<Simulation> simulation = std::move(simulation_);
  const MutexUnlock unlock(mutex_);
  replay.reset();
  simulation.reset();
  context_.heap_trimmer.NoteFreed();
  freed();
}

int Session::Acquire(int wanted) {
  while (true) {
    if (is_interrupted_) {
      const MutexLock lock(mutex_);
      while (!lifecycle_.is_closed() && worker_.is_changing && !worker_.is_in_task && !HasWork()) {
        claim_.Release();
        resumed_.Wait(mutex_);
      }
      if (lifecycle_.is_closed()) throw WorkAbandoned();
      // A cancelled read is short, and runs to its end.
      is_interrupted_ = false;
    }
    const int granted = cores_->Acquire(wanted);
    if (!is_interrupted_) return granted;
  }
}

}  // namespace orrery
