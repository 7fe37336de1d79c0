// A world that is saved and restored goes on as one that never stopped.
#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>

#include <map>
#include <random>

#include "common/array_view.h"
#include "common/scene_file/scene_file.h"
#include "server/physics/math/simd_target.h"
#include "server/world/snapshot/archives.h"
#include "tests/support/snapshots.h"

namespace orrery::test {
namespace {

// Also for loops that are too short to deserve them.
class EagerCores final : public CoreSource {
 public:
  int Acquire(int /*wanted*/) override { return 3; }
  bool ShouldYield() const override { return false; }
};

std::vector<std::string> CommandsFor(const std::string& scene) {
  const std::map<std::string, std::vector<std::string>> own = {
      {"equations",
       {"set {group: 'lorenz' name: 's' values: 12}", "set {group: 'ball' name: 'z' values: 0.3 copy: 1}",
        "set {group: 'bob' name: 'x' values: 0.3}"}},
      {"point_masses",
       {"push {group: 'crane' point: 2 force: [0, 0, 50]}",
        "push {group: 'stiff' point: 1 impulse: [0, 1, 1]}",
        "set {group: 'fine' name: 'force' values: [3, 0, 0] copy: 2}"}},
      {"bodies",
       {"push_body {body: 'brick[1]' force: [90, 0, 0]}",
        "drive_joint {joint: 'shoulder' motor_speed: 2 effort: 1}",
        "set_joints {joints: 'shoulder' positions: 0.3}", "remove_body {body: 'brick[0]'}",
        "remove_body {body: 'hand'}", "set_body {body: 'ball' position: [0, 0, 0.6]}"}},
      {"robots",
       {"drive_robot {controls: [0.3, -1, 1]}", "drive_robot {efforts: [1, 0, 0.1]}",
        "set_robot {keyframe: 'start'}", "drive_joint {joint: 'knee' effort: 20} steps: 4",
        "push_body {body: 'tail' force: [1, 0, 0]} steps: 3",
        "set_properties {bodies: 'head' masses: 1 joints: 'knee' joint_frictions: 2 gravity: [0, 1, -9]}",
        "set_joints {joints: 'hip' positions: 0.2}", "drive_robot {controls: [0, 1, -1]}"}},
      {"liquids",
       {"set {group: 'water' name: 'emitter_speed' values: 1.5}",
        "set {group: 'water' name: 'sink_open' values: 0}",
        "set {group: 'water' name: 'emitter_direction' values: [1, 0, 0]}"}},
      {"flip",
       {"set {group: 'water' name: 'emitter_speed' values: 1.5}",
        "set {group: 'water' name: 'sink_open' values: 0}", "push_body {body: 'cork' impulse: [0.005, 0, 0]}",
        "remove_body {body: 'cork'}"}},
      {"mpm",
       {"set {group: 'water' name: 'emitter_speed' values: 0}",
        "set {group: 'water' name: 'emitter_speed' values: 1.2}"}},
      {"grid_fluid", {"set_body {body: 'post' position: [0.6, 0, 0.25]}", "remove_body {body: 'post'}"}},
      {"soft",
       {"set {group: 'rope' name: 'pin' values: [0.42, 0, 0.31] copy: 0}",
        "set {group: 'rope' name: 'pinned' values: 0 copy: 0}",
        "set {group: 'toy' name: 'velocity' values: [0, 0, 1]}",
        "set_body {body: 'bar[0]' position: [0.2, 0, 0.04]}", "remove_body {body: 'bar[1]'}"}},
      {"all_matter",
       {"push_body {body: 'raft' impulse: [0.005, 0, 0]}",
        "push {group: 'shot' point: 0 impulse: [0, 0, -0.01]}",
        "add_keyframes {body: 'gate' keyframes {time: 0.4 position: [0.1, 0.06, 0.1]}}",
        "add_keyframes {body: 'wing' keyframes {time: 0.4 position: [-0.1, 0, 0]}}",
        "remove_body {body: 'raft'}"}},
      {"together",
       {"push_body {body: 'raft' impulse: [0.02, 0, 0]}",
        "set_body {body: 'stone' position: [0.3, 0.06, 0.12]}", "remove_body {body: 'bob'}",
        "remove_body {body: 'gate'}"}}};
  std::vector<std::string> commands = own.at(scene);
  if (!SnapshotScene(scene).bodies().empty()) {
    commands.emplace_back(
        "add_body {name: 'guest' shape {sphere {radius: 0.02}} position: [0.2, 0.03, 0.2] repeat {counts: "
        "[2, 1, 1] pitch: [0.05, 0, 0]}}");
    commands.emplace_back(
        "add_body {name: 'fan' shape {box {size: [0.05, 0.02, 0.02]}} path {position: ['0.05', '0.03', '0.25 "
        "- 0.05 * t']}}");
    commands.insert(commands.end(), {"remove_body {body: 'guest[0]'}", "remove_body {body: 'guest[1]'}",
                                     "remove_body {body: 'fan'}"});
  }
  return commands;
}

// Says where they differ.
std::string Difference(const google::protobuf::Message& a, const google::protobuf::Message& b) {
  std::string report;
  google::protobuf::util::MessageDifferencer differencer;
  differencer.ReportDifferencesToString(&report);
  differencer.Compare(a, b);
  return report.substr(0, 400);
}

std::string FirstOtherBlock(World& a, World& b, const v1::Scene& scene, Executor& executor) {
  const Blocks first = BlocksOf(Saved(a, scene, executor).value()),
               second = BlocksOf(Saved(b, scene, executor).value());
  const auto [one, other] = std::ranges::mismatch(first, second);
  return one == first.end() ? "" : one->first;
}

class Continuation : public testing::TestWithParam<const char*> {
 protected:
  // One world is left alone. The other is replaced by its own snapshot before and after each command.
  void Compare(const v1::Scene& scene, int steps, unsigned seed) {
    const std::unique_ptr<World> steady = Built(scene, one_).value();
    std::unique_ptr<World> restless = Built(scene, many_).value();
    const auto replace = [&] {
      restless = Restored(Saved(*restless, scene, many_).value(), many_).value();
      ASSERT_EQ(FirstOtherBlock(*steady, *restless, scene, one_), "");
      ASSERT_EQ(Difference(Everything(*steady, one_), Everything(*restless, many_)), "");
      ASSERT_EQ(Difference(*steady->layout(), *restless->layout()), "");
    };
    const auto commands = seed > 0 ? CommandsFor(GetParam()) : std::vector<std::string>();
    std::mt19937 random(seed);
    for (int step = 0; step < steps; ++step) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", step " << step);
      ASSERT_NO_FATAL_FAILURE(replace());
      while (seed > 0 && random() % 3 == 0) {
        google::protobuf::RepeatedPtrField<v1::Command> batch;
        ASSERT_TRUE(
            google::protobuf::TextFormat::ParseFromString(commands[random() % commands.size()], batch.Add()));
        SCOPED_TRACE(batch[0].ShortDebugString());
        ASSERT_EQ(steady->Apply(batch, one_), restless->Apply(batch, many_));
        ASSERT_NO_FATAL_FAILURE(replace());
      }
      Must(steady->Step(one_));
      Must(restless->Step(many_));
    }
  }

