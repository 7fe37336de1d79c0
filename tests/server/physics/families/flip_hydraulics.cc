// Families of the particle-grid liquid: vessels, openings and channels.
#include "tests/server/physics/families/flip.h"

namespace orrery::test {
namespace {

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

// A convex vessel around the origin: rings of corners, from its bottom to its top.
class Vessel {
 public:
  // Each ring is a radius and a height.
  Vessel(int sides, const std::vector<std::pair<double, double>>& rings, const Quat& tilt) {
    for (const auto& [radius, height] : rings) {
      for (int side = 0; side < sides; ++side)
        corners_.push_back(tilt * Vec3{radius * std::cos(2 * kPi * side / sides),
                                       radius * std::sin(2 * kPi * side / sides), height});
    }
    const auto last = static_cast<int>(corners_.size()) - sides;
    for (int i = 0; i < last; ++i) {
      const int next = i / sides * sides + (i + 1) % sides;
      triangles_.insert(triangles_.end(), {{i, next, i + sides}, {next, next + sides, i + sides}});
    }
    for (int i = 1; i + 1 < sides; ++i)
      triangles_.insert(triangles_.end(), {{0, i + 1, i}, {last, last + i, last + i + 1}});
  }

  std::string Shape() const {
    std::string vertices, triangles;
    for (const auto& [x, y, z] : corners_) vertices += Yaml(x, ", ", y, ", ", z, ", ");
    for (const auto& [a, b, c] : triangles_) triangles += Yaml(a, ", ", b, ", ", c, ", ");
    return Yaml("shape: {mesh: {hollow: true, vertices: [", vertices, "], triangles: [", triangles, "]}}");
  }

  // The floor and the ceiling over a point. The first is the higher one outside the vessel.
  std::pair<double, double> Span(double x, double y) const {
    std::pair span(-HUGE_VAL, HUGE_VAL);
    for (const auto& [a, b, c] : triangles_) {
      const Vec3 normal = Cross(corners_[b] - corners_[a], corners_[c] - corners_[a]);
      const double height = Dot(normal, corners_[a] - Vec3{x, y, 0}) / normal.z;
      span = normal.z < 0 ? std::pair(std::max(span.first, height), span.second)
                          : std::pair(span.first, std::min(span.second, height));
    }
    return span;
  }

