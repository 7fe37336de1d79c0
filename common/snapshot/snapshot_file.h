// The container of a snapshot: named blocks, cut into chunks that are compressed and checked one by one.
// docs/snapshots.md has the format.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "orrery/v1/scene.pb.h"
#include "orrery/v1/snapshot.pb.h"

namespace orrery::snapshot {

inline constexpr std::string_view kMagic = "\x89ORRERY\n";
inline constexpr uint32_t kVersion = 2;

// Of what a stream carries in one message.
inline constexpr size_t kPartBytes = size_t{1} << 20U;

// Calls the body with each number below the count, perhaps on several threads.
using ForEach = std::function<void(size_t count, absl::FunctionRef<void(size_t)> body)>;
inline void InTurn(size_t count, absl::FunctionRef<void(size_t)> body) {
  for (size_t i = 0; i < count; ++i) body(i);
}

// Parses a message, and lets `for_each` pause the work between its pieces.
bool ParseYielding(const std::string& bytes, google::protobuf::Message& message, const ForEach& for_each);

// The refusal of a snapshot whose checksums are good.
absl::Status Impossible(const std::string& cause);

class Writer {
 public:
  using Sink = std::function<absl::Status(std::string_view bytes)>;
  enum class Packing { kCompressed, kPlain };

  Writer(Sink sink, Packing packing, ForEach for_each = InTurn);

  // Start writes the first two blocks. `scene` is serialised.
  absl::Status Start(const v1::SnapshotHeader& header, std::string_view scene);
  absl::Status Add(std::string_view name, std::span<const std::byte> bytes);
  absl::Status Finish();

  // Add in parts: a block of `size` bytes is begun, and then all of them are appended.
  absl::Status Begin(std::string_view name, size_t size);
  absl::Status Append(std::span<const std::byte> bytes);

  // Of all blocks so far, unpacked.
  size_t size() const { return size_; }

 private:
  absl::Status Emit(std::string_view bytes);

  Sink sink_;
  Packing packing_;
  ForEach for_each_;
  std::string pending_;
  std::vector<std::string> packed_;
  uint64_t chunks_ = 0;
  size_t size_ = 0;
};

// A snapshot that is too new is FAILED_PRECONDITION. Other errors are INVALID_ARGUMENT, and say whether it is
// cut short, damaged or impossible.
class Reader {
 public:
  struct Opening {
    v1::SnapshotHeader header;
    std::string scene_bytes;
    v1::Scene scene;
  };

  // Checks the version and every checksum. `bytes` must outlive it.
  static absl::StatusOr<Reader> Open(std::string_view bytes, ForEach for_each = InTurn);

  uint32_t version() const { return version_; }

  // Of all blocks, unpacked.
  size_t size() const { return size_; }

  // The first two blocks. One that is longer than `most` is RESOURCE_EXHAUSTED. The scene of an earlier
  // format is given in today's terms.
  absl::StatusOr<Opening> Start(size_t most);

  // These are about the next block, which must have that name.
  absl::StatusOr<size_t> SizeOf(std::string_view name);
  absl::Status Read(std::string_view name, std::span<std::byte> out);

  // Empty if there is none, or it cannot be read.
  std::string NextName();

  // Refuses blocks that are left over.
  absl::Status Finish() const;

  // Lists the remaining blocks, which can then be read in any order, and no longer in turn.
  absl::Status Index();

  // Goes to the start of a listed block, and gives its size, if there is one of that name.
  absl::StatusOr<std::optional<size_t>> Seek(std::string_view name);

  // Reads on from there.
  absl::Status Take(std::span<std::byte> out);

 private:
  struct Chunk {
    std::string_view stored;
    uint32_t size;
    uint64_t checksum;
    size_t start;  // Among the unpacked bytes.
  };

  Reader() = default;

  absl::Status TakeFromChunk(size_t chunk, std::span<std::byte>& out);
  absl::Status Peek();

  ForEach for_each_;
  uint32_t version_ = 0;
  std::vector<Chunk> chunks_;
  size_t size_ = 0, position_ = 0;
  std::string spare_;  // The last chunk that was read in parts, unpacked.
  size_t spare_chunk_ = SIZE_MAX;
  std::vector<std::pair<uint64_t, size_t>>
      index_;  // The hash of each block's name, and its position, sorted.

  bool has_peeked_ = false;
  std::string name_;
  uint64_t block_size_ = 0;
};

}  // namespace orrery::snapshot
