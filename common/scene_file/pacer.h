// Lets the reading of a large file be paused or abandoned.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>

namespace orrery::scene_file {

// Copies count by themselves, and call the same function.
class Pacer {
 public:
  Pacer() = default;

  // `yield` may be empty. It may block or throw.
  explicit Pacer(std::function<void()> yield) : yield_(std::move(yield)) {}

  // Counts a guess at some work, and yields after about half a millisecond of it.
  void Spend(size_t nanoseconds) {
    constexpr size_t kInterval = 500'000;
    spent_ += nanoseconds;
    if (spent_ < kInterval) return;
    spent_ = 0;
    if (yield_) yield_();
  }

 private:
  std::function<void()> yield_;
  size_t spent_ = 0;
};

}  // namespace orrery::scene_file
