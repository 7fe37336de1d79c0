#include "server/physics/linear/wavefront.h"

#include <gtest/gtest.h>

#include <atomic>

namespace orrery::linear {
namespace {

TEST(Wavefront, GivesEachRowItsSweepsInTurnAndInStepWithItsNeighbours) {
  FixedCores cores(3);
  Executor executor(cores);
  for (const Index3& n :
       {Index3{128, 128, 128}, {90, 67, 70}, {101, 97, 99}, {75, 11, 73}, {2000, 1, 300}, {4, 3, 3}}) {
    for (const int sweeps : {2, 5}) {
      std::vector<std::atomic<int>> had(static_cast<size_t>(n[1]) * n[2]);
      const auto row = [&](int j, int k) -> std::atomic<int>& {
        return had[(j + n[1]) % n[1] + (k + n[2]) % n[2] * n[1]];
      };
      std::atomic<int> faults = 0;
      Wavefront(n, sweeps, executor, [&](int sweep, const Strip& strip) {
        for (int j = strip.begin, k = strip.k; j < strip.end; ++j) {
          for (const int other :
               {row(j - 1, k).load(), row(j + 1, k).load(), row(j, k - 1).load(), row(j, k + 1).load()})
            faults += other == sweep || other == sweep + 1 ? 0 : 1;
          faults += row(j, k)++ == sweep ? 0 : 1;
        }
      });
      EXPECT_EQ(faults, 0) << n[1] << " by " << n[2];
      EXPECT_EQ(std::count(had.begin(), had.end(), sweeps), std::ssize(had));
    }
  }
}

}  // namespace
}  // namespace orrery::linear
