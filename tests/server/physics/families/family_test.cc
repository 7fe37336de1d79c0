// Runs the first few seeds of each family against the list of known failures, and tests the harness itself.
#include "tests/support/family.h"

#include <fstream>
#include <map>

namespace orrery::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr int kSeeds = 5;
constexpr const char* kList = "tests/server/physics/families/known_failures.txt";

// The seeds that fail, by the name of their family.
std::map<std::string, std::set<int>> KnownFailures() {
  std::ifstream file(absl::StrCat(ORRERY_SOURCE_DIR, "/", kList));
  if (!file) throw std::runtime_error(absl::StrCat("cannot read ", kList));
  std::map<std::string, std::set<int>> failures;
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> words =
        absl::StrSplit(line.substr(0, line.find('#')), ' ', absl::SkipEmpty());
    if (words.empty()) continue;
    std::set<int>& seeds = failures[words[0]];
    for (size_t i = 1; i < words.size(); ++i) seeds.insert(std::stoi(words[i]));
  }
  return failures;
}

class FirstSeeds : public testing::Test {
 public:
  explicit FirstSeeds(const Family& family) : family_(family) {}

  void TestBody() override {
    const bool is_listed_target = PinTargetOfKnownFailures();
    const std::set<int> known = KnownFailures()[family_.name()];
    for (int seed = 1; seed <= kSeeds; ++seed) {
      const Outcome outcome = RunCase(family_, seed);
      // On another target, a case that is this near its tolerance may fall on either side.
      if (!is_listed_target && outcome.error > 0.5 && outcome.error < 2) continue;
      if (known.contains(seed)) {
        EXPECT_FALSE(outcome.passed()) << "Seed " << seed << " passes now. Take it out of " << kList << ".";
      } else {
        EXPECT_TRUE(outcome.passed()) << "This case breaks its law:\n" << outcome.scene_file;
      }
    }
  }

 private:
  const Family& family_;
};

// Sanitizers slow long runs of particles and grids 60 times.
bool IsTooSlow([[maybe_unused]] const Family& family) {
#if defined(__SANITIZE_ADDRESS__)
  return !std::set<std::string>{"EquationsFamily", "PointFamily", "RigidFamily", "JointFamily", "RobotFamily"}
              .contains(family.suite);
#else
  return false;
#endif
}

TEST(KnownFailures, NameOnlyFamiliesThatExistAndSeedsThatRun) {
  std::set<std::string> names;
  for (const Family& family : AllFamilies()) EXPECT_TRUE(names.insert(family.name()).second) << family.name();
  for (const auto& [name, seeds] : KnownFailures()) {
    EXPECT_TRUE(names.contains(name)) << name;
    EXPECT_THAT(seeds, testing::Each(AllOf(testing::Ge(1), testing::Le(kSeeds)))) << name;
  }
}

Outcome RunBody(const std::function<void(Case&)>& body, int seed = 1) {
  return RunCase({"Harness", "Sample", "Things fall.", body}, seed);
}

TEST(Harness, ADrawDependsOnItsNameAndSeedAndNotOnOtherDraws) {
  std::vector<double> sizes;
  const auto draw = [&](Case& c) { sizes.push_back(c.Uniform("size", 0, 1)); };
  RunBody(draw);
  RunBody([&](Case& c) {
    sizes.push_back(c.Uniform("mass", 0, 1));
    draw(c);
  });
  RunBody(draw, 2);
  ASSERT_EQ(sizes.size(), 4);
  EXPECT_NE(sizes[0], sizes[1]);
  EXPECT_EQ(sizes[0], sizes[2]);
  EXPECT_NE(sizes[0], sizes[3]);
  EXPECT_EQ(sizes[0], 0.9562) << "The list of known failures holds only for these draws.";
}

