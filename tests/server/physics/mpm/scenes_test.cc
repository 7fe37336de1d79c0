// Walls, substeps, memory, repeatability and bad input.
#include "tests/server/physics/mpm/scenes.h"

#include <random>

#include "tests/support/comparison.h"
#include "tests/support/every_target.h"

namespace orrery::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class MpmTargets : public OnEveryTarget {};
INSTANTIATE_TEST_SUITE_P(, MpmTargets, EveryTarget());

TEST_P(MpmTargets, AMixOfAllMaterialsHasTheSameBitsOnAnyNumberOfThreads) {
  MpmScene scene{{0.63, 0.21, 0.3}, 0.02, 0.02, "", "ground: {height: 0.013}"};
  for (size_t i = 0; i < kModels.size(); ++i) {
    const Vec3 corner = {0.1 * static_cast<double>(i), 0.02, 0.03};
    scene.materials +=
        MaterialOf(kModels[i], BoxFill(corner, corner + Vec3{0.1, 0.1, 0.1}, {1, 2, -2}, {0, 0, 9}));
  }
  const std::string hash = scene.Start(1).Step(2).Hash();
  EXPECT_EQ(scene.Start(2).Step(2).Hash(), hash);
  // Looking changes nothing.
  Simulation watched = scene.Start(5);
  EXPECT_EQ(watched.Step().Group(2).All("stress").size(), 9000);
  EXPECT_EQ(watched.Step().Hash(), hash);
}

TEST_P(MpmTargets, EveryMaterialFallsFreely) {
  for (const std::string& model : kModels) {
    Simulation run = MpmScene{{0.4, 0.4, 1},
                              0.05,
                              0.1,
                              MaterialOf(model, BoxFill({0.1, 0.1, 0.8}, {0.2, 0.2, 0.9}, {0.2, 0, 0}))}
                         .Start();
    for (const Vec3& velocity : run.Step(3).Rows("velocity"))
      EXPECT_LT(Norm(velocity - Vec3{0.2, 0, -0.3 * kG}), 1e-3) << model;
    EXPECT_NEAR(Mean(run.Rows("position")).z, 0.85 - kG * 0.09 / 2, 0.006) << model;
  }
}

TEST(Mpm, WallsStandWhereTheSceneSays) {
  for (const double wall : {0.2, 0.207, 0.213}) {
    for (const int side : {-1, 1}) {
      // A block is pressed on the ground from above, or on the ceiling from below.
      const std::string more =
          absl::StrCat("ground: {height: ", 0.5 - wall, "}, gravity: [0, 0, ", side * kG, "]");
      const std::string paste = "metal: {youngs_modulus: 1e6, yield_stress: 5e3}";
      Simulation run = MpmScene{{0.2, 0.2, 0.25 + wall},
                                0.02,
                                0.5,
                                MaterialOf(paste, BoxFill({0.06, 0.06, 0.33}, {0.14, 0.14, 0.39})),
                                more}
                           .Start();
      double nearest = 1;
      for (const Vec3& p : run.Step(2).Rows("position"))
        nearest = std::min(nearest, side > 0 ? 0.25 + wall - p.z : p.z - 0.5 + wall);
      EXPECT_NEAR(nearest, 0.005, 0.0025) << wall << " " << side;
    }
  }
}

