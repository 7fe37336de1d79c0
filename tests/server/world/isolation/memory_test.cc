// A simulation takes no memory that it has not been given.
#include <gtest/gtest.h>
#include <malloc.h>

#include <fstream>

#include "common/error_info.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/math/random.h"
#include "tests/server/world/isolation/scenes.h"

namespace orrery::test {
namespace {

constexpr int64_t kMiB = 1 << 20, kLimit = 32 * kMiB;

// What a session may take beyond what is counted for it. The fixed part is mostly holes in the heap.
constexpr int64_t kFixedOverhead = 20 * kMiB;
constexpr double kOverheadShare = 0.15;

// A sanitizer keeps freed blocks and shadows of all others, so resident memory says nothing there.
#ifdef ORRERY_HAS_SANITIZER
constexpr bool kMeasuresMemory = false;
#else
constexpr bool kMeasuresMemory = true;
#endif

// How far the process's resident memory has risen since it was made.
class PeakMemory {
 public:
  PeakMemory() {
    // As in the server, large blocks go back to the system when they are freed.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    malloc_trim(0);
    std::ofstream("/proc/self/clear_refs") << "5";
    start_ = HighWater();
  }

  int64_t bytes() const { return kMeasuresMemory ? HighWater() - start_ : 0; }

 private:
  static int64_t HighWater() {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:") {
    }
    int64_t kibibytes = 0;
    status >> kibibytes;
    return kibibytes << 10;
  }

