// How a session's simulation is changed. Each change is reserved in the journal, made, and then appended and
// published at once, so callers never see one that a restart would not find.
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/session/errors.h"
#include "server/session/session.h"
#include "server/telemetry/log.h"

namespace orrery {
namespace {

using journal::Kind;
using Slot = journal::Journal::Slot;

absl::Status AtStep(const absl::Status& status, int64_t step) {
  v1::ErrorInfo info;
  info.set_step(step);
  return WithInfo(status, info);
}

absl::Status UnexpectedStep(int64_t expected, int64_t step, bool was_reset) {
  const std::string message =
      absl::StrCat("expected_step: is ", expected, ", but the session is at step ", step,
                   was_reset ? " after its reset. Nothing else was done" : ". Nothing was done");
  return AtStep(WithReason(absl::FailedPreconditionError(message), v1::ERROR_REASON_UNEXPECTED_STEP), step);
}

}  // namespace

absl::Status StoppedAt(int64_t step, const absl::Status& refusal) {
  return AtStep(
      Prefixed(absl::StrCat("the call has stopped at step ", step, ", and all up to there is done: "),
               refusal),
      step);
}

// Makes a request's reset and commands, and takes its first step.
absl::StatusOr<ChangeOutcome> Session::BeginChange(const ChangeRequest& request, const ResetRequest* reset) {
  std::optional<uint64_t> key;
  if (request.IsKnownByContents() || !request.request_id.empty()) {
    const MutexUnlock unlock(mutex_);
    key = request.Key();
  }
  // A reset comes before the commands, so only an id tells that it has been made already.
  if (key && (reset == nullptr || !request.request_id.empty())) {
    if (const auto left = persistence_.receipts().StepsLeft(*key, request, published_.step))
      return ChangeOutcome{.steps_left = *left, .is_repeated = true};
  }
  if (absl::Status status = reset != nullptr ? Reset(*reset) : absl::OkStatus(); !status.ok()) return status;
  const int64_t step = published_.step;
  if (request.expected_step.value_or(step) != step)
    return UnexpectedStep(*request.expected_step, step, reset != nullptr);

  const bool needs_receipt = !request.request_id.empty() && (request.steps > 0 || reset != nullptr);
  absl::Status status;
  if (needs_receipt || !request.commands.empty()) {
    status = Change(&request, key);
  } else if (request.steps > 0) {
    status = TakeStep();
  }
  if (!status.ok())
    return reset != nullptr && lifecycle_.is_active() ? Prefixed("after its reset: ", status) : status;
  return ChangeOutcome{.steps_left = std::max<int64_t>(request.steps - 1, 0),
                       .commands_step = request.commands.empty() ? std::nullopt : std::optional(step)};
}

// With no request it takes one step. A request's commands and its first step are one act and one entry, which
// a cancellation can only interrupt, and a crash only undo. So a caller who asked for steps, and finds the
// session at the step that it expected, knows that its commands were not applied.
absl::Status Session::Change(const ChangeRequest* request, std::optional<uint64_t> key) {
  const int64_t step = published_.step;
  std::string body;
  std::optional<Slot> slot;
  absl::Status refusal, failure;
  broadcast_.BeginChange();
  worker_.is_changing = true;
  try {
    const MutexUnlock unlock(mutex_);
    if (request != nullptr && context_.journal.is_open()) body = request->Serialize();
    absl::StatusOr<Slot> reserved = Reserve(request != nullptr ? Kind::kRequest : Kind::kSteps, body);
    refusal = reserved.status();
    if (refusal.ok()) slot.emplace(*std::move(reserved));
    if (refusal.ok() && request != nullptr && !request->commands.empty())
      refusal = simulation_->world().Apply(request->commands, executor_);
    if (refusal.ok() && (request == nullptr || request->steps > 0)) failure = StepWorld();
  } catch (const WorkAbandoned&) {
    throw;
  } catch (const NoRoom& error) {
    worker_.is_changing = false;
    return FailInNextStep(Prefixed("the contacts that its commands have made need ", error.refusal()));
  } catch (const std::exception& error) {
    worker_.is_changing = false;
    return FailInNextStep(StatusOf(error));
  }
  worker_.is_changing = false;
  if (!refusal.ok()) return refusal;
  if (!failure.ok()) return Fail(failure);
  if (request != nullptr) persistence_.receipts().Note(key, *request, step);
  Commit(*std::move(slot));
  return absl::OkStatus();
}

// Takes a step of a call that has begun.
absl::Status Session::TakeFurtherStep() {
  absl::Status status = TakeStep();
  if (status.ok() || IsFailedSimulation(status)) return status;
  return StoppedAt(published_.step, status);
}

absl::Status Session::Reset(const ResetRequest& request) {
  const int64_t layout_version = published_.layout->version();
  std::optional<Slot> slot;
  absl::Status status;
  broadcast_.BeginChange();
  try {
    const MutexUnlock unlock(mutex_);
    if (request.from != nullptr) status = simulation_->CheckSameScene(*request.from->model, executor_);
    if (!status.ok()) return status;
    const std::string_view state =
        request.from != nullptr ? std::string_view(request.from->bytes) : std::string_view();
    absl::StatusOr<Slot> reserved = Reserve(Kind::kReset, state);
    if (!reserved.ok()) return reserved.status();
    slot.emplace(*std::move(reserved));
    status = simulation_->Reset(state, layout_version, executor_);
  } catch (const WorkAbandoned&) {
    throw;
  } catch (const std::exception& error) {
    status = StatusOf(error);
  }
  if (!simulation_->has_world()) {
    return Fail(WithReason(Prefixed("the simulation failed to start again: ", status),
                           v1::ERROR_REASON_SIMULATION_FAILED));
  }
  if (!status.ok()) return status;
  if (lifecycle_.is_failed()) lifecycle_.Enter(Lifecycle::Phase::kActive);
  persistence_.StopPlaying();
  persistence_.SetRecoveryWarning("");
  persistence_.receipts().Interrupt();
  Commit(*std::move(slot));
  return status;
}

// Returns whether the session is still active.
bool Session::FinishReplay() {
  try {
    while (replay_ && lifecycle_.is_active()) ReplayNext();
  } catch (const WorkAbandoned&) {
    return false;
  }
  return lifecycle_.is_active();
}

void Session::ReplayNext() {
  // A stop does not wait for a replay, since the next start can make it anew from the same entries.
  if (lifecycle_.is_stopping()) return EndAll(lifecycle_.refusal(), lifecycle_.refusal());
  Replay& replay = *replay_;
  Receipts& receipts = persistence_.receipts();  // No other thread uses them.
  absl::Status status;
  try {
    const MutexUnlock unlock(mutex_);
    status = replay.Advance(*simulation_, receipts, executor_);
  } catch (const WorkAbandoned&) {
    throw;
  } catch (const std::exception& error) {
    status = StatusOf(error);
  }
  if (!status.ok()) {
    const std::string subject =
        absl::StrCat("the journal cannot be replayed from step ", published_.replayed_step, " to step ",
                     published_.step, ", and is kept for another start: ");
    published_.step = published_.replayed_step;
    replay_.reset();
    return Fail(WithReason(Prefixed(subject, status), v1::ERROR_REASON_SIMULATION_FAILED)).IgnoreError();
  }
  published_.replayed_step = simulation_->world().step();
  if (!replay.is_done()) return;
  if (!replay.warning().empty() && persistence_.record().recovery_warning().empty()) {
    Log(LogLevel::kWarning, "session_differs", {{"session", id()}, {"cause", replay.warning()}});
    persistence_.SetRecoveryWarning(replay.warning());
  }
  replay_.reset();
  playback_.Restart();
  Publish();
}

absl::StatusOr<Slot> Session::Reserve(Kind kind, std::string_view body) {
  // Others can use the core while a large body goes to the disk.
  if (context_.journal.is_open() && body.size() > journal::Journal::kLongestInlineBody) cores_->Release();
  return context_.journal.Reserve(kind, body);
}

absl::Status Session::StepWorld() {
  const Clock::duration before = cores_->busy_time();
  absl::Status status = simulation_->world().Step(executor_);
  const std::chrono::nanoseconds spent = cores_->busy_time() - before;
  simulation_->compute_seconds += std::chrono::duration<double>(spent).count();
  context_.metrics.compute_nanoseconds += spent.count();
  ++context_.metrics.steps;
  return status;
}

uint64_t Session::ArraysKey() {
  if (keyed_layout_ != simulation_->world().layout()) {
    keyed_layout_ = simulation_->world().layout();
    arrays_key_ = KeyOfArrays(*keyed_layout_);
  }
  return arrays_key_;
}

void Session::Commit(Slot slot, Clock::time_point now) {
  Publish(now);
  persistence_.Append(std::move(slot),
                      {.step = published_.step,
                       .compute_seconds = simulation_->compute_seconds,
                       .layout_version = static_cast<uint32_t>(published_.layout->version())});
}

void Session::Publish(Clock::time_point now) {
  const World& world = simulation_->world();
  published_.step = world.step();
  published_.grown_bytes = simulation_->grown_bytes();
  if (published_.layout != world.layout()) {
    published_.layout = world.layout();
    keyed_layout_.reset();
  }
  published_.steps_side_by_side = world.steps_side_by_side();
  broadcast_.EndChange();
  used_ = now;
}

absl::Status Session::Fail(const absl::Status& failure) {
  lifecycle_.Enter(Lifecycle::Phase::kFailed, failure);
  used_ = Clock::now();
  ++context_.metrics.failures;
  Log(LogLevel::kWarning, "session_failed", {{"session", id()}, {"cause", std::string(failure.message())}});
  EndAll(failure, failure);
  return failure;
}

absl::Status Session::FailInNextStep(const absl::Status& cause) {
  return Fail(
      FailureInStep(published_.step + 1, static_cast<double>(published_.step) * description_.dt(), cause));
}

}  // namespace orrery
