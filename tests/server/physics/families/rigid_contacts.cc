// Families of contacts that engines tend to get wrong, at the default settings. Times scale with the root of
// the size.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

double AnySize(Case& c) { return c.LogUniform("size", 0.001, 100); }

// Each reaches size / 2 from its centre along Z.
std::string AnyShape(Case& c, const std::string& name, double size) {
  return c.OneOf(
      name, {SphereShape(size / 2), BoxShape(size * Vec3{0.9, 0.7, 1}),
             Yaml("shape: {capsule: {radius: ", 0.3 * size, ", length: ", 0.4 * size, "}}"),
             Yaml("shape: {cylinder: {radius: ", 0.45 * size, ", length: ", size, "}}"),
             Yaml("shape: {hull: {vertices: [", size * Vec3{0.5, 0, -0.5}, ", ", size * Vec3{-0.3, 0.4, -0.5},
                  ", ", size * Vec3{-0.3, -0.4, -0.5}, ", ", size * Vec3{0, 0, 0.5}, "]}}")});
}

// Each stands on a flat foot, size / 4 below its origin.
std::string FlatShape(Case& c, double size) {
  const std::string foot = Yaml("{", BoxShape(size * Vec3{0.5, 1, 0.5}), ", position: [");
  return c.OneOf("shape", {BoxShape(size * Vec3{1, 0.8, 0.5}),
                           Yaml("shape: {cylinder: {radius: ", size / 2, ", length: ", size / 2, "}}"),
                           Yaml("shape: {compound: {parts: [", foot, size / 4, ", 0, 0]}, ", foot, -size / 4,
                                ", 0, 0]}]}}")});
}

ORRERY_FAMILY(RigidFamily, ARiderKeepsItsPlaceOnATurntable,
              "Any body that friction holds on a kinematic or a driven turntable turns with it.") {
  const double size = AnySize(c), radius = size * c.Uniform("radius / size", 1, 5);
  const Vec3 spin = {
      0, 0, std::sqrt(c.Uniform("share of the friction", 0.05, 0.8) * 0.5 * kG / (radius + size / 2))};
  const Vec3 hub = c.Point("place", 20), arm = c.Heading("heading") * Vec3{radius, 0, 0};
  const bool is_driven = c.OneOf("is driven", {false, true});
  Simulation& run = c.Start(
      FrameTime(c), "bodies: [{", FlatShape(c, size), ", position: ", hub + arm + Vec3{0, 0, size / 4},
      ", velocity: ", Cross(spin, arm), ", angular_velocity: ", spin, "}, {",
      c.OneOf("table", {BoxShape({4 * radius, 4 * radius, size}),
                        Yaml("shape: {cylinder: {radius: ", 2 * radius, ", length: ", size, "}}")}),
      ", position: ", hub - Vec3{0, 0, size / 2}, ", angular_velocity: ", spin,
      is_driven ? Yaml("}], joints: [{a: body1, hinge: {axis: [0, 0, 1], motor: {speed: ", spin.z, "}}}]")
                : ", kinematic: true}]");
  const Vec3 end = c.RunUntil(5).Row("position") - hub;
  c.ExpectBelow("slip / radius",
                Norm(end - Quat::Turn(run.time() * spin) * arm - Vec3{0, 0, size / 4}) / radius, 0.002);
}

