// What stands before each chunk.
#pragma once

#include <xxhash.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace orrery::snapshot {

inline constexpr size_t kLargestChunk = size_t{1} << 20U;

struct ChunkHeader {
  // Its number is part of it, so that chunks cannot change places.
  uint64_t OwnChecksum(uint64_t number) const {
    return XXH3_64bits_withSeed(this, offsetof(ChunkHeader, own_checksum), number);
  }

  uint32_t size;    // unpacked; 0 ends the file
  uint32_t stored;  // less than that if it is compressed
  uint64_t checksum, own_checksum;
};

inline uint64_t ChecksumOf(std::string_view stored) { return XXH3_64bits(stored.data(), stored.size()); }

}  // namespace orrery::snapshot
