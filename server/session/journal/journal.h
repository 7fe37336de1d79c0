// The write-ahead log that all sessions share.
//
// Steps are repeatable, so a session is its newest checkpoint plus the changes since. Each change goes
// through three stages:
//
//   1. Reserve sets room on the disk aside. If there is none, the change is refused before it is made.
//   2. Append puts its entry in a buffer, once it has been made. Steps in a row share one entry.
//   3. WhenKept writes the buffer, before any reply or frame goes out. That is one write for a whole batch.
//
// What is written survives the process. A thread syncs it four times a second, or else for each reply.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "server/session/journal/folder.h"

namespace orrery::journal {

// The release and the SIMD target of this server. Steps are only repeatable within one origin.
std::string PresentOrigin();

// One session's place in the journal. Only one thread at a time may use it.
struct Cursor {
  uint64_t session = 0;
  uint64_t last = 0;     // The number of the entry that its state goes on from.
  uint64_t highest = 0;  // It is above `last` if entries were found that could not be replayed.
  int64_t bytes = 0;     // Of its entries since its last checkpoint began.

  // Its last entry can take more steps while it is at this offset in this generation of the buffer.
  uint64_t generation = 0;
  size_t offset = 0;
};

// Any thread may call it.
class Journal {
 public:
  // Room for one entry. It is given back unless it is appended.
  class Slot {
   public:
    Slot() = default;
    Slot(Slot&& other) noexcept;
    ~Slot();

   private:
    friend class Journal;

    Journal* journal_ = nullptr;
    Kind kind_ = Kind::kSteps;
    std::string_view body_;
    std::string attachment_;
    int64_t room_ = 0;
  };

  using Done = std::function<void(const absl::Status&)>;

  // A longer body is written to a file of its own, and synced, while its room is being reserved.
  static constexpr size_t kLongestInlineBody = 1 << 20;

  ~Journal();

  // Until it is opened it keeps nothing, and refuses nothing. This must come before any other call.
  absl::StatusOr<History> Open(const std::string& path, const std::vector<std::string>& session_ids,
                               bool syncs_replies);
  bool is_open() const { return is_open_; }

  // The body must outlive the slot.
  absl::StatusOr<Slot> Reserve(Kind kind, std::string_view body = {}) ABSL_LOCKS_EXCLUDED(file_mutex_);
  void Append(Cursor& cursor, Slot slot, const Milestone& milestone) ABSL_LOCKS_EXCLUDED(mutex_);

  // Appends an entry of the kind kDeleted, if there is room. A deletion must work on a full disk too.
  void NoteDeletion(uint64_t session);

  // Adds the hash of the state to the cursor's last entry, if that is still in the buffer.
  void NoteHash(const Cursor& cursor, uint64_t hash) ABSL_LOCKS_EXCLUDED(mutex_);

  // Calls `done` once all entries so far are written, and synced if replies wait for that.
  void WhenKept(Done done) ABSL_LOCKS_EXCLUDED(mutex_);

  // Writes and syncs all entries so far.
  absl::Status Sync() ABSL_LOCKS_EXCLUDED(sync_mutex_);

  // Frees what checkpoints have made needless. Only one thread at a time may call it.
  void Trim() ABSL_LOCKS_EXCLUDED(file_mutex_);

  // Whether it has lacked room since the last Trim, or has met an error. Checkpoints can then relieve it.
  bool is_in_trouble() const { return is_failing_ || lacks_room_; }

  // The sessions with entries that it could not write or sync, and that no checkpoint holds.
  std::vector<uint64_t> SessionsAtRisk() ABSL_LOCKS_EXCLUDED(file_mutex_);

  Folder& folder() { return folder_; }
  const Folder& folder() const { return folder_; }

 private:
  absl::Status Flush() ABSL_LOCKS_EXCLUDED(file_mutex_);
  absl::Status WriteBuffer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(file_mutex_);
  absl::Status WriteBlock() ABSL_EXCLUSIVE_LOCKS_REQUIRED(file_mutex_);
  absl::Status MakeRoom() ABSL_EXCLUSIVE_LOCKS_REQUIRED(file_mutex_);
  absl::Status StartSegment() ABSL_EXCLUSIVE_LOCKS_REQUIRED(file_mutex_);
  void SealSegment() ABSL_EXCLUSIVE_LOCKS_REQUIRED(file_mutex_);
  void Serve() ABSL_LOCKS_EXCLUDED(mutex_);

  Folder folder_;
  bool is_open_ = false, syncs_replies_ = false;

  // These count appends: those that were made, those that are written, and those that are synced.
  std::atomic<uint64_t> appended_ = 0, written_ = 0, synced_ = 0;

  // The room that the open segment has left, and how much of it is promised to entries not yet written.
  std::atomic<int64_t> room_ = 0, reserved_ = 0;
  std::atomic<int64_t> buffered_bytes_ = 0;
  std::atomic<bool> is_failing_ = false, lacks_room_ = false;

  // The mutexes are taken in this order. No call to the system is made under the last.
  Mutex sync_mutex_;

  Mutex file_mutex_;
  std::shared_ptr<SegmentWriter> segment_ ABSL_GUARDED_BY(file_mutex_);
  std::string block_ ABSL_GUARDED_BY(file_mutex_);  // It is only left over after a write has failed.
  int64_t block_room_ ABSL_GUARDED_BY(file_mutex_) = 0;
  std::vector<std::shared_ptr<SegmentWriter>> unsynced_segments_ ABSL_GUARDED_BY(file_mutex_);
  std::vector<std::string> unsynced_paths_ ABSL_GUARDED_BY(file_mutex_);
  absl::Status sync_failure_ ABSL_GUARDED_BY(file_mutex_);

  Mutex mutex_;
  std::string buffer_ ABSL_GUARDED_BY(mutex_);
  int64_t buffer_room_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t generation_ ABSL_GUARDED_BY(mutex_) = 1;
  std::vector<Done> waiting_ ABSL_GUARDED_BY(mutex_);
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  Condition woken_;
  std::thread syncer_;
};

}  // namespace orrery::journal
