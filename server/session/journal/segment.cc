#include "server/session/journal/segment.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace orrery::journal {
namespace {

constexpr std::array<char, 8> kMagic = {'\x89', 'O', 'R', 'R', 'J', 'N', 'L', '\n'};
constexpr std::string_view kBlockMark = "\xb1OCK";
constexpr uint32_t kVersion = 1;

// Room is set aside in steps of this size, if the disk has that much.
constexpr int64_t kAllocationBytes = 1 << 20;

struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  std::array<char, 52> origin{};  // It is padded with zeros.

  // It seeds the blocks' checksums, so that no bytes that a caller has sent can pass for a block.
  uint64_t salt = 0;
  uint64_t checksum = 0;

  uint64_t OwnChecksum() const { return XXH3_64bits(this, offsetof(FileHeader, checksum)); }
};

struct BlockHeader {
  std::array<char, 4> mark{};
  uint32_t bytes = 0;
  uint64_t checksum = 0;
};
static_assert(sizeof(FileHeader) == 80 && sizeof(BlockHeader) == kBlockHeaderBytes);

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Returns false if there are too few bytes.
template <typename T>
bool Peek(std::string_view bytes, T& value) {
  if (bytes.size() < sizeof(value)) return false;
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(value));
  return true;
}

uint64_t ChecksumOf(std::string_view entries, uint64_t salt) {
  return XXH3_64bits_withSeed(entries.data(), entries.size(), salt);
}

absl::Status DiskError(int error = errno) {
  const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  return {is_full ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot write the journal: ", std::generic_category().message(error))};
}

}  // namespace

void ForEachEntry(std::string_view entries, EntryVisitor visit) {
  for (EntryHeader header; Peek(entries, header) && header.body_bytes <= entries.size() - sizeof(header);) {
    const std::string_view whole = entries.substr(0, sizeof(header) + header.body_bytes);
    visit(header, whole.substr(sizeof(header)), whole);
    entries.remove_prefix(whole.size());
  }
}

absl::StatusOr<SegmentContents> ParseSegment(std::string_view bytes) {
  SegmentContents contents;
  FileHeader file;
  if (!Peek(bytes, file)) return contents;
  if (file.checksum != file.OwnChecksum()) {
    // A crash while the file was being made leaves nothing after the header.
    if (bytes.find_first_not_of('\0', sizeof(file)) != std::string_view::npos) contents.damaged_at = 0;
    return contents;
  }
  if (file.version > kVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "it has format version ", file.version, ", and Orrery " ORRERY_VERSION " reads up to ", kVersion));
  }
  contents.origin.assign(file.origin.begin(), std::ranges::find(file.origin, '\0'));

  size_t expected = sizeof(file);
  for (size_t at = bytes.find(kBlockMark, expected); at != std::string_view::npos;) {
    BlockHeader block;
    if (!Peek(bytes.substr(at), block)) break;
    const std::string_view entries = bytes.substr(at + sizeof(block), block.bytes);
    const bool is_whole = entries.size() == block.bytes && ChecksumOf(entries, file.salt) == block.checksum;
    if (is_whole) {
      if (at != expected) contents.damaged_at = contents.blocks.size();
      contents.blocks.push_back(entries);
      expected = at + sizeof(block) + entries.size();
    }
    at = bytes.find(kBlockMark, is_whole ? expected : at + 1);
  }
  return contents;
}

absl::StatusOr<std::shared_ptr<SegmentWriter>> SegmentWriter::Create(const std::string& path,
                                                                     const std::string& origin,
                                                                     int64_t room) {
  FileHeader header;
  origin.copy(header.origin.data(), header.origin.size());
  std::random_device random;
  header.salt = std::uniform_int_distribution<uint64_t>()(random);
  header.checksum = header.OwnChecksum();

  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (descriptor < 0) return DiskError();
  std::shared_ptr<SegmentWriter> writer(new SegmentWriter(descriptor, header.salt));
  absl::Status status = writer->Write(BytesOf(header), {});
  if (status.ok()) status = writer->Allocate(room);
  if (status.ok()) return writer;
  unlink(path.c_str());
  return status;
}

SegmentWriter::~SegmentWriter() { close(descriptor_); }

absl::Status SegmentWriter::Allocate(int64_t room) {
  if (room <= this->room()) return absl::OkStatus();
  int error = 0;
  for (const int64_t end : {size_ + room + kAllocationBytes, size_ + room}) {
    do {
      error = posix_fallocate(descriptor_, allocated_, end - allocated_);
    } while (error == EINTR);
    if (error == 0) {
      allocated_ = end;
      return absl::OkStatus();
    }
    // An attempt that fails may keep the last free blocks of the disk, which checkpoints need.
    if (ftruncate(descriptor_, allocated_) != 0) break;
  }
  return DiskError(error);
}

absl::Status SegmentWriter::Append(std::string_view entries) {
  BlockHeader header{.bytes = static_cast<uint32_t>(entries.size()), .checksum = ChecksumOf(entries, salt_)};
  kBlockMark.copy(header.mark.data(), header.mark.size());
  return Write(BytesOf(header), entries);
}

// After a failure the size stays, so the next write covers what this one has left.
absl::Status SegmentWriter::Write(std::string_view header, std::string_view body) {
  int64_t end = size_;
  while (!header.empty() || !body.empty()) {
    const std::array<iovec, 2> parts = {
        {{const_cast<char*>(header.data()), header.size()}, {const_cast<char*>(body.data()), body.size()}}};
    const ssize_t count = pwritev(descriptor_, parts.data(), parts.size(), end);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return DiskError();
    const size_t of_header = std::min<size_t>(count, header.size());
    header.remove_prefix(of_header);
    body.remove_prefix(count - of_header);
    end += count;
  }
  size_ = end;
  allocated_ = std::max(allocated_, size_);
  return absl::OkStatus();
}

void SegmentWriter::Seal() {
  Append({}).IgnoreError();
  if (ftruncate(descriptor_, size_) == 0) allocated_ = size_;
}

absl::Status SegmentWriter::Sync() const {
  return fdatasync(descriptor_) == 0 ? absl::OkStatus() : DiskError();
}

}  // namespace orrery::journal
