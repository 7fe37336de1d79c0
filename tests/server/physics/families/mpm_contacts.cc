// Families of contact in the material point method: between pieces, with bodies, and across thin walls.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(MpmFamily, ABlockSlidesAsCoulombSays,
              "A block slides v^2 / (2 mu g), whether it and what is under it are matter or bodies.") {
  const double cell = c.LogUniform("cell", 0.002, 0.1), friction = c.Uniform("friction", 0.15, 0.6);
  const double distance = cell * c.Uniform("cells", 5, 12), speed = std::sqrt(2 * friction * kG * distance);
  const double modulus = 1000 * kG * cell * c.LogUniform("stiffness", 3e3, 1e5),
               top = cell / 2 * c.Integer("slab", 6, 7);
  const double turn = c.Uniform("heading", 0, 0.5);
  const Vec3 way = {std::cos(turn), std::sin(turn), 0};
  const Aabb slab = {{}, {26 * cell, 16 * cell, top}},
             block = {{3 * cell, 2 * cell, top}, {9 * cell, 6 * cell, top + 2 * cell}};
  const std::string fills[] = {Yaml("{box: ", slab, "}"),
                               Yaml("{box: ", block, ", velocity: ", speed * way, "}")};
  const auto material = [&](const std::string& fill) {
    return Yaml("{friction: ", friction, ", elastic: {youngs_modulus: ", modulus, "}, fill: [", fill, "]},");
  };
  const auto body = [&](const Aabb& box, const std::string& fields) {
    return Yaml("{friction: ", friction, ", ", BoxShape(box.max - box.min),
                ", position: ", (box.min + box.max) / 2, ", ", fields, "}");
  };
  const std::string kind = c.OneOf("kind", {"two materials", "two fills", "on a body", "under a body"});
  std::string materials = material(fills[0]) + material(fills[1]), bodies;
  if (kind == "two fills") materials = material(fills[0] + ", " + fills[1]);
  if (kind == "on a body")
    std::tie(materials, bodies) = std::pair(material(fills[1]), body(slab, "fixed: true"));
  if (kind == "under a body")
    std::tie(materials, bodies) = std::pair(material(fills[0]), body(block, Yaml("velocity: ", speed * way)));
  const double duration = 2.6 * distance / speed;
  Simulation& run =
      c.Start(duration / c.Integer("steps", 2, 30),
              "ground: {friction: 2}, domain: ", Aabb{{}, {slab.max.x, slab.max.y, 9 * cell}},
              ", mpm: {cell_size: ", cell, ", materials: [", materials, "]}, bodies: [", bodies, "]");
  run.Group(kind == "under a body" ? 0 : run.layout().groups_size() - 1);
  const Vec3 start = run.Rows("position").back();
  c.ExpectClose("distance", Dot(c.RunUntil(duration).Rows("position").back() - start, way), distance, 0.1);
}

// Hertz's impact, in units in which it starts at the speed 1 and the force is the overlap to the power 1.5.
// Returns the time in which the middle 90% of its impulse is given.
double HertzMiddleTime() {
  constexpr double kStep = 1e-4;
  double overlap = 0, speed = 1, time = 0;
  while (speed > -0.9) {
    overlap += kStep * speed;
    speed -= kStep * overlap * std::sqrt(overlap);
    time += speed < 0.9 ? kStep : 0;
  }
  return time;
}

