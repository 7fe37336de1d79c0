#include "server/session/thread_cache.h"

#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

namespace orrery {

ThreadCache::~ThreadCache() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  for (Idler* idler : idle_) idler->woken.notify_one();
  all_ended_.wait(lock, [this] { return threads_ == 0; });
}

bool ThreadCache::Start(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (!idle_.empty()) {
    idle_.back()->task = std::move(task);
    idle_.back()->woken.notify_one();
    idle_.pop_back();
    return true;
  }
  try {
    std::thread(&ThreadCache::Serve, this, std::move(task)).detach();
  } catch (const std::system_error&) {
    return false;
  }
  ++threads_;
  return true;
}

void ThreadCache::Serve(std::function<void()> task) {
  constexpr std::chrono::seconds kPatience{5};
  Idler self{.task = std::move(task)};
  std::unique_lock lock(mutex_, std::defer_lock);
  while (true) {
    std::exchange(self.task, nullptr)();
    lock.lock();
    idle_.push_back(&self);
    self.woken.wait_for(lock, kPatience, [&] { return self.task || closing_; });
    if (!self.task) break;
    lock.unlock();
  }
  std::erase(idle_, &self);
  if (--threads_ == 0) all_ended_.notify_all();
}

}  // namespace orrery
