// Families of the material point method's solids under load. Particles are half a cell apart.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

// The mean of one entry of the stress, and the largest difference of any particle's from that.
std::pair<double, double> StressAndScatter(Simulation& run, size_t entry) {
  const std::vector<double> stress = run.All("stress");
  double mean = 0, scatter = 0;
  for (size_t i = entry; i < stress.size(); i += 9)
    mean += 9 * stress[i] / static_cast<double>(stress.size());
  for (size_t i = entry; i < stress.size(); i += 9) scatter = std::max(scatter, std::abs(stress[i] - mean));
  return {mean, scatter};
}

ORRERY_FAMILY(
    MpmFamily, APressedBarYieldsAtItsYieldStress,
    "Under a smooth press, fast or slow, a bar bears E times its strain, and then its yield stress.") {
  const int cells = c.Integer("cells across", 4, 8);
  const double width = c.LogUniform("width", 0.005, 0.5), cell = width / cells, height = 2 * width;
  const double density = c.Uniform("density", 2700, 8900), modulus = c.Uniform("modulus", 7e10, 2e11),
               yield = modulus * c.LogUniform("yield strain", 5e-4, 3e-3);
  const double duration = height / std::sqrt(modulus / density) * c.LogUniform("transits", 100, 1e6);
  const Vec3 foot = cell / 2 * Vec3{1.0 * c.Integer("x", 4, 5), 1.0 * c.Integer("y", 4, 5), 0};
  Simulation& run = c.Start(
      duration / 8, kNoGravity, "domain: ", Aabb{{}, cell * Vec3{cells + 5.0, cells + 5.0, 2.0 * cells + 4}},
      ", mpm: {cell_size: ", cell, ", materials: [{density: ", density, ", metal: {youngs_modulus: ", modulus,
      ", yield_stress: ", yield, ", poisson_ratio: ", c.Uniform("ratio", 0.2, 0.45),
      "}, fill: [{box: ", Aabb{foot, foot + Vec3{width, width, height}}, "}]}]}, bodies: [{friction: 0, ",
      BoxShape({8 * width, 8 * width, width}), ", path: {position: ['0', '0', '", height + width / 2, " - ",
      4 * yield / modulus * height / duration, " * t']}}]");
  const auto [elastic, scatter] = StressAndScatter(run.Step().Group(1), 8);
  c.ExpectClose("stress at half the yield strain", -elastic / yield, 0.5, 0.05);
  c.ExpectBelow("its scatter, surfaces included", scatter / -elastic, 0.1);
  c.ExpectClose("stress at four times that strain", -StressAndScatter(run.Step(7), 8).first / yield, 1, 0.05);
}

