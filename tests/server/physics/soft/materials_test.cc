// Against closed forms and conservation laws.
#include <map>

#include "tests/server/physics/soft/scenes.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Soft, ARopeHangsInACatenary) {
  Comparison plot({.title = "Hanging rope",
                   .setup = "61 points, slack and nearly taut",
                   .against = "the catenary",
                   .x = "x (m)",
                   .y = "z (m)"});
  for (const double a : {0.3, 2.0}) {
    const double length = 2 * a * std::sinh(0.5 / a), sag = a * (std::cosh(0.5 / a) - 1);
    Simulation run = Soft("dt: 1, ropes: [{start: [0, 0, 0], end: [1, 0, 0], length: ", length,
                          ", points: 61, drag: 3, pins: [0, 60]}]");
    const auto catenary = [&](double x) { return a * (std::cosh((x - 0.5) / a) - 1) - sag; };
    double worst = 0;
    Curve shape;
    for (const Vec3& p : run.Step(6).Rows("position")) {
      worst = std::max(worst, std::abs(p.z - catenary(p.x)) / sag);
      shape.emplace_back(p.x, p.z);
    }
    plot.Simulated(absl::StrFormat("%.2f m long", length), shape);
    plot.Reference("catenary", Sampled(0, 1, catenary));
    plot.ExpectBelow("largest error, of its sag", worst, 0.01, As::kPercent);
  }
}

TEST(Soft, ARopeHardlyStretchesUnderAHundredTimesItsMass) {
  Simulation run = Soft(
      "ropes: [{start: [0, 0, 0], end: [1, 0, 0], points: 50, pins: [0], masses: [{point: 49, mass: 10}]}]");
  double worst = 0;
  Curve stretches;
  for (int step = 0; step < 180; ++step) {
    const std::vector<Vec3> at = run.Step().Rows("position");
    double length = 0;
    for (size_t i = 1; i < at.size(); ++i) length += Norm(at[i] - at[i - 1]);
    worst = std::max(worst, length - 1);
    stretches.emplace_back(run.time(), 1000 * (length - 1));
  }
  Comparison plot({.title = "Rope that swings 100 times its mass",
                   .setup = "1 m and 50 points, released level",
                   .against = "its length and its energy",
                   .x = "time (s)",
                   .y = "stretch (mm)"});
  plot.Reference("no stretch", Level(0, run.time(), 0));
  plot.Simulated("Orrery", stretches);
  plot.ExpectBelow("largest stretch", worst, 0.01, As::kPercent);
  plot.ExpectNear("change of energy in 3 s, of m·g·l", run.Energy() / (10 * kG), 0, 0.05, As::kPercent);
}

TEST(Soft, ARopeThatIsJerkedTautGainsNoEnergy) {
  for (const char* const scene :
       {"ropes: [{start: [0, 0, 0], end: [0.3, 0, 0], length: 1, pins: [0], masses: [{point: 49, mass: 1}]}]",
        "ropes: [{start: [0, 0, 0], end: [0.1, 0, 0], length: 1, points: 20, pins: [0], masses: [{point: 19, "
        "mass: 10}]}]"}) {
    Simulation run = Soft(scene);
    const double first = run.Energy();
    for (int step = 0; step < 150; ++step)
      ASSERT_LT(run.Step().Energy() + run.Count("elastic_energy"), first + 0.01) << scene;
  }
}

TEST(Soft, ARopeHasItsStiffnessInStretchAndInBending) {
  Simulation hanging =
      Soft("dt: 1, ropes: [{start: [0, 0, 0], end: [0, 0, -1], stiffness: 50, drag: 20, pins: [0]}]");
  EXPECT_NEAR((-hanging.Step(2).Row("position", 49).z - 1) / (0.1 * kG / 100), 1, 0.01);
  Simulation beam = Soft(
      "dt: 1, ropes: [{start: [0, 0, 0], end: [0.3, 0, 0], points: 31, bend_stiffness: 0.1, drag: 60, pins: "
      "[0, 1]}]");
  EXPECT_NEAR(-beam.Step().Row("position", 30).z / (0.1 * kG * std::pow(0.295, 4) / 0.8), 1, 0.05);
}

// Steps something that hangs from z = 0, and returns how far each level has sunk, mm, against its depth.
Curve Sinking(Simulation& run, int steps) {
  const std::vector<Vec3> before = run.Rows("position"), after = run.Step(steps).Rows("position");
  std::map<double, double> lowest;
  for (size_t i = 0; i < before.size(); ++i) {
    double& sunk = lowest[std::round(-1e4 * before[i].z) / 1e4];
    sunk = std::max(sunk, 1000 * (before[i].z - after[i].z));
  }
  return {lowest.begin(), lowest.end()};
}