TEST(Mpm, ABlockOnASlopeObeysCoulomb) {
  const double slope = 25 * kDegree;
  const auto coulomb = [&](double friction) {
    return 0.4 * kG * std::max(std::sin(slope) - friction * std::cos(slope), 0.0);
  };
  Comparison plot({.title = "Elastic block on a slope",
                   .setup = "at 25°, askew to the cells, with frictions of 0, 0.3 and 0.7",
                   .against = "Coulomb's g·(sin θ − μ·cos θ), or rest",
                   .x = "friction μ",
                   .y = "speed down the slope at 0.4 s (m/s)"});
  plot.Reference("Coulomb", Sampled(0, 0.8, coulomb));
  for (const double friction : {0.0, 0.3, 0.7}) {
    const std::string more = absl::StrCat(
        "ground: {height: 0.007, friction: ", friction,
        "}, gravity: ", Text(kG * Vec3{0.6 * std::sin(slope), 0.8 * std::sin(slope), -std::cos(slope)}));
    const std::string block =
        MaterialOf("elastic: {youngs_modulus: 1e6}", BoxFill({0.1, 0.1, 0}, {0.2, 0.2, 0.047}));
    Simulation run = MpmScene{{1, 1, 0.2}, 0.02, 0.4, block, more}.Start();
    const Vec3 velocity = Mean(run.Step().Rows("velocity")), downhill = {0.6, 0.8, 0};
    plot.Simulated("Orrery", {{friction, Dot(velocity, downhill)}}, Drawn::kDots);
    plot.ExpectBelow("error of the velocity, m/s", Norm(velocity - coulomb(friction) * downhill), 0.02);
  }
}

TEST(Mpm, AColumnAtRestBearsItsWeight) {
  Simulation run =
      MpmScene{{0.04, 0.04, 0.3},
               0.02,
               0.013,
               MaterialOf("elastic: {youngs_modulus: 1e6, poisson_ratio: 0}", BoxFill({}, {0.04, 0.04, 0.2}))}
          .Start();
  double mean = 0;  // It rings about its rest.
  for (int step = 0; step < 100; ++step) {
    const std::vector<double> stress = run.Step().All("stress");
    for (size_t i = 8; i < stress.size(); i += 9) mean += stress[i] / 320 / 100;
  }
  EXPECT_NEAR(mean / (-1000 * kG * 0.1), 1, 0.03);
}

TEST(Mpm, ACrushedBlockOfJellyGetsItsShapeBack) {
  Simulation run = MpmScene{{0.6, 0.6, 3},
                            0.025,
                            0.01,
                            MaterialOf("elastic: {youngs_modulus: 1e4}",
                                       BoxFill({0.25, 0.25, 0}, {0.35, 0.35, 0.1}, {0, 0, -5})),
                            kWeightless}
                       .Start();
  double lowest = 1;
  for (int step = 0; step < 10; ++step)
    lowest = std::min(lowest, Quantile(run.Step().Rows("position"), 2, 1));
  EXPECT_LT(lowest, 0.04);
  EXPECT_NEAR(run.Step(60).Count("volume"), 1e-3, 1e-4);
  const std::vector<Vec3> positions = run.Rows("position");
  EXPECT_NEAR(Quantile(positions, 2, 1) - Quantile(positions, 2, 0), 0.0875, 0.025);
}

TEST(Mpm, NoParticleLeavesAndNoEnergyAppearsAtAnyStiffnessOrSpeed) {
  std::mt19937 random(11);
  const auto uniform = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const auto vector = [&](double low, double high) {
    return Vec3{uniform(low, high), uniform(low, high), uniform(low, high)};
  };
  for (int trial = 0; trial < 36; ++trial) {
    const double cell = std::pow(10, uniform(-4, 2)), speed = std::pow(10, uniform(0, 5));
    MpmScene scene{cell * vector(4, 11), cell, 10 * cell / std::max(speed, 10.0), "", kWeightless};
    for (const size_t model : {trial % 6, trial / 6}) {
      const Vec3 corner = cell * (scene.materials.empty() ? vector(-0.5, 0.5) : vector(2.5, 3));
      scene.materials +=
          MaterialOf(absl::StrCat("density: ", std::pow(10, uniform(1, 4)), ", ", kModels[model]),
                     BoxFill(corner, corner + cell * vector(1.1, 2), speed * vector(-1, 1),
                             speed / cell * vector(-0.3, 0.3)));
    }
    Simulation run = scene.Start();
    const auto energy = [&] {
      return run.Group(0).Count("kinetic_energy") + run.Group(1).Count("kinetic_energy");
    };
    const double before = energy();
    ASSERT_EQ(run.Try(3), "") << trial;
    EXPECT_LT(energy(), 1.1 * before) << trial;
    for (const int group : {0, 1}) {
      for (const Vec3& p : run.Group(group).Rows("position")) {
        for (int axis = 0; axis < 3; ++axis) ASSERT_NEAR(p[axis] / scene.size[axis], 0.5, 0.500001) << trial;
      }
    }
  }
}

