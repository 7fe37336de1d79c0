// Families of the particle-grid liquid: bodies that float, rise and sink.
#include "tests/server/physics/families/flip.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(FlipFamily, AFloatingBodyFindsArchimedesDraught,
              "A slab floats with the share of it under water that its density says.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1), share = c.Uniform("density ratio", 0.1, 0.85);
  const Vec3 slab =
      spacing * Vec3{c.Uniform("long", 13, 16), c.Uniform("wide", 13, 16), c.Uniform("thick", 7, 9)};
  const Vec3 size = spacing * Vec3{26, 26, 14};
  const GridFrame frame(c, 2, 2);
  const Vec3 start =
      frame.World({size.x / 2, size.y / 2, size.z + (0.5 - share + c.Uniform("lift", -0.1, 0.1)) * slab.z});
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", frame.Box({}, Times(size, {1, 1, 3})), ", bodies: [{", BoxShape(slab),
              ", density: ", 1000 * share, ", position: ", start, ", rotation: ", c.Heading("heading"),
              "}], liquids: [", FlipLiquid(spacing, frame.Box({}, size)), "]");
  const double volume = run.Group(1).Count("mass") / 1000, area = size.x * size.y,
               footprint = slab.x * slab.y;
  double sum = 0, count = 0;
  for (c.RunUntil(10 * std::sqrt(spacing)); c.StepBefore(30 * std::sqrt(spacing)); ++count)
    sum += frame.Own(run.Group(0).Row("position")).z;

  // The level is that at which the water and the slab's wet part fill the tank.
  const double bottom = sum / count - slab.z / 2, level = (volume - footprint * bottom) / (area - footprint);
  c.ExpectNear("share under water", (level - bottom) / slab.z, share, 0.02);
}

ORRERY_FAMILY(FlipFamily, ABallUnderWaterFeelsItsAddedMass,
              "A ball of any density starts with a = g (1 - s) / (s + 1/2).") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1),
               radius = spacing * c.Uniform("particles in a radius", 5, 7);
  const double ratio = c.OneOf("density ratio", {0.02, 0.3, 0.6, 2.5}), side = 48 * spacing;
  const GridFrame frame(c, 2, 2);
  const Vec3 start = frame.World(side / 2 * Vec3{1, 1, 1} + c.Point("offset", spacing));
  const double duration = std::sqrt(radius * (ratio + 0.5) / (kG * std::abs(1 - ratio)));
  Simulation& run =
      c.Start(duration / c.Integer("steps", 1, 12), "domain: ", frame.Box({}, {side, side, 2 * side}),
              ", bodies: [{", SphereShape(radius), ", density: ", 1000 * ratio, ", position: ", start,
              "}], liquids: [", FlipLiquid(spacing, frame.Box({}, {side, side, side})), "]");
  // It goes half its radius, before a wake can form.
  const double time = c.RunUntil(duration).time(),
               acceleration = 2 * (run.Row("position").z - start.z) / (time * time);
  c.ExpectClose("added mass / displaced mass", kG * (1 - ratio) / acceleration - ratio, 0.5, 0.1);
}

