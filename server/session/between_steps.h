// What a task may do with a session's state, between two of its steps.
#pragma once

#include "server/session/session.h"

namespace orrery {

class BetweenSteps {
 public:
  explicit BetweenSteps(Session& session) : session_(session) {}

  World& world() const { return session_.simulation_->world(); }
  const std::shared_ptr<const Model>& model() const { return session_.simulation_->model(); }
  double compute_seconds() const { return session_.simulation_->compute_seconds; }
  uint64_t arrays_key() const { return session_.ArraysKey(); }
  Executor& executor() const { return session_.executor_; }

  // A state that cannot be saved has diverged, so all of these then fail the session. The first is for a
  // caller, and is held to the limit on sizes. The second leaves out the scene, and is not compressed.
  absl::Status SaveSnapshot(snapshot::Writer::Sink sink) const;
  absl::Status SaveState(snapshot::Writer::Sink sink) const;
  absl::StatusOr<CheckpointMark> SaveCheckpoint(snapshot::Writer::Sink sink) const;

  struct Advanced {
    bool is_repeated, has_recovery_warning;
  };

  // Does what a Step does, after the reset if there is one. It is refused while another call drives the
  // session, and gives up between two steps once `is_cancelled`.
  absl::StatusOr<Advanced> Advance(const ChangeRequest& request, const ResetRequest* reset,
                                   const std::atomic<bool>& is_cancelled) const;

 private:
  absl::Status Save(v1::SnapshotHeader header, const std::string& scene, snapshot::Writer& writer) const;

  Session& session_;
};

}  // namespace orrery
