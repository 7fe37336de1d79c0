#include "server/session/journal/folder.h"

#include <unistd.h>
#include <xxhash.h>

#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/files.h"
#include "common/text/quote.h"
#include "server/session/secrets.h"
#include "server/telemetry/log.h"

namespace orrery::journal {
namespace {

constexpr const char* kSegmentEnding = ".segment";
constexpr const char* kAttachmentEnding = ".attachment";
constexpr const char* kDraftEnding = ".part";

// An attachment's name starts with this.
std::string ChecksumOf(std::string_view body) {
  return absl::StrFormat("%016x-", XXH3_64bits(body.data(), body.size()));
}

}  // namespace

uint64_t KeyOf(const std::string& session_id) { return XXH3_64bits(session_id.data(), session_id.size()); }

std::string Folder::PathOf(uint64_t serial) const {
  return PathOf(absl::StrFormat("%012d%s", serial, kSegmentEnding));
}

absl::StatusOr<History> Folder::Open(const std::string& path, const std::vector<std::string>& session_ids) {
  path_ = path;
  std::set<uint64_t> serials;
  std::vector<std::filesystem::path> others;
  std::error_code error;
  // On a full disk the folder is made later, with its first segment.
  std::filesystem::create_directory(path, error);
  if (std::filesystem::exists(path, error)) {
    for (std::filesystem::directory_iterator file(path, error), end; file != end; file.increment(error)) {
      const std::filesystem::path ending = file->path().extension();
      if (uint64_t serial = 0;
          ending == kSegmentEnding && absl::SimpleAtoi(file->path().stem().string(), &serial))
        serials.insert(serial);
      if (ending == kAttachmentEnding || ending == kDraftEnding) others.push_back(file->path());
    }
  }
  if (error)
    return absl::InvalidArgumentError(absl::StrCat("cannot use ", Printable(path), ": ", error.message()));

  const MutexLock lock(mutex_);
  for (const std::string& id : session_ids) covered_[KeyOf(id)] = 0;
  History history;
  for (const uint64_t serial : serials) {
    if (absl::Status status = Read(serial, history); !status.ok()) return status;
    last_serial_ = serial;
    last_inherited_serial_ = serial;
  }
  for (const std::filesystem::path& file : others) {
    if (!attachments_.contains(file.filename())) unlink(file.c_str());
  }
  return history;
}

std::vector<std::string> Folder::Paths() const {
  std::vector<std::string> paths = {path_};
  const MutexLock lock(mutex_);
  for (const auto& [serial, segment] : segments_) paths.push_back(PathOf(serial));
  return paths;
}

absl::Status Folder::Read(uint64_t serial, History& history) {
  const absl::StatusOr<std::string> bytes = ReadFile(PathOf(serial));
  if (!bytes.ok()) return bytes.status();
  const absl::StatusOr<SegmentContents> contents = ParseSegment(*bytes);
  if (!contents.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(
        Printable(PathOf(serial)), " is newer than this program: ", contents.status().message()));
  }
  if (contents->damaged_at) Log(LogLevel::kError, "journal_damaged", {{"file", PathOf(serial)}});

  const auto index = static_cast<uint32_t>(history.origins.size());
  history.origins.push_back(contents->origin);
  const int damages_before = history.damages;
  history.damages += contents->damaged_at ? 1 : 0;
  Segment& segment = segments_[serial];
  segment.is_damaged = contents->damaged_at.has_value();
  for (size_t block = 0; block < contents->blocks.size(); ++block) {
    Note(segment, contents->blocks[block]);
    ForEachEntry(
        contents->blocks[block], [&](const EntryHeader& header, std::string_view body, auto /*whole*/) {
          History::Entries& own = history.sessions[header.session];
          own.entries.push_back({header, std::string(body), index});
          own.damages_before = block >= contents->damaged_at.value_or(0) ? history.damages : damages_before;
        });
  }
  return absl::OkStatus();
}

void Folder::Note(Segment& segment, std::string_view entries) {
  segment.bytes += std::ssize(entries);
  // clang cannot tell that the lambda runs under the mutex.
  ForEachEntry(entries, [&](const EntryHeader& header, std::string_view body,
                            std::string_view whole) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    Use& use = segment.uses[header.session];
    use.last_number = std::max(use.last_number, header.number);
    use.bytes += std::ssize(whole);
    if (header.is_attached != 0)
      attachments_[std::filesystem::path(body).filename()] = {header.session, header.number};
  });
}

absl::StatusOr<std::shared_ptr<SegmentWriter>> Folder::StartSegment(const std::string& origin, int64_t room) {
  std::error_code ignored;
  std::filesystem::create_directory(path_, ignored);
  const MutexLock lock(mutex_);
  auto writer = SegmentWriter::Create(PathOf(last_serial_ + 1), origin, room);
  if (!writer.ok()) return writer;
  segments_.try_emplace(++last_serial_);
  is_last_open_ = true;
  return writer;
}

void Folder::Seal() {
  const MutexLock lock(mutex_);
  is_last_open_ = false;
}

void Folder::Index(std::string_view entries) {
  const MutexLock lock(mutex_);
  Note(segments_[last_serial_], entries);
}

