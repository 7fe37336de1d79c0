// What a parallel loop picks out of a range, in the range's order.
#pragma once

#include <vector>

#include "server/physics/parallel/executor.h"

namespace orrery {

// It keeps its memory from one loop to the next.
template <typename Part>
class ChunkBuffers {
 public:
  // Calls pick(begin, end, part) as Executor::ForRanges would, each time with a Part that has been cleared.
  template <typename Pick>
  void Collect(size_t count, size_t grain, Executor& executor, const Pick& pick) {
    used_ = (count + grain - 1) / grain;
    if (parts_.size() < used_) parts_.resize(used_);
    executor.ForRanges(count, grain, [&](size_t begin, size_t end) {
      Part& part = parts_[begin / grain];
      part.clear();
      pick(begin, end, part);
    });
  }

  size_t size() const { return used_; }
  Part& operator[](size_t part) { return parts_[part]; }
  auto begin() const { return parts_.data(); }
  auto end() const { return parts_.data() + used_; }

 private:
  // Threads that fill neighbours must not share a cache line.
  struct alignas(64) Apart : Part {};

  std::vector<Apart> parts_;
  size_t used_ = 0;
};

}  // namespace orrery