 private:
  std::vector<Vec3> corners_;
  std::vector<std::array<int, 3>> triangles_;
};

ORRERY_FAMILY(FlipFamily, WaterInARoundOrTiltedVesselFindsItsLevel,
              "Water in a closed shell rests as deep as its volume says.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1),
               radius = spacing * c.Uniform("particles in a radius", 16, 20);
  std::vector<std::pair<double, double>> rings = {{0.8 * radius, -0.6 * radius},
                                                  {0.8 * radius, 0.6 * radius}};
  const bool is_round = c.Integer("round", 0, 1) == 1;
  if (is_round) {
    rings.clear();
    for (int ring = 0; ring < 8; ++ring)
      rings.emplace_back(radius * std::sin(kPi * (ring + 0.5) / 8),
                         -radius * std::cos(kPi * (ring + 0.5) / 8));
  }
  const Vessel vessel(is_round ? 16 : 4, rings, c.Rotation("tilt"));
  const Vec3 place = c.Point("place", 2);
  const Aabb domain = Aabb{place, place}.Grown(spacing * c.Integer("room", 22, 23));
  Simulation& run = c.Start(FrameTime(c), "domain: ", domain, ", bodies: [{fixed: true, ", vessel.Shape(),
                            ", position: ", place, "}], liquids: [",
                            FlipLiquid(spacing, {domain.min, {domain.max.x, domain.max.y, place.z}}), "]");

  // The fill takes the outside of the shell too.
  const std::vector<Vec3> starts = run.Group(1).Rows("position");
  const std::vector<Vec3> ends = c.RunUntil(10 * std::sqrt(spacing)).Rows("position"),
                          velocities = run.Rows("velocity");
  const auto is_inside = [&](const Vec3& point) {
    const auto [floor, ceiling] = vessel.Span(point.x - place.x, point.y - place.y);
    return point.z - place.z > floor && point.z - place.z < ceiling;
  };
  double count = 0, height = 0, square = 0, crossed = 0;
  for (size_t i = 0; i < ends.size(); ++i) {
    const bool was_inside = is_inside(starts[i]);
    crossed += was_inside != is_inside(ends[i]) ? 1 : 0;
    if (!was_inside) continue;
    ++count;
    height += ends[i].z - place.z;
    square += Square(velocities[i]);
  }

  std::vector<std::pair<double, double>> columns;
  const double step = radius / 60;
  for (int i = 0; i < 120 * 120; ++i)
    columns.push_back(
        vessel.Span((i % 120 - 59.5) * step, (i / 120 - 59.5) * step));  // NOLINT(bugprone-integer-division)
  double level = 0, moment = 0;
  const double volume = count * spacing * spacing * spacing / (step * step);
  for (double jump = radius / 4; jump > 1e-6 * radius; jump /= 2) {
    double sum = moment = 0;
    for (const auto& [floor, ceiling] : columns) {
      const double depth = std::min(ceiling, level) - floor;
      if (!(depth > 0)) continue;
      sum += depth;
      moment += depth * (floor + depth / 2);
    }
    level += sum < volume ? jump : -jump;
  }
  c.ExpectBelow("particles that went through", crossed, 0.5);
  c.ExpectNear("error of the centre's height / depth", (height / count - moment / volume) / radius, 0, 0.005);
  c.ExpectBelow("RMS speed / sqrt(g H)", std::sqrt(square / count / (kG * radius)), 0.01);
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
  Simulation& run = c.Start(FrameTime(c), "domain: ", Aabb{place, place}.Grown(2 * side),
                            ", bodies: [{fixed: true, shape: {compound: {parts: [", parts,
                            "]}}, position: ", place, ", rotation: ", c.Heading("heading"),
                            "}], liquids: [{spacing: ", spacing, ", fill: [{cylinder: {base: ", place,
                            ", radius: ", 0.49 * side, ", height: ", 0.5 * side, "}}]}]");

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

ORRERY_FAMILY(FlipFamily, AnOrificeHasTorricellisFlow,
              "A tank drains through a sharp hole at 0.61 times its area times sqrt(2 g h).") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1),
               hole = spacing * c.Uniform("particles across", 6, 9);
  const double side = 28 * spacing, floor = spacing * c.Integer("floor", 12, 13), depth = 32 * spacing,
               thickness = spacing * c.Uniform("thickness", 0.2, 1);
  const GridFrame frame(c, 2, 2);
  const Vec3 low = (side - hole) / 2 * Vec3{1, 1, 0} + c.Point("offset", spacing);
  const auto plate = [&](double x0, double y0, double x1, double y1) {
    return FixedBox(frame.Box({x0, y0, floor - thickness}, {x1, y1, floor}));
  };
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", frame.Box({}, {side, side, floor + 1.5 * depth}), ", bodies: [",
              plate(-side, -side, low.x, 2 * side), ", ", plate(low.x + hole, -side, 2 * side, 2 * side),
              ", ", plate(-side, -side, 2 * side, low.y), ", ",
              plate(-side, low.y + hole, 2 * side, 2 * side), "], liquids: [",
              FlipLiquid(spacing, frame.Box({0, 0, floor}, {side, side, floor + depth}), "",
                         Yaml(", sinks: [{box: ", frame.Box({}, {side, side, 4 * spacing}), "}]")),
              "]");
  const auto root_of_head = [&] {
    const auto count = std::ranges::count_if(OwnPositions(run, frame),
                                             [&](const Vec3& position) { return position.z > floor; });
    return std::sqrt(static_cast<double>(count) * spacing * spacing * spacing) / side;
  };
  const double from = c.RunUntil(2 * std::sqrt(spacing)).Group(1).time(), first = root_of_head();
  const double to = c.RunUntil(12 * std::sqrt(spacing)).time();
  c.ExpectClose("discharge coefficient",
                (first - root_of_head()) / (to - from) * side * side / (hole * hole * std::sqrt(kG / 2)),
                0.61, 0.15);
}

ORRERY_FAMILY(FlipFamily, AWeirHasRehbocksFlow,
              "A sharp crest passes (0.611 + 0.075 H / P) (2/3) sqrt(2 g H^3) for each unit of its width.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1), head = spacing * c.Uniform("head", 8, 12),
               crest = spacing * c.Uniform("crest", 16, 22);
  const double length = spacing * c.Uniform("long", 60, 64), width = 4 * spacing,
               thickness = spacing * c.Uniform("thickness", 0.2, 1);
  const auto flow_at = [&](double h) {
    return (0.611 + 0.075 * h / crest) * 2 / 3 * std::sqrt(2 * kG * h * h * h);
  };
  const GridFrame frame(c, 2, 2);
  const Vec3 end = {length + 30 * spacing, width, 2 * crest + head};
  Simulation& run = c.Start(
      FrameTime(c), "domain: ", frame.Box({}, end), ", bodies: [",
      FixedBox(frame.Box({length, -width, -crest}, {length + thickness, 2 * width, crest})), "], liquids: [",
      FlipLiquid(spacing, frame.Box({}, {length, width, crest + head}), "",
                 Yaml(", emitters: [{rectangle: {size: [", width, ", ", crest, "]}, position: ",
                      frame.World({0, width / 2, crest / 2}), ", direction: ", frame.Swap({1, 0, 0}),
                      ", speed: ", flow_at(head) / crest, "}], sinks: [{box: ",
                      frame.Box({length + thickness, 0, 0}, {end.x, width, 4 * spacing}), "}]")),
      "]");
  double depth = 0, count = 0;
  for (c.RunUntil(25 * std::sqrt(spacing)).Group(1); c.StepBefore(45 * std::sqrt(spacing)); ++count)
    depth += DepthBetween(OwnPositions(run, frame), 0.2 * length, 0.5 * length);
  c.ExpectClose("flow", flow_at(head), flow_at(depth / count - crest), 0.15);
}

ORRERY_FAMILY(FlipFamily, ASiphonRunsUntilItsLevelsMeet,
              "A full duct carries water over a wall, under suction, until both levels are the same.") {
  const double spacing = c.LogUniform("spacing", 0.003, 0.03), bore = c.Uniform("bore", 7, 10),
               head = c.Uniform("head", 12, 20);
  const GridFrame frame(c, 2, 2);
  const auto box = [&](double x0, double z0, double x1, double z1) {
    return frame.Box(spacing * Vec3{x0, 0, z0}, spacing * Vec3{x1, 4, z1});
  };
  const double left = 38 - bore, right = 42 + bore, top = 50 + bore;
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", box(0, 0, 80, 72), ", bodies: [", FixedBox(box(38, 0, 42, 50)), ", ",
              FixedBox(box(left - 4, 10, left, top + 4)), ", ", FixedBox(box(right, 10, right + 4, top + 4)),
              ", ", FixedBox(box(left - 4, top, right + 4, top + 4)), "], liquids: [{spacing: ", spacing,
              ", fill: [{box: ", box(0, 0, 80, 24), "}, {box: ", box(0, 0, 40, 24 + head),
              "}, {box: ", box(left, 0, right, top), "}]}]");
  const auto over_wall = [&] {
    return static_cast<double>(std::ranges::count_if(
        OwnPositions(run, frame), [&](const Vec3& position) { return position.z > 50 * spacing; }));
  };
  run.Group(1);
  const double first = over_wall();
  double least = HUGE_VAL;
  while (c.StepBefore(30 * std::sqrt(spacing))) {
    const std::vector<Vec3> positions = OwnPositions(run, frame);
    least = std::min(least, DepthBetween(positions, 0, 20 * spacing) -
                                DepthBetween(positions, 60 * spacing, 80 * spacing));
  }
  c.ExpectBelow("least difference of the levels / the first", least / (head * spacing), 0.05);
  c.ExpectBelow("share of the water that the crest has lost", 1 - over_wall() / first, 0.1);
}

ORRERY_FAMILY(FlipFamily, WaterBehindAFlushDamStaysStill,
              "Still water stays still in a tank of any width, behind a body that is just as wide.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1), width = spacing * c.Uniform("wide", 8, 10),
               depth = 20 * spacing;
  const double dam = spacing * c.Uniform("long", 18, 20);
  const GridFrame frame(c, 2, 2);
  c.Start(c.Uniform("dt / sqrt(spacing)", 0.1, 0.4) * std::sqrt(spacing),
          "domain: ", frame.Box({}, {2 * dam, width, 1.5 * depth}), ", bodies: [",
          FixedBox(frame.Box({dam, 0, 0}, {1.3 * dam, width, 1.5 * depth})), "], liquids: [",
          FlipLiquid(spacing, frame.Box({}, {dam, width, depth})), "]");
  c.ExpectBelow("RMS speed / sqrt(g H)",
                RmsSpeed(c.RunUntil(200 * std::sqrt(spacing)).Group(1)) / std::sqrt(kG * depth), 0.01);
}

ORRERY_FAMILY(FlipFamily, AUTubeSwingsAtItsPeriod,
              "A column of the length L swings at w^2 = 2 g / L. A square bend counts as 0.559 widths.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1), bore = spacing * c.Uniform("bore", 6, 10),
               apart = spacing * c.Uniform("apart", 6, 14);
  const double leg = spacing * c.Uniform("leg", 24, 32), lift = spacing * c.Integer("lift", 2, 4),
               width = 4 * spacing, across = 2 * bore + apart;
  const GridFrame frame(c, 2, 2);
  Simulation& run = c.Start(FrameTime(c), "domain: ", frame.Box({}, {across, width, 2 * leg}), ", bodies: [",
                            FixedBox(frame.Box({bore, -width, bore}, {bore + apart, 2 * width, 3 * leg})),
                            "], liquids: [{spacing: ", spacing,
                            ", fill: [{box: ", frame.Box({}, {across, width, bore + leg - lift}),
                            "}, {box: ", frame.Box({}, {bore, width, bore + leg + lift}), "}]}]");
  const double length = run.Group(1).Count("mass") / (1000 * width * bore) - 2 * (1 - 0.559) * bore,
               period = 2 * kPi * std::sqrt(length / (2 * kG));
  Swings swings;
  while (c.StepBefore(2.5 * period)) swings.Add(run.time(), MeanOf(OwnPositions(run, frame)).x - across / 2);
  c.ExpectClose("period", swings.Period(2), period, 0.03);
}

}  // namespace
}  // namespace orrery::test
