#include "tests/server/physics/rigid/bodies.h"

namespace orrery::test {
namespace {

// The most that the last body moves in ten seconds.
double Wander(Simulation& run) {
  const auto last = static_cast<size_t>(run.Count("count")) - 1;
  const Vec3 start = run.Row("position", last);
  double most = 0;
  for (int step = 0; step < 600; step += 3)
    most = std::max(most, Norm(run.Step(3).Row("position", last) - start));
  return most;
}

std::string Tower(double edge, double away) {
  return absl::StrFormat(
      "ground: {}, bodies: [{name: cube, shape: {box: {size: %s}}, position: %s, repeat: {counts: [1, 1, "
      "20], pitch: [0, 0, %g]}}]",
      Text({edge, edge, edge}), Text({away, away, edge / 2}), edge);
}

std::string Pile(int side) {
  const std::array<const char*, 3> shapes = {"sphere: {radius: 0.5}", "box: {size: [0.8, 0.8, 0.8]}",
                                             "capsule: {radius: 0.3, length: 0.5}"};
  std::string bodies;
  for (int i = 0; i < 10 * side * side; ++i) {
    const int layer = i / side / side, row = i / side % side;
    const double shift = 1.6 + 0.1 * (layer % 2);
    absl::StrAppendFormat(&bodies, "{shape: {%s}, position: [%g, %g, %g]},", shapes[i % 3], shift + 1.2 * row,
                          shift + 1.2 * (i % side), 1 + 1.2 * layer);
  }
  return absl::StrFormat("domain: {min: [0, 0, 0], max: [%g, %g, 20], friction: 0.5}, bodies: [%s]",
                         1.2 * side + 2, 1.2 * side + 2, bodies);
}

constexpr const char* kAwake = "rigid: {sleep: false}, ";

TEST(Stacks, ATowerStandsAtAnyScaleAndPlace) {
  for (const auto& [edge, away] : {std::pair{1.0, 0.0}, {0.016, 0.0}, {0.016, 1e4}, {0.2, 0.0}, {5.0, 1e4}}) {
    Simulation run = Bodies(kAwake, Tower(edge, away));
    EXPECT_LT(Wander(run), 0.02 * edge) << edge;
  }
}

TEST(Stacks, AHeavyBoxRestsOnALightOne) {
  Simulation run = Bodies(kAwake, "ground: {}, bodies: [{", kCube, ", position: [0, 0, 0.5], density: 10}, {",
                          kCube, ", position: [0.1, 0, 1.5]}]");
  EXPECT_LT(Wander(run), 0.01);
  double weight = 0;
  for (size_t i = 0; i < run.All("contact_bodies").size() / 2; ++i)
    weight += run.Row("contact_impulse", i).z * 60;
  EXPECT_NEAR(weight / kG, 1000 + 1010, 2);
}

TEST(Stacks, APyramidStands) {
  std::string layers;
  for (int i = 0; i < 15; ++i)
    absl::StrAppendFormat(
        &layers, "{%s, position: [%g, %g, %g], repeat: {counts: [%d, %d, 1], pitch: [1.05, 1.05, 0]}},",
        kCube, 0.525 * i, 0.525 * i, i + 0.5, 15 - i, 15 - i);
  Simulation run = Bodies("ground: {}, bodies: [", layers, "]");
  EXPECT_LT(Wander(run), 0.008);
  EXPECT_EQ(run.Count("asleep"), 1240);
}

TEST(Stacks, CylindersAndHullsStack) {
  for (const char* shape : {"cylinder: {radius: 0.5, length: 0.4}",
                            "hull: {vertices: [[0.6, 0, -0.2], [-0.3, 0.5, -0.2], [-0.3, -0.5, -0.2], [0.6, "
                            "0, 0.2], [-0.3, 0.5, 0.2], [-0.3, -0.5, 0.2]]}"}) {
    Simulation run =
        Bodies("ground: {}, bodies: [{shape: {", shape,
               "}, position: [0, 0, 0.2], repeat: {counts: [1, 1, 8], pitch: [0.02, 0.01, 0.4]}}]");
    EXPECT_LT(Wander(run), 0.01) << shape;
    EXPECT_EQ(run.Count("asleep"), 8) << shape;
  }
}

TEST(Stacks, APileSettles) {
  Simulation run = Bodies(kAwake, Pile(8));
  const double energy = run.Energy();
  EXPECT_LT(run.Step(600).Energy(), energy);
  EXPECT_LT(run.Count("kinetic_energy"), 25);
  EXPECT_LT(run.Count("max_penetration"), 0.015);
}

TEST(Stacks, ASmallHeapSettlesAndSleeps) {
  for (const int count : {6, 12}) {
    Simulation run = Bodies(
        "domain: {min: [0, 0, 0], max: [0.5, 0.5, 9], friction: 0.5}, bodies: [{shape: {box: {size: [0.2, "
        "0.15, 0.1]}}, position: [0.25, 0.2, 0.2], "
        "rotation: {axis: [1, 2, 3], degrees: 50}, repeat: {counts: [1, 1, ",
        count,
        "], pitch: [0, 0, 0.25]}}, "
        "{shape: {box: {size: [0.15, 0.15, 0.15]}}, position: [0.2, 0.3, 6], density: 50000}]");
    const double energy = run.Energy();
    for (int step = 0; step < 420; ++step) ASSERT_LT(run.Step().Energy(), 1.001 * energy) << count;
    EXPECT_LT(run.Count("max_penetration"), 1e-3) << count;
    EXPECT_EQ(run.Count("asleep"), count + 1);
  }
}

TEST(Stacks, HaveTheSameBitsOnAnyNumberOfThreads) {
  const ScenePlan plan = PlanOfFields(Pile(17));
  const std::string hash = Simulation(plan, 1).Step(90).Hash();
  for (const int threads : {2, 3}) EXPECT_EQ(Simulation(plan, threads).Step(90).Hash(), hash);
}

TEST(Sleep, ATowerSleepsAndWakesWhenItsFootGoes) {
  Simulation run = Bodies(Tower(0.5, 0));
  ASSERT_EQ(run.Step(300).Count("asleep"), 20);
  const double substeps = run.Count("substeps");
  EXPECT_EQ(run.Step(100).Count("substeps"), substeps);
  ASSERT_EQ(run.Command("remove_body {body: 'cube[0]'}"), "");
  EXPECT_NEAR(run.Step(12).Row("velocity", 18).z, -0.2 * kG, 0.1);
}

TEST(Sleep, ABodyIsWokenByWhatHitsIt) {
  Simulation run = Bodies("ground: {friction: 0}, bodies: [{", kCube, ", position: [0, 0, 0.5]}, {", kCube,
                          ", position: [-5, 0, 0.5], velocity: [2, 0, 0]}]");
  EXPECT_EQ(run.Step(60).Count("asleep"), 1);
  EXPECT_NEAR(run.Step(120).Row("velocity").x, 1, 1e-3);
}

}  // namespace
}  // namespace orrery::test
