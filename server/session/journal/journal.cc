#include "server/session/journal/journal.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <utility>

#include "common/files.h"
#include "server/physics/math/simd_target.h"
#include "server/session/clock.h"
#include "server/session/errors.h"
#include "server/telemetry/log.h"

namespace orrery::journal {
namespace {

// With the time that a sync takes, this leaves less than a second to a power cut.
constexpr std::chrono::milliseconds kSyncInterval{250};

// A segment is the unit in which the disk gets its room back.
constexpr int64_t kSegmentBytes = 16 << 20;

// A buffer of this size is written even though no reply waits for it.
constexpr int64_t kFullBufferBytes = 1 << 20;

absl::Status Refusal(const absl::Status& cause) { return NotKept("it was not made", cause); }

absl::Status Doubt(const absl::Status& cause) {
  return cause.ok() ? cause
                    : NotKept("nothing is shown until it can, and the call may have taken effect", cause);
}

}  // namespace

std::string PresentOrigin() {
  return absl::StrCat("Orrery " ORRERY_VERSION " with --simd ", CurrentSimdTarget());
}

Journal::Slot::Slot(Slot&& other) noexcept
    : journal_(std::exchange(other.journal_, nullptr)),
      kind_(other.kind_),
      body_(other.body_),
      attachment_(std::move(other.attachment_)),
      room_(other.room_) {}

Journal::Slot::~Slot() {
  if (journal_ == nullptr) return;
  journal_->reserved_ -= room_;
  if (!attachment_.empty()) unlink(journal_->folder_.PathOf(attachment_).c_str());
}

Journal::~Journal() {
  if (!is_open_) return;
  {
    const MutexLock lock(mutex_);
    is_closing_ = true;
  }
  woken_.NotifyAll();
  syncer_.join();
  const MutexLock lock(file_mutex_);
  SealSegment();
}

absl::StatusOr<History> Journal::Open(const std::string& path, const std::vector<std::string>& session_ids,
                                      bool syncs_replies) {
  absl::StatusOr<History> history = folder_.Open(path, session_ids);
  if (!history.ok()) return history;
  // What a killed server has left may not be on the disk yet, and is about to be shown again.
  {
    const MutexLock lock(file_mutex_);
    unsynced_paths_ = folder_.Paths();
  }
  appended_ = 1;
  written_ = 1;
  is_open_ = true;
  syncs_replies_ = syncs_replies;
  syncer_ = std::thread(&Journal::Serve, this);
  return history;
}

absl::StatusOr<Journal::Slot> Journal::Reserve(Kind kind, std::string_view body) {
  Slot slot;
  if (!is_open_) return slot;
  slot.journal_ = this;
  slot.kind_ = kind;
  slot.body_ = body;
  if (body.size() > kLongestInlineBody) {
    absl::StatusOr<std::string> name = folder_.Attach(body);
    if (!name.ok()) return Refusal(name.status());
    slot.attachment_ = *std::move(name);
  }
  // Each entry may come to be the only one in its block.
  const size_t stored = slot.attachment_.empty() ? body.size() : slot.attachment_.size();
  slot.room_ = kBlockHeaderBytes + static_cast<int64_t>(sizeof(EntryHeader) + stored);
  const int64_t reserved = reserved_.fetch_add(slot.room_) + slot.room_;
  if (reserved <= room_ && buffered_bytes_ < kFullBufferBytes && !is_failing_) return slot;

  const MutexLock lock(file_mutex_);
  absl::Status status = WriteBuffer();
  if (status.ok()) status = MakeRoom();
  if (!status.ok()) return Refusal(status);
  return slot;
}

void Journal::Append(Cursor& cursor, Slot slot, const Milestone& milestone) {
  if (slot.journal_ == nullptr) return;
  const MutexLock lock(mutex_);
  if (slot.kind_ == Kind::kSteps && cursor.generation == generation_) {
    std::memcpy(&buffer_[cursor.offset + offsetof(EntryHeader, milestone)], &milestone, sizeof(milestone));
    return;
  }
  const bool is_attached = !slot.attachment_.empty();
  const std::string_view body = is_attached ? slot.attachment_ : slot.body_;
  const EntryHeader header{.session = cursor.session,
                           .number = cursor.highest + 1,
                           .follows = cursor.last,
                           .milestone = milestone,
                           .body_bytes = static_cast<uint32_t>(body.size()),
                           .kind = slot.kind_,
                           .is_attached = is_attached};
  const size_t offset = buffer_.size(), end = offset + sizeof(header) + body.size();
  // The two appends must not be parted by a lack of memory.
  if (end > buffer_.capacity()) buffer_.reserve(2 * end);
  buffer_.append(reinterpret_cast<const char*>(&header), sizeof(header)).append(body);
  buffered_bytes_.store(std::ssize(buffer_), std::memory_order_relaxed);
  buffer_room_ += slot.room_;
  slot.journal_ = nullptr;
  ++appended_;

  cursor.last = header.number;
  cursor.highest = header.number;
  cursor.bytes += static_cast<int64_t>(sizeof(header) + slot.body_.size());
  cursor.generation = slot.kind_ == Kind::kRecord ? 0 : generation_;
  cursor.offset = offset;
}

void Journal::NoteDeletion(uint64_t session) {
  absl::StatusOr<Slot> slot = Reserve(Kind::kDeleted);
  Cursor cursor{.session = session, .highest = UINT64_MAX - 1};
  if (slot.ok()) Append(cursor, *std::move(slot), {});
}

void Journal::NoteHash(const Cursor& cursor, uint64_t hash) {
  const MutexLock lock(mutex_);
  if (cursor.generation != generation_) return;
  std::memcpy(&buffer_[cursor.offset + offsetof(EntryHeader, milestone) + offsetof(Milestone, hash)], &hash,
              sizeof(hash));
}

void Journal::WhenKept(Done done) {
  if (!syncs_replies_) return done(Doubt(Flush()));
  if (const uint64_t appended = appended_; synced_ >= appended && !is_failing_) return done(absl::OkStatus());
  const MutexLock lock(mutex_);
  waiting_.push_back(std::move(done));
  woken_.NotifyAll();
}

absl::Status Journal::Flush() {
  if (const uint64_t appended = appended_; written_ >= appended && !is_failing_) return absl::OkStatus();
  const MutexLock lock(file_mutex_);
  return WriteBuffer();
}

absl::Status Journal::WriteBuffer() {
  uint64_t appended = 0;
  {
    const MutexLock lock(mutex_);
    if (block_.empty()) {
      block_.swap(buffer_);
    } else {
      block_ += buffer_;
    }
    buffer_.clear();
    buffered_bytes_ = 0;
    block_room_ += std::exchange(buffer_room_, 0);
    ++generation_;
    appended = appended_;
  }
  absl::Status status = block_.empty() ? absl::OkStatus() : WriteBlock();
  if (status.ok()) {
    block_.clear();
    reserved_ -= std::exchange(block_room_, 0);
    written_ = appended;
  }
  status.Update(sync_failure_);
  const bool was_failing = is_failing_.exchange(!status.ok());
  if (!status.ok() && !was_failing)
    Log(LogLevel::kError, "journal_failed", {{"cause", std::string(status.message())}});
  return status;
}

absl::Status Journal::WriteBlock() {
  // If no new segment can be made, the full one still has the room that was promised.
  if (segment_ && segment_->size() >= kSegmentBytes) StartSegment().IgnoreError();
  if (!segment_ || !segment_->Append(block_).ok()) {
    absl::Status status = StartSegment();
    if (status.ok()) status = segment_->Append(block_);
    if (!status.ok()) return status;
  }
  room_ = segment_->room();
  folder_.Index(block_);
  if (unsynced_segments_.empty() || unsynced_segments_.back() != segment_)
    unsynced_segments_.push_back(segment_);
  return absl::OkStatus();
}

absl::Status Journal::MakeRoom() {
  // A segment that cannot grow may only have reached the largest size of a file.
  absl::Status status = segment_ && segment_->Allocate(reserved_).ok() ? absl::OkStatus() : StartSegment();
  if (status.ok()) room_ = segment_->room();
  const bool lacked_room = lacks_room_.exchange(!status.ok());
  if (!status.ok() && !lacked_room)
    Log(LogLevel::kError, "journal_full", {{"cause", std::string(status.message())}});
  return status;
}

absl::Status Journal::StartSegment() {
  absl::StatusOr<std::shared_ptr<SegmentWriter>> next = folder_.StartSegment(PresentOrigin(), reserved_);
  if (!next.ok()) return next.status();
  if (segment_) segment_->Seal();
  segment_ = *std::move(next);
  room_ = segment_->room();
  unsynced_paths_.insert(unsynced_paths_.end(),
                         {folder_.path(), std::filesystem::path(folder_.path()).parent_path()});
  return absl::OkStatus();
}

void Journal::SealSegment() {
  if (!segment_) return;
  room_ = 0;
  std::exchange(segment_, nullptr)->Seal();
  folder_.Seal();
}

absl::Status Journal::Sync() {
  const MutexLock syncing(sync_mutex_);
  absl::Status written = Flush();
  std::vector<std::shared_ptr<SegmentWriter>> segments;
  std::vector<std::string> paths;
  uint64_t count = 0;
  {
    const MutexLock lock(file_mutex_);
    segments.swap(unsynced_segments_);
    paths.swap(unsynced_paths_);
    count = written_;
  }
  absl::Status status;
  for (const auto& segment : segments) status.Update(segment->Sync());
  for (const std::string& path : paths) {
    // A segment may have been trimmed already. Any other path that fails is tried again the next time.
    const absl::Status own = orrery::Sync(path);
    if (own.ok() || access(path.c_str(), F_OK) != 0) continue;
    written.Update(own);
    const MutexLock lock(file_mutex_);
    unsynced_paths_.push_back(path);
  }
  if (status.ok()) {
    if (written.ok()) synced_ = count;
    return written;
  }
  // The system may have dropped what it could not write, and would report a second sync as a success.
  Log(LogLevel::kError, "journal_failed", {{"cause", std::string(status.message())}});
  const MutexLock lock(file_mutex_);
  sync_failure_ = status;
  is_failing_ = true;
  SealSegment();
  folder_.Distrust();
  return status;
}

void Journal::Serve() {
  for (bool is_last = false; !is_last;) {
    std::vector<Done> waiting;
    {
      const MutexLock lock(mutex_);
      if (!is_closing_ && waiting_.empty()) woken_.WaitUntil(mutex_, Clock::now() + kSyncInterval);
      waiting.swap(waiting_);
      is_last = is_closing_;
    }
    const absl::Status status = Doubt(Sync());
    for (const Done& done : waiting) done(status);
  }
}

void Journal::Trim() {
  {
    const MutexLock lock(file_mutex_);
    lacks_room_ = false;
    block_ = folder_.Needed(block_);
    if (reserved_ == 0 && folder_.IsOpenSegmentSpent()) SealSegment();
  }
  folder_.Trim();
  const MutexLock lock(file_mutex_);
  if (!sync_failure_.ok() && folder_.SessionsAtRisk().empty()) sync_failure_ = absl::OkStatus();
}

std::vector<uint64_t> Journal::SessionsAtRisk() {
  std::vector<uint64_t> sessions = folder_.SessionsAtRisk();
  const MutexLock lock(file_mutex_);
  ForEachEntry(folder_.Needed(block_), [&](const EntryHeader& header, auto /*body*/, auto /*whole*/) {
    sessions.push_back(header.session);
  });
  return sessions;
}

}  // namespace orrery::journal