absl::StatusOr<std::string> Folder::Attach(std::string_view body) const {
  std::string name = absl::StrCat(ChecksumOf(body), RandomSecret(), kAttachmentEnding);
  Draft draft(PathOf(name) + kDraftEnding, 0600);
  absl::Status status = draft.Write(body);
  // It must be on the disk before an entry that names it can be.
  if (status.ok()) status = draft.Replace(PathOf(name));
  if (!status.ok()) return status;
  return name;
}

absl::StatusOr<std::string> Folder::ReadAttachment(std::string_view name) const {
  absl::StatusOr<std::string> body = ReadFile(PathOf(std::filesystem::path(name).filename().string()));
  if (body.ok() && !name.starts_with(ChecksumOf(*body)))
    return absl::DataLossError("a file of the journal is damaged");
  return body;
}

void Folder::Cover(uint64_t session, uint64_t number) {
  const MutexLock lock(mutex_);
  covered_[session] = number;
}

void Folder::Forget(uint64_t session) {
  const MutexLock lock(mutex_);
  covered_.erase(session);
}

bool Folder::IsNeeded(uint64_t session, uint64_t number) const {
  const auto found = covered_.find(session);
  return found != covered_.end() && number > found->second;
}

int64_t Folder::NeededBytes(const Segment& segment) const {
  int64_t bytes = 0;
  for (const auto& [session, use] : segment.uses) bytes += IsNeeded(session, use.last_number) ? use.bytes : 0;
  return bytes;
}

std::string Folder::Needed(std::string_view entries) const {
  std::string needed;
  ForEachEntry(entries, [&](const EntryHeader& header, auto /*body*/, std::string_view whole) {
    const MutexLock lock(mutex_);
    if (IsNeeded(header.session, header.number)) needed += whole;
  });
  return needed;
}

bool Folder::IsOpenSegmentSpent() const {
  const MutexLock lock(mutex_);
  return is_last_open_ && NeededBytes(segments_.at(last_serial_)) == 0;
}

void Folder::Distrust() {
  const MutexLock lock(mutex_);
  for (auto& [serial, segment] : segments_) segment.is_trusted &= serial <= last_inherited_serial_;
}

std::vector<uint64_t> Folder::SessionsAtRisk() const {
  std::vector<uint64_t> sessions;
  const MutexLock lock(mutex_);
  for (const auto& [serial, segment] : segments_) {
    if (segment.is_trusted) continue;
    for (const auto& [session, use] : segment.uses) {
      if (IsNeeded(session, use.last_number)) sessions.push_back(session);
    }
  }
  return sessions;
}

void Folder::Trim() {
  std::vector<std::string> spent;
  std::vector<uint64_t> sparse;
  {
    const MutexLock lock(mutex_);
    for (auto next = segments_.begin(); next != segments_.end();) {
      const auto place = next++;
      auto& [serial, segment] = *place;
      if (is_last_open_ && serial == last_serial_) continue;
      const int64_t needed = NeededBytes(segment);
      // While a round of checkpoints is under way, the rest of the segment will soon be spent too.
      const bool is_settled = std::exchange(segment.needed_at_last_trim, needed) == needed;
      if (needed == 0) {
        spent.push_back(PathOf(serial));
        segments_.erase(place);
      } else if (!segment.is_trusted || segment.is_damaged || (is_settled && needed < segment.bytes / 2)) {
        sparse.push_back(serial);
      }
    }
    for (auto next = attachments_.begin(); next != attachments_.end();) {
      const auto place = next++;
      if (IsNeeded(place->second.session, place->second.number)) continue;
      spent.push_back(PathOf(place->first));
      attachments_.erase(place);
    }
  }
  for (const std::string& path : spent) unlink(path.c_str());
  for (const uint64_t serial : sparse) {
    if (const absl::Status status = Compact(serial); !status.ok())
      Log(LogLevel::kDebug, "journal_not_compacted", {{"cause", std::string(status.message())}});
  }
}

absl::Status Folder::Compact(uint64_t serial) {
  const std::string path = PathOf(serial), draft = path + kDraftEnding;
  const absl::StatusOr<std::string> bytes = ReadFile(path);
  if (!bytes.ok()) return bytes.status();
  const absl::StatusOr<SegmentContents> contents = ParseSegment(*bytes);
  if (!contents.ok()) return contents.status();
  std::string needed;
  int64_t found = 0;
  for (const std::string_view block : contents->blocks) {
    needed += Needed(block);
    found += std::ssize(block);
  }
  {
    // The new file would hide a loss from the next start.
    const MutexLock lock(mutex_);
    if (found != segments_.at(serial).bytes) return absl::DataLossError("the segment has lost entries");
  }

  const auto writer = SegmentWriter::Create(draft, contents->origin, 0);
  if (!writer.ok()) return writer.status();
  absl::Status status = (*writer)->Append(needed);
  (*writer)->Seal();
  if (status.ok()) status = (*writer)->Sync();
  if (status.ok()) status = Rename(draft, path);
  if (status.ok()) status = Sync(path_);
  if (!status.ok()) {
    unlink(draft.c_str());
    return status;
  }
  const MutexLock lock(mutex_);
  segments_[serial] = {};
  Note(segments_[serial], needed);
  return status;
}

int64_t Folder::bytes() const {
  const MutexLock lock(mutex_);
  int64_t bytes = 0;
  for (const auto& [serial, segment] : segments_) bytes += segment.bytes;
  return bytes;
}

}  // namespace orrery::journal
