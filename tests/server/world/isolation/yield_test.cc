// Long work gives up its cores often, gives the same bits when it does, and can be abandoned anywhere.
#include "server/physics/parallel/yield.h"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "server/physics/math/random.h"
#include "tests/server/world/isolation/scenes.h"

namespace orrery::test {
namespace {

// Always wants its cores back, grants another number each time, and abandons the work at some yield.
class RestlessCores final : public CoreSource {
 public:
  explicit RestlessCores(int most, int64_t last_yield = INT64_MAX) : most_(most), last_yield_(last_yield) {}

  int Acquire(int wanted) override {
    EXPECT_EQ(working, 0);
    if (++yields_ >= last_yield_) throw WorkAbandoned();
    return std::min(wanted, most_ - static_cast<int>(yields_ % 2) * (most_ / 2));
  }
  bool ShouldYield() const override { return true; }

  int64_t yields() const { return yields_; }

  std::atomic<int> working = 0;  // The threads that a test's body has between two yield points.

 private:
  const int most_;
  const int64_t last_yield_;
  int64_t yields_ = 0;
};

constexpr size_t kLongWork = 1'000'000;  // ns

// Each chunk is ten long pieces of work.
void RunLongChunks(RestlessCores& cores, int crew_size, std::vector<int>& pieces) {
  Executor executor(cores);
  const YieldScope yielding(executor);
  const auto loop = [&] {
    executor.ForEach(pieces.size(), [&](size_t chunk) {
      for (int piece = 0; piece < 10; ++piece) {
        ++cores.working;
        std::this_thread::yield();
        ++pieces[chunk];
        --cores.working;
        YieldPoint(kLongWork);
      }
    });
  };
  if (crew_size == 0) return loop();
  executor.WithWorkerPool(crew_size, loop);
}

TEST(YieldPoint, StopsAWholeTeamInMidChunk) {
  for (const int crew_size : {0, 4}) {
    RestlessCores cores(4);
    std::vector<int> pieces(200);
    RunLongChunks(cores, crew_size, pieces);
    EXPECT_THAT(pieces, testing::Each(10));
    EXPECT_GE(cores.yields(), 2000);
  }
}

TEST(YieldPoint, UnwindsATeamThatIsAbandonedInMidChunk) {
  for (const int crew_size : {0, 4}) {
    for (int last_yield = 2; last_yield < 40; ++last_yield) {
      RestlessCores cores(4, last_yield);
      std::vector<int> pieces(200);
      EXPECT_THROW(RunLongChunks(cores, crew_size, pieces), WorkAbandoned);
      EXPECT_GT(std::ranges::count(pieces, 0), 180);
    }
  }
}

TEST(RunUninterruptible, YieldsWhileTheCallRunsAndCanLeaveItBehind) {
  RestlessCores cores(1, 5);
  Executor executor(cores);
  const YieldScope yielding(executor);
  std::promise<void> release;
  const auto has_ended = std::make_shared<std::promise<void>>();
  const auto call = [has_ended, released = release.get_future().share()] {
    released.wait();
    has_ended->set_value();
  };
  EXPECT_THROW(RunUninterruptible(1e9, call), WorkAbandoned);
  release.set_value();
  has_ended->get_future().wait();
}

TEST(RunUninterruptible, PassesOnWhatTheCallThrows) {
  RestlessCores cores(1);
  Executor executor(cores);
  const YieldScope yielding(executor);
  EXPECT_THROW(RunUninterruptible(1e9, [] { throw std::bad_alloc(); }), std::bad_alloc);
}

std::string ConcaveBody() { return absl::StrCat("{shape: {", Ring(1, 0.3, 8).Field(), "}}"); }

struct LongScene {
  const char* name;
  std::string (*fields)();
};

// Each spends tens of milliseconds in a single library call, chunk or serial loop.
const std::array kLongScenes = {
    LongScene{"ConcaveMesh", [] { return absl::StrCat("bodies: [", ConcaveBody(), "]"); }},
    LongScene{"MeshRepair",
              [] { return absl::StrCat("bodies: [{fixed: true, shape: {", Ball(1, 50).Field(), "}}]"); }},
    LongScene{"Derivatives",
              [] {
                return absl::StrCat(
                    "equations: [{integrator: {method: rk4}, coordinates: [",
                    Joined(40, [](int i) { return absl::StrCat("{name: q", i, ", initial: 0.1}"); }),
                    "], lagrangian: \"",
                    Joined(
                        40,
                        [](int i) {
                          return absl::StrCat("q", i, "_dot^2 * (2 + cos(q", i, " * q", (i + 1) % 40, "))");
                        },
                        " + "),
                    " + (",
                    Joined(
                        40, [](int i) { return absl::StrCat("q", i, "_dot * sin(q", i, ")"); }, " + "),
                    ")^2\"}]");
              }},
    LongScene{"FineHull",
              [] {
                const auto corner = [](int i) {
                  return Text({std::cos(2 * kPi * i / 600), std::sin(2 * kPi * i / 600), 0.5 * (i % 2)});
                };
                return absl::StrCat("bodies: [{shape: {hull: {vertices: [", Joined(600, corner), "]}}}]");
              }},
    LongScene{"DenseFactorisation",
              [] {
                return absl::StrCat("equations: [{integrator: {method: radau5}, variables: [",
                                    Joined(300,
                                           [](int i) {
                                             return absl::StrCat("{name: u", i, ", initial: 1, rate: u",
                                                                 (i + 1) % 300, " - 2 * u", i, "}");
                                           }),
                                    "]}]");
              }},
    LongScene{"ClothContacts", [] { return "dt: 0.002, " + ClothsInOnePlace(4, 8); }},
    LongScene{"LiquidAmongBodies", [] {
                return "dt: 0.002, domain: {min: [0, 0, 0], max: [1, 1, 1]}, liquids: [{spacing: 0.05, fill: "
                       "[{box: {min: [0, 0, 0], max: [1, 1, 0.1]}}]}], " +
                       BallsInOnePlace(100, 3, "fixed: true, position: [0.5, 0.5, 3.1]");
              }}};

std::string HashAfterAStep(const v1::Scene& scene, CoreSource& cores) {
  Executor executor(cores);
  const ScenePlan plan = PlanScene(scene, {int64_t{1} << 30}, executor);
  Must(plan.status);
  World world(plan, executor);
  Must(world.Step(executor));
  return world.Summary(executor).hash();
}

class LongWork : public testing::TestWithParam<LongScene> {};

TEST_P(LongWork, YieldsKeepsItsBitsAndCanBeAbandonedAnywhere) {
  const v1::Scene scene = SceneOf(GetParam().fields());
  FixedCores one(1);
  RestlessCores restless(3);
  EXPECT_EQ(HashAfterAStep(scene, restless), HashAfterAStep(scene, one));

  // How often a thread yields while it stands in for a call depends on the machine, so the last yields are
  // not tried.
  for (size_t draw = 0; draw < 4; ++draw) {
    const auto last_yield = static_cast<int64_t>(Random(1, 0, draw) * static_cast<double>(restless.yields()));
    RestlessCores impatient(3, last_yield);
    try {
      HashAfterAStep(scene, impatient);
      EXPECT_LT(impatient.yields(), last_yield);
    } catch (const WorkAbandoned&) {
      EXPECT_LE(impatient.yields(), last_yield + 3);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Scenes, LongWork, testing::ValuesIn(kLongScenes),
                         [](const auto& info) { return info.param.name; });

TEST(Planning, YieldsWithinAMeshAndWithinADerivative) {
  for (const LongScene& scene : std::span(kLongScenes).first(3)) {
    RestlessCores cores(1, 20);
    Executor executor(cores);
    EXPECT_THROW(PlanScene(SceneOf(scene.fields()), {int64_t{1} << 30}, executor), WorkAbandoned)
        << scene.name;
  }
}

TEST(Commands, YieldWithinTheMeshOfANewBody) {
  const v1::Scene scene = SceneOf("bodies: [", ConcaveBody(), "]");
  google::protobuf::RepeatedPtrField<v1::Command> commands;
  *commands.Add()->mutable_add_body() = scene.bodies(0);
  FixedCores one(1);
  Executor builder(one);
  World world(PlanOfFields("rigid: {}"), builder);
  RestlessCores cores(1, 20);
  Executor executor(cores);
  EXPECT_THROW(world.Apply(commands, executor).IgnoreError(), WorkAbandoned);
}

TEST(SceneFiles, YieldAmongValuesAndWithinOne) {
  const std::string numbers =
      absl::StrCat("{\"gravity\": [", Joined(30'000, [](int /*i*/) { return "1"; }), "]}");
  const std::string text = absl::StrCat("{\"name\": \"", std::string(1 << 20, 'x'), "\"}");
  for (const std::string& bytes : {numbers, text}) {
    for (const char* name : {"scene.json", "scene.yaml"}) {
      int yields = 0;
      const auto count = [&] { ++yields; };
      EXPECT_TRUE(ParseSceneFile(bytes, name, {}, nullptr, count).ok());
      EXPECT_GT(yields, 20) << name;
      yields /= 2;
      const auto give_up = [&] {
        if (--yields <= 0) throw WorkAbandoned();
      };
      EXPECT_THROW(ParseSceneFile(bytes, name, {}, nullptr, give_up).IgnoreError(), WorkAbandoned) << name;
    }
  }
}

TEST(SceneFiles, KeepCharactersThatStraddleThePiecesInWhichTheyAreDecoded) {
  const std::string name = Joined(
      100'000, [](int /*i*/) { return "€"; }, "");
  EXPECT_EQ(SceneOf("name: ", name).name(), name);
}

}  // namespace
}  // namespace orrery::test
