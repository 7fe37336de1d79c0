// Gives the memory of deleted sessions back to the system.
//
// The allocator keeps small arrays that are freed. Asking it to give them up walks all that it holds, so
// doing that for each of many sessions would take quadratic time. One trim therefore serves all that go in a
// row.
#pragma once

#include <thread>

#include "server/session/clock.h"
#include "server/session/mutex.h"

namespace orrery {

class HeapTrimmer {
 public:
  HeapTrimmer() : thread_(&HeapTrimmer::Serve, this) {}
  ~HeapTrimmer();

  // A trim follows soon, on a thread of its own.
  void NoteFreed() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void Serve() ABSL_LOCKS_EXCLUDED(mutex_);

  Mutex mutex_;
  Condition woken_;
  bool is_wanted_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace orrery
