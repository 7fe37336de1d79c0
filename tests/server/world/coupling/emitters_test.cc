// Emitters and sinks.
#include <set>

#include "tests/server/world/coupling/scenes.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

class Emitters : public testing::TestWithParam<std::string> {
 protected:
  static ScenePlan Plan(const std::string& fields) {
    return PlanOfFields("dt: 0.02, ", Domain({0.3, 0.3, 0.5}),
                        Particles(GetParam(), 0.01, "name: w, " + fields));
  }
};
INSTANTIATE_TEST_SUITE_P(, Emitters, testing::Values("flip", "position_based", "water"),
                         [](const auto& info) { return info.param; });

TEST_P(Emitters, AnEmitterDeliversItsAreaTimesItsSpeed) {
  for (const auto& [shape, area] : {std::pair{"disc: {radius: 0.027}", kPi * 0.027 * 0.027},
                                    {"rectangle: {size: [0.033, 0.061]}", 0.033 * 0.061},
                                    {"disc: {radius: 0.009}", kPi * 0.009 * 0.009}}) {
    for (const char* place : {"position: [0.15, 0.15, 0.3], direction: [0.3, 0.1, -1]",
                              "position: [0.15, 0.15, 0], direction: [0, 0, 1]"}) {
      Simulation run(
          Plan(absl::StrCat("emitters: [{", shape, ", ", place, ", speed: 1.3, start: 0.05, stop: 0.61}]")));
      EXPECT_EQ(run.Step(2).Count("count"), 0);
      EXPECT_NEAR(run.Step(33).Count("mass") / (1000 * area * 1.3 * 0.56), 1, 0.03) << shape << place;
      EXPECT_EQ(run.Count("emitted"), run.Count("count"));
    }
  }
}

TEST_P(Emitters, AJetFliesAsItWasThrown) {
  Simulation run(
      Plan("emitters: [{disc: {radius: 0.02}, position: [0, 0.15, 0.4], direction: [1, 0, 0], speed: 1}]"));
  const std::vector<Vec3> velocities = run.Step(10).Rows("velocity"), points = run.Rows("position");
  for (size_t i = 0; i < points.size(); ++i) {
    EXPECT_NEAR(velocities[i].x, 1, 0.1);
    EXPECT_NEAR(points[i].z, 0.4 - kG / 2 * points[i].x * points[i].x, 0.06);
  }
  EXPECT_GT(points.size(), 200);
}

TEST_P(Emitters, CommandsStopStartAndMoveAnEmitter) {
  Simulation run(Plan("emitters: [{rectangle: {size: [0.04, 0.04]}, position: [0.1, 0.1, 0.4]}]"));
  EXPECT_EQ(run.Step(5).Count("count"), 160);
  ASSERT_EQ(run.Command("set {group: 'w' name: 'emitter_speed' values: 0}"), "");
  EXPECT_EQ(run.Step(5).Count("count"), 160);
  ASSERT_EQ(run.Command("set {group: 'w' name: 'emitter_speed' values: 2 copy: 0} | set {group: 'w' name: "
                        "'emitter_position' values: [0.2, 0.2, 0.1]} | "
                        "set {group: 'w' name: 'emitter_direction' values: [0, 0, 5]}"),
            "");
  EXPECT_EQ(run.Step(2).Count("count"), 160 + 128);
  EXPECT_LT(Norm(run.Row("position", 287) - Vec3{0.2, 0.2, 0.11}), 0.03);
  EXPECT_NEAR(run.Row("velocity", 287).z, 2, 0.2);

  EXPECT_THAT(run.Command("set {group: 'w' name: 'emitter_speed' values: -1}"), HasSubstr("at least 0"));
  EXPECT_THAT(run.Command("set {group: 'w' name: 'emitter_speed' values: 1 copy: 1}"),
              HasSubstr("from 0 to 0"));
  EXPECT_THAT(run.Command("set {group: 'w' name: 'emitter_direction' values: [0, 0, 0]}"),
              HasSubstr("must not be"));
  EXPECT_THAT(run.Command("set {group: 'w' name: 'sink_open' values: 1}"), HasSubstr("has no sink"));
  EXPECT_THAT(run.Command("set {group: 'w' name: 'emitter_position' values: [5, 5, 5]}"),
              HasSubstr("outside the domain"));
}

TEST_P(Emitters, SinksTakeParticlesAndNoIdComesBack) {
  Simulation run(
      Plan("max_particles: 300, emitters: [{disc: {radius: 0.025}, position: [0.15, 0.15, 0.45]}], sinks: "
           "[{box: " +
           Corners({}, {0.3, 0.3, 0.1}) + "}]"));
  std::set<double> gone, before;
  for (int step = 0; step < 40; ++step) {
    const std::vector<double> ids = run.Step().All("id");
    const std::vector<Vec3> points = run.Rows("position");
    ASSERT_LE(ids.size(), 300);
    ASSERT_EQ(ids.size(), run.Count("emitted") - run.Count("removed"));
    for (size_t i = 0; i < ids.size(); ++i) {
      ASSERT_FALSE(gone.contains(ids[i]));
      ASSERT_TRUE(i == 0 || (ids[i] > ids[i - 1] && points[i].z > points[i - 1].z - 0.02))
          << "rows are in order of id, so of age";
      before.erase(ids[i]);
    }
    gone.merge(before);
    before = {ids.begin(), ids.end()};
  }
  EXPECT_GT(gone.size(), 400);
  EXPECT_GT(run.Count("withheld"), 0);

  const double removed = run.Count("removed");
  ASSERT_EQ(run.Command("set {group: 'w' name: 'sink_open' values: 0}"), "");
  EXPECT_EQ(run.Step(15).Count("removed"), removed);
  ASSERT_EQ(
      run.Command(
          "set {group: 'w' name: 'sink_open' values: 1} | set {group: 'w' name: 'emitter_speed' values: 0}"),
      "");
  EXPECT_EQ(run.Step(25).Count("count"), 0);
}

