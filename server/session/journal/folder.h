// The journal's folder: which files it has, what is in them, and what of that no checkpoint holds yet.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/session/journal/segment.h"
#include "server/session/mutex.h"

namespace orrery::journal {

// What stands for a session in the entries' headers.
uint64_t KeyOf(const std::string& session_id);

// An entry that has been read back.
struct Entry {
  EntryHeader header;
  std::string body;
  uint32_t segment = 0;  // It indexes History::origins.
};

// Everything that the folder held when it was opened.
struct History {
  struct Entries {
    std::vector<Entry> entries;  // They are in the order in which they were written.
    int damages_before = 0;      // The damaged places that come before the last of them.
  };

  absl::flat_hash_map<uint64_t, Entries> sessions;
  std::vector<std::string> origins;
  int damages = 0;
};

// Any thread may call it, but only one at a time may call Trim.
class Folder {
 public:
  // Makes the folder if it is missing. It keeps all entries of these sessions, until it is told of
  // checkpoints.
  absl::StatusOr<History> Open(const std::string& path, const std::vector<std::string>& session_ids);

  const std::string& path() const { return path_; }

  // The folder and its segments.
  std::vector<std::string> Paths() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Starts the next segment, which is the open one until Seal or the next call.
  absl::StatusOr<std::shared_ptr<SegmentWriter>> StartSegment(const std::string& origin, int64_t room)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void Seal() ABSL_LOCKS_EXCLUDED(mutex_);

  // Notes entries that have been written to the open segment.
  void Index(std::string_view entries) ABSL_LOCKS_EXCLUDED(mutex_);

  // A body that is too large for a block gets a file of its own. This writes and syncs one, and returns its
  // name.
  absl::StatusOr<std::string> Attach(std::string_view body) const;
  absl::StatusOr<std::string> ReadAttachment(std::string_view name) const;
  std::string PathOf(std::string_view name) const { return (path_ + "/").append(name); }

  // The session's entries up to this number are in a checkpoint, and later ones are needed.
  void Cover(uint64_t session, uint64_t number) ABSL_LOCKS_EXCLUDED(mutex_);

  // None of the session's entries is needed any more.
  void Forget(uint64_t session) ABSL_LOCKS_EXCLUDED(mutex_);

  // Those of the entries that are needed.
  std::string Needed(std::string_view entries) const ABSL_LOCKS_EXCLUDED(mutex_);
  bool IsOpenSegmentSpent() const ABSL_LOCKS_EXCLUDED(mutex_);

  // After a sync has failed, nothing that this process has written can be trusted to last. The sessions that
  // need some of it are at risk, until their next checkpoints or until Trim has written it anew.
  void Distrust() ABSL_LOCKS_EXCLUDED(mutex_);
  std::vector<uint64_t> SessionsAtRisk() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Removes the sealed segments and the attachments that are not needed. A segment that is mostly spent,
  // distrusted or damaged is written anew, with just what is needed.
  void Trim() ABSL_LOCKS_EXCLUDED(mutex_);

  int64_t bytes() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // What one session has in one segment.
  struct Use {
    uint64_t last_number = 0;
    int64_t bytes = 0;
  };

  struct Segment {
    absl::flat_hash_map<uint64_t, Use> uses;
    int64_t bytes = 0;
    int64_t needed_at_last_trim = -1;
    bool is_trusted = true, is_damaged = false;
  };

  struct Attachment {
    uint64_t session, number;
  };

  std::string PathOf(uint64_t serial) const;
  absl::Status Read(uint64_t serial, History& history) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Note(Segment& segment, std::string_view entries) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsNeeded(uint64_t session, uint64_t number) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t NeededBytes(const Segment& segment) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Compact(uint64_t serial) ABSL_LOCKS_EXCLUDED(mutex_);

  std::string path_;
  mutable Mutex mutex_;
  std::map<uint64_t, Segment> segments_ ABSL_GUARDED_BY(mutex_);  // The key is the file's serial number.
  uint64_t last_serial_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t last_inherited_serial_ ABSL_GUARDED_BY(mutex_) =
      0;  // An earlier process has written up to this one.
  bool is_last_open_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<std::string, Attachment> attachments_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, uint64_t> covered_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace orrery::journal
