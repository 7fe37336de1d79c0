// The particle-grid liquid's promises other than its accuracy, which its families hold.
#include "server/physics/math/simd_target.h"
#include "tests/support/simulation.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

constexpr const char* kTank = "dt: 0.02, domain: {min: [0, 0, 0], max: [0.24, 0.16, 0.4]}, ";
constexpr const char* kWater =
    "liquids: [{method: flip, spacing: 0.01, fill: [{box: {min: [0, 0, 0], max: [0.24, 0.16, 0.16]}}]";

TEST(Flip, TheGroundIsAWallAtAnyHeight) {
  Simulation run(PlanOfFields(kTank, "ground: {height: 0.0437}, ", kWater, "}]"));
  const double depth = run.Count("mass") / 1000 / (0.24 * 0.16);
  EXPECT_NEAR(depth, 0.16 - 0.0437, 0.005);
  EXPECT_NEAR(run.Step(50).Count("potential_energy") / run.Count("mass") / kG, 0.0437 + depth / 2,
              0.002 * depth);
}

double Fastest(Simulation& run) {
  double fastest = 0;
  for (const Vec3& velocity : run.Rows("velocity")) fastest = std::max(fastest, Norm(velocity));
  return fastest;
}

TEST(Flip, WaterRestsOnAThickFloorAndAtAThickWallAnywhereInABlock) {
  for (int offset = 0; offset < 8; ++offset) {
    const double top = 0.08 + 0.01 * offset;
    Simulation run(PlanOfFields(absl::StrFormat(
        "dt: 0.02, domain: {min: [0, 0, 0], max: [0.24, 0.08, 0.3]}, bodies: ["
        "{fixed: true, shape: {box: {size: [1, 1, 1]}}, position: [0, 0, %1$g]}, {fixed: true, shape: {box: "
        "{size: [1, 1, 1]}}, position: [%1$g, 0, 0]}], "
        "liquids: [{method: flip, spacing: 0.01, fill: [{box: {min: [0, 0, 0], max: [0.24, 0.08, 0.24]}}]}]",
        top - 0.5)));
    EXPECT_LT(Fastest(run.Step(15).Group(1)), 0.01) << offset;
  }
}

TEST(Flip, NoParticleMovesInAFullTankOfAnySize) {
  for (const double side : {0.16, 0.106, 0.118}) {
    Simulation run(PlanOfFields(absl::StrFormat(
        "dt: 0.02, domain: {min: [0, 0, 0], max: [%1$g, %1$g, %1$g]}, "
        "liquids: [{method: flip, spacing: 0.01, fill: [{box: {min: [0, 0, 0], max: [1, 1, 1]}}]}]",
        side)));
    EXPECT_LT(Fastest(run.Step(50)), 0.002) << side;
  }
}

TEST(Flip, ASubmergedInletIsCalmAndRaisesTheLevelByWhatItGives) {
  Simulation run(PlanOfFields(kTank, kWater,
                              ", emitters: [{disc: {radius: 0.04}, position: [0, 0.08, 0.06], direction: [1, "
                              "0, 0], speed: 0.4, stop: 1}]}]"));
  for (int step = 0; step < 100; ++step) {
    for (const Vec3& velocity : run.Step().Rows("velocity")) ASSERT_LT(Norm(velocity), 1.2) << step;
  }
  const double added = kPi * 0.04 * 0.04 * 0.4 / (0.24 * 0.16);
  EXPECT_NEAR(2 * run.Count("potential_energy") / run.Count("mass") / kG - 0.16, added, 0.1 * added);
}

TEST(Flip, APistonThatCrushesAClosedLiquidFailsTheRun) {
  Simulation run(
      PlanOfFields(kTank,
                   "bodies: [{name: ram, shape: {box: {size: [0.4, 0.4, 0.1]}}, path: {position: ['0.12', "
                   "'0.08', '0.21 - 0.1 * t']}}], ",
                   kWater, "}]"));
  EXPECT_THAT(run.Try(25), testing::AllOf(HasSubstr("is being crushed"), HasSubstr("ram")));
}

TEST(Flip, AClosedLiquidCarriesAHeavyPiston) {
  Simulation run(PlanOfFields(
      "dt: 0.02, domain: {min: [0, 0, 0], max: [0.16, 0.16, 0.4]}, bodies: [{shape: {box: {size: [0.16, "
      "0.16, 0.06]}}, "
      "position: [0.08, 0.08, 0.19], density: 8000, friction: 0}], "
      "liquids: [{method: flip, spacing: 0.01, fill: [{box: {min: [0, 0, 0], max: [0.16, 0.16, 0.16]}}]}]"));
  EXPECT_NEAR(run.Step(50).Row("position").z, 0.19, 0.002);
  const std::vector<double> pressures = run.Group(1).All("pressure");
  const double expected = kG * (8000 * 0.06 + 1000 * 0.155);
  EXPECT_NEAR(std::ranges::max(pressures), expected, 0.02 * expected);
}