ORRERY_FAMILY(RigidFamily, AFlushSeamCostsNoSpeed,
              "A body that slides or rolls from one flush body, part or mesh to the next keeps its speed.") {
  const double size = AnySize(c), speed = std::sqrt(kG * size) * c.LogUniform("Froude number", 0.05, 10),
               slant = c.Uniform("slant", -1, 1);
  const Pose frame = {c.Point("place", 20), c.Heading("heading")};
  const Vec3 velocity = frame.rotation * (speed * Vec3{std::cos(slant), std::sin(slant), 0});
  const double dt = std::min(FrameTime(c), 5 * size / speed), side = 40 * size;
  const std::string slab = BoxShape({side, side, size}),
                    at = Yaml(", rotation: ", frame.rotation, ", position: ");
  const std::string sheet = Yaml("shape: {heightfield: {size: [", side, ", ", side,
                                 "], counts: [3, 2], heights: [0, 0, 0, 0, 0, 0]}}");
  const auto box = [&](double x, const char* kind) {
    return Yaml("{", slab, at, frame * Vec3{x * side, 0, -size / 2}, kind, "}, ");
  };
  const auto mesh = [&](double x) {
    return Yaml("{", sheet, at, frame * Vec3{x * side, 0, 0}, ", fixed: true}, ");
  };
  const std::string floor = c.OneOf(
      "floor",
      {box(-0.5, ", fixed: true") + box(0.5, ", fixed: true"), box(-0.5, "") + box(0.5, ""),
       mesh(-0.5) + mesh(0.5), mesh(-0.5) + box(0.5, ", fixed: true"),
       Yaml("{shape: {compound: {parts: [{", slab, ", position: [", side / 2, ", 0, 0]}, {", slab,
            ", position: [", -side / 2, ", 0, 0]}]}}", at, frame * Vec3{0, 0, -size / 2}, ", fixed: true}")});
  const bool is_round = c.OneOf("is round", {false, false, true});
  const double height = frame.position.z + size / 4;
  Simulation& run =
      c.Start(dt, "ground: {height: ", frame.position.z - size, "}, bodies: [{",
              is_round ? SphereShape(size / 4) : FlatShape(c, size), ", friction: 0, velocity: ", velocity,
              ", rotation: ", c.Heading("yaw"),
              ", position: ", frame * (size * Vec3{-c.Uniform("start", 1, 2), 0, 0.25}), "}, ", floor, "]");
  while (c.StepBefore(7 * size / speed))
    c.ExpectNear("hop / size", (run.Row("position").z - height) / size, 0, 0.001);
  c.ExpectBelow("change of velocity", Norm(run.Row("velocity") - velocity) / speed, 0.001);
}

ORRERY_FAMILY(
    RigidFamily, APaddleHitsABall,
    "A turning paddle sends a ball off along its normal, at 1 + e times the speed of the point that hits.") {
  const double length = AnySize(c), spin = c.LogUniform("spin", 1, 60),
               e = c.OneOf("restitution", {0.2, 0.5, 1.0}), angle = c.Uniform("angle", 0.5, 2);
  const double radius = length * c.Uniform("radius", 0.01, 0.05),
               thickness = length * c.Uniform("thickness", 0.004, 0.04),
               arm = length * c.Uniform("arm", 0.3, 0.45);
  const Pose frame = {c.Point("place", 20), c.Rotation("turn")};
  const Quat hit = frame.rotation * Quat::Turn({0, 0, angle});
  const double dt = std::min(FrameTime(c), 0.15 / spin) * c.OneOf("dt factor", {1.0, 0.02});
  Simulation& run =
      c.Start(dt, kNoGravity, "bodies: [{", SphereShape(radius),
              ", position: ", frame.position + hit * Vec3{arm, radius + thickness / 2, 0},
              ", friction: 0, restitution: ", e, "}, {", BoxShape({length, thickness, length / 5}),
              ", kinematic: true, position: ", frame.position, ", rotation: ", frame.rotation,
              ", angular_velocity: ", frame.rotation * Vec3{0, 0, spin}, "}]");
  const Vec3 expected = hit * Vec3{0, (1 + e) * spin * arm, 0};
  c.ExpectBelow("error of the velocity",
                Norm(c.RunUntil(angle / spin + 2 * dt).Row("velocity") - expected) / Norm(expected), 0.005);
  c.ExpectBelow("error of the place / length",
                Norm(run.Row("position") - frame.position - hit * Vec3{arm, radius + thickness / 2, 0} -
                     (run.time() - angle / spin) * expected) /
                    length,
                0.002);
}

ORRERY_FAMILY(RigidFamily, ANearMissChangesNothing,
              "Two bodies that pass just clear of each other keep their velocities.") {
  const double size = AnySize(c), speed = size * c.LogUniform("speed / size", 0.5, 1000),
               clearance = size * c.LogUniform("clearance / size", 0.001, 0.05);
  const Pose frame = {c.Point("place", 20), c.Rotation("turn")};
  const Vec3 velocity = frame.rotation * Vec3{speed, 0, 0};
  const std::string both = Yaml(", restitution: ", c.OneOf("restitution", {0.0, 1.0}), ", rotation: ");
  Simulation& run =
      c.Start(FrameTime(c), kNoGravity, "bodies: [{", AnyShape(c, "resting", size), both,
              frame.rotation * c.Heading("resting yaw"), ", position: ", frame.position, "}, {",
              AnyShape(c, "passing", size), both, frame.rotation * c.Heading("passing yaw"),
              ", position: ", frame * Vec3{-size * c.Uniform("start", 1.5, 3), 0, size + clearance},
              ", velocity: ", velocity, "}]");
  c.RunUntil(5 * size / speed + 0.05);
  c.ExpectBelow("speed of the resting one", Norm(run.Row("velocity")) / speed, 1e-9);
}