TEST(SoftAccuracy, AHangingBarLengthensAtAnyDtAndSpacing) {
  Comparison plot({.title = "Hanging bar",
                   .setup = "spacings of 50 and 25 mm, each at `dt` 1/30 and 1/240",
                   .against = "its extension, ρgL²/(2E)",
                   .x = "depth s (m)",
                   .y = "sinking (mm)"});
  const double extension = 1000 * kG / 1e6;
  plot.Reference("ρg·s·(2L − s)/(2E)",
                 Sampled(0, 1, [&](double s) { return 1000 * extension * s * (2 - s); }));
  for (const double spacing : {0.05, 0.025}) {
    for (const int rate : {30, 240}) {
      Simulation run =
          Soft("dt: ", 1.0 / rate, ", soft_bodies: [{spacing: ", spacing, ", youngs_modulus: 5e5, drag: 40,",
               "fill: [{box: {min: [0, 0, -1], max: [0.1, 0.1, 0]}}], pinned: [{min: [-1, -1, 0], max: [1, "
               "1, 1]}]}]");
      plot.Simulated(absl::StrCat(1000 * spacing, " mm, dt 1/", rate), Sinking(run, rate / 2));
      plot.ExpectNear("error of the extension",
                      (-BoundsOfPoints(run.Rows("position")).min.z - 1) / extension - 1, 0, 0.05,
                      As::kPercent);
    }
  }
}

TEST(SoftAccuracy, ASquashedBlockOfRubberKeepsItsVolume) {
  Simulation run = Soft(
      "dt: 0.1, ground: {friction: 0}, soft_bodies: [{spacing: 0.04, poisson_ratio: 0.49, fill: [{box: {min: "
      "[0, 0, 0], max: [0.2, 0.2, 0.2]}}]}],",
      "bodies: [{kinematic: true, friction: 0, position: [0.1, 0.1, 0.25], velocity: [0, 0, -0.1], shape: "
      "{box: {size: [1, 1, 0.1]}}}]");
  Curve volumes = {{1, VolumeOf(run, 1) / 0.008}};
  for (int step = 1; step <= 8; ++step)
    volumes.emplace_back(1 - 0.05 * step, VolumeOf(run.Step(), 1) / 0.008);
  Comparison plot({.title = "Squashed block",
                   .setup = "a Poisson's ratio of 0.49",
                   .against = "its volume",
                   .x = "height / its first",
                   .y = "volume / its first"});
  plot.Reference("incompressible", Level(0.6, 1, 1));
  plot.Simulated("Orrery", volumes, Drawn::kJoinedDots);
  plot.ExpectNear("change of volume at 0.6 of its height", volumes.back().second - 1, 0, 0.02, As::kPercent);
  EXPECT_NEAR(BoundsOfPoints(run.Rows("position")).max.z, 0.12, 1e-3);
}

// An inverted one has to pass through itself.
TEST(Soft, ABlockThatIsFlattenedOrInvertedRecovers) {
  for (const double share : {0.0, -0.3}) {
    Simulation run = Soft(
        "dt: 1, gravity: [0, 0, 0], soft_bodies: [{spacing: 0.05, drag: 10, fill: [{box: {min: [0, 0, 0], "
        "max: [0.2, 0.2, 0.2]}}], self_collision: ",
        share == 0 ? "true" : "false", "}]");
    std::string values;
    for (const Vec3& p : run.Rows("position"))
      absl::StrAppend(&values, " values: ", Text({p.x, p.y, share * p.z}));
    ASSERT_EQ(run.Command("set {group: 'soft0' name: 'position'" + values + "}"), "");
    EXPECT_NEAR(VolumeOf(run.Step(2)), 0.008, 1e-5) << share;
    EXPECT_LT(run.Count("elastic_energy"), 1e-3) << share;
  }
}

TEST(Soft, RoundFillsHaveTheirVolume) {
  Simulation run = Soft("soft_bodies: [{spacing: 0.02, fill: [{sphere: {center: [0, 0, 0], radius: 0.1}}]},",
                        "{spacing: 0.02, fill: [{cylinder: {base: [1, 0, 0], radius: 0.1, height: 0.2}}]}]");
  EXPECT_NEAR(VolumeOf(run, 0) / (4 * kPi / 3e3), 1, 0.04);
  EXPECT_NEAR(run.Count("mass"), 1000 * VolumeOf(run, 0), 1e-4);
  EXPECT_NEAR(VolumeOf(run, 1) / (2 * kPi / 1e3), 1, 0.04);
}