TEST(Flip, ItsCostFollowsTheLiquidAndNotTheDomain) {
  Simulation run(PlanOfFields("dt: 0.02, domain: {min: [0, 0, 0], max: [160, 160, 160]}, ", kWater, "}]"));
  run.SetMemorySource([](int64_t bytes) {
    return bytes < 20'000'000 ? absl::OkStatus() : absl::ResourceExhaustedError("more");
  });
  EXPECT_EQ(run.Try(10), "");
}

TEST(Flip, EveryNumberOfThreadsAndEverySimdTargetGivesTheSameBits) {
  const auto hash = [](int threads) {
    return Simulation(PlanOfFields("dt: 0.03, domain: {min: [0, 0, 0], max: [0.7, 0.16, 0.4]}, liquids: "
                                   "[{method: flip, spacing: 0.006, "
                                   "fill: [{box: {min: [0, 0, 0], max: [0.24, 0.16, 0.2]}}]}]"),
                      threads)
        .Step(5)
        .Hash();
  };
  const std::string expected = hash(1);
  for (const std::string& target : AvailableSimdTargets()) {
    ASSERT_TRUE(PinSimdTarget(target).ok());
    EXPECT_EQ(hash(3), expected) << target;
  }
  ASSERT_TRUE(PinSimdTarget("auto").ok());
}

TEST(Flip, AThousandPascalSecondsCostAboutWhatHoneyDoes) {
  const auto run_with = [](double viscosity) {
    Simulation run(PlanOfFields(kTank, "ground: {}, liquids: [{spacing: 0.005, viscosity: ", viscosity,
                                ", fill: [{sphere: {center: [0.12, 0.08, 0.05], radius: 0.05}}]}]"));
    run.Step(10).Group(run.layout().groups_size() - 1);
    return std::pair(run.Count("substeps"), run.Count("iterations"));
  };
  const auto [substeps, iterations] = run_with(0.007);
  for (const double viscosity : {1.0, 1000.0}) {
    const auto [thick_substeps, thick_iterations] = run_with(viscosity);
    EXPECT_LE(thick_substeps, substeps) << viscosity;
    EXPECT_LT(Measured("iterations, over honey's", thick_iterations / iterations), 2) << viscosity;
  }
}

TEST(Flip, LiquidsThatWereStirredTogetherPartAgain) {
  Simulation run(PlanOfFields(
      "dt: 0.05, domain: {min: [0, 0, 0], max: [0.32, 0.04, 0.6]}, liquids: [{spacing: 0.01, fill: [{box: "
      "{min: [0, 0, 0], max: [0.08, 0.04, 0.32]}}]}, ",
      "{spacing: 0.01, density: 850, fill: [{box: {min: [0.08, 0, 0], max: [0.32, 0.04, 0.1]}}]}]"));
  // Two clean layers would have their centres at 0.04 and 0.1175, and a mixture both at 0.0775.
  run.Step(300);
  EXPECT_LT(run.Count("potential_energy") / run.Count("mass") / kG, 0.046);
}

TEST(Flip, ConfinementFeedsSwirlsButStaysBounded) {
  const auto speed_with = [](double confinement) {
    Simulation run(
        PlanOfFields("dt: 0.05, gravity: [0, 0, 0], domain: {min: [0, 0, 0], max: [0.2, 0.04, 0.2]}, "
                     "liquids: [{spacing: 0.01, vorticity_confinement: ",
                     confinement,
                     ", fill: [{box: {min: [0, 0, 0], max: [1, 1, 1]}, velocity_field: ['0.2 * sin(5 * pi * "
                     "x) * cos(5 * pi * z)', '0', '-0.2 * cos(5 * pi * x) * sin(5 * pi * z)']}]}]"));
    const double first = RmsSpeed(run);
    return RmsSpeed(run.Step(80)) / first;
  };
  const double lively = Measured("speed kept with confinement", speed_with(1));
  EXPECT_GT(lively, 1.2 * Measured("speed kept without", speed_with(0)));
  EXPECT_LT(lively, 2);
}

TEST(Flip, AThinPlateHasOnlyItsOwnBuoyancy) {
  for (const double degrees : {0, 20, 45, 75}) {
    Simulation run(PlanOfFields(kTank,
                                "bodies: [{fixed: true, shape: {box: {size: [0.1, 0.1, 0.002]}}, position: "
                                "[0.12, 0.08, 0.083], rotation: {axis: [1, 2, 0], degrees: ",
                                degrees, "}}], ", kWater, "}]"));
    const Vec3 force = run.Step(3).Row("coupling_force");
    EXPECT_LT(Norm(force - Vec3{0, 0, 1000 * kG * 0.1 * 0.1 * 0.002}), 0.05 * 1000 * kG * 0.1 * 0.1 * 0.02)
        << "it is within a twentieth of a cell's, at " << degrees;
  }
}

