// Assertions. They are compiled only where ORRERY_CHECKS is defined: in tests and sanitizer builds.
#pragma once

namespace orrery {

// Prints the failed condition and its place, and aborts.
[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace orrery

// States an invariant of the code. Input from a client is never checked with it, and the condition must have
// no side effect.
#if defined(ORRERY_CHECKS)
#define ORRERY_DCHECK(condition)                     \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? void()                                      \
       : ::orrery::CheckFailed(#condition, __FILE__, __LINE__))
#else
#define ORRERY_DCHECK(condition) static_cast<void>(false && (condition))
#endif
