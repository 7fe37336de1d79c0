// Families of the material point method. Particles are half a cell apart.
#include <numeric>

#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(
    MpmFamily, AFreeBarRingsAtItsPeriod,
    "A free bar rings with the period 2 L / c, and keeps its amplitude, wherever it lies in the grid.") {
  const double length = c.LogUniform("length", 0.05, 5), density = c.LogUniform("density", 500, 8000);
  const double modulus = c.LogUniform("modulus", 1e4, 1e9), sound = std::sqrt(modulus / density);
  const int layers = c.Integer("particles along", 30, 120);
  const double spacing = length / layers, period = 2 * length / sound,
               speed = sound * c.LogUniform("strain", 5e-4, 0.01);
  const Vec3 end =
      spacing * Vec3{1.0 * c.Integer("x", 8, 9), 1.0 * c.Integer("y", 6, 7), 1.0 * c.Integer("z", 6, 7)};
  const GridFrame frame(c, 3, length);
  std::string fills;
  for (int i = 0; i < layers; ++i) {
    fills += Yaml(
        "\n  {box: ", frame.Box(end + spacing * Vec3{1.0 * i, 0, 0}, end + spacing * Vec3{i + 1.0, 4, 4}),
        ", velocity: ", frame.Swap({speed * math::Cos(kPi * (i + 0.5) / layers), 0, 0}), "},");
  }
  Simulation& run =
      c.Start(period / c.Integer("steps in a period", 30, 100), kNoGravity,
              "domain: ", frame.Box({}, spacing * Vec3{layers + 18.0, 18, 18}),
              ", mpm: {cell_size: ", 2 * spacing, ", materials: [{density: ", density,
              ", elastic: {youngs_modulus: ", modulus, ", poisson_ratio: 0}, fill: [", fills, "]}]}");
  const std::vector<double> mode = run.All("velocity");
  Swings swings;
  do {
    swings.Add(run.time(), std::inner_product(mode.begin(), mode.end(), run.All("velocity").begin(), 0.0));
  } while (c.StepBefore(4.2 * period));
  c.ExpectClose("period", swings.Period(3), period, 0.01);
  c.ExpectNear("amplitude lost in four periods", swings.Loss(4), 0, 0.1);
}

ORRERY_FAMILY(MpmFamily, ASpinningCubeKeepsBothMomenta,
              "A weightless elastic cube keeps its momentum and angular momentum.") {
  const double size = c.LogUniform("size", 0.05, 1), cell = size / c.Integer("cells along", 6, 14);
  const double modulus = c.LogUniform("modulus", 3e4, 3e5),
               spin = c.Uniform("spin times size", 0.5, 2) / size;
  const Vec3 center = c.Point("place", 2), half = size * Vec3{0.5, 0.5, 0.5};
  const double duration = 5 * size;
  Simulation& run = c.Start(duration / c.Integer("steps", 5, 60), kNoGravity,
                            "domain: ", Aabb{center, center}.Grown(5 * size), ", mpm: {cell_size: ", cell,
                            ", materials: [{elastic: {youngs_modulus: ", modulus,
                            "}, fill: [{box: ", Aabb{center - half, center + half},
                            ", velocity: ", c.Uniform("speed", 0.1, 0.6) * c.Direction("way"),
                            ", angular_velocity: ", spin * c.Direction("axis"), "}]}]}");
  const Totals before(run, MeanOf(run.Rows("position")));
  c.RunUntil(duration);
  const Totals after(run, MeanOf(run.Rows("position")));
  c.ExpectBelow("change of momentum", Norm(after.momentum - before.momentum) / Norm(before.momentum), 1e-3);
  c.ExpectBelow("change of angular momentum",
                Norm(after.angular_momentum - before.angular_momentum) / Norm(before.angular_momentum), 0.01);
}