  FixedCores one_core_{1};
  EagerCores cores_;
  Executor one_{one_core_}, many_{cores_};
};

class ContinuedEquations : public Continuation {};

TEST_P(ContinuedEquations, HaveTheSameBitsFromEveryStep) {
  Compare(
      ParseSceneFile(absl::StrCat("{dt: 0.2, equations: [{", GetParam(), "}]}"), "test.yaml").value().scene,
      20, 0);
}

INSTANTIATE_TEST_SUITE_P(
    , ContinuedEquations,
    testing::Values(
        "copies: 20, coordinates: [{name: x, initial: 1 + i / 9, force: -25 * x - 3 * sign(x_dot)}]",
        "coordinates: [{name: x, initial: 1, force: 2 * t - 25 * x^3 - 3 * sign(x_dot)}], integrator: "
        "{method: bdf}",
        "coordinates: [{name: x, initial: 1, force: 2 * t - 25 * x^3 - 3 * sign(x_dot)}], integrator: "
        "{method: radau5}",
        "copies: 3, variables: [{name: x, initial: 0.1 + i, rate: 'x * (1 - delay(x, 0.01))'}], integrator: "
        "{method: bdf, rtol: 1e-5}",
        "variables: [{name: x, history: sin(t), rate: '1 - delay(x, 1 + x^2)'}]",
        "copies: 3, variables: [{name: u, size: 40, initial: random(), rate: '1e3 * (u[j-1] - 2 * u + "
        "u[j+1]) + sin(t) - u^3'}]",
        "copies: 20, copy_parameters: {k: 1e5 * i}, variables: [{name: x, rate: -k * (x - cos(t))}]",
        "copies: 20, variables: [{name: x, rate: -x, noise: 1}]",
        "parameters: {p: 2}, sensitivities: [p], variables: [{name: v, rate: c}, {name: c, residual: c^3 + c "
        "+ v - p}], "
        "events: [{formula: v > 0.5, set: {v: 0}}, {times: [0, 1, 2.5], set: {p: p + 1}}]",
        "coordinates: [{name: x, velocity: 3}, {name: z, initial: 1, force: -10}], constraints: [z >= 0], "
        "restitution: 0.5, "
        "friction: [{coefficient: 0.1, slip: x_dot}]"),
    [](const auto& info) { return std::to_string(info.index); });

