#include <zstd.h>

#include <cstring>

#include "common/snapshot/chunk.h"
#include "common/snapshot/snapshot_file.h"

namespace orrery::snapshot {
namespace {

// A chunk takes under a millisecond, so other sessions soon get its core.
constexpr size_t kChunk = size_t{256} << 10U, kChunksAtOnce = 32;

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// `out` has room for the header and the bytes.
void Pack(std::string_view bytes, uint64_t number, bool compress, std::string& out) {
  char* const body = out.data() + sizeof(ChunkHeader);
  size_t stored =
      compress && !bytes.empty() ? ZSTD_compress(body, bytes.size() - 1, bytes.data(), bytes.size(), 1) : 0;
  if (stored == 0 || ZSTD_isError(stored) != 0) stored = bytes.copy(body, bytes.size());
  ChunkHeader header{static_cast<uint32_t>(bytes.size()), static_cast<uint32_t>(stored),
                     ChecksumOf({body, stored})};
  header.own_checksum = header.OwnChecksum(number);
  std::memcpy(out.data(), &header, sizeof(header));
  out.resize(sizeof(header) + stored);
}

}  // namespace

Writer::Writer(Sink sink, Packing packing, ForEach for_each)
    : sink_(std::move(sink)), packing_(packing), for_each_(std::move(for_each)) {}

absl::Status Writer::Start(const v1::SnapshotHeader& header, std::string_view scene) {
  absl::Status status = sink_(std::string(kMagic).append(BytesOf(kVersion)));
  const std::string serialised = header.SerializeAsString();
  if (status.ok()) status = Add("header", std::as_bytes(std::span(serialised)));
  return status.ok() ? Add("scene", std::as_bytes(std::span(scene))) : status;
}

absl::Status Writer::Add(std::string_view name, std::span<const std::byte> bytes) {
  const absl::Status status = Begin(name, bytes.size());
  return status.ok() ? Append(bytes) : status;
}

absl::Status Writer::Begin(std::string_view name, size_t size) {
  const std::string start =
      std::string(BytesOf(static_cast<uint8_t>(name.size()))).append(name).append(BytesOf(uint64_t{size}));
  return Append(std::as_bytes(std::span(start)));
}

// A large part gets chunks of its own, so that neither end has to copy it.
absl::Status Writer::Append(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  size_ += text.size();
  const bool is_large = text.size() >= kChunk;
  if (!is_large) pending_.append(text);
  if (!is_large && pending_.size() < kChunk) return absl::OkStatus();
  const absl::Status status = Emit(pending_);
  pending_.clear();
  return status.ok() && is_large ? Emit(text) : status;
}

absl::Status Writer::Emit(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t count = std::min((bytes.size() + kChunk - 1) / kChunk, kChunksAtOnce);
    const auto part = [&](size_t i) { return bytes.substr(i * kChunk, kChunk); };
    packed_.resize(std::max(packed_.size(), count));
    for (size_t i = 0; i < count; ++i) packed_[i].reserve(sizeof(ChunkHeader) + part(i).size());
    for_each_(count, [&](size_t i) {
      packed_[i].resize(sizeof(ChunkHeader) + part(i).size());
      Pack(part(i), chunks_ + i, packing_ == Packing::kCompressed, packed_[i]);
    });
    chunks_ += count;
    bytes.remove_prefix(std::min(count * kChunk, bytes.size()));
    for (size_t i = 0; i < count; ++i) {
      if (absl::Status status = sink_(packed_[i]); !status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

absl::Status Writer::Finish() {
  if (absl::Status status = Emit(pending_); !status.ok()) return status;
  std::string end(sizeof(ChunkHeader), 0);
  Pack({}, chunks_, false, end);
  return sink_(end);
}

}  // namespace orrery::snapshot
