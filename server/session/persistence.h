// What a session keeps in the data directory beside its state, and when it needs a checkpoint.
#pragma once

#include <optional>

#include "server/session/clock.h"
#include "server/session/journal/journal.h"
#include "server/session/receipts.h"

namespace orrery {

// What a checkpoint holds.
struct CheckpointMark {
  int64_t step = 0;
  uint64_t journal_entry = 0;
  std::string
      new_record;  // It is empty unless the idle time or the watch token has changed since the last one.
};

// A session that has changed is checkpointed when either of these is reached.
struct CheckpointPolicy {
  double seconds = 0;                 // Since the last attempt.
  int64_t journal_bytes = INT64_MAX;  // Of its entries since the last checkpoint.
};

// The session's mutex guards it. With no data directory it only holds the record and the receipts.
class Persistence {
 public:
  Persistence(journal::Journal& journal, v1::SessionRecord record);

  // The session has been read from this checkpoint, and its journal leads on to `step`.
  void Recover(const v1::SnapshotHeader& checkpoint, const journal::Cursor& cursor, int64_t step);

  const v1::SessionRecord& record() const { return record_; }

  // After a refusal the record is as it was.
  absl::Status ChangeRecord(v1::SessionRecord record);

  // How often that has been done since the last checkpoint.
  int64_t record_changes() const { return record_changes_; }

  // These changes need no entry, since a replay comes to them by itself.
  void StopPlaying() { record_.clear_playing(); }
  void SetRecoveryWarning(const std::string& warning) { record_.set_recovery_warning(warning); }

  Receipts& receipts() { return receipts_; }

  // Notes a change of the state that has been made.
  void Append(journal::Journal::Slot slot, const journal::Milestone& milestone);

  // Notes the hash of the present state, against which a replay is checked.
  void NoteHash(const std::string& hash);

  bool HasChangedSinceCheckpoint() const { return has_changed_ || is_under_way_; }

  // Returns whether a checkpoint is due. If so, EndCheckpoint must follow.
  bool BeginCheckpoint(const CheckpointPolicy& policy);

  // Fills in the header of a checkpoint of the present state.
  CheckpointMark DescribeCheckpoint(int64_t step, v1::SnapshotHeader& header);
  void EndCheckpoint(const absl::StatusOr<CheckpointMark>& mark);

  // Fills in the fields about the record, checkpoints and restarts.
  void Describe(v1::Session& session) const;

 private:
  journal::Journal& journal_;
  journal::Cursor cursor_;
  v1::SessionRecord record_;
  Receipts receipts_;

  bool has_changed_ = true;  // Since its last checkpoint.
  bool needs_record_copy_ = false;
  int64_t record_changes_ = 0;
  bool is_urgent_ = false, is_under_way_ = false;
  Clock::time_point attempted_ = Clock::now();
  int64_t bytes_under_way_ = 0;  // Of the entries that the checkpoint under way holds.
  std::optional<int64_t> checkpoint_step_, recovered_step_;
  absl::Status checkpoint_failure_;
};

}  // namespace orrery