ORRERY_FAMILY(MpmFamily, TwoBallsMeetForHertzsTime,
              "Two elastic balls press each other for as long as Hertz says, and part.") {
  const double radius = c.LogUniform("radius", 0.01, 0.5),
               cell = radius / c.Integer("cells in a radius", 6, 9);
  const double modulus = c.LogUniform("modulus", 1e5, 2e11), density = c.LogUniform("density", 500, 8000),
               ratio = c.Uniform("ratio", 0.1, 0.4);
  const double speed = std::sqrt(modulus / density) * c.Uniform("closing speed / sound", 0.03, 0.06);
  const double mass = 2 * kPi / 3 * density * radius * radius * radius,
               stiffness = 4.0 / 3 * modulus / (2 * (1 - ratio * ratio)) * std::sqrt(radius / 2);
  const double unit = std::pow(math::Squared(mass / stiffness) / speed, 0.2),
               gap = cell * c.Uniform("gap", 0.3, 2);
  const auto ball = [&](double x, double velocity) {
    return Yaml("{density: ", density, ", elastic: {youngs_modulus: ", modulus, ", poisson_ratio: ", ratio,
                "}, fill: [{sphere: {center: ", Vec3{x, 2 * radius, 2 * radius}, ", radius: ", radius,
                "}, velocity: ", Vec3{velocity, 0, 0}, "}]},");
  };
  Simulation& run = c.Start(
      unit / 20, kNoGravity, "domain: ", Aabb{{}, radius * Vec3{6, 4, 4}}, ", mpm: {cell_size: ", cell,
      ", materials: [", ball(2 * radius - gap / 2, speed / 2), ball(4 * radius + gap / 2, -speed / 2), "]}");
  const auto closing = [&] {
    const double first = run.Group(0).Count("momentum_x") / run.Count("mass");
    return (first - run.Group(1).Count("momentum_x") / run.Count("mass")) / speed;
  };
  double start = NAN, end = NAN, last = 1;
  while (c.StepBefore((gap + cell / 2) / speed + 4.5 * unit)) {
    const double now = closing();
    const auto note = [&](double level, double& time) {
      if (last > level && now <= level) time = run.time() - unit / 20 * (level - now) / (last - now);
    };
    note(0.9, start);
    note(-0.9, end);
    last = now;
  }
  c.ExpectClose("time of the middle 90% of the impulse", (end - start) / unit, HertzMiddleTime(), 0.1);
  c.ExpectNear("restitution", -last, 0.96, 0.04);
}

ORRERY_FAMILY(MpmFamily, PiecesThatMissDoNotFeelEachOther,
              "Two blocks pass each other with half a cell or more between them.") {
  const double cell = c.LogUniform("cell", 0.002, 0.1), speed = c.Uniform("speed", 0.2, 1);
  const GridFrame frame(c, 3, 10 * cell);
  const double gap = cell / 2 * c.Integer("gap", 1, 3), side = cell / 2 * c.Integer("side", 10, 11);
  const auto material = [&](const char* name, const Vec3& corner, double velocity) {
    return Yaml("{",
                c.OneOf(name, {"elastic: {}", "snow: {}", "metal: {youngs_modulus: 1e5, yield_stress: 1e3}",
                               "sand: {youngs_modulus: 1e5}"}),
                ", fill: [{box: ", frame.Box(corner, corner + cell * Vec3{4, 3, 3}),
                ", velocity: ", frame.Swap({velocity, 0, 0}), "}]},");
  };
  c.Start(6 * cell / speed / c.Integer("steps", 1, 20), kNoGravity,
          "domain: ", frame.Box({}, cell * Vec3{20, 7, 13}), ", mpm: {cell_size: ", cell, ", materials: [",
          material("first", {4 * cell, 2 * cell, side - 3 * cell}, speed),
          material("second", {10 * cell, 2 * cell, side + gap}, -speed), "]}");
  for (const Vec3& velocity : c.RunUntil(6 * cell / speed).Rows("velocity"))
    c.ExpectBelow("change of velocity", Norm(frame.Swap(velocity) - Vec3{speed, 0, 0}) / speed, 1e-3);
}

