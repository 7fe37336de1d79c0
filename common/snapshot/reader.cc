#include <zstd.h>

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <atomic>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "common/error_info.h"
#include "common/snapshot/chunk.h"
#include "common/snapshot/format1/scene.h"
#include "common/snapshot/snapshot_file.h"
#include "common/text/quote.h"

namespace orrery::snapshot {
namespace {

absl::Status CutShort(size_t size) {
  return absl::InvalidArgumentError(
      absl::StrCat("the snapshot is cut short: it stops after ", size, " bytes"));
}

absl::Status Damaged(const std::string& cause) {
  return absl::InvalidArgumentError("the snapshot is damaged: " + cause);
}

absl::Status NotUnpacked() { return Impossible("a chunk does not unpack to its size"); }

template <typename T>
bool TakeValue(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof(value)) return false;
  std::memcpy(&value, bytes.data(), sizeof(value));
  bytes.remove_prefix(sizeof(value));
  return true;
}

// A loop is where its runner may pause the work, or abandon it.
void Yield(const ForEach& for_each) {
  for_each(1, [](size_t /*index*/) {});
}

// Parsing a message of a million parts takes long, so it yields whenever it needs more bytes.
class YieldingStream final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  YieldingStream(const std::string& bytes, const ForEach& for_each)
      : bytes_(bytes.data(), static_cast<int>(bytes.size()), kPiece), for_each_(for_each) {}

  bool Next(const void** data, int* size) override {
    Yield(for_each_);
    return bytes_.Next(data, size);
  }
  void BackUp(int count) override { bytes_.BackUp(count); }
  bool Skip(int count) override { return bytes_.Skip(count); }
  int64_t ByteCount() const override { return bytes_.ByteCount(); }

 private:
  static constexpr int kPiece = 16 << 10;

  google::protobuf::io::ArrayInputStream bytes_;
  const ForEach& for_each_;
};

bool Unpack(std::string_view stored, std::span<std::byte> out) {
  if (stored.size() < out.size())
    return ZSTD_decompress(out.data(), out.size(), stored.data(), stored.size()) == out.size();
  std::memcpy(out.data(), stored.data(), out.size());
  return true;
}

}  // namespace

bool ParseYielding(const std::string& bytes, google::protobuf::Message& message, const ForEach& for_each) {
  YieldingStream stream(bytes, for_each);
  return message.ParseFromZeroCopyStream(&stream);
}

absl::Status Impossible(const std::string& cause) {
  return absl::InvalidArgumentError("the snapshot has impossible contents: " + cause);
}

absl::StatusOr<Reader> Reader::Open(std::string_view bytes, ForEach for_each) {
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size())))
    return absl::InvalidArgumentError("this is no Orrery snapshot, or its first bytes are damaged");
  std::string_view rest = bytes.substr(std::min(kMagic.size(), bytes.size()));
  uint32_t version = 0;
  if (!TakeValue(rest, version)) return CutShort(bytes.size());
  if (version == 0) return Damaged("there is no format version 0");
  if (version > kVersion) {
    return WithReason(absl::FailedPreconditionError(
                          absl::StrCat("the snapshot is newer than this program: it has format version ",
                                       version, ", and Orrery " ORRERY_VERSION " reads up to ", kVersion)),
                      v1::ERROR_REASON_SNAPSHOT_TOO_NEW);
  }

  Reader reader;
  for (ChunkHeader header{};; rest.remove_prefix(header.stored)) {
    if (reader.chunks_.size() % 4096 == 4095) Yield(for_each);
    const size_t at = bytes.size() - rest.size();
    if (!TakeValue(rest, header)) return CutShort(bytes.size());
    if (header.own_checksum != header.OwnChecksum(reader.chunks_.size()))
      return Damaged(absl::StrCat("the checksum of the chunk's header at byte ", at, " is wrong"));
    if (header.size > kLargestChunk || header.stored > header.size) return Impossible("a chunk is too large");
    if (header.size == 0) break;
    if (rest.size() < header.stored) return CutShort(bytes.size());
    reader.chunks_.push_back({rest.substr(0, header.stored), header.size, header.checksum, reader.size_});
    reader.size_ += header.size;
  }
  if (!rest.empty()) return Damaged(absl::StrCat(rest.size(), " bytes follow its end"));

  std::vector<char> is_bad(reader.chunks_.size());
  for_each(is_bad.size(), [&](size_t i) {
    is_bad[i] = ChecksumOf(reader.chunks_[i].stored) != reader.chunks_[i].checksum ? 1 : 0;
  });
  if (const auto bad = std::ranges::find(is_bad, 1); bad != is_bad.end()) {
    return Damaged(absl::StrCat("the checksum of the chunk at byte ",
                                reader.chunks_[bad - is_bad.begin()].stored.data() - bytes.data(),
                                " is wrong"));
  }
  reader.version_ = version;
  reader.for_each_ = std::move(for_each);
  return reader;
}

// Takes as much of `out` as one chunk has from the present position on, and leaves the rest in `out`.
absl::Status Reader::TakeFromChunk(size_t chunk, std::span<std::byte>& out) {
  std::string_view bytes = chunks_[chunk].stored;
  if (bytes.size() < chunks_[chunk].size) {
    if (spare_chunk_ != chunk) {
      Yield(for_each_);
      spare_chunk_ = SIZE_MAX;
      spare_.resize(chunks_[chunk].size);
      if (!Unpack(bytes, std::as_writable_bytes(std::span(spare_)))) return NotUnpacked();
      spare_chunk_ = chunk;
    }
    bytes = spare_;
  }
  const size_t count =
      bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), position_ - chunks_[chunk].start);
  position_ += count;
  out = out.subspan(count);
  return absl::OkStatus();
}