TEST(Mpm, TheCrumbsOfShatteredJellyGainNoEnergy) {
  for (const double speed : {40, 80}) {
    const std::string fill = BoxFill({0.14, 0.14, 0.05}, {0.26, 0.26, 0.17}, {0, 0, -speed});
    Simulation run =
        MpmScene{{0.4, 0.4, 0.4}, 0.02, 0.02, MaterialOf("elastic: {}", fill), kWeightless}.Start();
    double least = run.Count("kinetic_energy");
    for (int step = 0; step < 20; ++step) {
      const double energy = run.Step().Count("kinetic_energy") + run.Count("elastic_energy");
      ASSERT_LT(energy, 1.5 * least) << speed << " " << step;
      least = std::min(least, energy);
    }
  }
}

constexpr const char* kSteel = "density: 7850, metal: {youngs_modulus: 2.1e11, yield_stress: 2.5e8}";

// Explicit substeps would number 360,000.
TEST(Mpm, ASlowPressTakesImplicitSteps) {
  Simulation run = MpmScene{{0.02, 0.02, 0.03},
                            0.0025,
                            0.01,
                            MaterialOf(kSteel, BoxFill({0.005, 0.005, 0}, {0.015, 0.015, 0.02})),
                            "bodies: [{friction: 0, shape: {box: {size: [1, 1, 0.01]}}, path: {position: "
                            "['0', '0', '0.025 - 1e-7 * t']}}]"}
                       .Start();
  const double start = Mean(run.Group(1).Rows("position")).z;
  EXPECT_LT(run.Step(10).Count("substeps"), 100);
  const std::vector<double> stress = run.All("stress");
  double mean = 0;
  for (size_t i = 8; i < stress.size(); i += 9) mean += 9 * stress[i] / static_cast<double>(stress.size());
  EXPECT_NEAR(mean / (-2.1e11 * 1e-8 / 0.02), 1, 0.03);
  EXPECT_NEAR(Mean(run.Rows("position")).z - start, -0.5e-8, 1e-9);
}

// Explicit substeps would number 68,000 for the block, and 400,000 for the ring.
TEST(Mpm, ARestingBlockAndASqueezedRingKeepToImplicitSteps) {
  Simulation block = MpmScene{{0.1, 0.1, 0.1},
                              0.01,
                              0.01,
                              MaterialOf(kSteel, BoxFill({0.03, 0.03, 0}, {0.07, 0.07, 0.03})),
                              "ground: {}"}
                         .Start();
  EXPECT_LT(block.Step(10).Count("substeps"), 100);

  Simulation ring =
      MpmScene{
          {0.16, 0.16, 0.03},
          0.005,
          0.05,
          MaterialOf(
              "density: 7800, elastic: {youngs_modulus: 2e11}",
              "{cylinder: {base: [0.08, 0.08, 0.005], radius: 0.055, inner_radius: 0.035, height: 0.02}}"),
          "gravity: [0, 0, 0], bodies: [{kinematic: true, velocity: [-2e-4, 0, 0], shape: {box: {size: "
          "[0.01, 1, 1]}}, position: [0.14, 0, 0]}, "
          "{fixed: true, shape: {box: {size: [0.01, 1, 1]}}, position: [0.02, 0, 0]}]"}
          .Start();
  EXPECT_LT(ring.Step(6).Group(1).Count("substeps"), 100);
  EXPECT_GT(ring.Group(0).Row("coupling_force", 0).x, 0);
  EXPECT_NEAR(ring.Row("coupling_force", 0).x / ring.Row("coupling_force", 1).x, -1, 0.02);
}

