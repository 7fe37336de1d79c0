// Numbers that decay towards 0 pass through the denormals, on which some processors are a hundred times
// slower.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace orrery {

// While it lives, this thread flushes denormal inputs and results to zero (DAZ and FTZ). It does so only on
// x86-64.
class FlushDenormals {
 public:
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

#if defined(__x86_64__)
  FlushDenormals() { _mm_setcsr(before_ | kFlushResults | kFlushInputs); }
  ~FlushDenormals() { _mm_setcsr(before_); }

 private:
  static constexpr unsigned kFlushResults = 0x8000, kFlushInputs = 0x40;

  unsigned before_ = _mm_getcsr();
#elif defined(__aarch64__)
  FlushDenormals() {
    asm volatile("mrs %0, fpcr" : "=r"(before_));
    Set(before_ | kFlushToZero);
  }
  ~FlushDenormals() { Set(before_); }

 private:
  static constexpr uint64_t kFlushToZero = uint64_t{1} << 24;

  static void Set(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }

  uint64_t before_ = 0;
#else
  FlushDenormals() = default;
#endif
};

}  // namespace orrery