ORRERY_FAMILY(MpmFamily, ADamBreakFollowsMartinAndMoyce,
              "The front of a column of water twice as high as wide moves as Martin and Moyce measured.") {
  const double width = c.LogUniform("width", 0.05, 3), cell = width / c.Integer("cells across", 8, 16);
  const double dt = c.LogUniform("dt / sqrt(width)", 0.01, 0.15) * std::sqrt(width);
  const double modulus = 1000 * kG * 2 * width / c.LogUniform("compression", 0.002, 0.01);
  const GridFrame frame(c, 2, 2);
  Simulation& run = c.Start(dt, "domain: ", frame.Box({}, {6 * width, 2 * cell, 3 * width}),
                            ", mpm: {cell_size: ", cell, ", materials: [{water: {bulk_modulus: ", modulus,
                            "}, fill: [{box: ", frame.Box({}, {width, 2 * cell, 2 * width}), "}]}]}");
  c.ExpectNear("largest error of the front", DamFrontError(run, frame, width, cell / 2, dt), 0, 0.1);
}

ORRERY_FAMILY(MpmFamily, AViscousFilmReachesNusseltsSpeed,
              "A film on a slope has the mean speed g sin a depth^2 / (3 nu).") {
  const double depth = c.LogUniform("depth", 0.003, 0.1), cell = depth / c.Integer("cells deep", 4, 7);
  const double angle = c.Uniform("degrees", 10, 35) * kDegree, pull = kG * math::Sin(angle);
  const double viscosity =
      std::sqrt(pull * depth * depth * depth / (3 * c.LogUniform("Reynolds number", 0.1, 0.7)));
  const double duration = 3 * depth * depth / viscosity;
  const GridFrame frame(c, 2, 2);
  Simulation& run = c.Start(
      duration / c.Integer("steps", 1, 20), "gravity: ", frame.Swap({pull, 0, -kG * math::Cos(angle)}),
      ", ground: {friction: 10, height: ", frame.corner.z,
      "}, domain: ", frame.Box({}, {25 * depth, 2 * cell, 3 * depth}), ", mpm: {cell_size: ", cell,
      ", materials: [{viscous: {bulk_modulus: ", 5e6 * depth, ", viscosity: ", viscosity,
      "}, fill: [{box: ", frame.Box({}, {20 * depth, 2 * cell, depth}), "}]}]}");
  const std::vector<Vec3> positions = c.RunUntil(duration).Rows("position"),
                          velocities = run.Rows("velocity");
  std::vector<Vec3> middle;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (std::abs(frame.Own(positions[i]).x / depth - 12) < 2) middle.push_back(velocities[i]);
  }
  c.ExpectClose("mean speed", frame.Swap(MeanOf(middle)).x, pull * depth * depth / (3 * viscosity), 0.1);
}

ORRERY_FAMILY(MpmFamily, AMetalBarYieldsAtItsYieldStress,
              "A bar that hits a wall bears rho c v, or its yield stress if that is less.") {
  const double length = c.LogUniform("length", 0.02, 2), cell = length / c.Integer("cells along", 20, 50);
  const double density = c.Uniform("density", 2700, 8900), modulus = c.Uniform("modulus", 7e10, 2e11);
  const double yield = c.LogUniform("yield stress", 5e7, 5e8),
               share = c.LogUniform("speed / that of yield", 0.3, 3);
  const double sound = std::sqrt(modulus / density), transit = length / sound;
  const GridFrame frame(c, 3, length);
  Simulation& run =
      c.Start(transit / 4 / c.Integer("steps in a quarter transit", 1, 5), kNoGravity,
              "domain: ", frame.Box({}, {2 * length, 10 * cell, 10 * cell}), ", mpm: {cell_size: ", cell,
              ", materials: [{density: ", density, ", metal: {youngs_modulus: ", modulus,
              ", poisson_ratio: 0, yield_stress: ", yield,
              "}, fill: [{box: ", frame.Box({0, 4 * cell, 4 * cell}, {length, 6 * cell, 6 * cell}),
              ", velocity: ", frame.Swap({-share * yield / (density * sound), 0, 0}), "}]}]}");
  const Vec3 early = Total(c.RunUntil(transit / 4), "momentum");
  c.RunUntil(3 * transit / 4);
  const double stress = frame.Swap(Total(run, "momentum") - early).x / (transit / 2) / (4 * cell * cell);
  c.ExpectClose("stress / yield stress", stress / yield, std::min(share, 1.0), 0.05);
}

}  // namespace
}  // namespace orrery::test
