#include "server/session/heap_trimmer.h"

#include <malloc.h>

#include <utility>

namespace orrery {
namespace {

// After a trim it rests this many times as long, and at least for the shortest rest.
constexpr int kRestsPerTrim = 50;
constexpr std::chrono::milliseconds kShortestRest{50};

}  // namespace

HeapTrimmer::~HeapTrimmer() {
  {
    const MutexLock lock(mutex_);
    is_closing_ = true;
  }
  woken_.NotifyAll();
  thread_.join();
}

void HeapTrimmer::NoteFreed() {
  const MutexLock lock(mutex_);
  if (!std::exchange(is_wanted_, true)) woken_.NotifyAll();
}

void HeapTrimmer::Serve() {
  const MutexLock lock(mutex_);
  for (Clock::time_point rested; !is_closing_;) {
    if (!is_wanted_) {
      woken_.Wait(mutex_);
    } else if (Clock::now() < rested) {
      woken_.WaitUntil(mutex_, rested);
    } else {
      is_wanted_ = false;
      const MutexUnlock unlock(mutex_);
      const Clock::time_point start = Clock::now();
      malloc_trim(0);
      rested =
          Clock::now() + std::max<Clock::duration>(kRestsPerTrim * (Clock::now() - start), kShortestRest);
    }
  }
}

}  // namespace orrery
