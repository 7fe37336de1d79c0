// Families of the particle-grid liquid: viscosity and surface tension.
#include "tests/server/physics/families/flip.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(FlipFamily, AShearWaveDecaysAtItsViscousRate,
              "A cell of vortices in a box with slippery walls decays at nu k^2.") {
  const double spacing = c.LogUniform("spacing", 0.002, 0.1), side = spacing * c.Integer("side", 24, 36),
               k = kPi / side;
  const double viscosity = c.LogUniform("viscosity", 1e-5, 1), duration = 1 / (2 * viscosity * k * k);
  const double speed = c.LogUniform("Reynolds number", 0.1, 100) * viscosity / side;
  const GridFrame frame(c, 3, 2);
  const auto phase = [&](int axis) {
    return Yaml("(", k, " * (", std::string(1, "xyz"[frame.Axis(axis)]), " - ",
                frame.corner[frame.Axis(axis)], "))");
  };
  const Aabb box = frame.Box({}, {side, 4 * spacing, side});
  Simulation& run =
      c.Start(duration / c.Integer("steps", 20, 60), kNoGravity, "domain: ", box, ", liquids: [",
              FlipLiquid(spacing, box,
                         ", velocity_field: " +
                             Formulas(frame, {Yaml(speed, " * sin", phase(0), " * cos", phase(2)), "0",
                                              Yaml(-speed, " * cos", phase(0), " * sin", phase(2))}),
                         Yaml(", viscosity: ", viscosity)),
              "]");
  const double from = c.RunUntil(duration / 10).time(), first = RmsSpeed(run),
               to = c.RunUntil(duration).time();
  c.ExpectClose("rate of decay", std::log(first / RmsSpeed(run)) / (to - from), 1 / duration, 0.05);
}

