// The projection, what the flow carries, repeatability and bad input.
#include "tests/server/physics/grid/scenes.h"

#include <random>

#include "tests/support/every_target.h"

namespace orrery::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kRough =
    "initial_velocity: ['sin(9 * y + 3 * z) + x * z', 'cos(7 * x * z) - y', 'sin(11 * x) * cos(5 * y) + "
    "z^2']";

class GridTargets : public OnEveryTarget {};
INSTANTIATE_TEST_SUITE_P(, GridTargets, EveryTarget());

TEST_P(GridTargets, AnyGridWithAnyWallsLosesItsDivergenceInFewCycles) {
  const std::array sizes = {1, 2, 3, 5, 8, 13, 16, 23, 31, 37};
  const std::array kinds = {"no_slip", "free_slip", "outflow", "periodic"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    GridScene scene{{}, {}, 0.01, "", absl::StrCat(kRough, ", viscosity: ", trial % 2 == 0 ? 0 : 3)};
    for (int axis = 0; axis < 3; ++axis) {
      scene.cells[axis] = sizes[std::max<size_t>(random() % sizes.size(), axis == trial % 3 ? 0 : 1)];
      scene.size[axis] = scene.cells[axis] * std::uniform_real_distribution(0.01, 0.08)(random);
      const size_t low = random() % 4, high = low == 3 ? 3 : random() % 3;
      absl::StrAppendFormat(&scene.walls, "%c_min: {%s: {}}, %c_max: {%s: {}}, ", "xyz"[axis], kinds[low],
                            "xyz"[axis], kinds[high]);
    }
    Simulation run = scene.Start();
    const double side = std::min({scene.Side(0), scene.Side(1), scene.Side(2)});
    for (int step = 0; step < 2; ++step, run.Step())
      ASSERT_LE(run.Count("max_divergence"), 1e-5 * run.Count("max_speed") / side + 1e-16) << trial;
    EXPECT_LE(run.Count("iterations"), 12 * run.Count("substeps")) << trial;
  }
}

TEST_P(GridTargets, HasTheSameBitsOnAnyNumberOfThreads) {
  for (const double viscosity : {0.0, 30.0}) {
    const GridScene scene{
        {1, 0.8, 1.4},
        {75, 11, 73},
        viscosity > 0 ? 3e-5 : 0.005,
        absl::StrCat(kPeriodicZ, "x_max: {outflow: {}}"),
        absl::StrCat(
            kRough, ", viscosity: ", viscosity,
            ", vorticity_confinement: 0.3, initial_temperature: '50 * x', tracers: [{count: 5000}], "
            "sources: [{box: {min: [0, 0, 0], max: [0.5, 0.5, 0.5]}, smoke: 1, velocity: [1, 0, 0]}]"),
        "bodies: [{kinematic: true, shape: {sphere: {radius: 0.2}}, position: [0.5, 0.4, 0.7], velocity: [1, "
        "0, 1]}]"};
    Simulation watched = scene.Start(4);
    EXPECT_EQ(Fluid(watched).All("pressure").size(), scene.count());
    EXPECT_EQ(watched.Step().Hash(), scene.Start(1).Step().Hash());
  }
}

// Between the faces that the centres are the means of, the flux through each cut of a duct is what came in.
TEST(Grid, EveryCutOfADuctCarriesTheInflow) {
  const GridScene scene{
      {2, 1, 1}, {37, 19, 17},
      0.5,       "x_min: {inflow: {velocity: ['1 + t', 0, 0]}}, x_max: {outflow: {}}",
      kRough,    "bodies: [{fixed: true, shape: {sphere: {radius: 0.3}}, position: [0.8, 0.4, 0.5]}]"};
  Simulation run = scene.Start();
  const std::vector<Vec3> velocities = Fluid(run).Step().Rows("velocity");
  for (int i = 0; i < 37; ++i) {
    double flux = 0;
    for (size_t at = scene.At(i, 0, 0); at < scene.At(i + 1, 0, 0); ++at)
      flux += velocities[at].x / (19 * 17);
    EXPECT_NEAR(flux, 1.5, 1e-5);
  }
}