TEST_P(Emitters, NothingJumpsOverASinkOfTwoSpacings) {
  Simulation run(
      Plan("fill: [{sphere: {center: [0.15, 0.15, 0.4], radius: 0.03}, velocity: [0, 0, -6]}, {box: " +
           Corners({}, {0.3, 0.3, 0.06}) + "}]" +
           ", sinks: [{box: " + Corners({0, 0, 0.2}, {0.3, 0.3, 0.22}) + "}]"));
  EXPECT_EQ(run.Step(4).Count("count"), 30 * 30 * 6);
}

TEST_P(Emitters, AnEmitterUnderWaterRaisesTheLevelCalmly) {
  Simulation run(Plan(FillOf({}, {0.3, 0.3, 0.08}) + ", emitters: [{disc: {radius: 0.025}, position: [0.1, "
                                                     "0.15, 0.04], direction: [1, 0, 0], speed: 0.5}]"));
  for (int step = 0; step < 25; ++step) {
    for (const Vec3& velocity : run.Step().Rows("velocity")) ASSERT_LT(Norm(velocity), 2);
  }
  const double depth = 2 * run.Count("potential_energy") / (run.Count("mass") * kG);
  EXPECT_NEAR(depth, 0.08 + kPi * 0.025 * 0.025 * 0.5 * 0.5 / 0.09, 0.002);
}

TEST_P(Emitters, ATapThatTheWaterCoversThrowsNothingOut) {
  for (const char* place : {"position: [0.08, 0.08, 0.05]", "position: [0.08, 0.08, 0], direction: [0, 0, 1]",
                            "position: [0, 0.08, 0.04], direction: [1, 0, 0]"}) {
    Simulation run(PlanOfFields(
        "dt: 0.04, ", Domain({0.16, 0.16, 1}),
        Particles(GetParam(), 0.01,
                  absl::StrCat(FillOf({}, {0.16, 0.16, 0.08}),
                               ", emitters: [{disc: {radius: 0.028}, speed: 0.25, ", place, "}]"))));
    const double depth = 0.08 + kPi * 0.028 * 0.028 * 0.25 * 1.2 / (0.16 * 0.16);
    for (int step = 0; step < 30; ++step) {
      for (const Vec3& point : run.Step().Rows("position")) ASSERT_LT(point.z, depth + 0.07) << place;
    }
    EXPECT_NEAR(2 * run.Count("potential_energy") / (run.Count("mass") * kG), depth, 0.01) << place;
  }
}

TEST(Emitter, BuriedSandHasItsDensity) {
  Simulation run(PlanOfFields("dt: 0.1, ", Domain({0.12, 0.12, 0.6}),
                              "mpm: {cell_size: 0.02, materials: [{sand: {}, emitters: [{disc: {radius: "
                              "0.03}, position: [0.06, 0.06, 0.06], speed: 0.5}]}]}"));
  const double depth = run.Step(15).Count("count") * 1e-6 / (0.12 * 0.12);
  EXPECT_GT(depth, 0.12);
  EXPECT_NEAR(2 * run.Count("potential_energy") / (run.Count("mass") * kG) / depth, 1, 0.06);
}

TEST_P(Emitters, ASlitPoursOverItsWholeWidth) {
  for (const double side : {0.005, 0.011}) {
    Simulation run(Plan(absl::StrCat("emitters: [{rectangle: {size: [0.24, ", side,
                                     "]}, position: [0.15, 0.15, 0.45], speed: 2}]")));
    const auto [low, high] = std::ranges::minmax(run.Step(4).Rows("position"), {}, &Vec3::x);
    EXPECT_NEAR(high.x - low.x, 0.23, 0.01);
    EXPECT_NEAR(run.Count("mass") / (1000 * 0.24 * side * 2 * 0.08), 1, 0.07);
  }
}

TEST_P(Emitters, TheEstimateCountsTheCap) {
  const auto plan = [](const char* most) {
    return Plan(
        absl::StrCat("emitters: [{disc: {radius: 0.02}, position: [0.1, 0.1, 0.1]}], max_particles: ", most));
  };
  EXPECT_GT(plan("2000000").report.memory_bytes() - plan("1000000").report.memory_bytes(), 200e6);
  EXPECT_EQ(plan("1e9").status.code(), absl::StatusCode::kResourceExhausted);
  EXPECT_THAT(std::string(plan("1e9").status.message()), HasSubstr("max_particles"));
  EXPECT_THAT(WarningsOf(plan("5")), HasSubstr("leaves no room"));
}

TEST_P(Emitters, BadEmittersAreNamed) {
  const auto refusal = [](const std::string& fields) {
    return std::string(Plan("emitters: [{" + fields + "}]").status.message());
  };
  EXPECT_THAT(refusal("position: [0, 0, 0]"), HasSubstr("emitters[0]: needs a shape"));
  EXPECT_THAT(refusal("disc: {radius: 0.1}, position: [0, 0, 1]"), HasSubstr("outside the domain"));
  EXPECT_THAT(refusal("disc: {radius: 1e6}, position: [0, 0, 0]"), HasSubstr("side by side"));
  EXPECT_THAT(refusal("rectangle: {size: [1e9, 1e-12]}, position: [0, 0, 0]"), HasSubstr("side by side"));
  EXPECT_THAT(refusal("disc: {radius: 0.1}, position: [0, 0, 0], start: 2, stop: 1"),
              HasSubstr("emitters[0].stop"));
}

}  // namespace
}  // namespace orrery::test