TEST(Flip, ACommandThatDoesNothingChangesNoBuoyancy) {
  const ScenePlan plan = PlanOfFields(
      kTank,
      "bodies: [{name: b, shape: {sphere: {radius: 0.04}}, density: 1300, position: [0.12, 0.08, 0.11]}], ",
      kWater, "}]");
  Simulation left(plan), pushed(plan);
  for (int step = 0; step < 10; ++step)
    ASSERT_EQ(pushed.Step().Command("push_body {body: 'b' impulse: [1e-9, 0, 0]}"), "");
  EXPECT_NEAR(pushed.Row("position").z, left.Step(10).Row("position").z, 1e-4);
}

TEST(Flip, ADropGainsNoEnergyAtAWall) {
  for (int offset = 0; offset < 6; ++offset) {
    Simulation run(
        PlanOfFields("dt: 0.01, gravity: [0, 0, 0], domain: {min: [0, 0, 0], max: [0.8, 0.3, 0.3]}, liquids: "
                     "[{spacing: 0.01, fill: [{box: {min: [0, 0, 0], max: [0.2, 0.3, 0.3]}}, ",
                     "{box: {min: [", 0.5 + 0.01 * offset, ", 0.1, 0.1], max: [", 0.56 + 0.01 * offset,
                     ", 0.18, 0.18]}, velocity: [5.5, 0, 0]}]}]"));
    const double energy = run.Energy();
    for (int step = 0; step < 8; ++step) ASSERT_LT(run.Step().Energy(), 1.01 * energy) << offset;
  }
}

TEST(Flip, AFilmOnTheFloorIsAtRest) {
  Simulation run(PlanOfFields(
      kTank, "liquids: [{spacing: 0.01, fill: [{box: {min: [0.1, 0.05, 0], max: [0.11, 0.1, 0.01]}}]}]"));
  EXPECT_LT(Fastest(run.Step(10)), 1e-3);
}

TEST(Flip, ASheetLeavesAPlateStraight) {
  for (const double thickness : {0.003, 0.03}) {
    Simulation run(
        PlanOfFields("dt: 0.0005, gravity: [0, 0, 0], domain: {min: [-0.1, 0, -0.1], max: [0.2, 0.016, "
                     "0.1]}, bodies: [{fixed: true, shape: {box: {size: [0.16, 0.1, ",
                     thickness, "]}}, position: [0, 0, ", -thickness / 2,
                     "]}], liquids: [{spacing: 0.004, fill: [{box: {min: [-0.07, 0, 0], max: [0, 0.016, "
                     "0.012]}, velocity: [10, 0, 0]}]}]"));
    run.Step(34).Group(1);
    EXPECT_LT(Norm(Total(run, "momentum") / run.Count("mass") - Vec3{10, 0, 0}), 0.2) << thickness;
  }
}

TEST(Flip, APressLiftsItsLoadByTheRatioOfItsAreas) {
  Simulation run(PlanOfFields(
      "dt: 0.02, domain: {min: [0, 0, 0], max: [0.26, 0.04, 0.3]}, bodies: [{shape: {box: {size: [0.06, "
      "0.04, 0.04]}}, path: {position: ['0.03', '0.02', '0.2 - 0.03 * (1 - cos(pi * t))']}}, "
      "{name: load, shape: {box: {size: [0.18, 0.04, 0.04]}}, position: [0.17, 0.02, 0.14], mass: 100, "
      "friction: 0}, {shape: {box: {size: [0.02, 0.06, 0.26]}}, position: [0.07, 0.02, 0.17], fixed: true}], "
      "joints: [{a: load, slider: {axis: [0, 0, 1]}}], liquids: [{spacing: 0.005, fill: [{box: {min: [0, 0, "
      "0], max: [0.06, 0.04, 0.18]}}, {box: {min: [0, 0, 0], max: [0.26, 0.04, 0.12]}}]}]"));
  for (int step = 0; step < 50; ++step) {
    const double stroke = 0.2 - run.Step().Row("position").z;
    ASSERT_NEAR(run.Row("position", 1).z - 0.14, stroke / 3, 1e-4) << step;
    ASSERT_NEAR(run.Row("coupling_force").z, 100 * kG / 3, 0.05 * 100 * kG / 3) << step;
  }
}

TEST(Flip, BadMethodsAndGroundsAreNamed) {
  const auto refusal = [](const auto&... parts) {
    return std::string(PlanOfFields(parts...).status.message());
  };
  EXPECT_THAT(refusal(kTank, "ground: {height: 0.5}, ", kWater, "}]"), HasSubstr("ground"));
  const std::string second = "spacing: 0.01, fill: [{sphere: {center: [0.1, 0.1, 0.3], radius: 0.03}}]}]";
  EXPECT_THAT(refusal(kTank, kWater, "}, {method: position_based, ", second), HasSubstr("liquids[1].method"));
  EXPECT_THAT(refusal(kTank, "liquids: [{method: apic, ", second),
              HasSubstr("must be flip or position_based"));
}

}  // namespace
}  // namespace orrery::test