// The droop counts from the section that is one thickness from the clamp, so the clamp's own give is left
// out.
ORRERY_FAMILY(MpmFamily, ACantileverDroopsAsTimoshenkoSays,
              "A clamped beam droops under its weight as beam theory says, at Poisson's ratios to 0.49.") {
  const double thickness = c.LogUniform("thickness", 0.01, 0.3), cell = thickness / 4,
               length = cell * c.Integer("cells along", 14, 22),
               ratio = c.OneOf("ratio", {0.0, 0.3, 0.45, 0.49});
  const double density = c.LogUniform("density", 500, 8000),
               droop = length * c.LogUniform("droop / length", 1e-5, 1e-2);
  const double shear_coefficient = 10 * (1 + ratio) / (12 + 11 * ratio);
  const double modulus = density * kG * length * length *
                         (1.5 * math::Squared(length / thickness) + (1 + ratio) / shear_coefficient) / droop;
  // A long step leaves out the swing that the sudden weight starts. With short ones it is averaged.
  const double period = 2 * kPi * std::sqrt(1.45 * droop / kG);
  const int steps = c.OneOf("steps", {1, 1, 60});
  const double clamp = 2 * thickness, floor = 3 * cell + cell / 2 * c.Integer("height", 0, 1);
  const auto jaw = [&](double z) {
    return Yaml("{fixed: true, friction: 10, ", BoxShape({2 * clamp, 8 * thickness, thickness}),
                ", position: ", Vec3{0, 0, z}, "}");
  };
  const Aabb beam = {{0, 2 * cell, floor}, {clamp + thickness + length, 4 * cell, floor + thickness}};
  Simulation& run =
      c.Start((steps == 1 ? 20 : 0.1) * period, "domain: ", Aabb{{}, beam.max + cell * Vec3{3, 2, 3}},
              ", mpm: {cell_size: ", cell, ", materials: [{density: ", density,
              ", elastic: {youngs_modulus: ", modulus, ", poisson_ratio: ", ratio, "}, fill: [{box: ", beam,
              "}]}]}, bodies: [", jaw(floor - thickness / 2), ", ", jaw(floor + 1.5 * thickness), "]");
  const std::vector<Vec3> start = run.Group(1).Rows("position");
  double measured = 0;
  for (int step = 0; step < steps; ++step) {
    const std::vector<Vec3> now = run.Step().Rows("position");
    double tip = 0, tips = 0, root = 0, roots = 0, moment = 0, inertia = 0;
    for (size_t i = 0; i < start.size(); ++i) {
      const Vec3 move = now[i] - start[i];
      const double height = start[i].z - floor - thickness / 2;
      if (start[i].x > beam.max.x - cell / 2) std::tie(tip, tips) = std::pair(tip - move.z, tips + 1);
      if (std::abs(start[i].x - clamp - thickness) > cell / 2) continue;
      std::tie(root, roots) = std::pair(root - move.z, roots + 1);
      std::tie(moment, inertia) = std::pair(moment + height * move.x, inertia + height * height);
    }
    measured += (tip / tips - root / roots - moment / inertia * (length - cell / 4)) / steps;
  }
  c.ExpectClose("droop", measured / droop, 1 - cell / (3 * length), 0.05);
}

// The copper rod of Kamoulakos 1990, "A simple benchmark for impact", which finite elements leave 21.4
// to 21.5 mm long. Its plasticity has no rate, so any size will do.
ORRERY_FAMILY(MpmFamily, ATaylorRodEndsAtItsPublishedLength,
              "A copper rod that hits a wall at 227 m/s keeps 66% of its length.") {
  const double scale = c.LogUniform("scale", 0.3, 30), length = 0.0324 * scale, radius = 0.0032 * scale;
  const double cell = length / c.Integer("cells along", 30, 50);
  c.Start(
      8e-5 * scale / c.Integer("steps", 1, 20), kNoGravity, "domain: ", Aabb{{}, cell * Vec3{32, 32, 60}},
      ", mpm: {cell_size: ", cell,
      ", materials: [{density: 8930, metal: {youngs_modulus: 117e9, poisson_ratio: 0.35, yield_stress: 4e8, "
      "hardening_modulus: 1e8}, fill: [{cylinder: {base: ",
      cell * Vec3{16, 16, 0}, ", radius: ", radius, ", height: ", length, "}, velocity: [0, 0, -227]}]}]}");
  const auto [low, high] = std::ranges::minmax(c.RunUntil(8e-5 * scale).Rows("position"), {}, &Vec3::z);
  c.ExpectClose("length", (high.z - low.z + cell / 4) / scale, 0.02145, 0.05);
}

ORRERY_FAMILY(MpmFamily, AThrownBlockFollowsItsParabola,
              "Soft or stiff, a block falls as a point does, whatever dt.") {
  const double size = c.LogUniform("size", 0.02, 1), duration = 6 * std::sqrt(size / kG);
  const Vec3 start = size * Vec3{10, 10, 30},
             velocity = c.Uniform("speed", 0, 5) * size / duration * c.Direction("way");
  Simulation& run = c.Start(
      duration / c.Integer("steps", 1, 40), "domain: ", Aabb{{}, 2 * start}, ", mpm: {cell_size: ", size / 2,
      ", materials: [{elastic: {youngs_modulus: ", c.LogUniform("modulus", 1e4, 2e11),
      "}, fill: [{box: ", Aabb{start, start}.Grown(size / 2), ", velocity: ", velocity, "}]}]}");
  const Vec3 first = MeanOf(run.Rows("position")), last = MeanOf(c.RunUntil(duration).Rows("position"));
  c.ExpectBelow("error / size",
                Norm(last - first - run.time() * (velocity - Vec3{0, 0, kG * run.time() / 2})) / size, 2e-3);
}

}  // namespace
}  // namespace orrery::test
