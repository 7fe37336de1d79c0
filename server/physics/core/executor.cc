#include "server/physics/core/executor.h"

#include <atomic>

namespace orrery {
namespace {

// A thread has to be woken to join a team, which only pays if it then has a few chunks to do.
constexpr size_t kChunksPerThread = 2;
constexpr size_t kMaxTeam = 1024;

}  // namespace

void Executor::ForEach(size_t chunks, absl::FunctionRef<void(size_t)> body) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    do {
      const size_t chunk = next.fetch_add(1, std::memory_order_relaxed);
      if (chunk >= chunks) return;
      body(chunk);
    } while (!cores_.ShouldYield());
  };
  while (next < chunks) {
    const size_t wanted = std::clamp<size_t>((chunks - next) / kChunksPerThread, 1, kMaxTeam);
    const int threads = cores_.Acquire(static_cast<int>(wanted));
    if (threads == 1) {
      work();
    } else {
#pragma omp parallel num_threads(threads)
      work();
    }
  }
}

}  // namespace orrery
