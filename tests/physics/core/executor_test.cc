#include "server/physics/core/executor.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>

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