TEST(SoftAccuracy, AStripDroopsAsABeamAtAnyResolution) {
  Comparison plot({.title = "Overhanging strip of cloth",
                   .setup = "20 and 40 cells long",
                   .against = "a beam's droop, wL⁴/(8B)",
                   .x = "distance from the clamp (m)",
                   .y = "z (mm)"});
  const double beam = 0.15 * kG * 1e-4 / (8 * 2e-3);
  plot.Reference("beam", Sampled(0, 0.1, [&](double x) {
                   const double s = x / 0.1;
                   return -1000 * beam * s * s * (6 - 4 * s + s * s) / 3;
                 }));
  std::vector<double> droops;
  for (const int cells : {20, 40}) {
    // It is clamped midway between its two pinned rows.
    const double length = 0.1 / (1 - 0.5 / cells);
    Simulation run =
        Soft("dt: 1, cloths: [{", Sheet({}, {0, 0.02, 0}, {length, 0, 0}, cells / 5 + 1, cells + 1),
             ", bend_stiffness: 2e-3, drag: 40, ", FirstPins(2 * (cells / 5 + 1)), "}]");
    droops.push_back(-BoundsOfPoints(run.Step().Rows("position")).min.z);
    Curve shape;
    for (const Vec3& p : run.Rows("position")) shape.emplace_back(p.x - length / cells / 2, 1000 * p.z);
    std::ranges::sort(shape);
    plot.Simulated(absl::StrCat(cells, " cells"), shape);
    plot.ExpectNear("error of the droop", droops.back() / beam - 1, 0, 0.1, As::kPercent);
  }
  EXPECT_NEAR(droops[0] / droops[1], 1, 0.1);
}

TEST(SoftAccuracy, AHangingClothHasItsStiffness) {
  Comparison plot({.title = "Hanging cloth",
                   .setup = "12 and 40 points long",
                   .against = "its extension, wL²/(2k)",
                   .x = "depth s (m)",
                   .y = "sinking (mm)"});
  const double extension = 0.15 * kG / 400;
  plot.Reference("w·s·(2L − s)/(2k)",
                 Sampled(0, 1, [&](double s) { return 1000 * extension * s * (2 - s); }));
  for (const int points : {12, 40}) {
    Simulation run = Soft("dt: 1, cloths: [{", Sheet({}, {0.3, 0, 0}, {0, 0, -1}, points / 3, points),
                          ", stretch_stiffness: 200, drag: 30, ", FirstPins(points / 3), "}]");
    plot.Simulated(absl::StrCat(points, " points"), Sinking(run, 1));
    plot.ExpectNear("error of the extension",
                    (-BoundsOfPoints(run.Rows("position")).min.z - 1) / extension - 1, 0, 0.05, As::kPercent);
  }
}

TEST(Soft, ACurvedMeshKeepsItsShape) {
  Simulation run = Soft(
      "dt: 1, gravity: [0, 0, 0], cloths: [{bend_stiffness: 1e-3, mesh: {vertices: [0, 0, 0, 0, 1, 0, 1, "
      "0.5, 0.5, -1, 0.2, 0.7], triangles: [0, 2, 1, 0, 1, 3]}}]");
  EXPECT_LT(Norm(run.Step(5).Row("position", 3) - Vec3{-1, 0.2, 0.7}), 1e-4);
}

TEST(Soft, FreeFallIsExactAndMomentumIsKept) {
  Simulation run = Soft("ropes: [{start: [5, 0, 0], end: [6, 0, 0], length: 1.2, points: 10}], cloths: [{",
                        Sheet({3, 0, 0}, {1, 0, 0}, {0, 1, 0}, 8, 8), "}],",
                        "soft_bodies: [{spacing: 0.05, fill: [{box: {min: [0, 0, 0], max: [0.2, 0.15, 0.1]}, "
                        "velocity: [1, 0, 0], angular_velocity: [4, 9, -3]}]}]");
  const auto spin = [&] {
    const std::vector<Vec3> at = run.Group(2).Rows("position");
    const std::vector<double> masses = run.All("mass");
    Vec3 center;
    for (size_t i = 0; i < at.size(); ++i) center += masses[i] / 3 * at[i];
    return Total(run, "angular_momentum") - Cross(center, Total(run, "momentum"));
  };
  const auto height = [&](int group) {
    return run.Group(group).Count("potential_energy") / run.Count("mass") / kG;
  };
  const std::array heights = {height(0), height(1), height(2)};
  const Vec3 before = spin();
  run.Step(60);
  for (int group = 0; group < 3; ++group) {
    EXPECT_NEAR(heights[group] - height(group), kG / 2, 1e-3 * kG / 2) << group;
    EXPECT_LT(Norm(Total(run, "momentum") / run.Count("mass") - Vec3{group == 2 ? 1.0 : 0, 0, -kG}), 1e-3)
        << group;
  }
  EXPECT_LT(Measured("tumbling block, angular momentum", Norm(spin() - before) / Norm(before)), 0.01);
}

