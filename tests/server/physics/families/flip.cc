// Families of the particle-grid liquid. No tank is a whole number of cells wide, unless by chance.
#include <complex>

#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

std::string FlipLiquid(double spacing, const Aabb& box, const std::string& more = "") {
  return Yaml("{method: flip, spacing: ", spacing, ", fill: [{box: ", box, more, "}]}");
}

ORRERY_FAMILY(FlipFamily, AThrownBlobFollowsItsParabola,
              "A blob in flight is at v t + g t^2 / 2, with the velocity v + g t.") {
  const double radius = c.LogUniform("radius", 0.01, 1),
               spacing = radius / c.Uniform("particles in a radius", 0.9, 6);
  const Vec3 center = c.Point("place", 5),
             velocity = c.Uniform("speed", 0, 10) * std::sqrt(radius) * c.Direction("way");
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", Aabb{center, center}.Grown(60 * radius + 0.1),
              ", liquids: [{method: flip, spacing: ", spacing, ", fill: [{sphere: {center: ", center,
              ", radius: ", radius, "}, velocity: ", velocity, "}]}]");
  const Vec3 start = MeanOf(run.Rows("position")), gravity = {0, 0, -kG};
  const double t = c.RunUntil(1.5 * std::sqrt(radius)).time();
  c.ExpectBelow("error of the place / spacing",
                Norm(MeanOf(run.Rows("position")) - start - t * velocity - t * t / 2 * gravity) / spacing,
                0.1);
  c.ExpectBelow("error of the velocity / (g t)",
                Norm(MeanOf(run.Rows("velocity")) - velocity - t * gravity) / (kG * t), 1e-3);
}

ORRERY_FAMILY(
    FlipFamily, StillWaterStaysStillInAnyVessel,
    "Still water around a tilted body keeps its level, and its pressure is rho g times the depth.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1), depth = spacing * c.Integer("deep", 16, 28);
  const Vec3 size = {spacing * c.Uniform("long", 16, 24), spacing * c.Uniform("wide", 12, 18), depth};
  const GridFrame frame(c, 2, 2);
  const std::string shape =
      c.OneOf<std::string>("shape", {BoxShape(spacing * Vec3{14, 9, 8}), SphereShape(7 * spacing)});
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", frame.Box({}, Times(size, {1, 1, 2})), ", bodies: [{fixed: true, ",
              shape, ", position: ", frame.World({0, size.y / 2, 0}), ", rotation: ", c.Rotation("tilt"),
              "}], liquids: [", FlipLiquid(spacing, frame.Box({}, size)), "]");
  run.Group(1);
  const double duration = 30 * std::sqrt(spacing);
  const double settled = frame.Own(MeanOf(c.RunUntil(duration / 3).Rows("position"))).z;
  const std::vector<Vec3> positions = c.RunUntil(duration).Rows("position");
  c.ExpectClose("height of the centre of mass", frame.Own(MeanOf(positions)).z, settled, 0.005);
  c.ExpectBelow("RMS speed / sqrt(g H)", RmsSpeed(run) / std::sqrt(kG * depth), 0.01);

  // The level is half a spacing above the top layer of particles.
  std::vector<double> heights;
  for (const Vec3& position : positions) heights.push_back(frame.Own(position).z);
  const std::vector<double> pressures = run.All("pressure");
  std::vector<double> sorted = heights;
  std::ranges::sort(sorted, std::greater());
  const double level = sorted[static_cast<size_t>(size.x * size.y / (spacing * spacing) / 2)] + spacing / 2;
  std::vector<double> errors;
  for (size_t i = 0; i < heights.size(); ++i)
    errors.push_back(std::abs(pressures[i] / (1000 * kG) - (level - heights[i])));
  std::ranges::sort(errors);
  c.ExpectBelow("error of the pressure / (rho g H), for 99% of the particles",
                errors[errors.size() * 99 / 100] / depth, 0.02);
}

ORRERY_FAMILY(FlipFamily, AStandingWaveKeepsItsPeriodAndAmplitude,
              "The lowest mode has w^2 = g k tanh(k h), and keeps 92% of its swing for three periods.") {
  const double spacing = c.LogUniform("spacing", 0.005, 0.1);
  const Vec3 size = spacing * Vec3{1.0 * c.Integer("long", 40, 56), 4, 1.0 * c.Integer("deep", 12, 22)};
  const double k = kPi / size.x, rate = std::sqrt(kG * k * std::tanh(k * size.z)), period = 2 * kPi / rate;
  const double speed = c.LogUniform("Froude number", 0.005, 0.08) * std::sqrt(kG * size.z);
  const GridFrame frame(c, 2, 2);
  Simulation& run =
      c.Start(period / c.Uniform("steps in a period", 30, 100),
              "domain: ", frame.Box({}, Times(size, {1, 1, 3})), ", liquids: [",
              FlipLiquid(spacing, frame.Box({}, size), Yaml(", velocity: ", frame.Swap({speed, 0, 0}))), "]");

  // The third mode is stirred too, so the first is picked out over each whole period.
  Swings swings;
  std::array<std::complex<double>, 4> amplitudes{};
  for (double last = 0; c.StepBefore(4 * period + 1e-9); last = run.time()) {
    const double offset = frame.Own(MeanOf(run.Rows("position"))).x - size.x / 2;
    swings.Add(run.time(), offset);
    amplitudes[std::min<size_t>(3, static_cast<size_t>(last / period))] +=
        std::polar(1.0, rate * run.time()) * offset;
  }
  c.ExpectClose("period", swings.Period(3), period, 0.02);
  c.ExpectNear("swing kept for three periods", std::abs(amplitudes[3] / amplitudes[0]), 1, 0.08);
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
  while (c.StepBefore(30 * std::sqrt(width)))
    c.ExpectBelow("energy gained / (m g w)", (run.Energy() - first) / scale, 0.01);

  // It still sloshes, so the depth is taken in each of ten columns, as twice the mean height there.
  std::array<std::vector<Vec3>, 10> columns;
  for (const Vec3& position : run.Rows("position")) {
    const Vec3 own = frame.Own(position);
    columns[std::min<size_t>(9, static_cast<size_t>(10 * own.x / tank.x))].push_back(own);
  }
  double depth = 0;
  for (const std::vector<Vec3>& column : columns) depth += 2 * MeanOf(column).z / 10;
  c.ExpectClose("depth", depth, 2 * width * width / tank.x, 0.01);
}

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

ORRERY_FAMILY(FlipFamily, AThinCupHoldsItsWater,
              "Walls thinner than a particle hold water at its level, however they are turned.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.05), side = spacing * c.Uniform("side", 16, 22);
  const double thickness = spacing * c.LogUniform("thickness", 0.1, 2), reach = (side + thickness) / 2,
               outer = side + 2 * thickness;
  const Vec3 place = c.Point("place", 2);
  std::string parts =
      Yaml("{", BoxShape({outer, outer, thickness}), ", position: ", Vec3{0, 0, -thickness / 2}, "}");
  for (const double way : {-reach, reach}) {
    parts += Yaml(", {", BoxShape({thickness, outer, side}), ", position: ", Vec3{way, 0, side / 2}, "}");
    parts += Yaml(", {", BoxShape({outer, thickness, side}), ", position: ", Vec3{0, way, side / 2}, "}");
  }
  Simulation& run = c.Start(
      FrameTime(c), "domain: ", Aabb{place, place}.Grown(2 * side),
      ", bodies: [{fixed: true, shape: {compound: {parts: [", parts, "]}}, position: ", place,
      ", rotation: ", c.Heading("heading"), "}], liquids: [{method: flip, spacing: ", spacing,
      ", fill: [{cylinder: {base: ", place, ", radius: ", 0.49 * side, ", height: ", 0.5 * side, "}}]}]");

  // As the column collapses, jets run up the corners, and may throw a few particles over the rim.
  std::vector<Vec3> positions = run.Group(1).Rows("position"), kept;
  std::vector<double> highest(positions.size(), -HUGE_VAL);
  while (c.StepBefore(15 * std::sqrt(spacing))) {
    positions = run.Rows("position");
    for (size_t i = 0; i < positions.size(); ++i) highest[i] = std::max(highest[i], positions[i].z - place.z);
  }
  double leaked = 0;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i].z > place.z) kept.push_back(positions[i]);
    leaked += positions[i].z <= place.z && highest[i] < 0.9 * side ? 1 : 0;
  }
  c.ExpectBelow("particles that went through", leaked, 0.5);
  const double volume = static_cast<double>(kept.size()) * spacing * spacing * spacing;
  c.ExpectClose("depth", 2 * (MeanOf(kept).z - place.z), volume / (side * side), 0.05);
}

