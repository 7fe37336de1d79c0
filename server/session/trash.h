// Removes small files in the background.
//
// Where a file system discards blocks as it frees them, unlinking takes a millisecond or two, and renaming a
// fiftieth of that. With 10,000 sessions, that decides how long deleting them or stopping takes.
#pragma once

#include <deque>
#include <string>
#include <thread>

#include "server/session/clock.h"
#include "server/session/mutex.h"

namespace orrery {

class Trash {
 public:
  // The files wait in this folder. Those that an earlier process has left there are removed too.
  explicit Trash(std::string folder);

  // It leaves the rest to the next process.
  ~Trash();

  // As unlink: the name is gone when it returns true, and otherwise errno has the cause.
  bool Remove(const std::string& path) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void Serve() ABSL_LOCKS_EXCLUDED(mutex_);

  const std::string folder_;
  Mutex mutex_;
  Condition woken_;
  std::deque<std::string> paths_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point last_added_ ABSL_GUARDED_BY(mutex_);
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace orrery
