// How a span of time is cut into substeps.
#include "server/physics/solver/substep_driver.h"

#include <gmock/gmock.h>

#include "server/physics/base/failure.h"
#include "tests/support/draws.h"

namespace orrery::test {
namespace {

using Plan = SubstepDriver::Plan;

// The substeps that are taken, which must follow each other and fill the span. `shorten` may change each.
std::vector<Substep> Cut(Plan plan, double duration, const std::function<double()>& longest,
                         const std::function<void(Substep&)>& shorten = nullptr) {
  std::vector<Substep> taken;
  const auto take = [&](Substep& substep) {
    if (shorten) shorten(substep);
    taken.push_back(substep);
    return absl::OkStatus();
  };
  const SubstepDriver driver = {.step = duration, .max_substeps = 1'000'000, .plan = plan};
  EXPECT_TRUE(driver
                  .Run(
                      duration, [&](const Substep&) { return SubstepLimit{longest()}; }, take)
                  .ok());
  double elapsed = 0, previous = 0;
  for (const Substep& substep : taken) {
    EXPECT_EQ(substep.elapsed, elapsed);
    EXPECT_EQ(substep.previous, previous);
    EXPECT_NEAR(substep.remaining, duration - elapsed, 1e-12 * duration);
    EXPECT_EQ(substep.is_last(), &substep == &taken.back());
    elapsed += substep.length;
    previous = substep.length;
  }
  EXPECT_NEAR(elapsed, duration, 1e-12 * duration);
  return taken;
}

TEST(SubstepDriver, ASteadyLimitGivesTheFewestEqualPartsInEachPlan) {
  Draws draws(1);
  for (const Plan plan : {Plan::kAdaptive, Plan::kAdaptiveBySum, Plan::kUniform}) {
    for (size_t parts = 1; parts <= 60; ++parts) {
      const double duration = draws.Uniform(0.001, 10), part = duration / static_cast<double>(parts);
      // Rounding adds no part when the limit divides the span exactly.
      for (const double longest : {part, 1.001 * part}) {
        const std::vector<Substep> taken = Cut(plan, duration, [&] { return longest; });
        ASSERT_EQ(taken.size(), parts) << static_cast<int>(plan);
        for (const Substep& substep : taken) ASSERT_NEAR(substep.length, part, 1e-11 * part);
      }
    }
    EXPECT_EQ(Cut(plan, 2, [] { return HUGE_VAL; }).size(), 1);
    EXPECT_EQ(Cut(plan, 0, [] { return 1; }).size(), 0);
  }
}

TEST(SubstepDriver, AdaptivePlansCutWhatRemainsByEachNewLimit) {
  Draws draws(2);
  for (const Plan plan : {Plan::kAdaptive, Plan::kAdaptiveBySum}) {
    std::vector<double> limits;
    const std::vector<Substep> taken =
        Cut(plan, 3, [&] { return limits.emplace_back(draws.Uniform(0.001, 0.1)); });
    ASSERT_EQ(taken.size(), limits.size());
    for (size_t i = 0; i < taken.size(); ++i) {
      EXPECT_EQ(taken[i].length, taken[i].remaining / std::ceil(taken[i].remaining / limits[i]));
      if (i == 0) continue;
      const double by_difference = taken[i - 1].remaining - taken[i - 1].length;
      EXPECT_EQ(taken[i].remaining, plan == Plan::kAdaptive ? by_difference : 3 - taken[i].elapsed);
    }
  }
}

TEST(SubstepDriver, AUniformPlanAsksOnceAndLeavesNoSliver) {
  int questions = 0;
  const std::vector<Substep> taken = Cut(Plan::kUniform, 0.1, [&] { return 1e-4 / ++questions; });
  EXPECT_EQ(questions, 1);
  ASSERT_EQ(taken.size(), 1000);
  for (const Substep& substep : taken) ASSERT_EQ(substep.length, 0.1 / 1000);
}

TEST(SubstepDriver, AdaptivePlansMakeUpForASubstepThatIsShortenedOrLengthened) {
  for (const Plan plan : {Plan::kAdaptive, Plan::kAdaptiveBySum}) {
    const std::vector<Substep> shortened = Cut(
        plan, 1, [] { return 0.25; },
        [](Substep& substep) {
          if (substep.elapsed == 0) substep.length = 0.1;
        });
    ASSERT_EQ(shortened.size(), 5);
    EXPECT_DOUBLE_EQ(shortened[1].length, 0.9 / 4);
    EXPECT_EQ(Cut(
                  plan, 1, [] { return 0.25; }, [](Substep& substep) { substep.length = substep.remaining; })
                  .size(),
              1);
  }
}

TEST(SubstepDriver, TheLimitCountsSustainedSubstepsOverAWholeStep) {
  const SubstepDriver driver = {.step = 1, .max_substeps = 8, .advice = "Soften it"};
  int taken = 0;
  const auto run = [&](const SubstepLimit& limit) {
    taken = 0;
    return driver.Run(
        0.25, [&](const Substep&) { return limit; },
        [&](Substep&) {
          ++taken;
          return absl::OkStatus();
        });
  };
  EXPECT_TRUE(run({0.125}).ok());
  EXPECT_EQ(taken, 2);
  EXPECT_TRUE(run({.seconds = 0.01, .sustained = 0.125}).ok());
  EXPECT_EQ(taken, 25);
  for (const double seconds : {0.124, 0.0, double{NAN}}) {
    EXPECT_TRUE(IsTooManySubsteps(run({seconds}))) << seconds;
    EXPECT_EQ(taken, 0);
  }
  EXPECT_EQ(
      run({0.1, "the stiffness", "jelly"}).message(),
      "the stiffness of \"jelly\" needs substeps of 0.1 s, which is " + MoreSubstepsThan(8) + ". Soften it");
}

TEST(SubstepDriver, StopsAtTheFirstFailure) {
  int taken = 0;
  const absl::Status status = SubstepDriver{.step = 1, .max_substeps = 100}.Run(
      1, [](const Substep&) { return SubstepLimit{0.1}; },
      [&](Substep&) { return ++taken == 3 ? absl::InternalError("it broke") : absl::OkStatus(); });
  EXPECT_EQ(status, absl::InternalError("it broke"));
  EXPECT_EQ(taken, 3);
}

}  // namespace
}  // namespace orrery::test