TEST_P(GridTargets, SmokeInAClosedBoxKeepsItsTotalAndItsBounds) {
  Simulation run =
      GridScene{{1, 1, 1.5},
                {16, 17, 23},
                1,
                "",
                "vorticity_confinement: 1, sources: [{sphere: {center: [0.4, 0.5, 0.3], radius: 0.25}, "
                "smoke: 0.8, temperature: 150, stop: 0}]",
                "bodies: [{fixed: true, shape: {sphere: {radius: 0.2}}, position: [0.5, 0.5, 0.9]}]"}
          .Start();
  const double total = Fluid(run).Count("total_smoke"), energy = run.Count("potential_energy");
  EXPECT_NEAR(total / (0.8 * 4 * kPi / 3 * 0.25 * 0.25 * 0.25), 1, 0.03);
  EXPECT_NEAR(Measured("smoke after 5 s", run.Step(5).Count("total_smoke") / total - 1), 0, 1e-4);
  EXPECT_THAT(run.All("smoke"), testing::Each(AllOf(testing::Ge(0), testing::Le(0.8f))));
  EXPECT_THAT(run.All("temperature"), testing::Each(AllOf(testing::Ge(0), testing::Le(150))));
  EXPECT_LT(run.Count("potential_energy"), 2.5 * energy);  // It has risen past the middle.
}

TEST(Grid, SmokeIsCarriedAtSecondOrderOrBetter) {
  const auto error = [](int cells) {
    Simulation run = GridScene{{1, 1, 1},
                               {cells, 1, cells},
                               1,
                               absl::StrCat(kPeriodicX, kPeriodicZ),
                               "initial_velocity: [2, 0, -1], initial_smoke: '(sin(pi * x) * sin(pi * z))^2'"}
                         .Start();
    const std::vector<double> before = run.All("smoke"), after = run.Step().All("smoke");
    double sum = 0;
    for (size_t i = 0; i < before.size(); ++i) sum += std::abs(after[i] - before[i]) / cells / cells;
    return sum;
  };
  EXPECT_LT(error(32), 0.005);
  EXPECT_GT(Measured("smoke, order", std::log2(error(32) / error(64))), 2);
}

TEST(Grid, SourcesActFromTheirStartToTheirStop) {
  Simulation run =
      GridScene{{4, 1, 1},
                {128, 1, 8},
                0.5,
                absl::StrCat(kPeriodicZ, "x_min: {inflow: {velocity: [1, 0, 0]}}, x_max: {outflow: {}}"),
                "sources: [{box: {min: [0.5, 0, 0], max: [0.501, 1, 1]}, smoke: 0.5, start: 0.6, stop: 1.6}]"}
          .Start();
  EXPECT_EQ(run.Step().Count("total_smoke"), 0);
  EXPECT_NEAR(run.Step(4).Count("total_smoke"), 0.5, 0.025);
  EXPECT_LT(run.Step(7).Count("total_smoke"), 1e-6);
}

TEST(Grid, TracersStayOnTheirStreamlines) {
  Simulation run =
      GridScene{
          {kPi, kPi, 1},
          {48, 48, 1},
          5,
          "x_min: {free_slip: {}}, x_max: {free_slip: {}}, y_min: {free_slip: {}}, y_max: {free_slip: {}}",
          "viscosity: 0, initial_velocity: ['sin(x) * cos(y)', '-cos(x) * sin(y)', 0], tracers: [{count: "
          "300, sphere: {center: [1, 1.5, 0], radius: 0.5}}]"}
          .Start();
  const std::vector<Vec3> before = run.Group(1).Rows("position"), after = run.Step().Rows("position"),
                          velocities = run.Rows("velocity");
  for (size_t i = 0; i < before.size(); ++i) {
    const auto [x, y, z] = after[i];
    EXPECT_LE(std::hypot(before[i].x - 1, before[i].y - 1.5), 0.5);
    EXPECT_NEAR(std::sin(x) * std::sin(y), std::sin(before[i].x) * std::sin(before[i].y), 0.002);
    EXPECT_LT(Norm(velocities[i] - Vec3{std::sin(x) * std::cos(y), -std::cos(x) * std::sin(y), 0}), 0.003);
  }
  EXPECT_GT(Norm(after[0] - before[0]), 0.01);
}

