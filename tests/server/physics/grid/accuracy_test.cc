// Flows without bodies, against closed forms and published values.
#include "tests/server/physics/grid/ghia.h"
#include "tests/server/physics/grid/scenes.h"
#include "tests/support/comparison.h"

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

void ExpectGhiasCentreLines(int cells, double reynolds, double time, double bound) {
  Comparison plot({.title = absl::StrCat("Driven cavity at Re ", reynolds),
                   .setup = absl::StrCat(cells, "² cells"),
                   .against = "Ghia, Ghia and Shin's centre lines (1982)",
                   .x = "place on the line / the side",
                   .y = "velocity across the line / the lid's"});
  const GridScene scene = Cavity(cells, reynolds, time);
  const std::vector<Vec3> velocities = scene.Start().Step().Rows("velocity");
  double worst = 0;
  for (const int axis : {0, 2}) {
    const auto at = [&](int index) {
      const auto side = [&](int across) {
        return velocities[axis == 0 ? scene.At(across, 0, index) : scene.At(index, 0, across)][axis];
      };
      return (side(cells / 2 - 1) + side(cells / 2)) / 2;
    };
    Curve ours, theirs;
    for (int index = 0; index < cells; ++index) ours.emplace_back((index + 0.5) / cells, at(index));
    for (const auto& row : axis == 0 ? kGhiaUAlongY : kGhiaVAlongX) {
      const double place = row[0] * cells - 0.5, speed = row[reynolds < 500 ? 1 : 2];
      const int low = static_cast<int>(place);
      worst = std::max(worst, std::abs(std::lerp(at(low), at(low + 1), place - low) - speed));
      theirs.emplace_back(row[0], speed);
    }
    plot.Simulated(axis == 0 ? "upright line" : "level line", ours);
    plot.Reference("Ghia et al.", theirs, Drawn::kDots);
  }
  plot.ExpectBelow("largest error, of the lid's speed", worst, bound, As::kPercent);
}

TEST(GridAccuracy, TheCavityMatchesGhiaAtRe100) { ExpectGhiasCentreLines(64, 100, 20, 0.015); }

TEST(GridAccuracy, TheCavityMatchesGhiaAtRe1000) { ExpectGhiasCentreLines(128, 1000, 50, 0.025); }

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

// The kinetic energy as a share of its first, against time.
Curve Energies(int cells, double viscosity, double dt, int steps) {
  Simulation run = TaylorGreen(cells, viscosity, dt).Start();
  const double before = run.Count("kinetic_energy");
  Curve energies;
  for (int step = 1; step <= steps; ++step)
    energies.emplace_back(step * dt, run.Step().Count("kinetic_energy") / before);
  return energies;
}

double LastError(const Curve& energies, double viscosity) {
  return energies.back().second / std::exp(-4 * viscosity * energies.back().first) - 1;
}

TEST(GridAccuracy, ATaylorGreenVortexDecaysAtItsRateToSecondOrder) {
  Comparison plot({.title = "Taylor-Green vortex",
                   .setup = "64² cells",
                   .against = "its energy, exp(−4νt)",
                   .x = "time (s)",
                   .y = "kinetic energy / its first"});
  const Curve viscous = Energies(64, 0.005, 1, 10), ideal = Energies(64, 0, 1, 10);
  plot.Simulated("ν = 0.005", viscous, Drawn::kDots);
  plot.Simulated("ν = 0", ideal, Drawn::kDots);
  plot.Reference("exp(−4νt)", Sampled(0, 10, [](double t) { return std::exp(-4 * 0.005 * t); }));
  plot.Reference("exp(−4νt)", Level(0, 10, 1));
  const double error = LastError(viscous, 0.005);
  plot.ExpectNear("error at 10 s", error, 0, 0.02, As::kPercent);
  plot.ExpectNear("its order, from 128²", std::log2(error / LastError(Energies(128, 0.005, 1, 10), 0.005)), 2,
                  0.3);
  plot.ExpectNear("change with no viscosity", LastError(ideal, 0), 0, 1e-4);
}

