// Flows without bodies, against closed forms and published values.
#include "tests/grid/ghia.h"
#include "tests/grid/scenes.h"

namespace orrery::test {
namespace {

// In the plane of two axes. The lid is at the top of the second, and moves along the first.
GridScene Cavity(int cells, double reynolds, double dt, int along = 0, int up = 2) {
  GridScene scene{{0.1, 0.1, 0.1}, {1, 1, 1}, dt, "", absl::StrCat("viscosity: ", 1 / reynolds)};
  Vec3 lid;
  lid[along] = scene.size[along] = scene.size[up] = 1;
  scene.cells[along] = scene.cells[up] = cells;
  scene.walls = absl::StrCat(std::string(1, "xyz"[up]), "_max: {no_slip: {velocity: ", Text(lid), "}}");
  return scene;
}

double GhiaError(int cells, double reynolds, double time) {
  const GridScene scene = Cavity(cells, reynolds, time);
  const std::vector<Vec3> velocities = scene.Start().Step().Rows("velocity");
  double worst = 0;
  for (const int axis : {0, 2}) {
    for (const auto& row : axis == 0 ? kGhiaUAlongY : kGhiaVAlongX) {
      const auto at = [&](int index) {
        const auto side = [&](int across) {
          return velocities[axis == 0 ? scene.At(across, 0, index) : scene.At(index, 0, across)][axis];
        };
        return (side(cells / 2 - 1) + side(cells / 2)) / 2;
      };
      const double place = row[0] * cells - 0.5;
      const int low = static_cast<int>(place);
      worst = std::max(worst,
                       std::abs(std::lerp(at(low), at(low + 1), place - low) - row[reynolds < 500 ? 1 : 2]));
    }
  }
  return worst;
}

TEST(GridAccuracy, TheCavityMatchesGhiaAtRe100) {
  EXPECT_LT(Measured("cavity at Re 100", GhiaError(64, 100, 20)), 0.015);
}

TEST(GridAccuracy, TheCavityMatchesGhiaAtRe1000) {
  EXPECT_LT(Measured("cavity at Re 1000", GhiaError(128, 1000, 50)), 0.025);
}

TEST(Grid, TheCavityIsTheSameInEveryPlane) {
  for (const double reynolds : {10, 1000}) {
    const std::vector<Vec3> xz = Cavity(21, reynolds, 1).Start().Step().Rows("velocity");
    const std::vector<Vec3> xy = Cavity(21, reynolds, 1, 0, 1).Start().Step().Rows("velocity");
    const std::vector<Vec3> yz = Cavity(21, reynolds, 1, 1, 2).Start().Step().Rows("velocity");
    const std::vector<Vec3> zx = Cavity(21, reynolds, 1, 2, 0).Start().Step().Rows("velocity");
    for (size_t i = 0; i < xz.size(); ++i) {
      ASSERT_EQ(Norm(xz[i] - Vec3{xy[i].x, xy[i].z, xy[i].y}) + Norm(xz[i] - Vec3{yz[i].y, yz[i].x, yz[i].z}),
                0);
      const Vec3& turned = zx[i % 21 * 21 + i / 21];
      ASSERT_LT(Norm(xz[i] - Vec3{turned.z, turned.y, turned.x}), 1e-4);
    }
  }
}

GridScene TaylorGreen(int cells, double viscosity, double dt, double drift = 0) {
  return {{2 * kPi, 2 * kPi, 1},
          {cells, cells, 1},
          dt,
          absl::StrCat(kPeriodicX, kPeriodicY),
          absl::StrCat("viscosity: ", viscosity, ", initial_velocity: ['", drift,
                       " + sin(x) * cos(y)', '-cos(x) * sin(y)', 0]")};
}

double EnergyError(int cells, double viscosity, double dt, int steps) {
  Simulation run = TaylorGreen(cells, viscosity, dt).Start();
  const double before = run.Count("kinetic_energy");
  return run.Step(steps).Count("kinetic_energy") / before / std::exp(-4 * viscosity * dt * steps) - 1;
}

TEST(GridAccuracy, ATaylorGreenVortexDecaysAtItsRateToSecondOrder) {
  const double error = Measured("Taylor-Green on 64, energy", EnergyError(64, 0.005, 1, 10));
  EXPECT_NEAR(error, 0, 0.02);
  EXPECT_NEAR(Measured("Taylor-Green, order", std::log2(error / EnergyError(128, 0.005, 1, 10))), 2, 0.3);
  EXPECT_NEAR(Measured("Taylor-Green with no viscosity", EnergyError(64, 0, 1, 10)), 0, 1e-4);
}

TEST(GridAccuracy, ADriftingVortexAndItsPressureConvergeAtSecondOrder) {
  for (const double viscosity : {0.01, 1.0}) {
    const auto errors = [&](int cells) {
      const GridScene scene = TaylorGreen(cells, viscosity, 1, 2);
      Simulation run = scene.Start();
      const std::vector<double> pressures = run.All("pressure");
      const std::vector<Vec3> velocities = run.Step().Rows("velocity");
      std::array<double, 2> worst = {};
      for (size_t i = 0; i < scene.count(); ++i) {
        const Vec3 p = scene.Center(i);
        const Vec3 swirl = {std::sin(p.x - 2) * std::cos(p.y), -std::cos(p.x - 2) * std::sin(p.y), 0};
        worst[0] = std::max(worst[0], Norm(velocities[i] - Vec3{2, 0, 0} - std::exp(-2 * viscosity) * swirl));
        worst[1] = std::max(worst[1], std::abs(pressures[i] - (std::cos(2 * p.x) + std::cos(2 * p.y)) / 4));
      }
      return worst;
    };
    const auto coarse = errors(64), fine = errors(128);
    for (const size_t kind : {0, 1}) {
      EXPECT_LT(Measured("drifting vortex, error", coarse[kind]), 0.01);
      EXPECT_GT(Measured("drifting vortex, order", std::log2(coarse[kind] / fine[kind])), 1.7) << viscosity;
    }
  }
}

// The Arnold-Beltrami-Childress flow keeps its shape, and decays as exp(-viscosity t).
TEST(GridAccuracy, ABeltramiFlowKeepsItsShapeOnUnevenCells) {
  const GridScene scene{
      2 * kPi * Vec3{1, 1, 1},
      {29, 41, 35},
      1,
      absl::StrCat(kPeriodicX, kPeriodicY, kPeriodicZ),
      "viscosity: 0.1, initial_velocity: ['sin(z) + cos(y)', 'sin(x) + cos(z)', 'sin(y) + cos(x)']"};
  const std::vector<Vec3> velocities = scene.Start().Step().Rows("velocity");
  for (size_t i = 0; i < scene.count(); ++i) {
    const auto [x, y, z] = scene.Center(i);
    const Vec3 first = {std::sin(z) + std::cos(y), std::sin(x) + std::cos(z), std::sin(y) + std::cos(x)};
    ASSERT_LT(Norm(velocities[i] - std::exp(-0.1) * first), 0.015);
  }
}

TEST(GridAccuracy, AThickFluidDecaysAtItsRateInFewSubstepsWhateverDt) {
  for (const int steps : {1, 7}) EXPECT_NEAR(EnergyError(64, 1e4, 1e-4 / steps, steps), 0, 0.01);
  Simulation run = Cavity(32, 1e-6, 1).Start();
  // Stokes flow turns back at -0.2077 of the lid's speed (Shankar 1993, J. Fluid Mech. 250:371).
  double least = 0;
  for (const Vec3& velocity : run.Step().Rows("velocity")) least = std::min(least, velocity.x);
  EXPECT_NEAR(least, -0.2077, 0.003);
  EXPECT_LT(run.Count("substeps"), 400);
}

TEST(GridAccuracy, AChannelHasItsParabolaAndItsFallOfPressure) {
  for (const double viscosity : {0.02, 5.0}) {
    const GridScene scene{{6, 0.1, 1},
                          {96, 1, 24},
                          30,
                          "x_min: {inflow: {velocity: [1, 0, 0]}}, x_max: {outflow: {}}",
                          absl::StrCat("viscosity: ", viscosity)};
    Simulation run = scene.Start();
    const std::vector<Vec3> velocities = run.Step().Rows("velocity");
    double worst = 0;
    for (int k = 0; k < 24; ++k) {
      const double z = (k + 0.5) / 24;
      for (const int i : {80, 95})
        worst = std::max(worst, Norm(velocities[scene.At(i, 0, k)] - Vec3{6 * z * (1 - z), 0, 0}) / 1.5);
    }
    EXPECT_LT(Measured("channel", worst), 0.01);
    EXPECT_NEAR(run.All("pressure")[scene.At(80, 0, 12)] / (12 * viscosity * 15.5 / 16), 1, 0.015);
  }
}

// The mean speed in a square duct is 0.035144 a side^2 / viscosity (Shah and London 1978).
TEST(GridAccuracy, ADrivenDuctCarriesItsFlux) {
  Simulation run =
      GridScene{{1, 0.2, 1}, {31, 3, 31}, 3, kPeriodicY, "viscosity: 0.5, acceleration: [0, 2, 0]"}.Start();
  EXPECT_NEAR(run.Step().Count("momentum_y") / run.Count("mass") / (0.035144 * 4), 1, 0.006);
}

// Stokes's second problem: the speed at depth z is exp(-k z) sin(w t - k z), with k^2 = w / (2 viscosity).
TEST(GridAccuracy, AWallThatSwingsDrivesStokesLayer) {
  const GridScene scene{{0.1, 0.1, 2},
                        {4, 1, 80},
                        1,
                        absl::StrCat(kPeriodicX, "z_min: {inflow: {velocity: ['sin(2 * pi * t)', 0, 0]}}"),
                        "viscosity: 0.2"};
  const std::vector<Vec3> velocities = scene.Start().Step(8).Rows("velocity");
  for (int k = 0; k < 80; ++k) {
    const double phase = std::sqrt(kPi / 0.2) * (k + 0.5) / 40;
    EXPECT_NEAR(velocities[k].x, std::exp(-phase) * std::sin(-phase), 0.005);
  }
}

// In a square box, the lowest internal wave has the frequency N / sqrt(2), where N^2 = g expansion dT/dz.
TEST(GridAccuracy, AStratifiedFluidSwingsAtItsBuoyancyFrequency) {
  const double period = 2 * kPi / std::sqrt(kG * 0.0034 * 30 / 2);
  const GridScene scene{
      {1, 0.1, 1},
      {48, 1, 48},
      period / 4,
      "x_min: {free_slip: {}}, x_max: {free_slip: {}}, z_min: {free_slip: {}}, z_max: {free_slip: {}}",
      "initial_temperature: '30 * z', initial_velocity: ['0.01 * sin(pi * x) * cos(pi * z)', 0, '-0.01 * "
      "cos(pi * x) * sin(pi * z)']"};
  Simulation run = scene.Start();
  const double energy = run.Count("kinetic_energy"), first = run.Count("angular_momentum_y");
  EXPECT_LT(run.Step().Count("kinetic_energy"), 0.002 * energy);
  EXPECT_NEAR(run.Step().Count("angular_momentum_y") / first, -1, 0.02);
}

}  // namespace
}  // namespace orrery::test
