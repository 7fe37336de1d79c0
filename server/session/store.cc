#include "server/session/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/files.h"
#include "common/text/quote.h"
#include "server/session/secrets.h"

namespace orrery {
namespace {

constexpr std::array<std::string_view, 5> kEndings = {".snapshot", ".previous", ".part", ".damaged",
                                                      ".record"};

// More drafts than this are synced at once, with their whole file system.
constexpr int kMostSingleSyncs = 16;

// Removals that nobody waits for share one sync of the folder, at most this much later.
constexpr std::chrono::milliseconds kSyncDelay{250};

absl::Status Unusable(const std::string& folder, const std::string& cause) {
  return absl::InvalidArgumentError(absl::StrCat("cannot use ", Printable(folder), ": ", cause));
}

std::string LastError() { return std::generic_category().message(errno); }

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return Unusable(folder, error.message());
  if (access(folder.c_str(), R_OK | W_OK | X_OK) != 0) return Unusable(folder, LastError());
  const int lock = open((folder + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock < 0) return Unusable(folder, LastError());
  // A server that has just been killed may take a moment to let go.
  for (int wait = 0; flock(lock, LOCK_EX | LOCK_NB) != 0; ++wait) {
    if (errno != EWOULDBLOCK || wait == 50) {
      const std::string cause = errno == EWOULDBLOCK ? "another server is using it" : LastError();
      close(lock);
      return Unusable(folder, cause);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return std::unique_ptr<Store>(new Store(folder, lock));
}

Store::Store(std::string folder, int lock)
    : folder_(std::move(folder)), lock_(lock), thread_(&Store::Serve, this) {}

Store::~Store() {
  {
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  woken_.NotifyAll();
  thread_.join();
  close(lock_);
}

std::string Store::PathOf(const std::string& id, File file) const {
  return (folder_ + "/" + id).append(kEndings[static_cast<size_t>(file)]);
}

std::vector<std::string> Store::Survey() const {
  std::set<std::string> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    const std::string id = entry->path().stem(), ending = entry->path().extension();
    if (!IsRandomSecret(id)) continue;
    if (ending == kEndings[0] || ending == kEndings[1]) ids.insert(id);
    if (ending == kEndings[2]) unlink(entry->path().c_str());
  }
  return {ids.begin(), ids.end()};
}

void Store::Enqueue(Job job) {
  const MutexLock lock(mutex_);
  jobs_.push_back(std::move(job));
  woken_.NotifyAll();
}

absl::Status Store::Rotate(const Job& job, bool is_synced) {
  const std::string& id = job.id;
  const std::string draft = PathOf(id, File::kDraft), newest = PathOf(id, File::kNewest);
  absl::Status status = is_synced ? absl::OkStatus() : Sync(draft);
  if (status.ok() && !job.record.empty()) status = ReplaceFile(PathOf(id, File::kRecord), job.record, 0600);
  if (status.ok() && access(newest.c_str(), F_OK) == 0) {
    const std::string previous = PathOf(id, File::kPrevious);
    trash_.Remove(previous);
    status = Rename(newest, previous);
  }
  if (status.ok()) status = Rename(draft, newest);
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

// The newest goes after the others, so that a crash cannot bring back an older state.
absl::Status Store::Unlink(const std::string& id) {
  for (const File file : {File::kDraft, File::kDamaged, File::kPrevious, File::kNewest, File::kRecord}) {
    if (!trash_.Remove(PathOf(id, file)) && errno != ENOENT) return Unusable(PathOf(id, file), LastError());
  }
  return absl::OkStatus();
}

// Returns whether the folder has been synced after the jobs.
bool Store::Do(const std::vector<Job>& jobs) {
  const bool are_synced =
      std::ranges::count(jobs, Job::kCommit, &Job::kind) > kMostSingleSyncs && syncfs(lock_) == 0;
  std::vector<absl::Status> results;
  for (const Job& job : jobs)
    results.push_back(job.kind == Job::kCommit ? Rotate(job, are_synced) : Unlink(job.id));
  const bool must_sync = std::ranges::any_of(jobs, &Job::waits_for_sync);
  const absl::Status synced = must_sync ? Sync(folder_) : absl::OkStatus();
  for (size_t i = 0; i < jobs.size(); ++i) jobs[i].done(results[i].ok() ? synced : results[i]);
  return must_sync;
}

std::optional<absl::Status> Store::TryToRemoveNow(const std::string& id) {
  {
    const MutexLock lock(mutex_);
    if (is_busy_ || !jobs_.empty()) return std::nullopt;
  }
  absl::Status status = Unlink(id);
  const MutexLock lock(mutex_);
  SyncSoon();
  return status;
}

void Store::SyncSoon() {
  if (sync_due_) return;
  sync_due_ = Clock::now() + kSyncDelay;
  woken_.NotifyAll();
}

void Store::Serve() {
  const MutexLock lock(mutex_);
  while (!closing_ || !jobs_.empty() || sync_due_) {
    if (sync_due_ && (closing_ || Clock::now() >= *sync_due_)) {
      sync_due_.reset();
      const MutexUnlock unlock(mutex_);
      Sync(folder_).IgnoreError();
    } else if (!jobs_.empty()) {
      std::vector<Job> jobs = std::exchange(jobs_, {});
      bool is_synced = false;
      is_busy_ = true;
      {
        const MutexUnlock unlock(mutex_);
        is_synced = Do(jobs);
        jobs.clear();
      }
      is_busy_ = false;
      if (!is_synced) SyncSoon();
    } else if (sync_due_) {
      woken_.WaitUntil(mutex_, *sync_due_);
    } else {
      woken_.Wait(mutex_);
    }
  }
}

}  // namespace orrery
