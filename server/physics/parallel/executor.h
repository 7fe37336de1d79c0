// Parallel loops whose results do not depend on the number of threads, and which give their cores back on
// demand.
#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <vector>

#include "absl/functional/function_ref.h"

#include "server/physics/base/check.h"

namespace orrery {

class WorkerPool;

// Thrown by CoreSource::Acquire to unwind work that will never be resumed. Its solver must then be discarded.
class WorkAbandoned : public std::exception {
 public:
  const char* what() const noexcept override { return "the work was abandoned"; }
};

// Decides how many cores a computation may use at each moment.
class CoreSource {
 public:
  virtual ~CoreSource() = default;

  // Called by one of the computation's threads, while no other works for it, before every loop and at every
  // yield, so it must be cheap when nothing has changed. Returns the number of threads to use until the next
  // call, from 1 to `wanted`. It may block for as long as it likes, or throw WorkAbandoned.
  virtual int Acquire(int wanted) = 0;

  // Polled by every thread of a team between chunks. True sends the loop back to Acquire.
  virtual bool ShouldYield() const = 0;
};

// A fixed number of cores that nobody takes back.
class FixedCores final : public CoreSource {
 public:
  explicit FixedCores(int count) : count_(count) {}
  int Acquire(int wanted) override { return std::min(wanted, count_); }
  bool ShouldYield() const override { return false; }

 private:
  int count_;
};

// Runs loops on the cores that a CoreSource grants. Chunks should take from 10 to 500 microseconds: shorter
// ones waste time on bookkeeping, and one that may be longer needs the yield points of yield.h. If a body
// throws, the loop ends early, and throws that.
class Executor {
 public:
  explicit Executor(CoreSource& cores) : cores_(cores) {}

  // Calls body(chunk) once for each chunk in [0, chunks), in any order and on any thread.
  void ForEach(size_t chunks, absl::FunctionRef<void(size_t)> body);

  // Calls body(begin, end) on consecutive ranges of `grain` items that cover [0, count).
  void ForRanges(size_t count, size_t grain, absl::FunctionRef<void(size_t, size_t)> body) {
    ORRERY_DCHECK(grain > 0);
    ForEach((count + grain - 1) / grain,
            [&](size_t chunk) { body(chunk * grain, std::min(count, (chunk + 1) * grain)); });
  }

  // Folds body(begin, end) over the same ranges into `total`, in order, with total.Add(part).
  template <typename T, typename Body>
  T Reduce(size_t count, size_t grain, T total, const Body& body) {
    std::vector<T> parts((count + grain - 1) / grain);
    ForRanges(count, grain, [&](size_t begin, size_t end) { parts[begin / grain] = body(begin, end); });
    for (const T& part : parts) total.Add(part);
    return total;
  }

  // Runs work that has many short loops, with a worker pool standing by for them, so that chunks of a few
  // microseconds pay. `size` is the pool's size. The caller keeps it between calls, starting at 1, and each
  // call sets it to the most cores that it was granted.
  void WithWorkerPool(int& size, absl::FunctionRef<void()> work);

  // Lets the source pause or abandon long serial work, which goes on with one core.
  void Yield() { cores_.Acquire(1); }

 private:
  int Acquire(size_t chunks);

  CoreSource& cores_;
  WorkerPool* pool_ = nullptr;
  int* next_size_ = nullptr;  // Inside WithWorkerPool, this points to its `size`.
};

}  // namespace orrery