ORRERY_FAMILY(
    FlipFamily, ABarRightsItselfOrCapsizesAsItsMetacentreSays,
    "A floating bar of the density ratio s is stable upright if (width / height)^2 > 6 s (1 - s).") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1), share = c.Uniform("density ratio", 0.3, 0.7);
  const double margin = c.OneOf("width / the critical one", {0.8, 1.2}),
               height = spacing * c.Uniform("height", 11, 14);
  const Vec3 bar = {margin * height * std::sqrt(6 * share * (1 - share)), 6 * spacing, height};
  const Vec3 size = {50 * spacing, bar.y, 18 * spacing};
  const GridFrame frame(c, 2, 2);
  const double heel = c.Uniform("heel", 4, 8) * kDegree;
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", frame.Box({}, Times(size, {1, 1, 2})), ", bodies: [{",
              BoxShape(frame.Swap(bar)), ", friction: 0, density: ", 1000 * share,
              ", position: ", frame.World({size.x / 2, size.y / 2, size.z + (0.5 - share) * height}),
              ", rotation: ", Quat::Turn(frame.Swap({0, heel, 0})), "}], liquids: [",
              FlipLiquid(spacing, frame.Box({}, size)), "]");
  double largest = 0, least = heel;
  while (c.StepBefore(12 * std::sqrt(height))) {
    const double angle = 2 * std::asin(run.All("quaternion")[1 + frame.Axis(1)]);
    largest = std::max(largest, std::abs(angle));
    least = std::min(least, angle);
  }
  if (margin > 1) {
    c.ExpectBelow("largest heel / the first", largest / heel, 1.2);
    c.ExpectBelow("least heel / the first", least / heel, 0.1);
  } else {
    c.ExpectBelow("30 degrees / the largest heel", 30 * kDegree / largest, 1);
  }
}

ORRERY_FAMILY(FlipFamily, ABodyFivePercentLighterRises,
              "A body that is 5% lighter than the water reaches the surface, and one 5% heavier the floor.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1),
               radius = spacing * c.Uniform("particles in a radius", 3, 5);
  const double ratio = c.OneOf("density ratio", {0.95, 0.95, 1.05});
  const Vec3 size = spacing * Vec3{20, 20, 24};
  const GridFrame frame(c, 2, 2);
  const std::string shape =
      c.OneOf<std::string>("shape", {SphereShape(radius), BoxShape(radius * Vec3{1.6, 1.6, 1.6})});
  Simulation& run = c.Start(
      FrameTime(c), "domain: ", frame.Box({}, Times(size, {1, 1, 2})), ", bodies: [{", shape,
      ", density: ", 1000 * ratio, ", position: ", frame.World(size / 2 + c.Point("offset", spacing)),
      ", rotation: ", c.Rotation("turn"), "}], liquids: [", FlipLiquid(spacing, frame.Box({}, size)), "]");
  const double height = frame.Own(c.RunUntil(25 * std::sqrt(spacing)).Row("position")).z;
  c.ExpectBelow("way left / radius", (ratio < 1 ? size.z - height : height) / radius, 1.4);
  c.ExpectBelow("speed / sqrt(g radius)", Norm(run.Row("velocity")) / std::sqrt(kG * radius), 0.2);
}

ORRERY_FAMILY(
    FlipFamily, ALightBoxLeavesTheFloorWithItsAddedMass,
    "A light box that starts just over the floor rises no faster than with the added mass of open water.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1), side = spacing * c.Uniform("side", 7, 10),
               ratio = c.Uniform("density ratio", 0.02, 0.6);
  const Vec3 size = spacing * Vec3{24, 24, 28};
  const GridFrame frame(c, 2, 2);
  const double start = side / 2 + spacing * c.Uniform("gap", 0.4, 1.5);
  Simulation& run = c.Start(FrameTime(c), "domain: ", frame.Box({}, Times(size, {1, 1, 2})), ", bodies: [{",
                            BoxShape({side, side, side}), ", density: ", 1000 * ratio,
                            ", position: ", frame.World({size.x / 2, size.y / 2, start}),
                            ", rotation: ", c.Heading("heading"), "}], liquids: [",
                            FlipLiquid(spacing, frame.Box({}, size)), "]");

  // A cube's added mass is 0.64 of what it displaces.
  const double most = kG * (1 - ratio) / (ratio + 0.64);
  double highest = 0;
  while (c.StepBefore(12 * std::sqrt(spacing))) {
    highest = std::max(highest, frame.Own(run.Row("position")).z);
    c.ExpectBelow("speed / that in open water", run.Row("velocity").z / (most * run.time()), 1);
  }
  c.ExpectBelow("way left to the surface / side", (size.z - highest) / side, 0.3);
}

}  // namespace
}  // namespace orrery::test
