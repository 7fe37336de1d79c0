// The data directory: the two newest checkpoints of each session, each a snapshot file, and its record if
// that has been changed.
//
// A checkpoint is written beside them, synced, and only then renamed. One thread does all syncing, renaming
// and removing, in the order in which it is asked to, so sessions do not wait for the disk.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"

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

  // Makes the draft the newest, and the newest the previous. After a failure the last whole checkpoint is
  // still there.
  void Commit(const std::string& id, Done done) {
    Enqueue({[this, id] { return Rotate(id); }, std::move(done)});
  }
  void Remove(const std::string& id, Done done) {
    Enqueue({[this, id] { return Unlink(id); }, std::move(done)});
  }

  struct Job {
    std::function<absl::Status()> work;
    Done done;  // once the folder is synced
  };
  void Enqueue(Job job);

 private:
  Store(std::string folder, int lock);
  void Serve();
  absl::Status Rotate(const std::string& id) const;
  absl::Status Unlink(const std::string& id) const;

  const std::string folder_;
  const int lock_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::vector<Job> jobs_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace orrery
