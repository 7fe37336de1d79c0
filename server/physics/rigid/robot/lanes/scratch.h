// A thread's memory for the lanes. It is kept from call to call, and the lanes' limits bound it to a few MB.
#pragma once

#include <cstring>
#include <vector>

#include "server/physics/base/buffer.h"

namespace orrery::rigid {

// All that it has handed out is taken back when it goes. A thread may have only one at a time.
class LaneScratch {
 public:
  // The records are not initialised. They are aligned for any vector.
  template <typename T>
  T* Take(size_t count) {
    constexpr size_t kAlignment = 64, kBlockBytes = size_t{128} << 10U;
    const size_t bytes = (count * sizeof(T) / kAlignment + 1) * kAlignment;
    std::vector<Buffer<std::byte>>& blocks = Blocks();
    while (block_ < blocks.size() && used_ + bytes > blocks[block_].size()) {
      ++block_;
      used_ = 0;
    }
    if (block_ == blocks.size()) blocks.emplace_back(std::max(bytes, kBlockBytes));
    used_ += bytes;
    return reinterpret_cast<T*>(&blocks[block_][used_ - bytes]);
  }

  template <typename T>
  T* TakeZeros(size_t count) {
    T* const records = Take<T>(count);
    std::memset(static_cast<void*>(records), 0, count * sizeof(T));
    return records;
  }

 private:
  static std::vector<Buffer<std::byte>>& Blocks() {
    thread_local std::vector<Buffer<std::byte>> blocks;
    return blocks;
  }

  size_t block_ = 0, used_ = 0;
};

}  // namespace orrery::rigid
