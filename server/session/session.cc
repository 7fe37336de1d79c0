#include "server/session/session.h"

#include <malloc.h>

#include <algorithm>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text/byte_size.h"

namespace orrery {
namespace {

// A Run may be this far ahead of its reader, or one frame if that is larger.
constexpr int64_t kQueueBytes = 32 << 10;

absl::Status NoThread() {
  return absl::ResourceExhaustedError("the system allows the server no more threads");
}

// Lets go of a lock for as long as it lives.
class Unlocked {
 public:
  explicit Unlocked(std::unique_lock<std::mutex>& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  std::unique_lock<std::mutex>& lock_;
};

}  // namespace

struct Session::Call {
  Order order;
  int64_t steps_left = 0;
  int64_t steps_to_frame = 0;
  int64_t shown_step = -1;  // of a watcher's newest frame
  std::deque<Delivery> frames;
  std::optional<absl::Status> end;
  bool is_admitted = false;  // its commands have been applied, and its rays checked
  bool waiting = false;      // its reader wants to be woken

  bool WaitsForReader() const {
    return steps_to_frame == 0 && !frames.empty() &&
           (std::ssize(frames) + 1) * order.selection.frame_bytes > kQueueBytes;
  }
};

Session::Session(v1::Session description, std::unique_ptr<World> world,
                 std::vector<Budget::Reservation> reservations, Budget::Share frame_memory, Budget& memory,
                 Scheduler& scheduler, ThreadCache& threads)
    : description_(std::move(description)),
      threads_(threads),
      world_(std::move(world)),
      reservations_(std::move(reservations)),
      claim_(scheduler),
      frame_memory_(std::move(frame_memory)),
      layout_(world_->layout()) {
  world_->SetMemorySource([this, &memory](int64_t bytes) { return Grow(memory, bytes); });
}

absl::Status Session::Grow(Budget& memory, int64_t bytes) {
  if (bytes <= grown_bytes_) return absl::OkStatus();
  const int64_t more = bytes + bytes / 8 - grown_bytes_;
  Budget::Reservation reservation = memory.Reserve(more);
  if (!reservation) {
    return absl::ResourceExhaustedError(absl::StrCat(FormatByteSize(static_cast<double>(more)),
                                                     " more than is left of the server's --max-memory"));
  }
  reservations_.push_back(std::move(reservation));
  grown_bytes_ += more;
  return absl::OkStatus();
}

std::shared_ptr<const v1::Layout> Session::layout() const {
  const std::lock_guard lock(mutex_);
  return layout_;
}

Budget::Share Session::LendFrameMemory() {
  const std::lock_guard lock(mutex_);
  return frame_memory_.use_count() == 1 ? frame_memory_ : nullptr;
}

absl::StatusOr<std::unique_ptr<Session::Feed>> Session::Place(Order order) {
  const Order::Kind kind = order.kind;
  const int64_t steps = order.steps;
  Budget::Share memory = std::move(order.memory);
  const auto call =
      std::make_shared<Call>(Call{std::move(order), steps, kind == Order::Kind::kStep ? steps : 0});
  const auto is_run = [](const auto& driver) { return driver->order.kind == Order::Kind::kRun; };

  const std::lock_guard lock(mutex_);
  if (!closed_.ok()) return closed_;
  if (!failure_.ok()) return failure_;
  if (kind == Order::Kind::kWatch) {
    watchers_.push_back(call);
  } else if (std::ranges::any_of(drivers_, is_run)) {
    return absl::FailedPreconditionError(
        "a Run is driving the session; use Watch to see its frames, or wait for its end");
  } else if (steps == 0 && call->order.selection.picks.empty() && call->order.commands.empty() &&
             call->order.rays.empty() && drivers_.empty() && summary_) {
    call->frames.push_back({.frame = summary_, .layout = layout_});
    call->end = absl::OkStatus();
  } else {
    drivers_.push_back(call);
    if (!Rouse()) {
      drivers_.pop_back();
      return NoThread();
    }
  }
  return std::make_unique<Feed>(shared_from_this(), call, std::move(memory));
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
  Lock lock(mutex_);
  call->waiting = false;
  if (call->end) return;
  call->end = absl::CancelledError();
  std::erase(drivers_, call);
  std::erase(watchers_, call);
  interrupted_ = true;
  // The next in line may have been waiting behind a stalled Run, which held no thread. If none can be had
  // now, the session's next call or Take tries again.
  static_cast<void>(Rouse());
}

void Session::Close(const absl::Status& reason, const absl::Status& for_watchers,
                    std::function<void()> freed) {
  Lock lock(mutex_);
  closed_ = reason;
  freed_ = std::move(freed);
  interrupted_ = true;
  const Calls ended = EndAll(reason, for_watchers);
  if (!Rouse()) Free(lock);
  Wake(ended, lock);
}

v1::Session Session::Describe() const {
  v1::Session session = description_;
  const std::lock_guard lock(mutex_);
  session.set_step(step_);
  session.set_time(static_cast<double>(step_) * session.dt());
  session.set_state(drivers_.empty() ? v1::SESSION_STATE_IDLE : v1::SESSION_STATE_RUNNING);
  if (!failure_.ok()) {
    session.set_state(v1::SESSION_STATE_FAILED);
    session.set_failure(std::string(failure_.message()));
  }
  return session;
}

bool Session::IsDue(const Call& watcher) const { return watcher.waiting && watcher.shown_step != step_; }

bool Session::HasWork() const {
  return (!drivers_.empty() && !drivers_.front()->WaitsForReader()) ||
         std::ranges::any_of(watchers_, [this](const auto& watcher) { return IsDue(*watcher); });
}

// Sees to it that a thread does whatever there is to do.
bool Session::Rouse() {
  if (!HasWork() && !freed_) return true;
  if (working_) {
    resumed_.notify_one();
  } else {
    working_ = threads_.Start([self = shared_from_this()] { self->Work(); });
  }
  return working_;
}

Session::Calls Session::EndAll(const absl::Status& reason, const absl::Status& for_watchers) {
  Calls ended = std::exchange(watchers_, {});
  for (const auto& watcher : ended) watcher->end = for_watchers;
  for (const auto& driver : std::exchange(drivers_, {})) {
    driver->end = reason;
    ended.push_back(driver);
  }
  return ended;
}

void Session::Wake(const Calls& calls, Lock& lock) {
  for (const auto& call : calls) {
    if (!std::exchange(call->waiting, false)) continue;
    const Unlocked unlocked(lock);
    call->order.wake();
  }
}

void Session::Work() {
  Lock lock(mutex_);
  try {
    while (HasWork()) DoNext(lock);
  } catch (
      const WorkAbandoned&) {  // NOLINT(bugprone-empty-catch): the session is closed, and is freed below.
  } catch (const std::bad_alloc&) {
    Fail(absl::ResourceExhaustedError("the machine ran out of memory; lower the server's --max-memory"),
         lock);
  } catch (const std::exception& error) {
    Fail(absl::InternalError(absl::StrCat("the simulation failed in step ", step_ + 1, ": ", error.what())),
         lock);
  }
  claim_.Release();
  if (freed_) Free(lock);
  working_ = false;
}

// Watchers get their turn before each of the driver's, so neither can starve the other.
void Session::DoNext(Lock& lock) {
  Calls due;
  std::ranges::copy_if(watchers_, std::back_inserter(due),
                       [this](const auto& watcher) { return IsDue(*watcher); });
  Show(due, lock);
  if (drivers_.empty() || drivers_.front()->WaitsForReader()) return;
  const std::shared_ptr<Call> driver = drivers_.front();
  if (!driver->is_admitted && !(driver->order.commands.empty() && driver->order.rays.empty())) {
    ApplyCommands(driver, lock);
  } else if (driver->steps_to_frame > 0) {
    TakeStep(*driver, lock);
  } else {
    SendFrame(driver, lock);
  }
}

void Session::ApplyCommands(const std::shared_ptr<Call>& driver, Lock& lock) {
  driver->is_admitted = true;
  summary_.reset();
  latest_.reset();
  absl::Status status;
  {
    const Unlocked unlocked(lock);
    status = world_->CheckRays(driver->order.rays);
    if (status.ok() && !driver->order.commands.empty())
      status = world_->Apply(driver->order.commands, executor_);
  }
  layout_ = world_->layout();
  if (status.ok() || driver->end) return;
  driver->end = status;
  drivers_.pop_front();
  Wake({driver}, lock);
}

void Session::TakeStep(Call& driver, Lock& lock) {
  summary_.reset();
  latest_.reset();
  stepping_ = true;
  absl::Status status;
  {
    const Unlocked unlocked(lock);
    const auto before = claim_.busy_time();
    status = world_->Step(executor_);
    compute_time_ += claim_.busy_time() - before;
  }
  stepping_ = false;
  if (!status.ok()) return Fail(status, lock);
  step_ = world_->step();
  --driver.steps_left;
  --driver.steps_to_frame;
}

void Session::SendFrame(const std::shared_ptr<Call>& driver, Lock& lock) {
  // The caller of a Run may delete the session as soon as it has the last frame, so watchers get theirs
  // first.
  if (driver->steps_left == 0 && driver->order.kind == Order::Kind::kRun) Show(Calls(watchers_), lock);
  std::shared_ptr<const v1::Frame> frame = FrameFor(driver->order.selection, lock);
  std::vector<v1::RayHit> hits;
  if (!driver->order.rays.empty()) {
    const Unlocked unlocked(lock);
    hits = world_->CastRays(driver->order.rays, executor_);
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
  for (const auto& watcher : watchers) {
    if (watcher->end || watcher->shown_step == step_) continue;
    const std::shared_ptr<const v1::Frame> frame = FrameFor(watcher->order.selection, lock);
    if (watcher->end) continue;
    watcher->frames.assign(1, {.frame = frame, .layout = layout_});
    watcher->shown_step = step_;
    Wake({watcher}, lock);
  }
}

std::shared_ptr<const v1::Frame> Session::FrameFor(const Selection& selection, Lock& lock) {
  if (selection.picks.empty() && summary_) return summary_;
  if (auto shared = latest_.lock(); shared && selection == latest_selection_) return shared;
  std::shared_ptr<v1::Frame> frame;
  {
    const Unlocked unlocked(lock);
    frame = std::make_shared<v1::Frame>(world_->Read(selection, executor_));
    frame->set_compute_seconds(std::chrono::duration<double>(compute_time_).count());
  }
  if (selection.picks.empty()) return summary_ = frame;
  latest_ = frame;
  latest_selection_ = selection;
  return frame;
}

void Session::Fail(const absl::Status& failure, Lock& lock) {
  failure_ = failure;
  Wake(EndAll(failure, failure), lock);
}

void Session::Free(Lock& lock) {
  const std::function<void()> freed = std::exchange(freed_, nullptr);
  frame_memory_.reset();
  const Unlocked unlocked(lock);
  world_.reset();
  malloc_trim(0);  // The allocator would keep the small arrays.
  reservations_.clear();
  freed();
}

int Session::Acquire(int wanted) {
  while (true) {
    if (interrupted_) {
      Lock lock(mutex_);
      while (closed_.ok() && stepping_ && !HasWork()) {
        claim_.Release();
        resumed_.wait(lock);
      }
      if (!closed_.ok()) throw WorkAbandoned();
      // A cancelled read is short, and runs to its end.
      interrupted_ = false;
    }
    const int granted = claim_.Acquire(wanted);
    if (!interrupted_) return granted;
  }
}

}  // namespace orrery