TEST(Mpm, AStiffBlockThatTouchesAWallStillFeelsGravity) {
  Simulation run = MpmScene{{0.2, 0.1, 0.1},
                            0.01,
                            0.01,
                            MaterialOf(kSteel, BoxFill({0.01, 0.03, 0}, {0.03, 0.05, 0.02}, {0.1, 0, 0})),
                            "gravity: [2.5, 0, -9.81], ground: {friction: 0}"}
                       .Start();
  EXPECT_NEAR(Mean(run.Step(4).Rows("velocity")).x, 0.2, 0.002);
}

TEST(Mpm, ABallRollsOn) {
  for (const std::string floor :
       {"ground: {height: 0.015}", "bodies: [{fixed: true, shape: {box: {size: [2, 2, 0.03]}}}]"}) {
    Simulation run = MpmScene{{0.33, 0.12, 0.15},
                              0.0075,
                              0.02,
                              MaterialOf("elastic: {youngs_modulus: 2e6}",
                                         "{sphere: {center: [0.06, 0.06, 0.0525], radius: 0.0375}, velocity: "
                                         "[0.5, 0, 0], angular_velocity: [0, 13.333, 0]}"),
                              floor}
                         .Start();
    run.Step(20).Group(run.layout().groups_size() - 1);
    EXPECT_NEAR(Mean(run.Rows("velocity")).x, 0.5, 0.05) << floor;
  }
}

TEST(Mpm, WaterInAFullTankRestsAtAnyModulus) {
  for (const double modulus : {1e6, 2.2e9}) {
    Simulation run = MpmScene{{0.1, 0.1, 0.1},
                              0.01,
                              0.01,
                              MaterialOf(absl::StrCat("water: {bulk_modulus: ", modulus, "}"),
                                         BoxFill({}, {0.1, 0.1, 0.1}))}
                         .Start();
    EXPECT_LT(run.Step(100).Count("kinetic_energy"), 1e-7) << modulus;
  }
}

TEST(Mpm, OnlyAViscousLiquidSticksAndOnlyToARoughWall) {
  const auto speed = [](const std::string& model, double friction) {
    Simulation run =
        MpmScene{{0.3, 0.02, 0.1},
                 0.005,
                 0.01,
                 MaterialOf(model, BoxFill({0.05, 0, 0}, {0.15, 0.02, 0.015}, {0.3, 0, 0})) +
                     MaterialOf("viscous: {viscosity: 0.01}", BoxFill({0.28, 0, 0}, {0.3, 0.02, 0.01})),
                 absl::StrCat("ground: {friction: ", friction, "}")}
            .Start();
    return Mean(run.Step(5).Rows("velocity")).x;
  };
  EXPECT_NEAR(speed("water: {}", 0.5), 0.3, 0.01);
  EXPECT_NEAR(speed("viscous: {viscosity: 0.01}", 0), 0.3, 0.01);
  EXPECT_LT(speed("viscous: {viscosity: 0.01}", 0.5), 0.03);
}

TEST(Mpm, FillsThatSlideOnEachOtherAreApartWhateverAThirdDoes) {
  const std::string fills = BoxFill({0.02, 0.02, 0.02}, {0.2, 0.08, 0.05}) +
                            BoxFill({0.04, 0.02, 0.05}, {0.1, 0.08, 0.08}, {0.5, 0, 0}) +
                            BoxFill({0.02, 0.02, 0.15}, {0.05, 0.05, 0.18}, {1.2, 0, 0});
  Simulation run =
      MpmScene{{0.3, 0.1, 0.2}, 0.01, 0.05, MaterialOf("elastic: {}", fills), kWeightless}.Start();
  EXPECT_NEAR(run.Step().Rows("velocity")[0].x, 0, 1e-3);
}