  int64_t start_ = 0;
};

// Gives up to `most` bytes, and notes the most that it has given.
MemorySource SourceOf(int64_t most, int64_t& given) {
  return [most, &given](int64_t bytes) {
    if (bytes > most) return OverLimit(v1::LIMIT_MEMORY, "more than is left");
    given = std::max(given, bytes);
    return absl::OkStatus();
  };
}

constexpr const char* kBox = "domain: {min: [0, 0, 0], max: [1, 1, 1]}, ";

// `size` is from 1 to 100. At the low end each scene fits, and at the high end most would take many times the
// limit.
struct Family {
  const char* name;
  std::string (*fields)(int size);
};

const std::array kFamilies = {
    Family{"ClothsInOnePlace",
           [](int size) { return "dt: 0.001, " + ClothsInOnePlace(2 + size * 6 / 10, 20); }},
    Family{"ClothAmongBodies",
           [](int size) {
             return absl::StrCat(
                 "dt: 0.001, ", ClothsInOnePlace(1, 20), ", ",
                 BallsInOnePlace(40 * size, 0.3, "kinematic: true, position: [0.5, 0.5, 0.72]"));
           }},
    Family{"BodiesInClumps",
           [](int size) {
             return absl::StrCat("dt: 0.004, bodies: [",
                                 Joined(std::min(2 + size, 90),
                                        [](int i) {
                                          return absl::StrCat(
                                              "{shape: {box: {size: [1, 1, 1]}}, position: [", 0.001 * i,
                                              ", 0, 0], repeat: {counts: [10, 10, 1], pitch: [3, 3, 0]}}");
                                        }),
                                 "]");
           }},
    Family{"ManyCopies",
           [](int size) {
             return absl::StrCat("bodies: [{shape: {sphere: {radius: 0.1}}, repeat: {counts: [100, ", size,
                                 ", ", size, "], pitch: [1, 1, 1]}}]");
           }},
    Family{"ReweightedMeshes",
           [](int size) {
             return absl::StrCat(
                 "bodies: [",
                 Joined(1 + size,
                        [](int i) {
                          return absl::StrCat(
                              "{fixed: true, center_of_mass: [0, 0, 1], shape: ",
                              i == 0 ? absl::StrCat("&ball {", Ball(1, 12).Field(), "}") : "*ball", "}");
                        }),
                 "]");
           }},
    Family{"LiquidAmongBodies",
           [](int size) {
             return absl::StrCat(
                 "dt: 0.001, ", kBox,
                 "liquids: [{spacing: 0.0125, fill: [{box: {min: [0, 0, 0], max: [1, 1, 0.0125]}}]}], ",
                 BallsInOnePlace(3 * size, 100, "fixed: true, position: [0.5, 0.5, 100.013]"));
           }},
    Family{"ScatteredSpray",
           [](int size) {
             return absl::StrCat(
                 "dt: 0.008, gravity: [0, 0, 0], domain: {min: [0, 0, 0], max: [50, 50, 50]}, liquids: "
                 "[{method: flip, spacing: 0.01, "
                 "max_particles: 5000, emitters: [",
                 Joined(1 + 5 * size / 2,
                        [](int i) {
                          return absl::StrCat("{disc: {radius: 0.0015}, speed: 50, position: [", 1 + 0.2 * i,
                                              ", 1, 40]}");
                        }),
                 "]}]");
           }},
    Family{"SandAmongBodies",
           [](int size) {
             return absl::StrCat(
                 "dt: 0.0005, ", kBox,
                 "mpm: {cell_size: 0.04, materials: [{sand: {youngs_modulus: 1e4}, fill: [{box: {min: [0, 0, "
                 "0], max: [1, 1, 0.02]}}]}]}, ",
                 BallsInOnePlace(3 * size, 1000,
                                 "kinematic: true, velocity: [0, 0, -1], position: [0.5, 0.5, 1000.0201]"));
           }},
    Family{
        "ScatteredEmitters",
        [](int size) {
          return absl::StrCat(
              "dt: 0.008, gravity: [0, 0, 0], domain: {min: [0, 0, 0], max: [50, 50, 50]}, mpm: {cell_size: "
              "0.02, materials: [{water: {bulk_modulus: 10}, max_particles: 5000, emitters: [",
              Joined(1 + 5 * size / 2,
                     [](int i) {
                       return absl::StrCat("{disc: {radius: 0.0015}, speed: 50, position: [", 1 + 0.2 * i,
                                           ", 1, 40]}");
                     }),
              "]}]}");
        }},
    Family{"GridAmongPlates",
           [](int size) {
             return absl::StrCat(
                 "dt: 0.001, ", kBox,
                 "grid_fluid: {cells: [56, 56, 56]}, bodies: [{fixed: true, shape: {box: {size: [0.01, 2, "
                 "2]}}, rotation: {axis: [0, 1, 1], degrees: 9}, position: [0, 0.5, 0.5], repeat: {counts: [",
                 1 + size / 4, ", 1, 1], pitch: [0.04, 0, 0]}}]");
           }},
    Family{"RodsAtAHub",
           [](int size) {
             const int rods = 25 * size;
             return absl::StrCat(
                 "dt: 1e-4, point_masses: [{integrator: {method: symplectic_euler}, points: [{}, ",
                 Joined(rods,
                        [](int i) {
                          return absl::StrCat("{position: [", std::cos(i), ", ", std::sin(i), ", ", 0.001 * i,
                                              "]}");
                        }),
                 "], rods: [", Joined(rods, [](int i) { return absl::StrCat("{a: 0, b: ", i + 1, "}"); }),
                 "]}]");
           }},
    Family{"ManyLongPrograms", [](int size) {
             return absl::StrCat("equations: [{variables: [{name: x, rate: -x}], observe: {",
                                 Joined(1 + 9 * size,
                                        [](int i) {
                                          return absl::StrCat(
                                              "y", i, ": ",
                                              Joined(
                                                  1500, [](int /*term*/) { return "x"; }, "+"));
                                        }),
                                 "}}]");
           }}};

struct Outcome {
  absl::Status status;
  int64_t counted = 0;  // The most that was held for it at any time.
  int64_t growth = 0;   // The most that its world was given beyond the plan.
  std::unique_ptr<World> world;
};

// As a server does it.
Outcome RunWithinLimit(const v1::Scene& scene, Executor& executor) {
  Outcome outcome;
  const ScenePlan plan = PlanScene(
      scene, {.memory_bytes = kLimit, .planning_memory = SourceOf(kLimit, outcome.counted)}, executor);
  outcome.status = plan.status;
  if (!outcome.status.ok()) return outcome;

  const int64_t planned = plan.report.memory_bytes();
  auto world = Model(plan, "").NewWorld(SourceOf(kLimit - planned, outcome.growth), executor);
  outcome.status = world.status();
  for (int step = 0; step < 2 && outcome.status.ok(); ++step) outcome.status = (*world)->Step(executor);
  outcome.counted = std::max(outcome.counted, planned + outcome.growth);
  if (outcome.status.ok()) outcome.world = *std::move(world);
  return outcome;
}

class AwkwardScenes : public testing::TestWithParam<Family> {
 protected:
  FixedCores cores_{2};
  Executor executor_{cores_};
};

TEST_P(AwkwardScenes, TakeNoMoreThanIsCountedForThem) {
  for (size_t draw = 0; draw < 4; ++draw) {
    // One size from each quarter of the range, on a logarithmic scale.
    const auto size = static_cast<int>(std::pow(100, (static_cast<double>(draw) + Random(18, 0, draw)) / 4));
    SCOPED_TRACE(size);
    const v1::Scene scene = SceneOf(GetParam().fields(size));
    const PeakMemory peak;
    const Outcome outcome = RunWithinLimit(scene, executor_);
    const int64_t taken = peak.bytes();
    absl::PrintF("size %d: counted %.1f MiB, took %.1f MiB. %s\n", size, 1.0 * outcome.counted / kMiB,
                 1.0 * taken / kMiB, outcome.status.message());

    EXPECT_LE(taken, (1 + kOverheadShare) * static_cast<double>(outcome.counted) + kFixedOverhead);
    if (draw == 0) {
      EXPECT_EQ(outcome.status, absl::OkStatus());
    } else if (!outcome.status.ok()) {
      EXPECT_EQ(InfoOf(outcome.status).limit(), v1::LIMIT_MEMORY) << outcome.status;
    }
  }
}

TEST_P(AwkwardScenes, ComeBackFromASnapshotInTheMemoryThatTheyHad) {
  const v1::Scene scene = SceneOf(GetParam().fields(3));
  const Outcome outcome = RunWithinLimit(scene, executor_);
  ASSERT_EQ(outcome.status, absl::OkStatus());
  const std::string bytes = Saved(*outcome.world, scene, executor_).value();

  int64_t given = 0;
  const Model model(PlanScene(scene, {kLimit}), scene.SerializeAsString());
  const auto world = model.NewWorld(SourceOf(outcome.growth, given), executor_);
  ASSERT_EQ(world.status(), absl::OkStatus());
  snapshot::Reader reader = snapshot::Reader::Open(bytes).value();
  ASSERT_TRUE(reader.Start(kLimit).ok());
  ASSERT_EQ(LoadWorld(**world, model, reader, executor_), absl::OkStatus());
  EXPECT_EQ((*world)->Summary(executor_).hash(), outcome.world->Summary(executor_).hash());
}

INSTANTIATE_TEST_SUITE_P(Families, AwkwardScenes, testing::ValuesIn(kFamilies),
                         [](const auto& info) { return info.param.name; });

TEST(Memory, BodiesThatDoNotFitAreRefusedBeforeTheyAreMadeAndChangeNothing) {
  Simulation run(PlanOfFields("bodies: [{shape: {sphere: {radius: 0.1}}}]"));
  int64_t given = 0;
  run.SetMemorySource(SourceOf(kLimit, given));
  const std::string before = run.Hash();
  const PeakMemory peak;
  EXPECT_THAT(
      run.Command(
          "add_body {shape {sphere {radius: 0.1}} repeat {counts: [100, 100, 100] pitch: [1, 1, 1]}}"),
      testing::HasSubstr("more than is left"));
  EXPECT_LE(peak.bytes(), kFixedOverhead);
  EXPECT_EQ(run.Hash(), before);
  EXPECT_EQ(run.Try(1), "");
}

TEST(Memory, ContactsThatACommandMakesAndThatDoNotFitEndTheSimulation) {
  Simulation run(PlanOfFields("rigid: {}"));
  int64_t given = 0;
  run.SetMemorySource(SourceOf(4 * kMiB, given));
  EXPECT_THROW(
      run.Command("add_body {shape {sphere {radius: 1}} repeat {counts: [400, 1, 1] pitch: [0.001, 0, 0]}}"),
      NoRoom);
}

TEST(MemoryMeter, CountsWhatATeamAllocatesUntilItIsFreedAndRefusesTheRest) {
  int64_t given = 0;
  const auto meter = std::make_shared<MemoryMeter>(SourceOf(kMiB, given));
  const MeterScope metering(meter);
  FixedCores cores(3);
  Executor executor(cores);
  std::vector<MeteredVector<char>> lists(100);
  executor.ForEach(lists.size(), [&](size_t i) { lists[i].resize(1000); });
  EXPECT_GE(given, 100'000);
  EXPECT_EQ(meter->used(), given);
  EXPECT_THROW(executor.ForEach(lists.size(), [&](size_t i) { lists[i].resize(100'000); }), NoRoom);
  EXPECT_LE(meter->used(), kMiB);
  lists.clear();
  EXPECT_EQ(meter->used(), 0);
}

}  // namespace
}  // namespace orrery::test