TEST(GridAccuracy, ADriftingVortexAndItsPressureConvergeAtSecondOrder) {
  Comparison plot({.title = "Drifting vortex",
                   .setup = "ν of 0.01 and 1; the velocity at 1 s, and the pressure at 0 and 1 s",
                   .against = "the Taylor-Green vortex in a stream",
                   .x = "cells along a side",
                   .y = "largest error (m/s, Pa)",
                   .log_x = true,
                   .log_y = true});
  plot.Reference("second order", {{32, 1e-3}, {128, 1e-3 / 16}});
  for (const double viscosity : {0.01, 1.0}) {
    const auto errors = [&](int cells) {
      const GridScene scene = TaylorGreen(cells, viscosity, 1, 2);
      Simulation run = scene.Start();
      const std::vector<double> pressures = run.All("pressure");
      const std::vector<Vec3> velocities = run.Step().Rows("velocity");
      const std::vector<double> evolved = run.All("pressure");
      std::array<double, 3> worst = {};
      for (size_t i = 0; i < scene.count(); ++i) {
        const Vec3 p = scene.Center(i);
        const Vec3 swirl = {std::sin(p.x - 2) * std::cos(p.y), -std::cos(p.x - 2) * std::sin(p.y), 0};
        worst[0] = std::max(worst[0], Norm(velocities[i] - Vec3{2, 0, 0} - std::exp(-2 * viscosity) * swirl));
        worst[1] = std::max(worst[1], std::abs(pressures[i] - (std::cos(2 * p.x) + std::cos(2 * p.y)) / 4));
        const double drifted = (std::cos(2 * (p.x - 2)) + std::cos(2 * p.y)) / 4;
        worst[2] = std::max(worst[2], std::abs(evolved[i] - std::exp(-4 * viscosity) * drifted));
      }
      return worst;
    };
    const auto coarsest = errors(32), coarse = errors(64), fine = errors(128);
    for (const size_t kind : {0, 1}) {
      const char* const name = kind == 0 ? "velocity" : "pressure at 0 s";
      plot.Simulated(absl::StrCat(name, ", ν = ", viscosity),
                     {{32, coarsest[kind]}, {64, coarse[kind]}, {128, fine[kind]}}, Drawn::kJoinedDots);
      plot.ExpectBelow(absl::StrCat("error of the ", name, " on 64²"), coarse[kind], 0.01);
      plot.ExpectAbove(absl::StrCat("order of the ", name), std::log2(coarse[kind] / fine[kind]), 1.7);
    }
    plot.Simulated(absl::StrCat("pressure at 1 s, ν = ", viscosity),
                   {{32, coarsest[2]}, {64, coarse[2]}, {128, fine[2]}}, Drawn::kJoinedDots);
    plot.Report("error of the pressure at 1 s on 64²", coarse[2]);
    plot.Report("order of the pressure at 1 s", std::log2(coarse[2] / fine[2]));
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
  const auto exact = [](const Vec3& p) {
    const Vec3 first = {std::sin(p.z) + std::cos(p.y), std::sin(p.x) + std::cos(p.z),
                        std::sin(p.y) + std::cos(p.x)};
    return std::exp(-0.1) * first;
  };
  Comparison plot({.title = "Beltrami flow",
                   .setup = "29 × 41 × 35 cells in a periodic cube, with ν of 0.1, at 1 s",
                   .against = "the Arnold-Beltrami-Childress flow, which decays as exp(−νt)",
                   .x = "height z (m)",
                   .y = "velocity (m/s)"});
  const Vec3 foot = scene.Center(scene.At(7, 20, 0));
  for (const int axis : {0, 1, 2}) {
    Curve profile;
    for (int k = 0; k < scene.cells[2]; ++k) {
      const size_t at = scene.At(7, 20, k);
      profile.emplace_back(scene.Center(at).z, velocities[at][axis]);
    }
    plot.Simulated("along " + std::string(1, "xyz"[axis]), profile, Drawn::kDots);
    plot.Reference("exact", Sampled(0, 2 * kPi, [&](double z) {
                     return exact(Vec3{foot.x, foot.y, z})[axis];
                   }));
  }
  Curve errors;
  for (size_t i = 0; i < scene.count(); ++i)
    errors.emplace_back(scene.Center(i).z, Norm(velocities[i] - exact(scene.Center(i))));
  plot.ExpectBelow("largest error in any cell, m/s", Largest(errors), 0.015);
}

TEST(GridAccuracy, AThickFluidDecaysAtItsRateInFewSubstepsWhateverDt) {
  for (const int steps : {1, 7}) EXPECT_NEAR(LastError(Energies(64, 1e4, 1e-4 / steps, steps), 1e4), 0, 0.01);
  const GridScene scene = Cavity(32, 1e-6, 1);
  Simulation run = scene.Start();
  const std::vector<Vec3> velocities = run.Step().Rows("velocity");
  // Stokes flow turns back at -0.2077 of the lid's speed (Shankar 1993, J. Fluid Mech. 250:371).
  double least = 0;
  for (const Vec3& velocity : velocities) least = std::min(least, velocity.x);
  Curve profile;
  for (int k = 0; k < 32; ++k)
    profile.emplace_back((k + 0.5) / 32,
                         (velocities[scene.At(15, 0, k)].x + velocities[scene.At(16, 0, k)].x) / 2);
  Comparison plot({.title = "Driven cavity in Stokes flow",
                   .setup = "32² cells, at Re 1e-6",
                   .against = "Shankar's fastest backflow (1993)",
                   .x = "place on the upright centre line / the side",
                   .y = "velocity across the line / the lid's"});
  plot.Reference("Shankar's least", Level(0, 1, -0.2077));
  plot.Simulated("Orrery", profile, Drawn::kJoinedDots);
  plot.ExpectNear("least velocity, of the lid's", least, -0.2077, 0.003);
  EXPECT_LT(run.Count("substeps"), 400);
}

TEST(GridAccuracy, AChannelHasItsParabolaAndItsFallOfPressure) {
  Comparison plot({.title = "Channel",
                   .setup = "24 cells wide, with ν of 0.02 and 5",
                   .against = "Poiseuille's parabola",
                   .x = "place across / the width",
                   .y = "speed / the mean"});
  plot.Reference("Poiseuille", Sampled(0, 1, [](double z) { return 6 * z * (1 - z); }));
  for (const double viscosity : {0.02, 5.0}) {
    const GridScene scene{{6, 0.1, 1},
                          {96, 1, 24},
                          30,
                          "x_min: {inflow: {velocity: [1, 0, 0]}}, x_max: {outflow: {}}",
                          absl::StrCat("viscosity: ", viscosity)};
    Simulation run = scene.Start();
    const std::vector<Vec3> velocities = run.Step().Rows("velocity");
    double worst = 0;
    Curve profile;
    for (int k = 0; k < 24; ++k) {
      const double z = (k + 0.5) / 24;
      profile.emplace_back(z, velocities[scene.At(80, 0, k)].x);
      for (const int i : {80, 95})
        worst = std::max(worst, Norm(velocities[scene.At(i, 0, k)] - Vec3{6 * z * (1 - z), 0, 0}) / 1.5);
    }
    plot.Simulated(absl::StrCat("ν = ", viscosity), profile, Drawn::kDots);
    plot.ExpectBelow("largest error, of the peak", worst, 0.01, As::kPercent);
    plot.ExpectNear("error of the pressure",
                    run.All("pressure")[scene.At(80, 0, 12)] / (12 * viscosity * 15.5 / 16) - 1, 0, 0.015,
                    As::kPercent);
  }
}

// The mean speed in a square duct is 0.035144 a side^2 / viscosity (Shah and London 1978).
TEST(GridAccuracy, ADrivenDuctCarriesItsFlux) {
  Comparison plot({.title = "Square duct",
                   .setup = "of side L, driven by an acceleration a",
                   .against = "Shah and London's mean speed, 0.035144·aL²/ν (1978)",
                   .x = "cells along a side",
                   .y = "mean speed / (aL²/ν)",
                   .log_x = true});
  Curve means;
  for (const int cells : {8, 16, 31, 62}) {
    const bool bounded = cells == 31;
    if (!bounded && !Comparison::Recording()) continue;
    const GridScene scene{
        {1, 0.2, 1}, {cells, 3, cells}, 3, kPeriodicY, "viscosity: 0.5, acceleration: [0, 2, 0]"};
    Simulation run = scene.Start();
    means.emplace_back(cells, run.Step().Count("momentum_y") / run.Count("mass") / 4);
    const double error = means.back().second / 0.035144 - 1;
    if (bounded) {
      plot.ExpectNear("error on 31² cells", error, 0, 0.006, As::kPercent);
    } else {
      plot.Report("error on 8², 16² and 62²", error, As::kPercent);
    }
  }
  plot.Reference("Shah and London", Level(8, 62, 0.035144));
  plot.Simulated("Orrery", means, Drawn::kJoinedDots);
}

// Stokes's second problem: the speed at depth z is exp(-k z) sin(w t - k z), with k^2 = w / (2 viscosity).
TEST(GridAccuracy, AWallThatSwingsDrivesStokesLayer) {
  const GridScene scene{{0.1, 0.1, 2},
                        {4, 1, 80},
                        1,
                        absl::StrCat(kPeriodicX, "z_min: {inflow: {velocity: ['sin(2 * pi * t)', 0, 0]}}"),
                        "viscosity: 0.2"};
  const std::vector<Vec3> velocities = scene.Start().Step(8).Rows("velocity");
  const auto stokes = [](double z) {
    const double phase = std::sqrt(kPi / 0.2) * z;
    return std::exp(-phase) * std::sin(-phase);
  };
  Curve profile, errors;
  for (int k = 0; k < 80; ++k) {
    const double z = (k + 0.5) / 40;
    profile.emplace_back(z, velocities[k].x);
    errors.emplace_back(z, velocities[k].x - stokes(z));
  }
  Comparison plot({.title = "Wall that swings",
                   .setup = "80 cells deep, after eight periods",
                   .against = "Stokes's layer",
                   .x = "distance from the wall (m)",
                   .y = "velocity / the wall's largest"});
  plot.Reference("Stokes", Sampled(0, 2, stokes));
  plot.Simulated("Orrery", profile);
  plot.ExpectBelow("largest error, of the wall's speed", Largest(errors), 0.005, As::kPercent);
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
  Comparison plot({.title = "Internal wave",
                   .setup = "48² cells, in a square box of stratified fluid",
                   .against = "the frequency N/√2, where N is the buoyancy frequency",
                   .x = "time / the period in theory",
                   .y = "angular momentum / its first"});
  Curve swing = {{0, 1}};
  const auto advance = [&] {
    run.Step();
    swing.emplace_back(run.time() / period, run.Count("angular_momentum_y") / first);
  };
  advance();
  plot.ExpectBelow("kinetic energy left after a quarter period", run.Count("kinetic_energy") / energy, 0.002,
                   As::kPercent);
  advance();
  plot.ExpectNear("angular momentum after half a period, of its first", swing.back().second, -1, 0.02);
  if (Comparison::Recording()) {
    for (int quarter = 3; quarter <= 8; ++quarter) advance();
  }
  plot.Reference("cos(Nt/√2)", Sampled(0, 2, [](double t) { return std::cos(2 * kPi * t); }));
  plot.Simulated("Orrery", swing, Drawn::kDots);
}

}  // namespace
}  // namespace orrery::test
