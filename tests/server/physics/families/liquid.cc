// Families of the position-based liquid. Tanks are whole numbers of spacings wide, as their walls are.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(LiquidFamily, AColumnRestsUnderHydrostaticPressure,
              "Still water keeps its height, and its pressure is rho g times the depth.") {
  const double spacing = c.LogUniform("spacing", 0.004, 0.1), density = c.LogUniform("density", 700, 13'500);
  const Vec3 size = spacing * Vec3{1.0 * c.Integer("long", 6, 10), 1.0 * c.Integer("wide", 6, 10),
                                   1.0 * c.Integer("deep", 10, 30)};
  const GridFrame frame(c, 2, 2);
  Simulation& run = c.Start(FrameTime(c), "domain: ", frame.Box({}, Times(size, {1, 1, 2})),
                            ", liquids: [{method: position_based, spacing: ", spacing, ", density: ", density,
                            ", fill: [{box: ", frame.Box({}, size), "}]}]");
  const double duration = 30 * std::sqrt(spacing);
  double measured = 0, expected = 0;
  while (c.StepBefore(duration)) {
    const std::vector<Vec3> positions = run.Rows("position");
    c.ExpectClose("height of the centre of mass", frame.Own(MeanOf(positions)).z, size.z / 2, 0.03);
    if (run.time() < duration / 3) continue;
    const std::vector<double> pressures = run.All("pressure");
    for (size_t i = 0; i < positions.size(); ++i) {
      const double height = frame.Own(positions[i]).z;
      if (height < 0.2 * size.z || height > 0.5 * size.z) continue;
      measured += pressures[i];
      expected += density * kG * (size.z - height);
    }
  }
  c.ExpectBelow("RMS speed / sqrt(g H)", RmsSpeed(run) / std::sqrt(kG * size.z), 0.01);
  c.ExpectNear("pressure / (rho g depth)", measured / expected, 1, 0.1);
}

ORRERY_FAMILY(LiquidFamily, ATankSloshesAtItsLinearPeriod,
              "The lowest mode has w^2 = g k tanh(k h), and keeps half its swing for three periods.") {
  const double spacing = c.LogUniform("spacing", 0.005, 0.1);
  const Vec3 size = spacing * Vec3{1.0 * c.Integer("long", 30, 50), 4, 1.0 * c.Integer("deep", 8, 20)};
  const double k = kPi / size.x, period = 2 * kPi / std::sqrt(kG * k * std::tanh(k * size.z));
  const double speed = c.Uniform("Froude number", 0.04, 0.1) * std::sqrt(kG * size.z);
  const GridFrame frame(c, 2, 2);
  Simulation& run =
      c.Start(c.LogUniform("dt", 0.004, 0.03), "domain: ", frame.Box({}, Times(size, {1, 1, 3})),
              ", liquids: [{method: position_based, spacing: ", spacing,
              ", fill: [{box: ", frame.Box({}, size), ", velocity: ", frame.Swap({speed, 0, 0}), "}]}]");
  Swings swings;
  while (c.StepBefore(3.8 * period))
    swings.Add(run.time(), frame.Own(MeanOf(run.Rows("position"))).x - size.x / 2);
  c.ExpectClose("period", swings.Period(2), period, 0.04);
  c.ExpectBelow("swing lost in three periods", swings.Loss(3), 0.5);
}

ORRERY_FAMILY(LiquidFamily, ADamBreakFollowsMartinAndMoyce,
              "The front of a column twice as high as wide moves as Martin and Moyce measured.") {
  const double width = c.LogUniform("width", 0.05, 3),
               spacing = width / c.Integer("particles across", 12, 24);
  const double breadth = spacing * c.Integer("wide", 4, 10),
               dt = c.LogUniform("dt / sqrt(width)", 0.01, 0.15) * std::sqrt(width);
  const GridFrame frame(c, 2, 2);
  Simulation& run = c.Start(dt, "domain: ", frame.Box({}, {6 * width, breadth, 4 * width}),
                            ", liquids: [{method: position_based, spacing: ", spacing,
                            ", fill: [{box: ", frame.Box({}, {width, breadth, 2 * width}), "}]}]");
  c.ExpectNear("largest error of the front", DamFrontError(run, frame, width, spacing, dt), 0, 0.08);
}

ORRERY_FAMILY(LiquidFamily, BlobsThatCollideKeepBothMomenta,
              "Two weightless blobs that collide keep their momentum and angular momentum.") {
  const double radius = c.LogUniform("radius", 0.01, 0.5),
               spacing = radius / c.Uniform("particles in a radius", 4, 7);
  const double speed = c.LogUniform("speed", 0.2, 5), ratio = c.LogUniform("density ratio", 1, 13);
  const Quat turn = c.Rotation("turn");
  const Vec3 center = c.Point("place", 2), offset = radius * (turn * Vec3{1.2, -0.4, 0}),
             velocity = turn * Vec3{speed, 0, 0};
  const auto blob = [&](double density, const Vec3& at, const Vec3& moving) {
    return Yaml("{method: position_based, spacing: ", spacing, ", density: ", density,
                ", fill: [{sphere: {center: ", at, ", radius: ", radius, "}, velocity: ", moving, "}]}");
  };
  const double duration = 3 * radius / speed;
  Simulation& run = c.Start(duration / c.Integer("steps", 3, 40), kNoGravity,
                            "domain: ", Aabb{center, center}.Grown(30 * radius), ", liquids: [",
                            blob(1000, center - offset, velocity), ", ",
                            blob(1000 * ratio, center + offset, -1.5 / ratio * velocity), "]");
  const Totals before(run, center), after(c.RunUntil(duration), center);
  c.ExpectBelow("change of momentum", Norm(after.momentum - before.momentum) / Norm(before.momentum), 1e-4);
  c.ExpectBelow("change of angular momentum",
                Norm(after.angular_momentum - before.angular_momentum) / Norm(before.angular_momentum), 0.02);
}

ORRERY_FAMILY(LiquidFamily, ADropOscillatesAtRayleighsPeriod,
              "A weightless drop has w^2 = 8 sigma / (rho R^3), however it drifts, and keeps its momentum.") {
  const double radius = c.LogUniform("radius", 0.002, 0.05),
               spacing = radius / c.Uniform("particles in a radius", 5, 8);
  const double tension = c.LogUniform("surface tension", 0.02, 0.5),
               speed = std::sqrt(tension / (1000 * radius));
  const double period = 2 * kPi * radius / speed / std::sqrt(8.0), height = 1.25 * radius;
  const Vec3 place = c.Point("place", 0.5), drift = c.Uniform("drift", 0, 0.3) * speed * c.Direction("way");
  Simulation& run = c.Start(period / c.Integer("steps in a period", 20, 80), kNoGravity,
                            "domain: ", Aabb{place, place}.Grown(8 * radius),
                            ", liquids: [{method: position_based, spacing: ", spacing,
                            ", surface_tension: ", tension, ", fill: [{cylinder: {base: ", place,
                            ", radius: ", radius * std::sqrt(4 * radius / (3 * height)), ", height: ", height,
                            "}, velocity: ", drift, "}]}]");
  Swings flatness;
  while (c.StepBefore(2.8 * period)) {
    const std::vector<Vec3> positions = run.Rows("position");
    const Vec3 center = MeanOf(positions);
    double sum = 0;
    for (const Vec3& position : positions)
      sum += Square(position - center) - 3 * math::Squared(position.z - center.z);
    flatness.Add(run.time(), sum);
  }
  const double mass = run.Count("mass");
  c.ExpectClose("period", flatness.Period(2), std::sqrt(3 * kPi * mass / (8 * tension)), 0.15);
  c.ExpectBelow("change of velocity", Norm(Total(run, "momentum") / mass - drift), 1e-3 * speed);
}

}  // namespace
}  // namespace orrery::test
