// Families in which rigid bodies meet other matter. The bodies are group 0.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

// The scene's field for particles of a liquid, or of a model of MPM, whose cells are then two spacings wide.
std::string Matter(const std::string& model, double spacing, const std::string& fill) {
  if (model == "flip" || model == "position_based")
    return Yaml("liquids: [{method: ", model, ", spacing: ", spacing, ", fill: [", fill, "]}]");
  return Yaml("mpm: {cell_size: ", 2 * spacing, ", materials: [{", model, ", fill: [", fill, "]}]}");
}

// Water of MPM that its own weight compresses by half a percent at that depth.
std::string MpmWater(double depth) { return Yaml("water: {bulk_modulus: ", 200 * 1000 * kG * depth, "}"); }

// The water's level follows from its volume, so the share under water follows from the slab's height alone.
void ExpectSlabToFloat(Case& c, const std::string& kind) {
  const double thickness = c.LogUniform("thickness", 0.03, 1), density = c.Uniform("density", 50, 850);
  const int layers = c.Integer("particles thick", 5, 8);
  const double spacing = thickness / layers, side = 2 * thickness, tank = side + 6 * spacing,
               depth = thickness + 2 * spacing;
  const GridFrame frame(c, 2, 2);
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", frame.Box({}, {tank, tank, 4 * thickness}), ", ",
              Matter(kind == "mpm" ? MpmWater(depth) : kind, spacing,
                     Yaml("{box: ", frame.Box({}, {tank, tank, depth}), "}")),
              ", bodies: [{", BoxShape({side, side, thickness}), ", density: ", density,
              ", rotation: ", Quat::Turn({0, 0, c.Uniform("yaw", -0.2, 0.2)}),
              ", position: ", frame.World({tank / 2, tank / 2, depth + (thickness + spacing) / 2}), "}]");
  const double settled = 7 * std::sqrt(thickness);
  c.RunUntil(settled);
  std::vector<Vec3> places;
  while (c.StepBefore(1.25 * settled)) places.push_back(frame.Own(run.Row("position")));
  const double share =
      (depth - MeanOf(places).z + thickness / 2) / (1 - math::Squared(side / tank)) / thickness;
  c.ExpectNear("share under water", share, density / 1000, 0.08);
}

ORRERY_FAMILY(CouplingFamily, ASlabFloatsInALiquid, "A floating slab displaces its own weight.") {
  ExpectSlabToFloat(c, "flip");
}

ORRERY_FAMILY(CouplingFamily, ASlabFloatsInAPositionBasedLiquid,
              "A floating slab displaces its own weight.") {
  ExpectSlabToFloat(c, "position_based");
}

ORRERY_FAMILY(CouplingFamily, ASlabFloatsInMpmWater, "A floating slab displaces its own weight.") {
  ExpectSlabToFloat(c, "mpm");
}

ORRERY_FAMILY(CouplingFamily, ABlobThatHitsABodyKeepsTheMomenta,
              "Matter and the body that it hits keep their total momenta, and gain no energy.") {
  const double radius = c.LogUniform("radius", 0.02, 0.5), speed = c.LogUniform("speed", 0.5, 5);
  const double spacing = radius / c.Uniform("particles in a radius", 4, 6), duration = 4 * radius / speed;
  const Vec3 center = c.Point("place", 2);
  const Quat turn = c.Rotation("turn");
  const std::string fill = Yaml("{sphere: {center: ", center, ", radius: ", radius,
                                "}, velocity: ", turn * Vec3{speed, 0, 0}, "}");
  const std::string blob =
      c.OneOf("kind", {Matter("flip", spacing, fill), Matter("water: {}", spacing, fill),
                       Matter("sand: {}", spacing, fill), Matter("elastic: {}", spacing, fill),
                       Yaml("soft_bodies: [{spacing: ", 1.8 * spacing, ", fill: [", fill, "]}]")});
  Simulation& run = c.Start(
      duration / c.Integer("steps", 3, 40), kNoGravity, "domain: ", Aabb{center, center}.Grown(30 * radius),
      ", ", blob, ", bodies: [{", BoxShape(1.4 * Vec3{radius, radius, radius}),
      ", position: ", center + radius * (turn * Vec3{2.3, 0, 0.3}),
      ", rotation: ", c.Rotation("the body's turn"), ", density: ", c.LogUniform("density", 20, 8000), "}]");
  const Totals before(run, center), after(c.RunUntil(duration), center);
  const double momentum = Norm(before.momentum);
  Case::Require(Norm(run.Row("velocity")) > 0.02 * speed, "the blob pushes the body");
  c.ExpectBelow("change of momentum", Norm(after.momentum - before.momentum) / momentum, 0.01);
  c.ExpectBelow("change of angular momentum / (momentum times 6 radii)",
                Norm(after.angular_momentum - before.angular_momentum) / (momentum * 6 * radius), 0.01);
  c.ExpectBelow("gain of energy", after.energy / before.energy - 1, 1e-6);
}