ORRERY_FAMILY(RigidFamily, AnElasticGasKeepsItsEnergy,
              "Elastic bodies in a box keep their energy, at any dt.") {
  const double size = AnySize(c), speed = size * c.LogUniform("speed / size", 1, 100),
               side = size * c.Uniform("room / size", 4, 8);
  const bool has_shapes = c.OneOf("has shapes", {false, true}),
             has_gravity = c.OneOf("has gravity", {false, true});
  std::string bodies;
  for (int i = 0; i < 8; ++i) {
    const std::string name = Yaml("body ", i, " ");
    const Vec3 place = side * Vec3{i % 2 == 0 ? 0.25 : 0.75, i % 4 < 2 ? 0.25 : 0.75, i < 4 ? 0.25 : 0.75};
    bodies +=
        Yaml("\n  {", has_shapes ? AnyShape(c, name + "shape", size) : SphereShape(size / 2),
             ", position: ", place, ", rotation: ", c.Rotation(name + "turn"),
             ", velocity: ", speed * c.Point(name + "velocity", 1),
             ", density: ", c.LogUniform(name + "density", 100, 8000), ", restitution: 1, friction: 0},");
  }
  const double dt = std::min(c.LogUniform("dt", 1.0 / 6000, 0.05), 10 * size / speed);
  Simulation& run = c.Start(dt, "gravity: [0, 0, ", has_gravity ? -speed * speed / (3 * side) : 0.0,
                            "], domain: ", Aabb{{}, {side, side, side}}, ", bodies: [", bodies, "]");
  const double energy = run.Energy();
  c.ExpectClose("energy", c.RunUntil(std::min(200 * size / speed, 20'000 * dt)).Energy(), energy, 0.005);
}

ORRERY_FAMILY(
    RigidFamily, ARicochetLosesNoTime,
    "A ball that bounces between two walls many times in a step is where its mirror image would be.") {
  const double size = AnySize(c), width = size * c.Uniform("width / size", 1, 20), dt = FrameTime(c),
               speed = std::min(width / dt * c.Uniform("crossings a step", 0.5, 8), 9000.0);
  const std::string wall =
      Yaml("{", BoxShape({size / 10, 99 * size, 99 * size}), ", fixed: true, position: [");
  Simulation& run =
      c.Start(dt, kNoGravity, "bodies: [{", SphereShape(size / 2),
              ", restitution: 1, friction: 0, velocity: [", speed, ", 0, 0], position: [", width / 2,
              ", 0, 0]}, ", wall, -0.55 * size, ", 0, 0]}, ", wall, width + 0.55 * size, ", 0, 0]}]");
  while (c.StepBefore(10 * dt))
    c.ExpectNear("place / width", run.Row("position").x / width,
                 std::abs(std::remainder(0.5 + speed * run.time() / width, 2)), 0.005);
}

ORRERY_FAMILY(
    RigidFamily, AGripHoldsByCoulombsLaw,
    "Two fingers sink into nothing that they grip, and it slips just if friction cannot bear its weight.") {
  const double size = AnySize(c), mass = 500 * size * size * size, friction = c.Uniform("friction", 0.2, 1),
               time = std::max(std::sqrt(size), 0.1);
  const bool slips = c.OneOf("slips", {false, false, true});
  const double force = mass * kG *
                       (slips ? c.Uniform("share", 0.5, 0.98) / (2 * friction)
                              : c.LogUniform("force / weight", 0.51 / friction, 1e4));
  const auto finger = [&](double side) {
    return Yaml("{", BoxShape(size * Vec3{0.5, 1.5, slips ? 1000.0 : 1.5}), ", position: [",
                0.75 * side * size, ", 0, 0], friction: ", friction,
                ", mass: ", mass * c.LogUniform(Yaml("finger ", side), 0.1, 100), "}, ");
  };
  const std::string motor =
      Yaml(", 0, 0], motor: {speed: ", 100 * size / time, ", max_force: ", force, "}}}");
  Simulation& run = c.Start(
      FrameTime(c), "rigid: {sleep: false}, bodies: [{",
      c.OneOf("shape", {SphereShape(size / 2), BoxShape({size, size, size}),
                        Yaml("shape: {cylinder: {radius: ", size / 2, ", length: ", size, "}}")}),
      ", mass: ", mass, ", friction: ", friction, "}, ", finger(-1), finger(1),
      "], joints: [{a: body1, slider: {axis: [1", motor, ", {a: body2, slider: {axis: [-1", motor, "]");
  c.RunUntil(slips ? time : 3 * time);
  c.ExpectNear("gap / size", (run.Row("position", 2).x - run.Row("position", 1).x) / size - 0.5, 1, 0.001);
  c.ExpectClose("force on a finger", run.Row("contact_force", 2).x, force, 0.001);
  if (slips)
    return c.ExpectClose("fall", -run.Row("position").z,
                         (kG - 2 * friction * force / mass) * math::Squared(run.time()) / 2, 0.01);
  c.ExpectBelow("creep / size", std::abs(run.Row("position").z) / size, 1e-4);
}

ORRERY_FAMILY(RigidFamily, ASlowRollerTurnsBack,
              "A ball that rolls slowly up a slight slope does not fall asleep where it turns.") {
  const double radius = AnySize(c) / 2, pull = kG * c.LogUniform("slope", 1e-5, 1e-2),
               time = c.Uniform("time to turn", 1, 3), speed = 5.0 / 7 * pull * time;
  Simulation& run = c.Start(FrameTime(c), "gravity: [", pull, ", 0, ", -kG, "], ground: {}, bodies: [{",
                            SphereShape(radius), ", position: [0, 0, ", radius, "], velocity: [", -speed,
                            ", 0, 0], angular_velocity: [0, ", -speed / radius, ", 0]}]");
  const double t = c.RunUntil(3 * time).time();
  c.ExpectClose("place", run.Row("position").x, (5.0 / 14 * pull * t - speed) * t, 0.002);
}

ORRERY_FAMILY(RigidFamily, ABoxTopplesOnTime,
              "A tall box that pivots on its edge turns as an inverted pendulum.") {
  const double size = AnySize(c), width = size / c.Uniform("slenderness", 3, 8),
               reach = std::hypot(size, width) / 2, start = c.Uniform("lean", 0.02, 0.1);
  const Quat turn = c.Heading("heading") * Quat::Turn({0, std::atan2(width, size) + start, 0});
  const double rate = std::sqrt(0.75 * kG / reach);
  Simulation& run = c.Start(std::min(FrameTime(c), 0.5 / rate), "ground: {friction: 2}, bodies: [{",
                            BoxShape({width, size / 2, size}), ", friction: 2, rotation: ", turn,
                            ", position: ", turn * Vec3{-width / 2, 0, size / 2}, "}]");
  const double h = c.RunUntil(std::acosh(0.4 / start) / rate).time() / 10'000;
  double angle = start, speed = h / 2 * rate * rate * std::sin(start);
  for (int step = 0; step < 10'000; ++step) {
    angle += h * speed;
    speed += h * rate * rate * std::sin(angle);
  }
  c.ExpectClose("angle", std::acos(run.Row("position").z / reach), angle, 0.005);
}

ORRERY_FAMILY(RigidFamily, NoRandomSceneGainsEnergy,
              "Bodies of any mass that start overlapped, thrown and jointed at random gain no energy.") {
  const double size = AnySize(c), speed = std::sqrt(kG * size) * c.LogUniform("Froude number", 0.3, 10),
               e = c.OneOf("restitution", {0.0, 0.5, 1.0});
  const int count = c.Integer("count", 3, 10);
  std::string bodies, joints;
  Vec3 last;
  for (int i = 0; i < count; ++i) {
    const std::string name = Yaml("body ", i, " ");
    const Vec3 place = size * (Vec3{0, 0, 3} + c.Point(name + "place", 1.2));
    bodies +=
        Yaml("\n  {", AnyShape(c, name + "shape", size), ", position: ", place,
             ", rotation: ", c.Rotation(name + "turn"), ", velocity: ", speed * c.Point(name + "velocity", 1),
             ", angular_velocity: ", speed / size * c.Point(name + "spin", 1),
             ", density: ", c.LogUniform(name + "density", 1, 10'000),
             ", friction: ", c.Uniform(name + "friction", 0, 1.5), ", restitution: ", e, "},");
    const std::string kind =
        c.OneOf(name + "joint",
                {"", "", "", "", "ball: {}", "ball: {cone_degrees: 40, twist_degrees: 30}",
                 "hinge: {axis: [1, 2, 3], min_degrees: -50, max_degrees: 20}", "weld: {}", "distance: {}"});
    if (i > 0 && !kind.empty())
      joints +=
          Yaml("\n  {a: body", i, ", b: body", i - 1, ", anchor: ", (place + last) / 2, ", ", kind, "},");
    last = place;
  }
  const bool has_gravity = c.OneOf("has gravity", {false, true});
  Simulation& run = c.Start(std::sqrt(size) * FrameTime(c), has_gravity ? "" : kNoGravity,
                            "domain: {min: ", size * Vec3{-4, -4, 0}, ", max: ", size * Vec3{4, 4, 8},
                            ", friction: 0.5}, bodies: [", bodies, "], joints: [", joints, "]");
  const double energy = run.Energy();
  while (c.StepBefore(3 * std::sqrt(size))) c.ExpectBelow("gain of energy", run.Energy() / energy - 1, 0.01);
  c.ExpectBelow("gap of a joint / size", run.Count("max_joint_error") / size, 1e-3);
}

// Housner 1963, Bull. Seismol. Soc. Am. 53:403.
ORRERY_FAMILY(RigidFamily, ARockingBlockLosesWhatHousnerSays,
              "A tall block that rocks onto its other edge keeps (1 - 1.5 sin^2 a)^2 of its energy.") {
  const double size = AnySize(c), width = size / c.Uniform("slenderness", 3, 5),
               slant = std::atan2(width, size), rate = std::sqrt(1.5 * kG / std::hypot(size, width));
  const Quat turn = Quat::Turn({0, 0.7 * slant, 0});
  Simulation& run = c.Start(std::min(FrameTime(c), 0.1 / rate), "ground: {friction: 2}, bodies: [{",
                            BoxShape({width, size, size}), ", friction: 2, rotation: ", turn,
                            ", position: ", turn * Vec3{-width / 2, 0, size / 2}, "}]");
  const double rest = run.Count("mass") * kG * size / 2, energy = run.Energy() - rest;
  c.ExpectClose("energy kept", (c.RunUntil(1.5 * std::acosh(1 / 0.3) / rate).Energy() - rest) / energy,
                math::Squared(1 - 1.5 * math::Squared(std::sin(slant))), 0.01);
}

ORRERY_FAMILY(RigidFamily, AWedgeLocksItself,
              "A light wedge under a heavy block stays where it is while it is flatter than twice its "
              "friction angle.") {
  const double size = AnySize(c), angle = c.Uniform("degrees", 3, 20) * kDegree, mass = size * size * size;
  const auto prism = [&](double low, double high, bool is_upper) {
    std::string vertices;
    for (const double y : {-size / 2, size / 2}) {
      for (const double x : {-size / 2, size / 2})
        vertices +=
            Yaml(Vec3{x, y, size / 4 + x * std::tan(angle)}, ", ", Vec3{x, y, is_upper ? high : low}, ", ");
    }
    return Yaml("shape: {hull: {vertices: [", vertices, "]}}");
  };
  c.Start(FrameTime(c), "rigid: {sleep: false}, ground: {}, bodies: [{", prism(0, size, false),
          ", mass: ", mass, "}, {", prism(0, size, true),
          ", mass: ", mass * c.LogUniform("mass ratio", 1, 1e6),
          "}], joints: [{a: body1, slider: {axis: [0, 0, 1]}}]");
  c.ExpectBelow("slip / size", Norm(c.RunUntil(1).Row("position")) / size, 1e-4);
}

}  // namespace
}  // namespace orrery::test
