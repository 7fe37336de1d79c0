// Storage for the hot loops.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include "server/physics/base/check.h"

namespace orrery {

// Advises the kernel to use transparent huge pages, for memory that will be written throughout. They avoid
// most page faults and TLB misses.
inline void AskForHugePages(void* start, size_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const size_t skipped = -reinterpret_cast<uintptr_t>(start) % kHugePage;
  if (bytes >= skipped + kHugePage)
    madvise(static_cast<char*>(start) + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

// An array of fixed size that starts on a cache line. It is not initialised, so making a large one takes no
// time, and pages that are never written take no memory.
template <typename T>
class Buffer {
  static_assert(std::is_trivial_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(size_t size)
      : data_(static_cast<T*>(::operator new(size * sizeof(T), kAlignment))), size_(size) {}
  Buffer(Buffer&& other) noexcept : data_(std::move(other.data_)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  // Returns a buffer that asks for huge pages. Use it when all elements will be written.
  static Buffer Dense(size_t size) {
    Buffer buffer(size);
    AskForHugePages(buffer.data(), size * sizeof(T));
    return buffer;
  }

  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  size_t size() const { return size_; }

  T& operator[](size_t index) {
    ORRERY_DCHECK(index < size_);
    return data_.get()[index];
  }
  const T& operator[](size_t index) const {
    ORRERY_DCHECK(index < size_);
    return data_.get()[index];
  }

  // The first `count` elements.
  std::span<T> First(size_t count) {
    ORRERY_DCHECK(count <= size_);
    return {data(), count};
  }
  std::span<const T> First(size_t count) const {
    ORRERY_DCHECK(count <= size_);
    return {data(), count};
  }

 private:
  static constexpr std::align_val_t kAlignment{64};

  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<T, Free> data_;
  size_t size_ = 0;
};

}  // namespace orrery
