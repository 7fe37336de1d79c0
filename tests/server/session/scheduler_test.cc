#include "server/session/scheduler.h"

#include <gtest/gtest.h>

#include <list>
#include <thread>

#include "tests/support/process.h"

namespace orrery {
namespace {

using test::Eventually;

// Loops for ever, as a large session does.
class Hog {
 public:
  Hog(Scheduler& scheduler, Scheduler::Party& party, int wanted)
      : thread_([this, &scheduler, &party, wanted](const std::stop_token& stop) {
          Scheduler::Claim claim(scheduler, party);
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
  Scheduler::Party party;
  Hog first(scheduler, party, 100);
  ASSERT_TRUE(Eventually([&] { return first.cores == 9; }));
  {
    Hog second(scheduler, party, 100);
    Hog small(scheduler, party, 1);
    ASSERT_TRUE(Eventually([&] { return first.cores == 4 && second.cores == 4 && small.cores == 1; }));
  }
  EXPECT_TRUE(Eventually([&] { return first.cores == 9; }));
}

TEST(Scheduler, NobodyStarvesOnOneCore) {
  Scheduler scheduler(1);
  Scheduler::Party party;
  Hog a(scheduler, party, 4), b(scheduler, party, 4), c(scheduler, party, 1);
  EXPECT_TRUE(Eventually([&] { return a.turns > 500 && b.turns > 500 && c.turns > 500; }));
}

TEST(Scheduler, ATenantWithOneSessionGetsAsManyCoresAsOneWithMany) {
  Scheduler scheduler(8);
  Scheduler::Party one, many;
  std::list<Hog> crowd;
  for (int i = 0; i < 20; ++i) crowd.emplace_back(scheduler, many, 1 + i % 3);
  Hog large(scheduler, one, 100);
  ASSERT_TRUE(Eventually([&] { return large.cores == 4; }));
  for (Hog& hog : crowd) hog.turns = 0;
  EXPECT_TRUE(
      Eventually([&] { return std::ranges::all_of(crowd, [](const Hog& hog) { return hog.turns > 100; }); }));
  EXPECT_EQ(large.cores, 4);
  crowd.clear();
  EXPECT_TRUE(Eventually([&] { return large.cores == 8; }));
}

TEST(Scheduler, TenantsTakeEqualTurnsOnOneCore) {
  Scheduler scheduler(1);
  Scheduler::Party one, many;
  std::list<Hog> crowd;
  for (int i = 0; i < 9; ++i) crowd.emplace_back(scheduler, many, 1);
  Hog lone(scheduler, one, 1);
  // By sessions, it would tend to a tenth.
  EXPECT_TRUE(Eventually([&] {
    double others = 0;
    for (const Hog& hog : crowd) others += hog.turns;
    return others > 3000 && std::abs(lone.turns / (lone.turns + others) - 0.5) < 0.1;
  }));
}

TEST(Scheduler, NoMoreChunksRunAtOnceThanThereAreCores) {
  constexpr int kCores = 3;
  Scheduler scheduler(kCores);
  Scheduler::Party party;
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
        Scheduler::Claim claim(scheduler, party);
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
