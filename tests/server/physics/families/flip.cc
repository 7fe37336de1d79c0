// Families of the particle-grid liquid: free fall and dam breaks. No tank is a whole number of cells wide,
// unless by chance.
#include <map>

#include "tests/server/physics/families/flip.h"

namespace orrery::test {
namespace {

// The RMS difference of the particles' velocities from the mean of those in the same cube.
double NoiseOf(Simulation& run, double side) {
  const std::vector<Vec3> positions = run.Rows("position"), velocities = run.Rows("velocity");
  std::map<std::array<double, 3>, std::vector<Vec3>> cubes;
  for (size_t i = 0; i < positions.size(); ++i) {
    const Vec3 at = positions[i] / side;
    cubes[{std::floor(at.x), std::floor(at.y), std::floor(at.z)}].push_back(velocities[i]);
  }
  double square = 0;
  for (const auto& [at, own] : cubes) {
    const Vec3 mean = MeanOf(own);
    for (const Vec3& velocity : own) square += Square(velocity - mean);
  }
  return std::sqrt(square / static_cast<double>(positions.size() - cubes.size()));
}

ORRERY_FAMILY(FlipFamily, AThrownBlobFollowsItsParabola,
              "A blob in flight is at v t + g t^2 / 2, with the velocity v + g t.") {
  const double radius = c.LogUniform("radius", 0.01, 1),
               spacing = radius / c.Uniform("particles in a radius", 0.9, 6);
  const Vec3 center = c.Point("place", 5),
             velocity = c.Uniform("speed", 0, 10) * std::sqrt(radius) * c.Direction("way");
  Simulation& run = c.Start(FrameTime(c), "domain: ", Aabb{center, center}.Grown(60 * radius + 0.1),
                            ", liquids: [{spacing: ", spacing, ", fill: [{sphere: {center: ", center,
                            ", radius: ", radius, "}, velocity: ", velocity, "}]}]");
  const Vec3 start = MeanOf(run.Rows("position")), gravity = {0, 0, -kG};
  const double t = c.RunUntil(1.5 * std::sqrt(radius)).time();
  c.ExpectBelow("error of the place / spacing",
                Norm(MeanOf(run.Rows("position")) - start - t * velocity - t * t / 2 * gravity) / spacing,
                0.1);
  c.ExpectBelow("error of the velocity / (g t)",
                Norm(MeanOf(run.Rows("velocity")) - velocity - t * gravity) / (kG * t), 1e-3);
}

ORRERY_FAMILY(FlipFamily, ADamBreakFollowsMartinAndMoyce,
              "The front of a column twice as high as wide moves as Martin and Moyce measured.") {
  const double width = c.LogUniform("width", 0.05, 3),
               spacing = width / c.Integer("particles across", 12, 24);
  const double breadth = spacing * c.Integer("wide", 4, 10),
               dt = c.LogUniform("dt / sqrt(width)", 0.01, 0.15) * std::sqrt(width);
  const GridFrame frame(c, 2, 2);
  Simulation& run = c.Start(dt, "domain: ", frame.Box({}, {6 * width, breadth, 4 * width}), ", liquids: [",
                            FlipLiquid(spacing, frame.Box({}, {width, breadth, 2 * width})), "]");
  c.ExpectNear("largest error of the front", DamFrontError(run, frame, width, spacing, dt), 0, 0.05);
}

ORRERY_FAMILY(
    FlipFamily, ADamBreakNeverGainsEnergyAndKeepsItsVolume,
    "A broken dam's energy never passes its first, and it settles at the depth that its volume gives.") {
  const double width = c.LogUniform("width", 0.05, 2),
               spacing = width / c.Integer("particles across", 14, 20);
  const Vec3 tank = {width * c.Uniform("long", 2, 3), spacing * c.Integer("wide", 4, 7), 5 * width};
  const GridFrame frame(c, 2, 2);
  const double dt = c.LogUniform("dt / sqrt(width)", 0.02, 0.2) * std::sqrt(width);
  Simulation& run = c.Start(dt, "domain: ", frame.Box({}, tank), ", liquids: [",
                            FlipLiquid(spacing, frame.Box({}, {width, tank.y, 2 * width})), "]");
  const double first = run.Energy(), scale = run.Count("mass") * kG * width;
  while (c.StepBefore(30 * std::sqrt(width))) {
    c.ExpectBelow("energy gained / (m g w)", (run.Energy() - first) / scale, 0.01);
    // That is after 10 s for a column of 0.6 m.
    if (std::abs(run.time() - 18 * std::sqrt(width)) <= dt / 2)
      c.ExpectBelow("noise / sqrt(g H)", NoiseOf(run, 2 * spacing) / std::sqrt(2 * kG * width), 0.02);
  }

  // It still sloshes, so the depth is taken in each of ten columns, as twice the mean height there.
  const std::vector<Vec3> positions = OwnPositions(run, frame);
  double depth = 0;
  for (int column = 0; column < 10; ++column)
    depth += DepthBetween(positions, column * tank.x / 10, (column + 1) * tank.x / 10) / 10;
  c.ExpectClose("depth", depth, 2 * width * width / tank.x, 0.01);
}

}  // namespace
}  // namespace orrery::test
