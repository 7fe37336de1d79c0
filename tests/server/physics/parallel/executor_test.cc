#include "server/physics/parallel/executor.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <thread>

#include "server/physics/parallel/flush_denormals.h"

namespace orrery {
namespace {

// Grants another number of cores each time, and takes them back every few chunks.
class FickleCores final : public CoreSource {
 public:
  int Acquire(int wanted) override { return std::min(wanted, 1 + grants_++ % 5); }
  bool ShouldYield() const override { return ++polls_ % 7 == 0; }

 private:
  int grants_ = 0;
  mutable std::atomic<int> polls_ = 0;
};

struct Sum {
  float value = 0;

  void Add(const Sum& part) { value += part.value; }
};

TEST(Executor, EachChunkRunsOnceWhileCoresComeAndGo) {
  FickleCores cores;
  std::vector<int> runs(5000);
  Executor(cores).ForEach(runs.size(), [&](size_t chunk) { ++runs[chunk]; });
  EXPECT_EQ(runs, std::vector(runs.size(), 1));
}

TEST(Executor, ACrewRunsEachChunkOnceThoughItFallsAsleepBetweenLoops) {
  FickleCores cores;
  Executor executor(cores);
  std::vector<int> runs(300), expected(runs.size());
  for (int round = 0, size = 1; round < 20; ++round) {
    executor.WithWorkerPool(size, [&] {
      for (size_t chunks = 0; chunks <= runs.size(); chunks += 1 + chunks / 3) {
        executor.ForEach(chunks, [&](size_t chunk) { ++runs[chunk]; });
        for (size_t chunk = 0; chunk < chunks; ++chunk) ++expected[chunk];
        if (chunks % 5 == 0) std::this_thread::sleep_for(std::chrono::microseconds(300));
      }
    });
  }
  EXPECT_EQ(runs, expected);
}

TEST(Executor, ACrewHelpsAndLetsAnExceptionThrough) {
  FixedCores cores(2);
  Executor executor(cores);
  int size = 1;
  executor.WithWorkerPool(size, [&] { executor.ForEach(4, [](size_t /*chunk*/) {}); });
  ASSERT_EQ(size, 2);
  const auto abandon = [&] {
    // Neither chunk ends until both have begun.
    std::atomic<int> begun = 0;
    executor.ForEach(2, [&](size_t /*chunk*/) {
      for (++begun; begun < 2;) std::this_thread::yield();
    });
    throw WorkAbandoned();
  };
  EXPECT_THROW(executor.WithWorkerPool(size, abandon), WorkAbandoned);
  std::atomic<int> runs = 0;
  executor.ForEach(100, [&](size_t /*chunk*/) { ++runs; });
  EXPECT_EQ(runs, 100);
}

TEST(Executor, ACrewIsAsLargeAsItsOwnCallersLoops) {
  FixedCores cores(8);
  Executor executor(cores);
  std::array<int, 3> sizes = {1, 1, 1};
  const std::array<size_t, 3> chunks = {100, 5, 3};
  for (size_t turn = 0; turn < 6; ++turn)
    executor.WithWorkerPool(sizes[turn % 3],
                            [&] { executor.ForEach(chunks[turn % 3], [](size_t /*chunk*/) {}); });
  EXPECT_EQ(sizes, (std::array{8, 5, 1}));
}

TEST(Executor, ThreadsThatAreMadeWhileDenormalsAreFlushedDoNotKeepThat) {
  std::atomic<int> begun = 0, flushed = 0;
  std::thread([&] {
    FixedCores cores(2);
    Executor executor(cores);
    {
      const FlushDenormals flush;
      executor.ForEach(4, [](size_t /*chunk*/) {});
    }
    executor.ForEach(4, [&](size_t /*chunk*/) {
      for (++begun; begun < 2;) std::this_thread::yield();
      const volatile float least = std::numeric_limits<float>::min();
      if (least / 2 == 0) ++flushed;
    });
  }).join();
  EXPECT_EQ(flushed, 0);
}

TEST(Executor, ASumHasTheSameBitsOnAnyCores) {
  const auto sum_on = [](CoreSource&& cores) {
    return Executor(cores)
        .Reduce(100'000, 64, Sum(),
                [](size_t begin, size_t end) {
                  Sum part;
                  for (size_t i = begin; i < end; ++i) part.value += std::tan(static_cast<float>(i));
                  return part;
                })
        .value;
  };
  EXPECT_EQ(sum_on(FixedCores(1)), sum_on(FickleCores()));
}

}  // namespace
}  // namespace orrery
