#include "server/session/scheduler.h"

#include <gtest/gtest.h>

#include <thread>

#include "tests/support/process.h"

namespace orrery {
namespace {

using test::Eventually;

// Loops for ever, as a large session does.
class Hog {
 public:
  Hog(Scheduler& scheduler, int wanted)
      : thread_([this, &scheduler, wanted](const std::stop_token& stop) {
          Scheduler::Claim claim(scheduler);
          for (; !stop.stop_requested(); ++turns) {
            cores = claim.Acquire(wanted);
            std::this_thread::sleep_for(std::chrono::microseconds(50));
          }
        }) {}

  std::atomic<int> cores = 0, turns = 0;

 private:
  std::jthread thread_;
};

TEST(Scheduler, SpareCoresAreSharedEquallyAmongThoseWhoCanUseThem) {
  Scheduler scheduler(9);
  Hog first(scheduler, 100);
  ASSERT_TRUE(Eventually([&] { return first.cores == 9; }));
  {
    Hog second(scheduler, 100);
    Hog small(scheduler, 1);
    ASSERT_TRUE(Eventually([&] { return first.cores == 4 && second.cores == 4 && small.cores == 1; }));
  }
  EXPECT_TRUE(Eventually([&] { return first.cores == 9; }));
}

TEST(Scheduler, NobodyStarvesOnOneCore) {
  Scheduler scheduler(1);
  Hog a(scheduler, 4), b(scheduler, 4), c(scheduler, 1);
  EXPECT_TRUE(Eventually([&] { return a.turns > 500 && b.turns > 500 && c.turns > 500; }));
}

TEST(Scheduler, NoMoreChunksRunAtOnceThanThereAreCores) {
  constexpr int kCores = 3;
  Scheduler scheduler(kCores);
  std::atomic<int> running = 0, excesses = 0, done = 0;
  const auto chunk = [&](size_t /*index*/) {
    if (++running > kCores) ++excesses;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    --running;
    ++done;
  };
  {
    std::vector<std::jthread> sessions(8);
    for (size_t i = 0; i < sessions.size(); ++i) {
      sessions[i] = std::jthread([&, i] {
        Scheduler::Claim claim(scheduler);
        for (size_t loop = 0; loop < 20 * (i + 1); ++loop) {
          Executor(claim).ForEach(16, chunk);
          if (loop % (i + 2) == 0) claim.Release();
        }
      });
    }
  }
  EXPECT_EQ(excesses, 0);
  EXPECT_EQ(done, 16 * 20 * 36);
}

}  // namespace
}  // namespace orrery