absl::Status Reader::Take(std::span<std::byte> out) {
  if (out.size() > size_ - position_) return Impossible("a block is missing, or runs past the end");
  if (out.empty()) return absl::OkStatus();
  size_t first = std::ranges::upper_bound(chunks_, position_, {}, &Chunk::start) - chunks_.begin() - 1;
  if (position_ > chunks_[first].start) {
    if (absl::Status status = TakeFromChunk(first++, out); !status.ok() || out.empty()) return status;
  }

  // Whole chunks are unpacked in place, side by side.
  size_t end = first, whole = 0;
  while (end < chunks_.size() && whole + chunks_[end].size <= out.size()) whole += chunks_[end++].size;
  std::atomic<bool> is_good = true;
  for_each_(end - first, [&](size_t i) {
    const Chunk& chunk = chunks_[first + i];
    if (!Unpack(chunk.stored, out.subspan(chunk.start - position_, chunk.size))) is_good = false;
  });
  if (!is_good) return NotUnpacked();
  position_ += whole;
  out = out.subspan(whole);
  return out.empty() ? absl::OkStatus() : TakeFromChunk(end, out);
}

absl::Status Reader::Index() {
  // A scene has far fewer arrays, so this only bounds the memory that a bad file can take.
  constexpr size_t kMostBlocks = size_t{1} << 20U;
  while (position_ < size_) {
    if (index_.size() % 1024 == 1023) Yield(for_each_);
    if (index_.size() == kMostBlocks) return Impossible("it has too many blocks");
    const size_t start = position_;
    if (absl::Status status = Peek(); !status.ok()) return status;
    index_.emplace_back(ChecksumOf(name_), start);
    has_peeked_ = false;
    position_ += block_size_;
  }
  std::ranges::sort(index_);
  const auto twice = std::ranges::adjacent_find(index_, {}, &std::pair<uint64_t, size_t>::first);
  return twice == index_.end() ? absl::OkStatus() : Impossible("it has two blocks of one name");
}

absl::StatusOr<std::optional<size_t>> Reader::Seek(std::string_view name) {
  const uint64_t key = ChecksumOf(name);
  const auto found = std::ranges::lower_bound(index_, key, {}, &std::pair<uint64_t, size_t>::first);
  if (found == index_.end() || found->first != key) return std::optional<size_t>();
  position_ = found->second;
  if (absl::Status status = Peek(); !status.ok()) return status;
  has_peeked_ = false;
  return name_ == name ? std::optional<size_t>(block_size_) : std::nullopt;
}

absl::Status Reader::Peek() {
  if (has_peeked_) return absl::OkStatus();
  uint8_t length = 0;
  absl::Status status = Take(std::as_writable_bytes(std::span(&length, 1)));
  name_.resize(length);
  if (status.ok()) status = Take(std::as_writable_bytes(std::span(name_)));
  if (status.ok()) status = Take(std::as_writable_bytes(std::span(&block_size_, 1)));
  if (status.ok() && block_size_ > size_ - position_) return Impossible("a block runs past the end");
  has_peeked_ = status.ok();
  return status;
}

std::string Reader::NextName() { return Peek().ok() ? name_ : ""; }

absl::StatusOr<size_t> Reader::SizeOf(std::string_view name) {
  if (absl::Status status = Peek(); !status.ok()) return status;
  if (name_ != name)
    return Impossible(absl::StrCat("it has a block ", Quote(name_), " where its scene needs ", Quote(name)));
  return block_size_;
}

absl::Status Reader::Read(std::string_view name, std::span<std::byte> out) {
  const absl::StatusOr<size_t> size = SizeOf(name);
  if (!size.ok()) return size.status();
  if (*size != out.size())
    return Impossible(
        absl::StrCat("its block ", Quote(name), " has ", *size, " bytes, and not ", out.size()));
  has_peeked_ = false;
  return Take(out);
}

absl::StatusOr<Reader::Opening> Reader::Start(size_t most) {
  const auto parse = [&](const char* name, std::string& bytes, google::protobuf::Message& message) {
    const absl::StatusOr<size_t> size = SizeOf(name);
    if (!size.ok()) return size.status();
    if (*size > most) {
      return OverLimit(v1::LIMIT_UPLOAD_SIZE,
                       absl::StrCat("the snapshot's ", name, " has ", *size,
                                    " bytes, and the server's --max-upload-size is ", most));
    }
    bytes.resize(*size);
    const absl::Status status = Read(name, std::as_writable_bytes(std::span(bytes)));
    return !status.ok() || ParseYielding(bytes, message, for_each_)
               ? status
               : Impossible(absl::StrCat("its ", name, " cannot be parsed"));
  };
  Opening opening;
  std::string header;
  absl::Status status = parse("header", header, opening.header);
  if (status.ok()) status = parse("scene", opening.scene_bytes, opening.scene);
  if (!status.ok()) return status;
  if (!(opening.header.compute_seconds() >= 0 && opening.header.compute_seconds() < 1e9))
    return Impossible("its time of computing is out of range");
  if (version_ == 1 && format1::UpgradeScene(opening.scene))
    opening.scene_bytes = opening.scene.SerializeAsString();
  return opening;
}

absl::Status Reader::Finish() const {
  return position_ == size_ && !has_peeked_ ? absl::OkStatus()
                                            : Impossible("it has more blocks than its scene needs");
}

}  // namespace orrery::snapshot
