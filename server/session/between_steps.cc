#include "server/session/between_steps.h"

#include "server/session/errors.h"

namespace orrery {
namespace {

// The cores of another source, for work that is unwound when its caller leaves.
class CancellableCores final : public CoreSource {
 public:
  CancellableCores(CoreSource& cores, const std::atomic<bool>& is_cancelled)
      : cores_(cores), is_cancelled_(is_cancelled) {}

  int Acquire(int wanted) override {
    if (is_cancelled_) throw WorkAbandoned();
    return cores_.Acquire(wanted);
  }
  bool ShouldYield() const override { return is_cancelled_ || cores_.ShouldYield(); }

 private:
  CoreSource& cores_;
  const std::atomic<bool>& is_cancelled_;
};

}  // namespace

int64_t BetweenSteps::SnapshotBytes() const { return StateBytes(world(), executor()) + std::ssize(scene()); }

absl::Status BetweenSteps::Save(v1::SnapshotHeader header, snapshot::Writer::Sink sink,
                                snapshot::Writer::Packing packing) const {
  header.set_compute_seconds(compute_seconds());
  snapshot::Writer writer(std::move(sink), packing, OnCoresOf(executor()));
  absl::Status status = SaveWorld(world(), std::move(header), scene(), writer, executor());
  if (!absl::IsAborted(status)) return status;
  const int64_t step = world().step();
  const double start_time = std::max(world().time() - session_.description_.dt(), 0.0);
  const MutexLock lock(session_.mutex_);
  return session_.Fail(FailureInStep(step, start_time, status));
}

absl::Status BetweenSteps::SaveSnapshot(snapshot::Writer::Sink sink,
                                        snapshot::Writer::Packing packing) const {
  return Save({}, std::move(sink), packing);
}

absl::StatusOr<CheckpointMark> BetweenSteps::SaveCheckpoint(snapshot::Writer::Sink sink) const {
  v1::SnapshotHeader header;
  CheckpointMark mark;
  {
    const MutexLock lock(session_.mutex_);
    mark = session_.persistence_.DescribeCheckpoint(world().step(), header);
  }
  const absl::Status status =
      Save(std::move(header), std::move(sink), snapshot::Writer::Packing::kCompressed);
  if (!status.ok()) return status;
  return mark;
}

absl::StatusOr<std::shared_ptr<const ScenePlan>> BetweenSteps::Plan(
    const std::atomic<bool>& is_cancelled) const {
  CancellableCores cores(session_, is_cancelled);
  Executor executor(cores);
  try {
    executor.Yield();
    return std::make_shared<const ScenePlan>(session_.simulation_->Plan(executor, Occasion::kCall));
  } catch (const WorkAbandoned&) {
    if (!is_cancelled) throw;
    return absl::CancelledError();
  }
}

absl::StatusOr<BetweenSteps::Advanced> BetweenSteps::Advance(const ChangeRequest& request,
                                                             const ResetRequest* reset,
                                                             const std::atomic<bool>& is_cancelled) const {
  Session& own = session_;
  const MutexLock lock(own.mutex_);
  if (!own.lifecycle_.is_active() && !(own.lifecycle_.is_failed() && reset != nullptr))
    return own.lifecycle_.refusal();
  if (own.queue_.IsDriven()) return SessionIsBusy("another call is driving the session; wait for its end");
  if (own.IsPlaying() && request.steps > 0 && reset == nullptr) return SessionIsPlaying();
  own.used_ = Clock::now();

  own.queue_.is_batch_driving = true;
  absl::StatusOr<ChangeOutcome> outcome;
  absl::Status status;
  try {
    outcome = own.BeginChange(request, reset);
    status = outcome.status();
    for (int64_t left = outcome.ok() ? outcome->steps_left : 0; left > 0 && status.ok(); --left) {
      if (own.lifecycle_.is_active() && !is_cancelled) own.ServeBystanders();
      status = is_cancelled ? absl::CancelledError() : own.lifecycle_.refusal();
      if (status.ok()) status = own.TakeFurtherStep();
    }
  } catch (const WorkAbandoned&) {
    throw;
  } catch (const std::exception& error) {
    status = own.FailInNextStep(StatusOf(error));
  }
  own.queue_.is_batch_driving = false;
  // A retry of a reset finds a session that has failed since as it is.
  status.Update(own.lifecycle_.refusal());
  if (!status.ok()) return status;
  return Advanced{outcome->is_repeated, !own.persistence_.record().recovery_warning().empty()};
}

}  // namespace orrery
