// The changes that lead from a session's checkpoint to the state that its callers were last shown.
#pragma once

#include <memory>

#include "server/session/journal/journal.h"
#include "server/session/receipts.h"
#include "server/session/simulation.h"

namespace orrery {

class Replay {
 public:
  // Picks the entries that go on from the checkpoint, and brings its `record` up to date, with a warning if
  // the replay cannot be exact. `is_outdated` says that a newer checkpoint was damaged.
  Replay(const journal::History::Entries& own, const journal::History& history,
         const v1::SnapshotHeader& checkpoint, bool is_outdated, const journal::Folder& folder,
         v1::SessionRecord& record);

  // Where the session's next entry goes.
  const journal::Cursor& cursor() const { return cursor_; }

  // The milestone of its last entry. It must not be done yet.
  const journal::Milestone& end() const { return entries_.back().header.milestone; }
  bool is_done() const { return next_ == entries_.size(); }

  // Makes the next change, or takes the next step.
  absl::Status Advance(Simulation& simulation, Receipts& receipts, Executor& executor);

  // Why the state that it has reached may not be the one that was shown, if that only came to light on the
  // way.
  const std::string& warning() const { return warning_; }

 private:
  absl::Status Apply(const journal::Entry& entry, Simulation& simulation, Receipts& receipts,
                     Executor& executor);

  const journal::Folder& folder_;
  journal::Cursor cursor_;
  std::vector<journal::Entry> entries_;
  size_t last_reset_ = 0;   // Entries before this one only count for their receipts.
  size_t last_hashed_ = 0;  // The last entry that has a hash, if any has.
  size_t next_ = 0;
  bool is_applied_ = false;  // Whether only the steps of the next entry are left.
  int64_t step_;             // The step before the next entry.
  std::string warning_;
};

}  // namespace orrery