TEST(Harness, DrawsCoverTheirRanges) {
  std::set<int> integers;
  std::vector<double> scales;
  for (int seed = 1; seed <= 400; ++seed) {
    RunBody(
        [&](Case& c) {
          integers.insert(c.Integer("count", 2, 4));
          scales.push_back(c.LogUniform("scale", 0.01, 100));
          EXPECT_NEAR(Norm(c.Direction("way")), 1, 1e-14);
        },
        seed);
  }
  EXPECT_THAT(integers, testing::ElementsAre(2, 3, 4));
  std::ranges::sort(scales);
  EXPECT_NEAR(std::log10(scales.front()), -1.95, 0.05);
  EXPECT_NEAR(std::log10(scales[200]), 0, 0.3);
  EXPECT_NEAR(std::log10(scales.back()), 1.95, 0.05);
}

TEST(Harness, TheWorstMeasureIsTheLargestErrorOverItsTolerance) {
  const Outcome outcome = RunBody([](Case& c) {
    c.ExpectNear("large", 150, 100, 100);
    c.ExpectClose("small", -2.5, -2, 0.125);
    c.ExpectBelow("loss", -9, 1);
  });
  EXPECT_EQ(outcome.error, 2);
  EXPECT_FALSE(outcome.passed());
  EXPECT_EQ(outcome.summary, "small: measured -2.5, expected -2 within 0.25");
}

TEST(Harness, ACaseFailsIfItIsRefusedOrMeasuresNothingOrNoNumber) {
  const std::vector<std::pair<std::function<void(Case&)>, std::string>> cases = {
      {[](Case&) {}, "measures nothing"},
      {[](Case& c) { c.ExpectBelow("gain", NAN, 1); }, "gain: measured nan"},
      {[](Case&) { Case::Require(false, "they meet"); }, "not true that they meet"},
      {[](Case& c) { c.ExpectClose("speed", 0, 0, 0.1); }, "not positive"},
      {[](Case& c) { c.Start(0.1, "bodies: [{}]"); }, "shape"},
      {[](Case& c) { c.ExpectBelow("sum", c.Uniform("a", 0, 1) + c.Uniform("a", 0, 1), 9); }, "twice"}};
  for (const auto& [body, words] : cases) {
    const Outcome outcome = RunBody(body);
    EXPECT_FALSE(outcome.passed()) << words;
    EXPECT_THAT(outcome.summary, HasSubstr(words));
  }
}

TEST(Harness, TheSceneFileRunsToTheStateOfTheWorstMeasure) {
  std::string hash;
  const Outcome outcome = RunBody([&](Case& c) {
    Simulation& run =
        c.Start(1.0 / 70, "bodies: [{shape: {box: {size: [1, 2, 3]}}, rotation: ", c.Rotation("turn"),
                ", angular_velocity: ", c.Direction("spin"), "}]");
    hash = c.RunUntil(0.1).Hash();
    c.ExpectNear("speed", run.Row("velocity").z, -2, 1);
    c.ExpectNear("speed", c.RunUntil(0.2).Row("velocity").z, -2, 1);
  });
  EXPECT_THAT(outcome.scene_file, AllOf(HasSubstr("# Harness.Sample, seed 1\n# Law: Things fall.\n"),
                                        HasSubstr("# speed: measured -0.981, expected -2 within 1\n")));
  const ScenePlan plan = PlanScene(ParseSceneFile(outcome.scene_file, "worst.yaml").value().scene, {1 << 30});
  ASSERT_EQ(plan.steps, 7);
  EXPECT_EQ(Simulation(plan).Step(7).Hash(), hash);
}

}  // namespace
}  // namespace orrery::test

// Families are known only once all files are initialised, so their tests are registered here.
int main(int argc, char** argv) {
  using orrery::test::FirstSeeds;
  testing::InitGoogleMock(&argc, argv);
  for (const orrery::test::Family& family : orrery::test::AllFamilies()) {
    if (orrery::test::IsTooSlow(family)) continue;
    testing::RegisterTest(family.suite.c_str(), family.test.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [&family] { return new FirstSeeds(family); });
  }
  return RUN_ALL_TESTS();
}
