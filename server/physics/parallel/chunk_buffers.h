// Per-chunk output buffers for a parallel loop. Reading them in order gives the same result on any number of
// threads.
#pragma once

#include <vector>

#include "server/physics/base/check.h"
#include "server/physics/parallel/executor.h"

namespace orrery {

// The buffers keep their memory from one loop to the next.
template <typename Part>
class ChunkBuffers {
 public:
  // Calls pick(begin, end, part) as Executor::ForRanges would, each time with a Part that has been cleared.
  template <typename Pick>
  void Collect(size_t count, size_t grain, Executor& executor, const Pick& pick) {
    ORRERY_DCHECK(grain > 0);
    used_ = (count + grain - 1) / grain;
    if (parts_.size() < used_) parts_.resize(used_);
    executor.ForRanges(count, grain, [&](size_t begin, size_t end) {
      Part& part = parts_[begin / grain];
      part.clear();
      pick(begin, end, part);
    });
  }

  size_t size() const { return used_; }
  Part& operator[](size_t part) {
    ORRERY_DCHECK(part < parts_.size());
    return parts_[part];
  }
  auto begin() const { return parts_.data(); }
  auto end() const { return parts_.data() + used_; }

 private:
  // Each buffer has cache lines of its own, to avoid false sharing.
  struct alignas(64) AlignedPart : Part {};

  std::vector<AlignedPart> parts_;
  size_t used_ = 0;
};

}  // namespace orrery