TEST(Grid, ConfinementKeepsSwirlsAliveButNotWithoutBound) {
  const auto energy = [](double strength) {
    Simulation run =
        GridScene{{1, 1, 1}, {20, 20, 20}, 6, "", absl::StrCat(kRough, ", vorticity_confinement: ", strength)}
            .Start();
    const double before = run.Count("kinetic_energy");
    return run.Step().Count("kinetic_energy") / before;
  };
  EXPECT_GT(Measured("confinement of 1", energy(1)), 1.2 * Measured("confinement of 0", energy(0)));
  EXPECT_LT(Measured("confinement of 5", energy(5)), 10);
}

TEST(Grid, ABoxThatIsOpenAllRoundCalmsDown) {
  std::string walls;
  for (const char* wall : {"x_min", "x_max", "y_min", "y_max", "z_min", "z_max"})
    absl::StrAppend(&walls, wall, ": {outflow: {}}, ");
  for (const int across : {1, 14}) {
    Simulation run = GridScene{{1, 1, 1}, {24, across, 24}, 10, walls, kRough}.Start();
    const double before = run.Count("kinetic_energy");
    EXPECT_LT(run.Step().Count("kinetic_energy"), 0.2 * before);
  }
}

TEST(Grid, BadScenesAreRefusedWithFieldAndCause) {
  const auto refusal = [](const std::string& walls, const std::string& fields = "",
                          std::array<int, 3> cells = {8, 8, 8}) {
    return std::string(GridScene{{1, 1, 1}, cells, 0.1, walls, fields}.Plan().status.message());
  };
  const std::string in = "x_min: {inflow: {velocity: [1, 0, 0]}}, ";
  EXPECT_THAT(refusal(in), AllOf(HasSubstr("grid_fluid.walls.x_min.inflow"), HasSubstr("no way out")));
  EXPECT_THAT(refusal(in + kPeriodicY), HasSubstr("no way out"));
  EXPECT_THAT(refusal("x_min: {inflow: {velocity: ['sin(t)', 0, 0]}}"), HasSubstr("no way out"));
  EXPECT_THAT(refusal(in + "y_max: {outflow: {}}", "", {8, 1, 8}), HasSubstr("no way out"));
  EXPECT_EQ(refusal(in + "x_max: {inflow: {velocity: [1, 0, 0]}}"), "");
  EXPECT_THAT(refusal("y_max: {periodic: {}}"),
              HasSubstr("walls.y_max: is periodic, so its partner grid_fluid.walls.y_min"));
  EXPECT_THAT(refusal("z_max: {no_slip: {velocity: [0, 0, 1]}}"),
              HasSubstr("z_max.no_slip.velocity[2]: must be 0"));
  EXPECT_THAT(refusal("", "", {8, 1, 1}), HasSubstr("grid_fluid.cells: may be 1 along one axis"));
  EXPECT_THAT(refusal("", "", {8, 0, 8}), HasSubstr("grid_fluid.cells[1]"));
  EXPECT_THAT(refusal("", "", {100000, 100000, 100000}),
              AllOf(HasSubstr("grid_fluid.cells"), HasSubstr("memory")));
  EXPECT_THAT(refusal("", "viscosity: -1"), HasSubstr("grid_fluid.viscosity"));
  EXPECT_THAT(refusal("", "initial_velocity: [x, w, 0]"), HasSubstr("initial_velocity[1]: column 1"));
  EXPECT_THAT(refusal("", "initial_velocity: ['sqrt(x - 0.5)', 0, 0]"),
              HasSubstr("initial_velocity[0]: is nan at"));
  EXPECT_THAT(refusal("", "initial_velocity: [1e9, 0, 0]"), HasSubstr("dt: the grid fluid needs substeps"));
  EXPECT_THAT(refusal("", "sources: [{sphere: {center: [0, 0, 0], radius: 1}}]"),
              HasSubstr("sources[0]: does nothing"));
  EXPECT_THAT(refusal("", "sources: [{smoke: 2}]"),
              AllOf(HasSubstr("needs a shape"), HasSubstr("sources[0].smoke")));
  EXPECT_THAT(refusal("", "tracers: [{}]"), HasSubstr("tracers[0].count: is required"));
  EXPECT_THAT(PlanOfFields("grid_fluid: {}").status.message(),
              AllOf(HasSubstr("domain: is required"), HasSubstr("grid_fluid.cells")));
}