INSTANTIATE_TEST_SUITE_P(, Continuation, testing::ValuesIn(kSnapshotScenes),
                         [](const auto& info) { return info.param; });

TEST_P(Continuation, HasTheSameBitsFromEveryStep) { Compare(SnapshotScene(GetParam()), 25, 0); }

TEST_P(Continuation, HasTheSameBitsAmidCommands) {
  for (unsigned seed = 1; seed <= 3; ++seed)
    ASSERT_NO_FATAL_FAILURE(Compare(SnapshotScene(GetParam()), 18, seed));
}

// These have many chunks in each loop, and in the file.
TEST_P(Continuation, HasTheSameBitsInALargerScene) {
  const std::map<std::string, std::vector<std::string>> larger = {
      {"equations", {"equations[0].copies=9000", "equations[0].copy_parameters.r=28"}},
      {"point_masses", {}},
      {"robots", {"bodies[6].repeat={counts: [20, 10, 1], pitch: [0.2, 2, 0]}"}},
      {"bodies", {"bodies[0].repeat={counts: [14, 14, 3], pitch: [-0.2, -0.2, 0.1]}"}},
      {"liquids",
       {"liquids[0].spacing=0.0025", "liquids[1].spacing=0.0025", "liquids[0].max_particles=20000",
        "dt=0.004"}},
      {"flip",
       {"liquids[0].spacing=0.0025", "liquids[1].spacing=0.0025", "liquids[0].max_particles=30000",
        "dt=0.01"}},
      {"mpm", {"mpm.cell_size=0.005", "mpm.materials[0].max_particles=5000", "dt=0.004"}},
      {"grid_fluid", {"grid_fluid.cells=[80, 20, 44]", "dt=0.005"}},
      {"soft", {"cloths[0].rectangle.points=[66, 66]", "dt=0.002"}},
      {"all_matter", {"mpm.cell_size=0.01", "grid_fluid.cells=[32, 12, 24]", "dt=0.005"}},
      {"together",
       {"liquids[0].spacing=0.007", "mpm.cell_size=0.015", "grid_fluid.cells=[40, 12, 32]", "dt=0.005"}}};
  Compare(SnapshotScene(GetParam(), larger.at(GetParam())), 3, 0);
}

TEST_P(Continuation, OpensAndStepsWithEveryInstructionSet) {
  const v1::Scene scene = SnapshotScene(GetParam());
  const std::unique_ptr<World> world = Built(scene, one_).value();
  for (int step = 0; step < 8; ++step) Must(world->Step(one_));
  const std::string bytes = Saved(*world, scene, one_).value(), hash = world->Summary(one_).hash();
  Must(world->Step(one_));
  for (const std::string& target : AvailableSimdTargets()) {
    Must(PinSimdTarget(target));
    const std::unique_ptr<World> other = Restored(bytes, one_).value();
    EXPECT_EQ(other->Summary(one_).hash(), hash) << target;
    Must(other->Step(one_));
    for (const auto& [name, group] : world->Summary(one_).groups()) {
      if (!group.diagnostics().contains("potential_energy")) continue;
      const double energy = group.diagnostics().at("potential_energy");
      EXPECT_NEAR(other->Summary(one_).groups().at(name).diagnostics().at("potential_energy"), energy,
                  0.01 * std::abs(energy))
          << target;
    }
  }
  Must(PinSimdTarget("auto"));
}

// The largest difference between two arrays, over the largest value in the first.
double RelativeDifference(const v1::Frame& a, const v1::Frame& b, const std::string& group,
                          const std::string& array) {
  const ArrayView one = ArrayView::Of(a, group, array).value(),
                  other = ArrayView::Of(b, group, array).value();
  if (one.size() != other.size()) return HUGE_VAL;
  double largest = 1e-6, difference = 0;
  for (size_t i = 0; i < one.size(); ++i) {
    if (std::isnan(one[i]) != std::isnan(other[i])) return HUGE_VAL;
    largest = std::fmax(largest, std::abs(one[i]));
    difference = std::fmax(difference, std::abs(one[i] - other[i]));
  }
  return difference / largest;
}

