// The files of the journal. docs/snapshots.md has their format.
//
// A segment is a header and then blocks, each of which was one write and has one checksum. A block holds the
// entries of any number of sessions.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace orrery::journal {

enum class Kind : uint16_t {
  kSteps,    // It has no body.
  kRequest,  // The body is a StepRequest, whose commands come before the steps.
  kReset,    // The body is the snapshot that the session was reset to, or is empty for step 0.
  kRecord,   // The body is the session's new SessionRecord. It has no milestone.
  kDeleted,  // The session has been deleted, but its files may still be there. It has the highest number.
};

// Where a session is after a change.
struct Milestone {
  int64_t step = 0;
  double compute_seconds = 0;
  uint64_t hash = 0;  // It is 0 unless a frame was made there.
  uint32_t layout_version = 0;
  uint32_t unused = 0;
};

// An entry says: make the change in the body, and then step to the milestone.
struct EntryHeader {
  uint64_t session = 0;  // A hash of its id.
  uint64_t number = 0;   // It grows with each entry of the session.
  uint64_t follows = 0;  // The number of the entry whose state this one goes on from.
  Milestone milestone;
  uint32_t body_bytes = 0;
  Kind kind = Kind::kSteps;
  uint16_t is_attached = 0;  // If it is 1, the body names the attachment that holds the real one.
};
static_assert(sizeof(EntryHeader) == 64);

// The entries of a block, in order. `whole` is the entry with its header.
using EntryVisitor =
    absl::FunctionRef<void(const EntryHeader& header, std::string_view body, std::string_view whole)>;
void ForEachEntry(std::string_view entries, EntryVisitor visit);

inline constexpr int64_t kBlockHeaderBytes = 16;

struct SegmentContents {
  std::string origin;                    // The release and the SIMD target that took its steps.
  std::vector<std::string_view> blocks;  // The entries of each whole block.

  // A torn last block is no damage. Otherwise this is the number of whole blocks before the last bad one.
  std::optional<size_t> damaged_at;
};

// FAILED_PRECONDITION if it is of a later format. The result points into `bytes`.
absl::StatusOr<SegmentContents> ParseSegment(std::string_view bytes);

// A segment that is being written. An error is RESOURCE_EXHAUSTED if the disk is full.
class SegmentWriter {
 public:
  // The new file has room for blocks of `room` bytes. After a failure there is no file.
  static absl::StatusOr<std::shared_ptr<SegmentWriter>> Create(const std::string& path,
                                                               const std::string& origin, int64_t room);
  ~SegmentWriter();
  SegmentWriter(const SegmentWriter&) = delete;
  SegmentWriter& operator=(const SegmentWriter&) = delete;

  // Has the file system set aside room for at least so many more bytes, so that writing them cannot fail for
  // lack of space.
  absl::Status Allocate(int64_t room);

  // Writes one block.
  absl::Status Append(std::string_view entries);

  // Ends the file with an empty block, so that damage to the one before cannot pass for a torn write, and
  // gives back the room that was not used.
  void Seal();

  // Any thread may call this while another appends.
  absl::Status Sync() const;

  int64_t size() const { return size_; }
  int64_t room() const { return allocated_ - size_; }

 private:
  SegmentWriter(int descriptor, uint64_t salt) : descriptor_(descriptor), salt_(salt) {}

  absl::Status Write(std::string_view header, std::string_view body);

  const int descriptor_;
  const uint64_t salt_;
  int64_t size_ = 0, allocated_ = 0;
};

}  // namespace orrery::journal
