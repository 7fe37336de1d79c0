// Software prefetching.
#pragma once

#include <cstddef>

namespace orrery {

// Prefetches the cache lines of a range of bytes. It must be inlined, since g++ drops a call that has no
// other effect.
[[gnu::always_inline]] inline void Prefetch(const void* start, size_t bytes) {
  const char* const first = static_cast<const char*>(start);
#pragma GCC unroll 8
  for (size_t offset = 0; offset + 1 < bytes; offset += 64) __builtin_prefetch(first + offset);
  __builtin_prefetch(first + bytes - 1);
}

}  // namespace orrery