TEST(Mpm, ASolidThatIsTooThinGetsAWarningWithTheCellSizeThatWouldDo) {
  const ScenePlan plan = MpmScene{{0.2, 0.2, 0.2},
                                  0.02,
                                  0.01,
                                  MaterialOf("elastic: {}", BoxFill({0.1, 0.04, 0}, {0.13, 0.16, 0.16})),
                                  kWeightless}
                             .Plan();
  ASSERT_EQ(plan.report.warnings_size(), 1);
  EXPECT_THAT(plan.report.warnings(0).message(),
              AllOf(HasSubstr("1.5 cells"), HasSubstr("cell_size of at most 0.01 m")));
}

TEST(Mpm, AStiffBarBouncesWhateverTheStep) {
  for (const double dt : {1e-5, 1e-3, 0.02}) {
    Simulation run =
        MpmScene{{0.06, 0.06, 0.4},
                 0.01,
                 dt,
                 MaterialOf(kSteel, BoxFill({0.02, 0.02, 0.005}, {0.04, 0.04, 0.205}, {0, 0, -1})),
                 kWeightless}
            .Start();
    EXPECT_NEAR(Mean(run.Step(static_cast<int>(std::round(0.02 / dt))).Rows("velocity")).z, 0.95, 0.05) << dt;
  }
}

TEST(Mpm, FillsThatLieFlushAreOneSolidAndOthersAreNot) {
  for (const double gap : {0.0, 1e-4}) {
    const std::string halves = BoxFill({0.1, 0.04, 0.04}, {0.2, 0.08, 0.08}, {-0.1, 0, 0}) +
                               BoxFill({0.2 + gap, 0.04, 0.04}, {0.3, 0.08, 0.08}, {0.1, 0, 0});
    Simulation run =
        MpmScene{{0.4, 0.12, 0.12}, 0.02, 0.3, MaterialOf("elastic: {}", halves), kWeightless}.Start();
    const std::vector<Vec3> positions = run.Step().Rows("position");
    EXPECT_NEAR(Quantile(positions, 0, 1) - Quantile(positions, 0, 0), gap == 0 ? 0.19 : 0.25, 0.005);
  }
}

TEST(Mpm, AFillHasEveryPlaceWhoseCentreIsInTheDomain) {
  const auto count = [](double width, int per_cell) {
    return PlanOfFields("domain: {min: [0, 0, 0], max: [0.1, 0.1, ", width,
                        "]}, mpm: {cell_size: 0.01, particles_per_cell: ", per_cell, ", materials: [",
                        MaterialOf("sand: {}", BoxFill({}, {1, 1, 1})), "]}")
        .report.groups(0)
        .count();
  };
  EXPECT_EQ(count(0.0299, 8), 20 * 20 * 6);
  EXPECT_EQ(count(0.027, 8), 20 * 20 * 5);
  EXPECT_EQ(count(0.03, 27), 30 * 30 * 9);
}

TEST(Mpm, TheEstimateNamesTheMaterialThatSetsTheSubsteps) {
  const std::string jelly = MaterialOf("name: jelly, elastic: {}", BoxFill({}, {0.1, 0.1, 0.1}));
  const std::string fill = BoxFill({0.2, 0.2, 0.2}, {0.24, 0.24, 0.24});
  for (const auto& [model, cause] : std::vector<std::pair<std::string, std::string>>{
           {"metal: {youngs_modulus: 2e9, yield_stress: 1e7}", "the stiffness of \"x\""},
           {"viscous: {viscosity: 5}", "the stiffness of \"x\""},
           {"water: {bulk_modulus: 1e3}", "the stiffness of \"jelly\""}}) {
    const MpmScene scene{
        {0.4, 0.4, 0.4}, 0.02, 0.002, jelly + MaterialOf("name: x, " + model, fill), kWeightless};
    const v1::GroupEstimate estimate = scene.Plan().report.groups(0);
    EXPECT_EQ(estimate.substep_cause(), cause);
    EXPECT_NEAR(scene.Start().Step().Count("substeps"), static_cast<double>(estimate.substeps()), 1);
  }
}

