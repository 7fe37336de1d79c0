#include "server/session/persistence.h"

#include <utility>

#include "absl/strings/numbers.h"

namespace orrery {
namespace {

// After a failure, a long journal alone does not bring the next attempt sooner than this, s.
constexpr double kRetrySeconds = 1;

bool DifferInKeepOrToken(const v1::SessionRecord& a, const v1::SessionRecord& b) {
  return a.keep_seconds() != b.keep_seconds() || a.watch_secret() != b.watch_secret();
}

}  // namespace

Persistence::Persistence(journal::Journal& journal, v1::SessionRecord record)
    : journal_(journal), cursor_{journal::KeyOf(record.id())}, record_(std::move(record)) {}

void Persistence::Recover(const v1::SnapshotHeader& checkpoint, const journal::Cursor& cursor, int64_t step) {
  cursor_ = cursor;
  receipts_.Load(checkpoint);
  needs_record_copy_ = DifferInKeepOrToken(record_, checkpoint.record());
  const bool has_new_warning = record_.recovery_warning() != checkpoint.record().recovery_warning();
  // The damage that a warning comes from may be mended before the next checkpoint.
  if (has_new_warning) ChangeRecord(record_).IgnoreError();
  // A checkpoint is a task, so asking for one at once also starts the replay.
  has_changed_ = has_new_warning || cursor.highest > checkpoint.journal_entry();
  is_urgent_ = has_changed_;
  checkpoint_step_ = checkpoint.step();
  recovered_step_ = step;
}

absl::Status Persistence::ChangeRecord(v1::SessionRecord record) {
  const std::string body = record.SerializeAsString();
  absl::StatusOr<journal::Journal::Slot> slot = journal_.Reserve(journal::Kind::kRecord, body);
  if (!slot.ok()) return slot.status();
  Append(*std::move(slot), {});
  ++record_changes_;
  needs_record_copy_ |= DifferInKeepOrToken(record, record_);
  record_ = std::move(record);
  return absl::OkStatus();
}

void Persistence::Append(journal::Journal::Slot slot, const journal::Milestone& milestone) {
  journal_.Append(cursor_, std::move(slot), milestone);
  has_changed_ = true;
}

void Persistence::NoteHash(const std::string& hash) {
  if (uint64_t value = 0; journal_.is_open() && absl::SimpleHexAtoi(hash, &value))
    journal_.NoteHash(cursor_, value);
}

bool Persistence::BeginCheckpoint(const CheckpointPolicy& policy) {
  if (!has_changed_ || is_under_way_) return false;
  const double seconds = SecondsSince(attempted_);
  const bool is_long =
      cursor_.bytes >= policy.journal_bytes && (checkpoint_failure_.ok() || seconds >= kRetrySeconds);
  if (!is_urgent_ && !is_long && seconds < policy.seconds) return false;
  is_urgent_ = false;
  is_under_way_ = true;
  return true;
}

CheckpointMark Persistence::DescribeCheckpoint(int64_t step, v1::SnapshotHeader& header) {
  *header.mutable_record() = record_;
  header.set_journal_entry(cursor_.highest);
  receipts_.Save(header);
  // Later steps must not be added to an entry that the checkpoint is said to hold.
  cursor_.generation = 0;
  bytes_under_way_ = std::exchange(cursor_.bytes, 0);
  has_changed_ = false;
  record_changes_ = 0;
  return {step, cursor_.highest, needs_record_copy_ ? record_.SerializeAsString() : ""};
}

void Persistence::EndCheckpoint(const absl::StatusOr<CheckpointMark>& mark) {
  const int64_t bytes = std::exchange(bytes_under_way_, 0);
  is_under_way_ = false;
  attempted_ = Clock::now();
  checkpoint_failure_ = mark.status();
  if (mark.ok()) {
    checkpoint_step_ = mark->step;
    if (record_changes_ == 0) needs_record_copy_ = false;
  } else {
    has_changed_ = true;
    cursor_.bytes += bytes;
  }
}

void Persistence::Describe(v1::Session& session) const {
  if (checkpoint_step_) session.set_checkpoint_step(*checkpoint_step_);
  if (recovered_step_) session.set_recovered_step(*recovered_step_);
  session.set_checkpoint_failure(std::string(checkpoint_failure_.message()));
  session.set_keep_seconds(record_.keep_seconds());
  session.set_recovery_warning(record_.recovery_warning());
}

}  // namespace orrery
