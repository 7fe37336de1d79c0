#include "server/physics/parallel/executor.h"

#include <omp.h>

#include <atomic>
#include <cfenv>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/fixed_array.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/worker_pool.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// A thread has to be woken to join a team, which only pays if it then has a few chunks to do.
constexpr size_t kChunksPerThread = 2;
constexpr size_t kMaxTeam = 1024;

// Restarts the yield countdown, so that a short chunk never yields: the loop polls between chunks anyway.
void RunChunk(absl::FunctionRef<void(size_t)> body, size_t chunk) {
  yield_internal::countdown = yield_internal::kInterval;
  body(chunk);
}

// Work stealing. Each thread owns a contiguous run of the chunks, so that from loop to loop it meets the data
// that its cache holds. When that is done, it steals from the far ends of the other runs.
//
// A thread that has to yield in mid-chunk stops the team. The others end their chunks, or stop at a yield
// point of their own. Those that are left then finish their chunks one at a time, and only such a lone thread
// calls Acquire.
class WorkStealingLoop {
 public:
  WorkStealingLoop(size_t begin, size_t end, size_t threads) : runs_(threads) {
    ORRERY_DCHECK(begin < end && threads > 0);
    for (size_t i = 0; i < threads; ++i) {
      runs_[i].begin = begin + (end - begin) * i / threads;
      runs_[i].size = begin + (end - begin) * (i + 1) / threads - runs_[i].begin;
    }
  }

  size_t Left() const {
    size_t left = 0;
    for (const Run& run : runs_) left += run.size - std::min(Count(run.taken), run.size);
    return left;
  }

  void Work(size_t thread, absl::FunctionRef<void(size_t)> body, CoreSource& cores) noexcept {
    const MeterScope metering(meter_);
    Member member(*this, runs_[thread % runs_.size()], cores);
    try {
      TakeChunks(thread, body, cores);
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      if (!error_) error_ = std::current_exception();
      is_stopping_ = true;
    }
  }

  // Call this after every thread's Work has returned. It rethrows what a body has thrown.
  void EndRound() {
    if (error_) std::rethrow_exception(error_);
    is_stopping_.store(false, std::memory_order_relaxed);
  }

 private:
  static constexpr uint64_t kFromEnd = uint64_t{1} << 32U;

  struct alignas(64) Run {
    // The chunks taken from the front, plus kFromEnd for each one stolen from the back.
    std::atomic<uint64_t> taken = 0;
    size_t begin = 0, size = 0;
    std::atomic<int> workers = 0;  // The threads that started with this run and are working.
  };

  class Member final : public Yielder {
   public:
    Member(WorkStealingLoop& team, Run& run, CoreSource& cores) : team_(team), run_(run), cores_(cores) {
      ++run_.workers;
    }
    ~Member() {
      if (!turn_.owns_lock()) StopWorking();
    }

    void Yield() override {
      if (!turn_.owns_lock()) {
        if (!team_.is_stopping_ && !cores_.ShouldYield()) return;
        team_.is_stopping_ = true;
        StopWorking();
        turn_ = std::unique_lock(team_.turn_mutex_);
        for (const Run& run : team_.runs_) {
          for (int workers = run.workers; workers > 0; workers = run.workers) run.workers.wait(workers);
        }
      }
      cores_.Acquire(1);
    }

   private:
    void StopWorking() {
      --run_.workers;
      if (team_.is_stopping_) run_.workers.notify_all();
    }

    WorkStealingLoop& team_;
    Run& run_;
    CoreSource& cores_;
    std::unique_lock<std::mutex> turn_;
  };

  void TakeChunks(size_t thread, absl::FunctionRef<void(size_t)> body, const CoreSource& cores) {
    if (is_stopping_) return;
    for (size_t turn = 0; turn < runs_.size(); ++turn) {
      Run& run = runs_[(thread + turn) % runs_.size()];
      while (Count(run.taken.load(std::memory_order_relaxed)) < run.size) {
        const uint64_t taken = run.taken.fetch_add(turn == 0 ? 1 : kFromEnd, std::memory_order_relaxed);
        if (Count(taken) >= run.size) break;
        RunChunk(body, run.begin + (turn == 0 ? taken % kFromEnd : run.size - 1 - taken / kFromEnd));
        if (is_stopping_ || cores.ShouldYield()) return;
      }
    }
  }

  static size_t Count(uint64_t taken) { return taken % kFromEnd + taken / kFromEnd; }

  absl::FixedArray<Run, 8> runs_;
  const std::shared_ptr<MemoryMeter>& meter_ = MeterScope::Current();
  std::atomic<bool> is_stopping_ = false;
  std::mutex turn_mutex_;  // Held by the thread that goes on alone.
  std::mutex error_mutex_;
  std::exception_ptr error_;
};

// Returns this thread's number in its team. A worker resets its floating-point environment, or it would
// inherit its creator's treatment of denormals, and give other bits.
int JoinTeam() {
  const int thread = omp_get_thread_num();
  if (thread > 0) std::fesetenv(FE_DFL_ENV);
  return thread;
}

}  // namespace

int Executor::Acquire(size_t chunks) {
  const size_t team = std::clamp<size_t>(chunks / kChunksPerThread, 1, kMaxTeam);
  if (next_size_ == nullptr) return cores_.Acquire(static_cast<int>(team));
  // Only a loop that would get a team by itself is a reason for a pool.
  const size_t pool_size = pool_ != nullptr ? pool_->size() : 1;
  const int granted = cores_.Acquire(static_cast<int>(std::min(chunks, team > 1 ? kMaxTeam : pool_size)));
  if (team > 1) *next_size_ = std::max(*next_size_, granted);
  return pool_ != nullptr ? std::min(granted, pool_->size()) : granted;
}

void Executor::ForEach(size_t chunks, absl::FunctionRef<void(size_t)> body) {
  size_t next = 0;
  int threads = 1;
  while (next < chunks) {
    threads = Acquire(chunks - next);
    if (threads != 1) break;
    do RunChunk(body, next++);
    while (!cores_.ShouldYield() && next < chunks);
  }
  if (next == chunks) return;

  WorkStealingLoop runs(next, chunks, threads);
  const auto work = [&](int thread) noexcept { runs.Work(thread, body, cores_); };
  while (true) {
    if (pool_ != nullptr) {
      pool_->Run(threads, work);
    } else {
#pragma omp parallel num_threads(threads)
      work(JoinTeam());
    }
    runs.EndRound();
    const size_t left = runs.Left();
    if (left == 0) return;
    threads = Acquire(left);
  }
}

void Executor::WithWorkerPool(int& size, absl::FunctionRef<void()> work) {
  if (next_size_ != nullptr) return work();
  next_size_ = &size;
  const absl::Cleanup leave = [this] { next_size_ = nullptr; };
  const int members = std::exchange(size, 1);
  ORRERY_DCHECK(members >= 1);
  if (members == 1) return work();
  WorkerPool pool(members);
  std::exception_ptr error;
#pragma omp parallel num_threads(members)
  if (const int member = JoinTeam(); member > 0) {
    pool.Serve(member);
  } else {
    pool_ = &pool;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    pool_ = nullptr;
    pool.Dismiss();
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace orrery
