// Threads for work that may block. The scheduler, not their number, limits how many of them compute.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

namespace orrery {

class ThreadCache {
 public:
  // Waits until all tasks have returned.
  ~ThreadCache();

  // Starts the task at once: on the thread that went idle last, whose caches and OpenMP team are warm, or
  // else on a new one. False when the system allows no more threads. A thread ends after a few idle seconds.
  [[nodiscard]] bool Start(std::function<void()> task);

 private:
  struct Idler {
    std::condition_variable woken;
    std::function<void()> task;
  };

  void Serve(std::function<void()> task);

  std::mutex mutex_;
  std::condition_variable all_ended_;
  std::vector<Idler*> idle_;
  int threads_ = 0;
  bool closing_ = false;
};

}  // namespace orrery