ORRERY_FAMILY(
    CouplingFamily, ABallOnARopeSwingsAsAPendulum,
    "A ball on a light rope passes its lowest point after 2 1/4 periods, at the speed of its fall.") {
  const double length = c.LogUniform("length", 0.3, 5), angle = c.Uniform("degrees", 3, 30) * kDegree;
  const double mass = 0.002 * length * c.LogUniform("mass ratio", 500, 1.5e5);
  const double duration = 9 * std::comp_ellint_1(math::Sin(angle / 2)) * std::sqrt(length / kG);
  const int points = c.Integer("points", 10, 40);
  const Vec3 hook = c.Point("place", 10), way = c.Heading("heading") * Vec3{1, 0, 0};
  const Vec3 end = hook + length * (math::Sin(angle) * way - Vec3{0, 0, math::Cos(angle)});
  Simulation& run =
      c.Start(duration / c.Integer("steps", 60, 600), "ropes: [{start: ", hook, ", end: ", end,
              ", points: ", points, ", linear_density: 0.002, pins: [0], ties: [{body: ball, points: [",
              points - 1, "]}]}], bodies: [{name: ball, ", SphereShape(length / 100), ", position: ", end,
              ", mass: ", mass, "}]");
  const Vec3 arm = c.RunUntil(duration).Row("position") - hook;
  c.ExpectNear("place / swing", Dot(arm, way) / (length * angle), 0, 0.01);
  c.ExpectClose("speed", -Dot(run.Row("velocity"), way), std::sqrt(2 * kG * length * (1 - std::cos(angle))),
                0.01);
  c.ExpectClose("length", Norm(arm), length, 1e-3);
}

ORRERY_FAMILY(CouplingFamily, ABallInAGridFluidDragsItsAddedMass,
              "From rest, a ball accelerates at g (rho - its own) / (its own + rho / 2).") {
  const double radius = c.LogUniform("radius", 0.02, 1), ratio = c.LogUniform("density ratio", 0.005, 8);
  const double density = c.OneOf("fluid", {1.2, 1000.0}),
               dt = c.LogUniform("dt / sqrt(radius)", 0.003, 0.008) * std::sqrt(radius);
  const int cells = c.Integer("cells in a radius", 4, 5);
  const GridFrame frame(c, 2, 2);
  Simulation& run =
      c.Start(dt, "domain: ", frame.Box({}, radius * Vec3{6, 6, 8}),
              ", grid_fluid: {cells: ", cells * Vec3{6, 6, 8}, ", density: ", density,
              ", viscosity: 1e-6}, bodies: [{", SphereShape(radius), ", density: ", ratio * density,
              ", position: ", frame.World(radius * (Vec3{3, 3, 4} + c.Point("offset", 0.2))), "}]");
  const double early = c.RunUntil(0.064 * std::sqrt(radius)).Row("velocity").z;
  c.ExpectClose("acceleration", (run.Step(3).Row("velocity").z - early) / (3 * dt),
                kG * (1 - ratio) / (ratio + 0.5), 0.25);
}

ORRERY_FAMILY(
    CouplingFamily, AnMpmBlockFeelsABodysFriction,
    "An elastic block holds on a body below atan(mu), and slides at g (sin a - mu cos a) above it.") {
  const double size = c.LogUniform("size", 0.05, 0.5), spacing = size / (6 * c.Integer("cells thick", 2, 3));
  const double friction = c.Uniform("friction", 0.1, 0.6), scale = std::sqrt(size / 0.12);
  const double angle = std::max(
      math::Atan2(friction, 1) + c.OneOf("side", {-1, 1}) * c.Uniform("degrees off", 2, 13) * kDegree, 0.0);
  const double floor = spacing * c.Integer("floor", 4, 5);
  const Vec3 down = c.Heading("heading") * Vec3{1, 0, 0}, foot = {5 * size, 5 * size, floor},
             corner = c.Point("corner", 2);
  const Aabb block = {corner + foot, corner + foot + Vec3{size, size, size / 3}};
  Simulation& run = c.Start(
      FrameTime(c), "gravity: ", kG * (math::Sin(angle) * down - Vec3{0, 0, math::Cos(angle)}),
      ", domain: ", Aabb{corner, corner + size * Vec3{11, 11, 2}}, ", ",
      Matter(Yaml("elastic: {youngs_modulus: ", 1e5 * size / 0.12, "}"), spacing, Yaml("{box: ", block, "}")),
      ", bodies: [{", BoxShape({20 * size, 20 * size, size}), ", fixed: true, friction: ", friction,
      ", position: ", corner + foot - Vec3{0, 0, size / 2}, "}]");
  c.RunUntil(0.4 * scale).Group(1);
  c.ExpectNear("speed", Dot(Total(run, "momentum"), down) / run.Count("mass"),
               kG * std::max(std::sin(angle) - friction * std::cos(angle), 0.0) * run.time(), 0.03 * scale);
}

}  // namespace
}  // namespace orrery::test