TEST(Soft, AClothFallsThroughStillAirAtItsTerminalSpeed) {
  Simulation run = Soft("dt: 2, cloths: [{wind: [0, 0, 0], ", Sheet({}, {1, 0, 0}, {0, 1, 0}, 6, 6), "}]");
  EXPECT_NEAR(-run.Step().Count("momentum_z") / 0.15 / std::sqrt(2 * 0.15 * kG / (1.2 * 1.2)), 1, 0.05);
}

TEST(Soft, PinsAreMovedDuringAStepAndReleased) {
  Simulation run = Soft("dt: 0.1, ropes: [{name: r, start: [0, 0, 0], end: [0, 0, -1], pins: [0]}]");
  ASSERT_EQ(run.Command("set {group: 'r' name: 'pin' copy: 0 values: [0, 0, 0.05]}"), "");
  EXPECT_EQ(run.Row("position").z, 0);
  EXPECT_NEAR(run.Step().Row("position").z, 0.05, 1e-6);
  EXPECT_NEAR(run.Row("velocity").z, 0.5, 1e-3);
  EXPECT_NEAR(run.Row("position", 49).z, -0.95, 0.02);
  EXPECT_THAT(run.Command("set {group: 'r' name: 'pin' copy: 50 values: [0, 0, 0]}"),
              HasSubstr("from 0 to 49"));
  ASSERT_EQ(run.Command("set {group: 'r' name: 'pinned' values: 0}"), "");
  EXPECT_LT(run.Step(10).Row("position").z, -3);
}

TEST(Soft, BadScenesAreRefusedWithFieldAndCause) {
  const auto refusal = [](const auto&... parts) {
    return std::string(PlanOfFields(parts...).status.message());
  };
  const std::string rope = "ropes: [{start: [0, 0, 0], end: [1, 0, 0], points: 11, ",
                    mesh = "cloths: [{mesh: {vertices: [0, 0, 0, 1, 0, 0, 0, 1, 0, 2, 0, 0], triangles: ";
  EXPECT_THAT(refusal(rope, "pins: [0, 11]}]"), HasSubstr("ropes[0].pins[1]: there is no point 11"));
  EXPECT_THAT(refusal(rope, "pins: [0, 10], length: 0.9}]"),
              AllOf(HasSubstr("ropes[0].length"), HasSubstr("pin 0 to pin 10")));
  EXPECT_EQ(refusal(rope, "pins: [0, 10], length: 0.9, stiffness: 10}]"), "");
  EXPECT_THAT(refusal(rope, "masses: [{point: -1, mass: 1}]}]"), HasSubstr("masses[0].point"));
  EXPECT_THAT(refusal(mesh, "[0, 1, 2, 0, 1, 3]}}]"),
              HasSubstr("triangle 1 is degenerate: its vertices 0, 1 and 3"));
  EXPECT_THAT(refusal(mesh, "[0, 1, 4]}}]"), HasSubstr("mesh.triangles[2]: there is no point 4"));
  EXPECT_THAT(refusal(mesh, "[0, 1, 2]}}]"), HasSubstr("vertex 3 is in no triangle"));
  EXPECT_THAT(refusal("cloths: [{", Sheet({}, {1, 0, 0}, {2, 0, 0}, 4, 4), "}]"),
              HasSubstr("rectangle: has no area"));
  EXPECT_THAT(refusal("cloths: [{", Sheet({}, {1, 0, 0}, {0, 1, 0}, 100000, 100000), "}]"),
              HasSubstr("memory"));
  EXPECT_THAT(refusal("soft_bodies: [{spacing: 0.5, fill: [{box: {min: [0, 0, 0], max: [1, 1, 1]}}], pinned: "
                      "[{min: [0, 0, 0.1], max: [1, 1, 0.2]}]}]"),
              HasSubstr("pinned[0]: holds no point"));
  EXPECT_THAT(refusal("cloths: [{}], soft_bodies: [{}]"),
              AllOf(HasSubstr("needs a shape"), HasSubstr("soft_bodies[0].spacing"), HasSubstr("fill")));
}

// Drawing the lattice onto a round surface leaves thin tetrahedra, which ring faster than the rest.
TEST(Soft, ARoundBodyThatIsLeftAloneStaysStill) {
  for (const char* shape : {"sphere: {center: [0, 0, 0], radius: 0.07}",
                            "cylinder: {base: [0, 0, 0], radius: 0.08, inner_radius: 0.03, height: 0.1}"}) {
    for (const double ratio : {0.0, 0.3, 0.45}) {
      Simulation run = Soft("gravity: [0, 0, 0], soft_bodies: [{spacing: 0.025, poisson_ratio: ", ratio,
                            ", fill: [{", shape, ", angular_velocity: [0, 0.1, 0]}]}]");
      const double energy = run.Count("kinetic_energy");
      EXPECT_NEAR(run.Step(20).Count("kinetic_energy"), energy, 0.01 * energy) << shape << ratio;
    }
  }
}

}  // namespace
}  // namespace orrery::test