TEST(Mpm, AHandfulOfSandInAHugeDomainIsCheap) {
  const MpmScene scene{{10.24, 10.24, 10.24},
                       0.01,
                       0.01,
                       MaterialOf("sand: {}", BoxFill({10.1, 5, 0.01}, {10.15, 5.05, 0.06}, {3, 0, 0}))};
  EXPECT_LT(scene.Plan().report.memory_bytes(), 2 << 20);
  Simulation run = scene.Start();
  run.SetMemorySource([](int64_t bytes) {
    return bytes < 8 << 20 ? absl::OkStatus() : absl::ResourceExhaustedError("more");
  });
  EXPECT_GT(Mean(run.Step(5).Rows("position")).x, 10.2);
}

TEST(Mpm, ScatteredParticlesAskForTheirMemory) {
  Simulation run = MpmScene{{9, 9, 9},
                            0.01,
                            0.05,
                            MaterialOf("name: spray, sand: {youngs_modulus: 1e3}",
                                       BoxFill({4.5, 4.5, 4.5}, {4.56, 4.56, 4.56}, {}, {0, 0, 500})),
                            kWeightless}
                       .Start();
  run.SetMemorySource([](int64_t /*bytes*/) { return absl::ResourceExhaustedError("more than there is"); });
  EXPECT_THAT(run.Try(2),
              AllOf(HasSubstr("\"spray\""), HasSubstr("scattered"), HasSubstr("more than there is")));
}

TEST(Mpm, BadScenesAreRefusedWithFieldAndCause) {
  const std::string fill = BoxFill({}, {0.1, 0.1, 0.1});
  const auto refusal = [&](const std::string& model, double cell = 0.02, const std::string& more = "") {
    return std::string(
        MpmScene{{1, 1, 0.5}, cell, 0.01, MaterialOf(model, fill), more}.Plan().status.message());
  };
  EXPECT_THAT(refusal("name: a"), HasSubstr("mpm.materials[0]: needs a model"));
  EXPECT_THAT(refusal("elastic: {poisson_ratio: 0.5}"), HasSubstr("mpm.materials[0].elastic.poisson_ratio"));
  EXPECT_THAT(refusal("sand: {friction_degrees: 90}"), HasSubstr("sand.friction_degrees"));
  EXPECT_THAT(refusal("snow: {youngs_modulus: 0}"), HasSubstr("snow.youngs_modulus"));
  EXPECT_THAT(refusal("metal: {youngs_modulus: 1e9}"), HasSubstr("metal.yield_stress: is required"));
  EXPECT_THAT(refusal("friction: -1, sand: {}"), HasSubstr("mpm.materials[0].friction"));
  EXPECT_THAT(refusal("friction: 1, water: {}"), HasSubstr("friction: is not for liquids"));
  EXPECT_THAT(refusal("viscous: {}"), HasSubstr("viscous.viscosity: is required"));
  EXPECT_THAT(refusal("density: -1, water: {}"), HasSubstr("mpm.materials[0].density"));
  EXPECT_THAT(refusal("water: {}", 0.6), HasSubstr("mpm.cell_size: must be at most"));
  EXPECT_THAT(refusal("water: {}", 1e-5), HasSubstr("mpm.cell_size"));
  EXPECT_THAT(refusal("water: {}", 0.02, "ground: {height: 0.2}"), HasSubstr("below the ground"));
  EXPECT_THAT(refusal("name: x, density: 1e-3, elastic: {youngs_modulus: 1e15}", 0.005),
              HasSubstr("the stiffness of \"x\""));
  EXPECT_THAT(PlanOfFields("mpm: {cell_size: 0.1}").status.message(),
              AllOf(HasSubstr("domain: is required"), HasSubstr("mpm.materials")));
}

}  // namespace
}  // namespace orrery::test
