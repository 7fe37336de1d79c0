// Families of the liquids of `mpm`. Those that they share with the particle-grid liquid are in
// FlipFamilyAsMpm.
#include "tests/server/physics/families/flip.h"

namespace orrery::test {
namespace {

std::string AnyWater(Case& c) {
  return Yaml("water: {bulk_modulus: ", c.LogUniform("bulk modulus", 1e5, 2.2e9), "}");
}

ORRERY_FAMILY(
    MpmFamily, WaterIsCompressedByItsBulkModulus,
    "A piston that takes a share of closed water's room meets the modulus times the logarithm of that.") {
  const double cell = c.LogUniform("cell", 0.005, 0.05), modulus = c.LogUniform("bulk modulus", 1e5, 2.2e9),
               strain = c.LogUniform("strain", 1e-3, 0.05), length = 12 * cell,
               duration = c.LogUniform("duration", 0.5, 5);
  c.Start(duration / c.Integer("steps", 3, 30), kNoGravity, "domain: ", Aabb{{}, cell * Vec3{5, 5, 16}},
          ", bodies: [{", BoxShape(cell * Vec3{20, 20, 12}), ", path: {position: ['0', '0', '",
          length + 6 * cell, " - ", strain * length / duration, " * t']}}], mpm: {cell_size: ", cell,
          ", materials: [{water: {bulk_modulus: ", modulus,
          "}, fill: [{box: ", Aabb{{}, {5 * cell, 5 * cell, length}}, "}]}]}");
  Simulation& run = c.RunUntil(duration).Group(1);
  c.ExpectClose("pressure", -run["stress"] / modulus, -std::log(1 - strain), 0.05);
  c.ExpectClose("volume", run.Count("volume"), 25 * cell * cell * length * (1 - strain), 0.005);
}

ORRERY_FAMILY(MpmFamily, AColumnOfWaterSettlesByItsCompression,
              "Its weight lowers its centre by rho g H^2 / (3 K).") {
  const double cell = c.LogUniform("cell", 0.005, 0.1), depth = cell * c.Integer("cells deep", 10, 20),
               strain = c.Uniform("strain at the bottom", 0.03, 0.08);
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", Aabb{{}, cell * Vec3{5, 5, 25}}, ", mpm: {cell_size: ", cell,
              ", materials: [{water: {bulk_modulus: ", 1000 * kG * depth / strain,
              "}, fill: [{box: ", Aabb{{}, {5 * cell, 5 * cell, depth}}, "}]}]}");
  c.ExpectClose("sinking", depth / 2 - MeanOf(c.RunUntil(20 * std::sqrt(depth / kG)).Rows("position")).z,
                strain * depth / 3, 0.15);
  c.ExpectClose("volume lost", 1 - run.Count("volume") / (25 * cell * cell * depth), strain / 2, 0.15);
}

ORRERY_FAMILY(MpmFamily, WaterKeepsItsVolumeInAShakenJug,
              "Water in a jug that has been shaken comes back to its level.") {
  const double cell = c.LogUniform("cell", 0.005, 0.02), side = cell * c.Uniform("cells across", 6, 9),
               depth = 7 * cell, wall = cell * c.Uniform("wall", 0.3, 2),
               period = std::sqrt(side / kG) * c.Uniform("period", 3, 5);
  std::string parts = Yaml("{", BoxShape({side + 2 * wall, side + 2 * wall, wall}),
                           ", position: ", Vec3{0, 0, -wall / 2}, "}");
  for (const Vec3& way : {Vec3{1, 0, 0}, Vec3{-1, 0, 0}, Vec3{0, 1, 0}, Vec3{0, -1, 0}}) {
    parts +=
        Yaml(", {", BoxShape(Vec3{side + 2 * wall, side + 2 * wall, 24 * cell} - (side + wall) * Abs(way)),
             ", position: ", (side + wall) / 2 * way + Vec3{0, 0, 12 * cell}, "}");
  }
  const Aabb water = {{-side / 2, -side / 2, 0}, {side / 2, side / 2, depth}};
  Simulation& run =
      c.Start(period / c.Integer("steps in a period", 5, 20),
              "domain: ", Aabb{cell * Vec3{-10, -10, -3}, cell * Vec3{10, 10, 24}},
              ", bodies: [{shape: {compound: {parts: [", parts, "]}}, path: {position: ['", cell, " * sin(",
              2 * kPi / period, " * min(t, ", 5 * period, "))^3', '0', '0']}}], mpm: {cell_size: ", cell,
              ", materials: [{", AnyWater(c), ", fill: [{box: ", water, "}]}]}");
  const double volume = run.Group(1).Count("mass") / 1000;
  double height = 0;
  for (int period_after = 21; period_after <= 25; ++period_after)
    height += MeanOf(c.RunUntil(period_after * period).Rows("position")).z / 5;
  c.ExpectClose("volume by its level", 2 * height * side * side, volume, 0.02);
  c.ExpectClose("volume that it reports", run.Count("volume"), volume, 0.02);
}

// A slot has Kirchhoff's coefficient of 0.61. Two cells give it only roughly.
ORRERY_FAMILY(MpmFamily, WaterDrainsThroughTwoCells,
              "Water leaves by a slot two cells wide, wherever that lies in the grid.") {
  const double cell = c.LogUniform("cell", 0.005, 0.05), width = 14 * cell, depth = 16 * cell,
               floor = cell * c.Uniform("floor", 5, 6), left = cell * c.Uniform("place", 5, 7),
               thickness = cell * c.Uniform("thickness", 0.1, 1);
  const auto plate = [&](double from, double to) {
    return FixedBox({{from, -width, floor - thickness}, {to, width, floor}});
  };
  Simulation& run = c.Start(FrameTime(c), "domain: ", Aabb{{}, {width, 2 * cell, 25 * cell}}, ", bodies: [",
                            plate(-width, left), ", ", plate(left + 2 * cell, 2 * width),
                            "], mpm: {cell_size: ", cell, ", materials: [{", AnyWater(c),
                            ", fill: [{box: ", Aabb{{0, 0, floor}, {width, 2 * cell, floor + depth}},
                            "}], sinks: [{box: ", Aabb{{}, {width, 2 * cell, 2 * cell}}, "}]}]}");
  const auto root_of_head = [&](double time) {
    const std::vector<Vec3> positions = c.RunUntil(time * std::sqrt(depth / kG)).Group(1).Rows("position");
    return std::sqrt(
        cell * cell / 16 / width *
        static_cast<double>(std::ranges::count_if(positions, [&](const Vec3& p) { return p.z > floor; })));
  };
  const double first = root_of_head(2), start = run.time(), last = root_of_head(8);
  c.ExpectClose("discharge coefficient",
                (first - last) / (run.time() - start) * width / (2 * cell) / std::sqrt(kG / 2), 0.61, 0.3);
}

ORRERY_FAMILY(MpmFamily, HoneyBetweenPlatesHasPoiseuillesSpeed,
              "Honey sticks to upright plates, and sinks between them at g H^2 / (12 nu).") {
  const double cell = c.LogUniform("cell", 0.002, 0.02), gap = cell * c.Integer("cells across", 6, 10),
               top = 9 * gap;
  const double viscosity = std::sqrt(kG * gap * gap * gap / (12 * c.LogUniform("Reynolds number", 0.1, 1))),
               left = cell * c.Uniform("place", 2, 3);
  const double duration = 0.6 * gap * gap / viscosity;
  Simulation& run = c.Start(
      duration / c.Integer("steps", 4, 20), "domain: ", Aabb{{}, {gap + 5 * cell, 2 * cell, top + 2 * cell}},
      ", bodies: [", FixedBox({{-gap, -gap, -gap}, {left, gap, 2 * top}}), ", ",
      FixedBox({{left + gap, -gap, -gap}, {4 * gap, gap, 2 * top}}), "], mpm: {cell_size: ", cell,
      ", resolves_sound: ", c.OneOf("sound", {"false", "false", "true"}),
      ", materials: [{viscous: {viscosity: ", viscosity,
      "}, fill: [{box: ", Aabb{{left, 0, 2 * gap}, {left + gap, 2 * cell, top}}, "}]}]}");
  run.Group(1);
  c.ExpectClose("mean speed", -MeanOf(c.RunUntil(duration).Rows("velocity")).z,
                kG * gap * gap / (12 * viscosity), 0.15);
}

ORRERY_FAMILY(MpmFamily, WaterFallsFromTheCeiling, "The domain's walls hold nothing up.") {
  const double cell = c.LogUniform("cell", 0.005, 0.1), top = cell * c.Integer("cells high", 30, 33),
               duration = 5 * std::sqrt(cell / kG);
  c.Start(duration / c.Integer("steps", 3, 20), "domain: ", Aabb{{}, {6 * cell, 6 * cell, top}},
          ", mpm: {cell_size: ", cell, ", materials: [{", AnyWater(c),
          ", fill: [{box: ", Aabb{{0, 0, top - 10 * cell}, {6 * cell, 6 * cell, top}}, "}]}]}");
  c.ExpectClose("speed", -MeanOf(c.RunUntil(duration).Rows("velocity")).z, kG * duration, 0.1);
}

ORRERY_FAMILY(MpmFamily, ASlowEmitterMakesOneThread,
              "Honey that is poured slowly falls as one thread, though that gets thinner than a cell.") {
  const double cell = c.LogUniform("cell", 0.0015, 0.004), scale = cell / 0.002,
               speed = std::sqrt(scale) * c.Uniform("speed", 0.07, 0.15);
  Simulation& run =
      c.Start(FrameTime(c), "ground: {}, domain: ", Aabb{{}, cell * Vec3{40, 40, 52}},
              ", mpm: {cell_size: ", cell, ", materials: [{density: 1400, viscous: {viscosity: ",
              scale * std::sqrt(scale) * c.LogUniform("viscosity", 0.003, 0.01),
              "}, emitters: [{disc: {radius: ", 2 * cell, "}, speed: ", speed,
              ", position: ", cell * (Vec3{20, 20, 50} + c.Point("place", 0.5)), "}]}]}");
  for (c.RunUntil(0.5 * std::sqrt(scale)); c.StepBefore(0.8 * std::sqrt(scale));) {
    std::vector<Vec3> positions = run.Rows("position");
    std::ranges::sort(positions, {}, &Vec3::z);
    for (size_t i = 1; i < positions.size(); ++i)
      c.ExpectBelow("gap / cell", (positions[i].z - positions[i - 1].z) / cell, 2);
  }
}

}  // namespace
}  // namespace orrery::test
