// Scratch objects that chunks of work borrow, so that each thread reuses the memory of an earlier chunk.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace orrery {

template <typename T>
class ScratchPool {
  struct GiveBack {
    void operator()(T* object) const {
      const std::lock_guard lock(pool->mutex_);
      pool->idle_.emplace_back(object);
    }

    ScratchPool* pool;
  };

 public:
  // Any thread may call it. The object may hold whatever its last user left.
  std::unique_ptr<T, GiveBack> Borrow() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(++count_);
      return {new T(), {this}};
    }
    T* const object = idle_.back().release();
    idle_.pop_back();
    return {object, {this}};
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
  size_t count_ = 0;
};

}  // namespace orrery