ORRERY_FAMILY(MpmFamily, AThinWallSeparatesItsTwoSides,
              "Blocks that slide along both sides of a smooth wall, in opposite ways, keep their speeds, "
              "however thin it is.") {
  const double cell = c.LogUniform("cell", 0.002, 0.1), speed = c.Uniform("speed", 0.2, 1);
  const double thickness = cell * c.LogUniform("thickness", 0.02, 2),
               middle = cell * c.Uniform("place", 6, 7);
  const GridFrame frame(c, 3, 10 * cell);
  const auto fill = [&](double x, double low, double high, double velocity) {
    return Yaml("{box: ", frame.Box({x, 2 * cell, low}, {x + 6 * cell, 5 * cell, high}),
                ", velocity: ", frame.Swap({velocity, 0, 0}), "},");
  };
  Simulation& run = c.Start(
      4 * cell / speed / c.Integer("steps", 1, 20), kNoGravity,
      "domain: ", frame.Box({}, cell * Vec3{20, 7, 13}), ", mpm: {cell_size: ", cell, ", materials: [{",
      c.OneOf("model", {"sand: {youngs_modulus: 1e5}", "water: {}"}), ", fill: [",
      fill(5 * cell, middle - 4 * cell, middle, speed), fill(8 * cell, middle, middle + 4 * cell, -speed),
      "]}]}, bodies: [{fixed: true, friction: 0, ", BoxShape(frame.Swap({40 * cell, 20 * cell, thickness})),
      ", position: ", frame.World({10 * cell, 3 * cell, middle}), "}]");
  const std::vector<Vec3> before = run.Group(1).Rows("velocity"),
                          after = c.RunUntil(4 * cell / speed).Rows("velocity");
  for (size_t i = 0; i < before.size(); ++i)
    c.ExpectBelow("change of velocity", Norm(after[i] - before[i]) / speed, 0.05);
}

ORRERY_FAMILY(MpmFamily, APassiveSceneGainsNoEnergy,
              "Any two materials that are thrown at each other and at a body never gain energy.") {
  const double cell = c.LogUniform("cell", 0.005, 0.1),
               speed = std::sqrt(kG * cell) * c.Uniform("speed", 0, 6);
  const double modulus = 1000 * kG * cell * c.LogUniform("stiffness", 300, 1e4);
  const auto material = [&](const std::string& name, const Vec3& center) {
    const std::string stiffness = Yaml("youngs_modulus: ", modulus);
    const std::string models[] = {
        Yaml("elastic: {", stiffness, ", poisson_ratio: ", c.Uniform(name + " ratio", 0, 0.48), "}"),
        Yaml("sand: {", stiffness, "}"), Yaml("metal: {", stiffness, ", yield_stress: ", modulus / 100, "}"),
        Yaml("water: {bulk_modulus: ", modulus, "}"),
        Yaml("viscous: {bulk_modulus: ", modulus, ", viscosity: ", cell * std::sqrt(kG * cell), "}")};
    return Yaml("{density: ", c.LogUniform(name + " density", 500, 3000), ", ", models[c.Integer(name, 0, 4)],
                ", fill: [{sphere: {center: ", cell * center, ", radius: ", 3 * cell,
                "}, velocity: ", speed * c.Direction(name + " way"), "}]},");
  };
  const double duration = 25 * std::sqrt(cell / kG);
  Simulation& run =
      c.Start(duration / c.Integer("steps", 10, 60), "domain: ", Aabb{{}, cell * Vec3{10, 9, 20}},
              ", mpm: {cell_size: ", cell, ", materials: [", material("lower", {5, 4, 6}),
              material("upper", {4, 5, 13}), "]}, bodies: [{fixed: true, ", BoxShape(cell * Vec3{4, 3, 3}),
              ", position: ", cell * Vec3{6, 4, 0}, ", rotation: ", c.Rotation("turn"), "}]");
  const auto energy = [&] {
    double sum = 0;
    for (const int group : {1, 2}) sum += run.Group(group).Energy() + run.Count("elastic_energy");
    return sum;
  };
  const double start = energy();
  for (double least = start; c.StepBefore(duration); least = std::min(least, energy()))
    c.ExpectBelow("gain of energy", (energy() - least) / start, 0.01);
}

}  // namespace
}  // namespace orrery::test
