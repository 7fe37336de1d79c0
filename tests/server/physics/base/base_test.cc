// Assertions, buffers and the memory meter.
#include <gtest/gtest.h>

#include <thread>

#include "server/physics/base/buffer.h"
#include "server/physics/base/memory_meter.h"
#include "tests/support/draws.h"

namespace orrery::test {
namespace {

TEST(CheckDeathTest, AFalseConditionAbortsWithItsTextAndPlace) {
  const int count = 3;
  ORRERY_DCHECK(count == 3);
  EXPECT_DEATH(ORRERY_DCHECK(count < 2), "base_test.cc:[0-9]+: an assertion has failed: count < 2");
}

TEST(BufferDeathTest, AnIndexOrACountBeyondTheEndAborts) {
  Buffer<int> buffer(5);
  const Buffer<int>& constant = buffer;
  EXPECT_EQ(&buffer[4], &constant.First(5).back());
  EXPECT_DEATH(buffer[5], "index < size_");
  EXPECT_DEATH(constant[5], "index < size_");
  EXPECT_DEATH(buffer.First(6), "count <= size_");
  EXPECT_DEATH(constant.First(6), "count <= size_");
  EXPECT_DEATH(Buffer<int>()[0], "index < size_");
}

TEST(Buffer, StartsOnACacheLineAndMovesWithItsContents) {
  for (const size_t size : {1, 7, 1000, 5 << 20}) {
    Buffer<char> first = Buffer<char>::Dense(size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(first.data()) % 64, 0);
    first[size - 1] = 'z';
    Buffer<char> second(std::move(first));
    Buffer<char> third(3);
    third = std::move(second);
    ASSERT_EQ(third.size(), size);
    EXPECT_EQ(third[size - 1], 'z');
  }
}

std::shared_ptr<MemoryMeter> MeterWithLimit(int64_t limit) {
  return std::make_shared<MemoryMeter>([limit](int64_t bytes) {
    return bytes <= limit ? absl::OkStatus() : absl::ResourceExhaustedError("too much");
  });
}

TEST(MemoryMeter, CountsTheLiveClaimsAndRefusesExactlyThoseOverTheLimit) {
  constexpr int64_t kLimit = 4000;
  const auto meter = MeterWithLimit(kLimit);
  const MeterScope scope(meter);
  {
    std::array<MemoryClaim, 8> claims;
    std::array<int64_t, 8> sizes = {};
    int64_t total = 0;
    Draws draws(1);
    for (int trial = 0; trial < 1000; ++trial) {
      const size_t which = draws.Below(claims.size());
      const int64_t size = draws.Below(1000), wanted = total - sizes[which] + size;
      if (wanted > kLimit) {
        ASSERT_THROW(claims[which].Resize(size), NoRoom);
      } else {
        claims[which].Resize(size);
        sizes[which] = size;
        total = wanted;
      }
      ASSERT_EQ(meter->used(), total);
    }
  }
  EXPECT_EQ(meter->used(), 0);
}

TEST(MemoryMeter, AsksOnlyForMoreThanWasGrantedAndNeverDuringAnOverdraft) {
  std::vector<int64_t> requests;
  MemoryMeter meter([&](int64_t bytes) {
    requests.push_back(bytes);
    return absl::OkStatus();
  });
  meter.Add(100);
  meter.Remove(60);
  meter.Add(60);
  meter.Add(1);
  meter.AllowOverdraft(true);
  meter.Add(899);
  meter.Add(1000);
  EXPECT_TRUE(meter.Ask().ok());
  EXPECT_EQ(requests, (std::vector<int64_t>{100, 101, 2000}));
}

TEST(MemoryMeter, AClaimGoesToTheInnermostScopeAndIsReturnedToItsOwnMeter) {
  const auto outer = MeterWithLimit(100), inner = MeterWithLimit(100);
  const MemoryClaim uncounted(1000);
  const MeterScope outer_scope(outer);
  std::unique_ptr<MemoryClaim> claim;
  {
    const MeterScope inner_scope(inner);
    claim = std::make_unique<MemoryClaim>(MemoryClaim(30));
  }
  const MemoryClaim later(5);
  EXPECT_EQ(inner->used(), 30);
  claim.reset();
  EXPECT_EQ(inner->used(), 0);
  EXPECT_EQ(outer->used(), 5);
}

TEST(MemoryMeter, AVectorThatIsRefusedKeepsItsContentsAndNamesItsSubject) {
  const auto meter = MeterWithLimit(1000);
  const MeterScope scope(meter);
  MeteredVector<int> list(100, 7);
  const int64_t used = meter->used();
  EXPECT_NEAR(used, 432, 32);
  EXPECT_EQ(CatchNoRoom("its contacts need ",
                        [&] {
                          list.resize(300);
                          return absl::OkStatus();
                        }),
            absl::ResourceExhaustedError("its contacts need too much"));
  EXPECT_EQ(meter->used(), used);
  EXPECT_EQ(std::ranges::count(list, 7), 100);
  list = MeteredVector<int>();
  EXPECT_EQ(meter->used(), 0);
}

TEST(MemoryMeter, LosesNoClaimBetweenThreads) {
  const auto meter = MeterWithLimit(1 << 30);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 10'000; ++i) meter->Add(3);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(meter->used(), 120'000);
}

TEST(SizeClass, AddsAtMostAnEighthAndIsItsOwnClass) {
  for (size_t size = 0; size < 5000; ++size) {
    const size_t capacity = SizeClass(size);
    ASSERT_GE(capacity, size);
    ASSERT_LE(capacity, size + size / 8);
    ASSERT_EQ(SizeClass(capacity), capacity);
  }
}

}  // namespace
}  // namespace orrery::test