// This is what a later release, with other caches, makes of today's snapshots.
TEST_P(Continuation, ReadsBackAndGoesOnWithoutItsCaches) {
  const v1::Scene scene = SnapshotScene(GetParam());
  const std::unique_ptr<World> steady = Built(scene, one_).value();
  const std::vector<std::string> commands = CommandsFor(GetParam());
  std::mt19937 random(5);
  for (int step = 0; step < 16; ++step) {
    SCOPED_TRACE(step);
    Blocks blocks = BlocksOf(Saved(*steady, scene, one_).value());
    for (auto& [name, data] : blocks) {
      if (name.ends_with("/~layout")) data += " of another release";
    }
    std::unique_ptr<World> rebuilt = Restored(FileOf(blocks), many_).value();
    const v1::Frame expected = Everything(*steady, one_), read = Everything(*rebuilt, many_);
    for (const auto& [group, own] : expected.groups()) {
      for (const auto& [array, values] : own.arrays()) {
        // A snapshot has the contacts' impulses in the last collision step, and not their forces at its end.
        if (array == "contact_wrench" || array == "sole") continue;
        // These are solved for anew, and not stored.
        const bool is_reaction =
            array == "constraint_force" || array == "rod_tension" || array.ends_with("_derivative");
        EXPECT_LT(RelativeDifference(expected, read, group, array), is_reaction ? 1e-2 : 1e-6)
            << group << "." << array;
      }
    }

    // What was rebuilt is a state like any other.
    const std::unique_ptr<World> twin = Restored(Saved(*rebuilt, scene, one_).value(), one_).value();
    ASSERT_EQ(Difference(read, Everything(*twin, one_)), "");
    for (World* world : {steady.get(), rebuilt.get(), twin.get()}) Must(world->Step(one_));
    ASSERT_EQ(twin->Summary(one_).hash(), rebuilt->Summary(one_).hash());
    const v1::Frame next = Everything(*steady, one_), rebuilt_next = Everything(*rebuilt, one_);
    for (const auto& [group, own] : next.groups()) {
      if (!own.arrays().contains("position")) continue;
      EXPECT_LT(RelativeDifference(next, rebuilt_next, group, "position"), 1e-2) << group;
    }

    google::protobuf::RepeatedPtrField<v1::Command> batch;
    ASSERT_TRUE(
        google::protobuf::TextFormat::ParseFromString(commands[random() % commands.size()], batch.Add()));
    if (step % 3 == 2 && steady->Apply(batch, one_).ok()) Must(steady->Step(one_));
  }
}

// A later solver may keep its numbers in other units, and in another precision.
TEST(Snapshot, ArraysAreConvertedToTheUnitsThatTheSolverAsksFor) {
  FixedCores cores(1);
  Executor executor(cores);
  std::string bytes;
  snapshot::Writer writer = WriterTo(bytes, snapshot::Writer::Packing::kCompressed);
  Must(writer.Start({}, ""));
  std::vector<Float3> stored = {{1, 2, 3}, {-4, 0.5, 0}};
  Saver(writer, executor).Array("position", Units("m", {0.5, 0.25, 2}, {10, 20, 30}), std::span(stored));
  Must(writer.Finish());

  snapshot::Reader reader = snapshot::Reader::Open(bytes).value();
  Must(reader.Start(100).status());
  Restorer restorer(reader, executor);
  std::vector<Vec3> loaded;
  restorer.List("position", "m", loaded, 2);
  ASSERT_EQ(loaded.size(), 2);
  EXPECT_EQ(Norm(loaded[0] - Vec3{10.5, 20.5, 36}) + Norm(loaded[1] - Vec3{8, 20.125, 30}), 0);
  restorer.Array("position", Units("m", 2, {10, 20, 30}), std::span(stored));
  EXPECT_EQ(Norm(stored[0].xyz() - Vec3{0.25, 0.25, 3}), 0);
  EXPECT_THROW(restorer.List("position", "m/s", loaded, 2), ImpossibleState);
  EXPECT_THROW(restorer.List("position", "m", loaded, 1), ImpossibleState);
}

TEST(Snapshot, DoesNotGrowWithBodiesThatHaveComeAndGone) {
  FixedCores cores(1);
  Executor executor(cores);
  const v1::Scene scene = SnapshotScene("bodies");
  const std::unique_ptr<World> world = Built(scene, executor).value();
  google::protobuf::RepeatedPtrField<v1::Command> batch;
  for (const char* text : {"add_body {name: 'shot' shape {sphere {radius: 0.02}} position: [9, 9, 9]}",
                           "remove_body {body: 'shot'}"})
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, batch.Add()));
  Must(world->Apply(batch, executor));
  const auto unpacked_size = [&] { return FileOf(BlocksOf(Saved(*world, scene, executor).value())).size(); };
  const size_t size = unpacked_size();
  for (int i = 0; i < 100; ++i) Must(world->Apply(batch, executor));
  EXPECT_EQ(unpacked_size(), size);
}

}  // namespace
}  // namespace orrery::test