ORRERY_FAMILY(FlipFamily, TwoLayersSwingAtTheirInternalPeriod,
              "Between two layers in a closed tank, w^2 = g k (rho1 - rho2) tanh(k h) / (rho1 + rho2).") {
  const double spacing = c.LogUniform("spacing", 0.005, 0.1), ratio = c.LogUniform("density ratio", 1.5, 100);
  const Vec3 size = spacing * Vec3{1.0 * c.Integer("long", 40, 56), 4, 1.0 * c.Integer("deep", 12, 18)};
  const double k = kPi / size.x,
               period = 2 * kPi / std::sqrt(kG * k * (ratio - 1) / (ratio + 1) * std::tanh(k * size.z));
  const GridFrame frame(c, 2, 2);
  const Vec3 velocity = frame.Swap({0.15 * size.z / period, 0, 0});
  Simulation& run = c.Start(period / c.Uniform("steps in a period", 30, 100),
                            "domain: ", frame.Box({}, Times(size, {1, 1, 2})), ", liquids: [",
                            FlipLiquid(spacing, frame.Box({}, size), Yaml(", velocity: ", 2 * velocity)),
                            ", {method: flip, density: ", 1000 / ratio, ", spacing: ", spacing,
                            ", fill: [{box: ", frame.Box({0, 0, size.z}, Times(size, {1, 1, 2})), "}]}]");
  Swings swings;
  while (c.StepBefore(1.8 * period))
    swings.Add(run.time(), frame.Own(MeanOf(run.Rows("position"))).x - size.x / 2);
  c.ExpectClose("period", swings.Period(1), period, 0.05);
}

}  // namespace
}  // namespace orrery::test