ORRERY_FAMILY(FlipFamily, AChannelHasPoiseuillesFlow,
              "Between plates, the pressure falls by 12 mu U / w^2, and the middle flows at 3 U / 2.") {
  const double spacing = c.LogUniform("spacing", 0.001, 0.05), gap = spacing * c.Uniform("gap", 16, 22),
               width = 4 * spacing;
  const double viscosity = c.LogUniform("viscosity", 1e-4, 1),
               speed = c.LogUniform("Reynolds number", 0.01, 5) * viscosity / gap;
  const double duration = std::max(0.5 * gap * gap / viscosity, 0.3 * gap / speed),
               low = spacing * c.Uniform("floor", 1, 3), length = 4 * gap;
  const GridFrame frame(c, 2, 2);
  const Vec3 end = {3 * length, width, gap + 4 * spacing};
  Simulation& run =
      c.Start(duration / c.Integer("steps", 10, 30), kNoGravity, "domain: ", frame.Box({}, end),
              ", bodies: [", FixedBox(frame.Box({-gap, -gap, -gap}, {4 * length, gap, low})), ", ",
              FixedBox(frame.Box({-gap, -gap, low + gap}, {4 * length, gap, 3 * gap})), "], liquids: [",
              FlipLiquid(spacing, frame.Box({}, {length, width, end.z}), "",
                         Yaml(", viscosity: ", viscosity, ", emitters: [{rectangle: {size: [", width, ", ",
                              gap, "]}, position: ", frame.World({0, width / 2, low + gap / 2}),
                              ", direction: ", frame.Swap({1, 0, 0}), ", speed: ", speed, "}]")),
              "]");
  const std::vector<Vec3> positions = OwnPositions(c.RunUntil(duration).Group(1), frame),
                          velocities = run.Rows("velocity");
  const std::vector<double> pressures = run.All("pressure");
  std::array<std::vector<Vec3>, 2>
      stations;  // Each entry is a place, a pressure and a speed over Poiseuille's.
  for (size_t i = 0; i < positions.size(); ++i) {
    const double across = 2 * (positions[i].z - low) / gap - 1, along = positions[i].x / gap;
    if (std::abs(across) < 0.5 && along > 1 && along < 3)
      stations[along < 2 ? 0 : 1].push_back(
          {positions[i].x, pressures[i],
           frame.Swap(velocities[i]).x / (1.5 * speed * (1 - across * across))});
  }
  const Vec3 first = MeanOf(stations[0]), second = MeanOf(stations[1]);
  c.ExpectClose("pressure gradient", (first.y - second.y) / (second.x - first.x),
                12'000 * viscosity * speed / (gap * gap), 0.05);
  c.ExpectNear("speed in the middle / Poiseuille's", second.z, 1, 0.05);
}

ORRERY_FAMILY(FlipFamily, AThickLiquidSpreadsAsHuppertSays,
              "A heap of the area q has its front at 1.411 (g q^3 t / (3 nu))^(1/5).") {
  const double spacing = c.LogUniform("spacing", 0.001, 0.05),
               viscosity =
                   c.LogUniform("viscosity / sqrt(g spacing^3)", 8, 25) * std::sqrt(kG * spacing) * spacing;
  const Vec3 heap = spacing * Vec3{1.0 * c.Integer("long", 36, 44), 4, 1.0 * c.Integer("deep", 18, 22)};
  const auto front_at = [&](double t) {
    return 1.411 * std::pow(kG * std::pow(heap.x * heap.z, 3) * t / (3 * viscosity), 0.2);
  };
  const double duration = std::pow(3 * heap.x / front_at(1), 5);
  const GridFrame frame(c, 2, 2);
  const double floor = c.OneOf("floor", {0.0, 2 * spacing, 3 * spacing});
  const std::string ground =
      floor == 0 ? Yaml("ground: {height: ", frame.corner.z, "}")
                 : Yaml("bodies: [", FixedBox(frame.Box(-heap, {5 * heap.x, heap.x, floor})), "]");
  Simulation& run = c.Start(
      duration / c.Integer("steps", 10, 100), "domain: ", frame.Box({}, Times(heap, {4, 1, 2})), ", ", ground,
      ", liquids: [",
      FlipLiquid(spacing, frame.Box({}, heap + Vec3{0, 0, floor}), "", Yaml(", viscosity: ", viscosity)),
      "]");
  std::vector<Vec3> positions =
      OwnPositions(c.RunUntil(duration).Group(run.layout().groups_size() - 1), frame);

  // The profile is (1 - x^2)^(1/3), whose centre is at 0.4457.
  c.ExpectClose("centre of mass", MeanOf(positions).x, 0.4457 * front_at(run.time()), 0.05);
  c.ExpectClose("front", std::ranges::max(positions, {}, &Vec3::x).x, front_at(run.time()), 0.05);
}

ORRERY_FAMILY(FlipFamily, AThreadStretchesAtTroutonsRate,
              "A slender column's strain rate is its stress over three times its viscosity.") {
  const double spacing = c.LogUniform("spacing", 0.001, 0.05),
               radius = spacing * c.Uniform("particles in a radius", 5, 7),
               height = spacing * c.Integer("high", 40, 50);
  const double viscosity =
      c.LogUniform("viscosity / sqrt(g height^3)", 2, 200) * std::sqrt(kG * height) * height;
  const Vec3 base = c.Point("place", 2);
  Simulation& run =
      c.Start(c.Uniform("dt / sqrt(height)", 0.05, 0.2) * std::sqrt(height),
              "domain: ", Aabb{base - height * Vec3{0.5, 0.51, 0}, base + height * Vec3{1, 1, 2}},
              ", liquids: [{spacing: ", spacing, ", viscosity: ", viscosity,
              ", fill: [{cylinder: {base: ", base, ", radius: ", radius, ", height: ", height, "}}]}]");
  const double from = c.RunUntil(0.3 * std::sqrt(height)).time(), first = MeanOf(run.Rows("position")).z;
  const double to = c.RunUntil(0.8 * std::sqrt(height)).time(),
               now = (first + MeanOf(run.Rows("position")).z) - 2 * base.z;
  c.ExpectClose("speed of its centre", (first - MeanOf(run.Rows("position")).z) / (to - from),
                kG * now * now / (9 * viscosity), 0.1);
}

ORRERY_FAMILY(FlipFamily, ASpinningLumpIsNotSlowedByItsViscosity,
              "A rigid rotation has no strain, so a thick lump keeps its angular momentum.") {
  const double radius = c.LogUniform("radius", 0.01, 0.5),
               spacing = radius / c.Uniform("particles in a radius", 6, 9),
               rate = c.LogUniform("rate", 0.5, 20);
  const Vec3 center = c.Point("place", 2);
  Simulation& run =
      c.Start(0.2 / rate * c.Uniform("dt", 0.2, 1), kNoGravity,
              "domain: ", Aabb{center, center}.Grown(3 * radius), ", liquids: [{spacing: ", spacing,
              ", viscosity: ", c.LogUniform("Ekman number", 1, 1000) * rate * radius * radius,
              ", fill: [{sphere: {center: ", center, ", radius: ", radius,
              "}, angular_velocity: ", rate * c.Direction("axis"), "}]}]");
  const Totals before(run, center), after(c.RunUntil(kPi / rate), center);
  c.ExpectBelow("change of angular momentum in half a turn",
                Norm(after.angular_momentum - before.angular_momentum) / Norm(before.angular_momentum), 0.05);
}

ORRERY_FAMILY(FlipFamily, ADropHasLaplacesPressureAndRayleighsPeriod,
              "A weightless drop has the pressure 2 sigma / R, and swings at w^2 = 8 sigma / (rho R^3).") {
  const double radius = c.LogUniform("radius", 0.001, 0.05),
               spacing = radius / c.Uniform("particles in a radius", 10, 14);
  const double tension = c.LogUniform("surface tension", 0.02, 0.5),
               rate = std::sqrt(8 * tension / (1000 * radius * radius * radius)), period = 2 * kPi / rate;
  const Vec3 center = c.Point("place", 0.1), axis = c.Direction("axis");
  const double strain = c.Uniform("amplitude", 0.05, 0.12) * rate;
  const std::string along = Yaml("(", axis.x, " * (x - ", center.x, ") + ", axis.y, " * (y - ", center.y,
                                 ") + ", axis.z, " * (z - ", center.z, "))");
  const auto formula = [&](int i) {
    return Yaml("'", strain / 2, " * (", 3 * axis[i], " * ", along, " - ", std::string(1, "xyz"[i]), " + ",
                center[i], ")'");
  };
  Simulation& run = c.Start(period / c.Integer("steps in a period", 20, 60), kNoGravity,
                            "domain: ", Aabb{center, center}.Grown(3 * radius),
                            ", liquids: [{spacing: ", spacing, ", viscosity: 0, surface_tension: ", tension,
                            ", fill: [{sphere: {center: ", center, ", radius: ", radius,
                            "}, velocity_field: [", formula(0), ", ", formula(1), ", ", formula(2), "]}]}]");
  Swings swings;
  double pressure = 0, count = 0;
  while (c.StepBefore(2.2 * period)) {
    const std::vector<double> pressures = run.All("pressure");
    const std::vector<Vec3> positions = run.Rows("position");
    double length = 0;
    for (size_t i = 0; i < positions.size(); ++i) {
      const Vec3 r = positions[i] - center;
      length += 3 * math::Squared(Dot(r, axis)) - Square(r);
      pressure += Norm(r) < radius / 2 ? pressures[i] : 0;
      count += Norm(r) < radius / 2 ? 1 : 0;
    }
    swings.Add(run.time(), length);
  }
  c.ExpectClose("pressure", pressure / count, 2 * tension / radius, 0.05);
  c.ExpectClose("period", swings.Period(1), period, 0.05);
}

ORRERY_FAMILY(FlipFamily, ADropMeetsAWallAtItsContactAngle,
              "A weightless drop on a wall settles as a cap of a sphere with the contact angle.") {
  const double radius = c.LogUniform("radius", 0.001, 0.01),
               spacing = radius / c.Uniform("particles in a radius", 12, 15);
  const double degrees = c.Uniform("contact angle", 40, 140), tension = 0.07,
               time = std::sqrt(1000 * radius * radius * radius / tension);
  const GridFrame frame(c, 3, 0.1);
  const double wall = c.OneOf("wall", {0.0, 2 * spacing, 3 * spacing});
  const std::string bodies =
      wall == 0 ? ""
                : Yaml("bodies: [",
                       FixedBox(frame.Box(radius * Vec3{-1, -4, -4}, {wall, 4 * radius, 4 * radius})), "], ");
  Simulation& run =
      c.Start(time / c.Uniform("steps", 2, 10), kNoGravity, bodies,
              "domain: ", frame.Box(radius * Vec3{0, -3, -3}, radius * Vec3{3, 3, 3}),
              ", liquids: [{spacing: ", spacing, ", surface_tension: ", tension,
              ", viscosity: ", 0.05 * radius * radius / time, ", contact_degrees: ", degrees,
              ", fill: [{sphere: {center: ", frame.World({wall, 0, 0}), ", radius: ", radius, "}}]}]");
  const double
      height =
          MeanOf(OwnPositions(c.RunUntil(10 * time).Group(run.layout().groups_size() - 1), frame)).x - wall,
      volume = run.Count("mass") / 1000;

  // A cap of the height h R has the volume pi h^2 (3 - h) R^3 / 3, and its centre at h (4 - h) / (4 (3 - h))
  // R.
  double angle = 0;
  for (double centre = 0; centre < height && angle < 180; angle += 0.1) {
    const double h = 1 - std::cos((angle + 0.1) * kDegree);
    centre = h * (4 - h) / (4 * (3 - h)) * std::cbrt(3 * volume / (kPi * h * h * (3 - h)));
  }
  c.ExpectNear("contact angle", angle, degrees, 10);
}

}  // namespace
}  // namespace orrery::test