TEST(Grid, InflowsThatNearlyBalanceAreMadeToAndOthersAreRefusedHoweverNarrow) {
  Simulation run =
      GridScene{
          {1, 1, 1},
          {9, 8, 1},
          0.5,
          "x_min: {inflow: {velocity: ['6 * y * (1 - y)', 0, 0]}}, x_max: {inflow: {velocity: [1, 0, 0]}}",
          ""}
          .Start();
  EXPECT_LT(run.Step().Count("max_divergence"), 1e-5 * 9);
  const std::string jet = "z_min: {inflow: {velocity: [0, 0, 'max(0, 1 - abs(x - 0.5) / 0.002)']}}";
  EXPECT_THAT((GridScene{{1, 1, 1}, {512, 1, 4}, 0.1, jet, ""}.Plan().status.message()),
              HasSubstr("no way out"));
  EXPECT_THAT((GridScene{{1, 1, 1}, {512, 4, 4}, 0.1, jet, ""}.Start().Try(1)), HasSubstr("no way out"));
}

TEST(Grid, AShortPulseOfInflowMovesAFluidAtRest) {
  Simulation run =
      GridScene{
          {4, 1, 1},
          {64, 1, 8},
          0.5,
          absl::StrCat(
              kPeriodicZ,
              "x_min: {inflow: {velocity: ['5 * exp(-((t - 0.85) / 0.03)^2)', 0, 0]}}, x_max: {outflow: {}}"),
          "tracers: [{count: 1, box: {min: [1, 0, 0], max: [2, 1, 1]}}]"}
          .Start();
  const double before = run.Group(1).Row("position").x;
  EXPECT_NEAR(run.Step(2).Row("position").x - before, 5 * 0.03 * std::sqrt(kPi), 0.005);
}

TEST(Grid, AFanInAThickFluidDoesNotDependOnDt) {
  const auto speed = [](int steps) {
    return GridScene{
        {1, 1, 1},
        {32, 32, 1},
        1.0 / steps,
        "",
        "viscosity: 1, sources: [{sphere: {center: [0.5, 0.5, 0], radius: 0.12}, velocity: [1, 0, 0]}]"}
        .Start()
        .Step(steps)
        .Count("max_speed");
  };
  EXPECT_NEAR(speed(2) / speed(500), 1, 0.02);
}

TEST(Grid, AFormulaThatGoesBadLaterIsNamed) {
  Simulation run = GridScene{{1, 1, 1},
                             {8, 8, 1},
                             0.5,
                             "x_min: {inflow: {velocity: ['sqrt(1 - t)', 0, 0]}}, x_max: {outflow: {}}",
                             ""}
                       .Start();
  EXPECT_EQ(run.Try(1), "");
  EXPECT_THAT(run.Try(3), HasSubstr("x_min.inflow.velocity[0]: is nan"));
}

}  // namespace
}  // namespace orrery::test
