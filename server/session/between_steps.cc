#include "server/session/between_steps.h"

#include "server/session/errors.h"

namespace orrery {

absl::Status BetweenSteps::Save(v1::SnapshotHeader header, const std::string& scene,
                                snapshot::Writer& writer) const {
  header.set_compute_seconds(compute_seconds());
  absl::Status status = SaveWorld(world(), std::move(header), scene, writer, executor());
  if (!absl::IsAborted(status)) return status;
  const int64_t step = world().step();
  const double start_time = std::max(world().time() - session_.description_.dt(), 0.0);
  const MutexLock lock(session_.mutex_);
  return session_.Fail(FailureInStep(step, start_time, status));
}

absl::Status BetweenSteps::SaveSnapshot(snapshot::Writer::Sink sink) const {
  snapshot::Writer writer(std::move(sink), snapshot::Writer::Packing::kCompressed, OnCoresOf(executor()));
  const absl::Status status = Save({}, model()->scene(), writer);
  return status.ok() ? CheckSnapshotSize(static_cast<int64_t>(writer.size()), session_.context_.options)
                     : status;
}

absl::Status BetweenSteps::SaveState(snapshot::Writer::Sink sink) const {
  snapshot::Writer writer(std::move(sink), snapshot::Writer::Packing::kPlain, OnCoresOf(executor()));
  return Save({}, "", writer);
}

absl::StatusOr<CheckpointMark> BetweenSteps::SaveCheckpoint(snapshot::Writer::Sink sink) const {
  v1::SnapshotHeader header;
  CheckpointMark mark;
  {
    const MutexLock lock(session_.mutex_);
    mark = session_.persistence_.DescribeCheckpoint(world().step(), header);
  }
  snapshot::Writer writer(std::move(sink), snapshot::Writer::Packing::kCompressed, OnCoresOf(executor()));
  const absl::Status status = Save(std::move(header), model()->scene(), writer);
  if (!status.ok()) return status;
  return mark;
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
