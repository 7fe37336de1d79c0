// What a task may do with a session's state, between two of its steps.
#pragma once

#include "server/session/session.h"

namespace orrery {

class BetweenSteps {
 public:
  explicit BetweenSteps(Session& session) : session_(session) {}

  World& world() const { return session_.simulation_->world(); }
  const std::string& scene() const { return session_.simulation_->scene(); }
  double compute_seconds() const { return session_.simulation_->compute_seconds; }
  uint64_t arrays_key() const { return session_.arrays_key_; }
  Executor& executor() const { return session_.executor_; }

  // The size of a snapshot, unpacked, roughly.
  int64_t SnapshotBytes() const;

  // A state that cannot be saved has diverged, so both of these then fail the session.
  absl::Status SaveSnapshot(snapshot::Writer::Sink sink, snapshot::Writer::Packing packing) const;
  absl::StatusOr<CheckpointMark> SaveCheckpoint(snapshot::Writer::Sink sink) const;

  // The plan of the session's scene. It gives up as soon as `is_cancelled`.
  absl::StatusOr<std::shared_ptr<const ScenePlan>> Plan(const std::atomic<bool>& is_cancelled) const;

  struct Advanced {
    bool is_repeated, has_recovery_warning;
  };

  // Does what a Step does, after the reset if there is one. It is refused while another call drives the
  // session, and gives up between two steps once `is_cancelled`.
  absl::StatusOr<Advanced> Advance(const ChangeRequest& request, const ResetRequest* reset,
                                   const std::atomic<bool>& is_cancelled) const;

 private:
  absl::Status Save(v1::SnapshotHeader header, snapshot::Writer::Sink sink,
                    snapshot::Writer::Packing packing) const;

  Session& session_;
};

}  // namespace orrery
