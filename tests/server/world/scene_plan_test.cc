#include "server/world/load/scene_plan.h"

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "server/world/world.h"
#include "tests/support/scenes.h"

namespace orrery {
namespace {

using test::SmallDamBreak;
using testing::HasSubstr;

constexpr int64_t kGiB = int64_t{1} << 30;

TEST(ScenePlan, EachBadValueIsNamedWithItsCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"dt=0", "dt", "positive"},
      {"dt=1e6", "dt", "substeps"},
      {"steps=-1", "steps", "at least 0"},
      {"gravity=[0, -9.81]", "gravity", "3 numbers"},
      {"domain=null", "domain", "required"},
      {"domain.max[1]=0", "domain.max", "along y"},
      {"domain.friction=-1", "domain.friction", "at least 0"},
      {"liquids[0].name=bodies", "liquids[0].name", "taken"},
      {"liquids[0].name=\"a\\nb\"", "liquids[0].name", "control"},
      {"liquids[0].spacing=null", "liquids[0].spacing", "required"},
      {"liquids[0].spacing=0.06", "liquids[0].spacing", "shortest side"},
      {"liquids[0].density=0", "liquids[0].density", "positive"},
      {"liquids[0].viscosity=-1", "liquids[0].viscosity", "at least 0"},
      {"liquids[0]={method: position_based, spacing: 0.01, viscosity: 1e6, fill: [{box: {min: [0, 0, 0], "
       "max: [0.1, 0.05, 0.1]}}]}",
       "dt", "viscosity"},
      {"liquids[0].tolerance=0", "liquids[0].tolerance", "positive"},
      {"liquids[0].vorticity_confinement=2", "liquids[0].vorticity_confinement", "at most 1"},
      {"liquids[0].fill=[]", "liquids[0].fill", "required"},
      {"liquids[0].fill[0]={}", "liquids[0].fill[0]", "needs a shape"},
      {"liquids[0].fill[1]={sphere: {center: [-1, -1, -1], radius: 1.5}}", "liquids[0].fill[1]",
       "wholly outside"},
      {"liquids[0].fill[0].box.max[0]=0.001", "liquids[0].fill", "no particle"},
      {"liquids[1]={name: water, spacing: 0.01, fill: []}", "liquids[1].name", "already taken"}};
  for (const auto& [change, path, cause] : cases) {
    const ScenePlan plan = PlanScene(SmallDamBreak({change}), {kGiB});
    const bool is_over_limit = plan.status.ToString().find("--max-substeps") != std::string::npos;
    ASSERT_EQ(plan.status.code(),
              is_over_limit ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInvalidArgument)
        << change << plan.status;
    EXPECT_EQ(plan.report.errors(0).path(), path) << change;
    EXPECT_THAT(plan.report.errors(0).message(), HasSubstr(cause));
  }
}

TEST(ScenePlan, CatchesWhatOnlyABinaryClientCanSend) {
  v1::Scene scene = SmallDamBreak();
  scene.mutable_domain()->set_max(1, std::nan(""));
  scene.mutable_liquids(0)->set_density(HUGE_VAL);
  const ScenePlan plan = PlanScene(scene, {kGiB});
  ASSERT_EQ(plan.report.errors_size(), 2);
  EXPECT_THAT(std::string(plan.status.message()),
              HasSubstr("domain.max[1]: must be a finite number, not NaN"));

  scene = SmallDamBreak();
  v1::Liquid::GetReflection()->MutableUnknownFields(scene.mutable_liquids(0))->AddVarint(999, 1);
  EXPECT_THAT(std::string(PlanScene(scene, {kGiB}).status.message()),
              HasSubstr("liquids[0]: has field number 999"));
}

TEST(ScenePlan, TheSpacingThatARefusalAdvisesFits) {
  for (const char* spacing : {"0.0002", "1e-5", "1e-9"}) {
    const ScenePlan refused =
        PlanScene(SmallDamBreak({absl::StrCat("liquids[0].spacing=", spacing)}), {kGiB});
    ASSERT_TRUE(absl::IsResourceExhausted(refused.status)) << refused.status;
    const std::string message(refused.status.message());
    const double advice = std::stod(message.substr(message.find("about ") + 6));
    const ScenePlan retried = PlanScene(SmallDamBreak({absl::StrCat("liquids[0].spacing=", advice)}), {kGiB});
    EXPECT_TRUE(retried.status.ok()) << retried.status;
    EXPECT_GT(retried.report.memory_bytes(), kGiB / 2);
  }
}

TEST(ScenePlan, WarnsThatLiquidsShareTheFinestSpacing) {
  const ScenePlan plan = PlanScene(
      SmallDamBreak({"liquids[1]={spacing: 0.02, fill: [{box: {min: [0.1, 0, 0], max: [0.2, 1, 0.1]}}]}"}),
      {kGiB});
  ASSERT_TRUE(plan.status.ok());
  EXPECT_EQ(plan.report.warnings().at(0).path(), "liquids[1].spacing");
  EXPECT_EQ(plan.report.groups(1).name(), "liquid1");
  EXPECT_EQ(plan.report.groups(1).count(), 10 * 5 * 10);
}

// Any scene that is accepted has as many particles as was said, and steps to finite numbers.
TEST(ScenePlan, ExtremeScenesAreRefusedOrWork) {
  std::mt19937 random(4);
  const std::vector<std::string> fields = {"dt",
                                           "gravity[0]",
                                           "gravity[2]",
                                           "domain.friction",
                                           "domain.max[0]",
                                           "domain.min[2]",
                                           "liquids[0].spacing",
                                           "liquids[0].density",
                                           "liquids[0].viscosity",
                                           "liquids[0].surface_tension",
                                           "liquids[0].tolerance",
                                           "liquids[0].vorticity_confinement",
                                           "liquids[0].fill[0].velocity[0]",
                                           "liquids[0].fill[0].angular_velocity[0]",
                                           "liquids[0].fill[0].box.max[2]",
                                           "liquids[0].fill[0].box.min[0]"};
  const std::vector<double> values = {0,  1e-300, 1e-12, 1e-4, 0.01,  0.05, 1,
                                      30, 1e4,    1e9,   1e15, 1e300, -1,   -1e9};
  FixedCores cores(1);
  Executor executor(cores);
  int stepped = 0;
  for (int trial = 0; trial < 600; ++trial) {
    std::vector<std::string> changes = {"gravity=[0, 0, -9.81]", "liquids[0].fill[0].velocity=[0, 0, 0]",
                                        "liquids[0].fill[0].angular_velocity=[0, 0, 0]"};
    for (size_t n = 1 + random() % 3; n > 0; --n)
      changes.push_back(
          absl::StrCat(fields[random() % fields.size()], "=", values[random() % values.size()]));
    SCOPED_TRACE(testing::PrintToString(changes));
    const ScenePlan plan = PlanScene(SmallDamBreak(changes), {4 << 20});
    if (!plan.status.ok() || plan.report.groups(0).substeps() > 50) continue;
    World world(plan, executor);
    ASSERT_EQ(world.layout()->groups(0).arrays(0).shape(0), plan.report.groups(0).count());
    for (int step = 0; step < 2; ++step) ASSERT_EQ(world.Step(executor), absl::OkStatus());
    for (const auto& [name, value] : world.Summary(executor).groups().at("water").diagnostics())
      ASSERT_TRUE(std::isfinite(value)) << name;
    ++stepped;
  }
  EXPECT_GT(stepped, 100);
}

}  // namespace
}  // namespace orrery
