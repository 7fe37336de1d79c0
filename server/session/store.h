// The data directory: the two newest checkpoints of each session, each a snapshot file, a copy of its record
// if that has been changed, and the journal's folder.
//
// A checkpoint is written beside them, synced, and only then renamed. One thread does all syncing, renaming
// and removing, in the order in which it is asked to, so sessions do not wait for the disk.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/session/clock.h"
#include "server/session/mutex.h"
#include "server/session/trash.h"

namespace orrery {

class Store {
 public:
  using Done = std::function<void(const absl::Status&)>;
  enum class File { kNewest, kPrevious, kDraft, kDamaged, kRecord };

  // Makes the folder, and locks it for as long as the process lives or the store does.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder);

  // Finishes what it has been asked to do.
  ~Store();

  // Of the sessions that have a checkpoint. It removes the drafts that a crash has left.
  std::vector<std::string> Survey() const;

  std::string PathOf(const std::string& id, File file) const;
  std::string JournalPath() const { return folder_ + "/journal"; }

  // Makes the draft the newest, and the newest the previous. `done` is called once that would outlast a power
  // cut. After a failure the last whole checkpoint is still there. A `record` that is not empty replaces the
  // copy first.
  void Commit(const std::string& id, std::string record, Done done) {
    Enqueue({id, Job::kCommit, true, std::move(done), std::move(record)});
  }

  // Removes a session's files. If `done` does not wait for the sync, that follows within a moment.
  void Remove(const std::string& id, bool waits_for_sync, Done done) {
    Enqueue({id, Job::kRemove, waits_for_sync, std::move(done)});
  }

  // The same on this thread, for small files and with no wait for the sync. It gives nothing, and does
  // nothing, while the store has other jobs, which may be about the same session.
  std::optional<absl::Status> TryToRemoveNow(const std::string& id) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Job {
    std::string id;
    enum { kCommit, kRemove } kind;
    bool waits_for_sync;
    Done done;
    std::string record;
  };

  Store(std::string folder, int lock);
  void Enqueue(Job job) ABSL_LOCKS_EXCLUDED(mutex_);
  void Serve() ABSL_LOCKS_EXCLUDED(mutex_);
  void SyncSoon() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Do(const std::vector<Job>& jobs);
  absl::Status Rotate(const Job& job, bool is_synced);
  absl::Status Unlink(const std::string& id);

  const std::string folder_;
  const int lock_;
  Trash trash_{folder_};
  Mutex mutex_;
  Condition woken_;
  std::vector<Job> jobs_ ABSL_GUARDED_BY(mutex_);
  bool is_busy_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Clock::time_point> sync_due_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace orrery
