// Storage for the hot loops.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>

namespace orrery {

// For memory that will be written all over. They spare most page faults, and most misses in the table of
// pages.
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
  explicit Buffer(size_t size) : data_(static_cast<T*>(::operator new(size * sizeof(T), kAlignment))) {}

  // One that will be written all over.
  static Buffer Dense(size_t size) {
    Buffer buffer(size);
    AskForHugePages(buffer.data(), size * sizeof(T));
    return buffer;
  }

  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T& operator[](size_t index) { return data_.get()[index]; }
  const T& operator[](size_t index) const { return data_.get()[index]; }

 private:
  static constexpr std::align_val_t kAlignment{64};

  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<T, Free> data_;
};

}  // namespace orrery
