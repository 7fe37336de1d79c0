// Families of rigid bodies, at the default settings.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

constexpr const char* kNoSleep = "rigid: {sleep: false}, ";

// A fixed slab that falls away along its own x, with a body on it.
struct Incline {
  Incline(Case& c, double angle)
      : foot(c.Point("place", 20)), turn(c.Heading("heading") * Quat::Turn({0, angle, 0})) {}

  // Returns the body's mean acceleration over 2 s, in the slab's axes. `height` is that of its centre.
  Vec3 Acceleration(Case& c, const std::string& shape, const Quat& rotation, double height,
                    double friction) const {
    const Vec3 start = foot + turn * Vec3{0, 0, height};
    Simulation& run =
        c.Start(FrameTime(c), "bodies: [{", shape, ", position: ", start, ", rotation: ", turn * rotation,
                ", friction: ", friction, ", density: ", c.LogUniform("density", 100, 8000), "}, {",
                BoxShape({99, 99, 1}), ", fixed: true, position: ", foot + turn * Vec3{0, 0, -0.5},
                ", rotation: ", turn, ", friction: ", friction, "}]");
    c.RunUntil(2);
    return 2 / math::Squared(run.time()) * (turn.Inverse() * (run.Row("position") - start));
  }

  Vec3 foot;
  Quat turn;
};

// Bounds how far a body gets from where it started, for ten seconds.
void ExpectToStay(Case& c, Simulation& run, size_t body, double limit) {
  const Vec3 start = run.Row("position", body);
  while (c.StepBefore(10)) c.ExpectBelow("move of the top", Norm(run.Row("position", body) - start), limit);
}

ORRERY_FAMILY(RigidFamily, ABoxHoldsBelowItsFrictionAngle,
              "A box stays on a slope that is flatter than atan(mu).") {
  const double size = c.LogUniform("size", 0.02, 2), friction = c.Uniform("friction", 0.2, 1);
  const Incline slope(c, math::Atan2(friction, 1) - c.Uniform("degrees below", 1.5, 10) * kDegree);
  const Vec3 creep =
      slope.Acceleration(c, BoxShape(size / 3 * Vec3{3, 2, 1}), c.Heading("yaw"), size / 6, friction);
  c.ExpectBelow("move in 2 s", 2 * Norm(creep), size / 600);
}

ORRERY_FAMILY(RigidFamily, ABoxSlidesAboveItsFrictionAngle,
              "A box slides straight down a steeper slope, at g (sin a - mu cos a).") {
  const double size = c.LogUniform("size", 0.02, 2), friction = c.Uniform("friction", 0.1, 1);
  const double angle = math::Atan2(friction, 1) + c.Uniform("degrees above", 1.5, 15) * kDegree;
  const Vec3 acceleration = Incline(c, angle).Acceleration(c, BoxShape(size / 3 * Vec3{3, 2, 1}),
                                                           c.Heading("yaw"), size / 6, friction);
  c.ExpectClose("acceleration", acceleration.x, kG * (std::sin(angle) - friction * std::cos(angle)), 0.01);
  c.ExpectNear("degrees off the fall line", std::atan2(acceleration.y, acceleration.x) / kDegree, 0, 0.5);
}

ORRERY_FAMILY(RigidFamily, ARoundBodyRollsWithoutSlip,
              "A sphere rolls down a slope at 5/7 of g sin a, and a cylinder at 2/3.") {
  const double radius = c.LogUniform("radius", 0.01, 1), angle = c.Uniform("degrees", 3, 35) * kDegree;
  const double length = radius * c.Uniform("length / radius", 0.5, 4);
  const bool is_sphere = c.OneOf("is sphere", {false, true});
  const std::string shape = is_sphere
                                ? SphereShape(radius)
                                : Yaml("shape: {cylinder: {radius: ", radius, ", length: ", length, "}}");
  const Vec3 acceleration =
      Incline(c, angle).Acceleration(c, shape, Quat::FromZ({0, 1, 0}), radius, c.Uniform("friction", 0.3, 1));
  c.ExpectNear("acceleration / (g sin a)", acceleration.x / (kG * std::sin(angle)),
               is_sphere ? 5.0 / 7 : 2.0 / 3, 0.002);
}

ORRERY_FAMILY(RigidFamily, ABallReboundsByItsRestitution,
              "A ball rebounds to e^2 times the height that it fell.") {
  const double radius = c.LogUniform("radius", 0.01, 0.5), height = c.LogUniform("height", 0.2, 10);
  const double e = c.Uniform("restitution", 0.3, 1), dt = FrameTime(c);
  Simulation& run = c.Start(dt, "ground: {}, bodies: [{", SphereShape(radius),
                            ", position: ", GroundPlace(c, 20) + Vec3{0, 0, height + radius},
                            ", restitution: ", e, ", density: ", c.LogUniform("density", 100, 8000), "}]");
  c.RunUntil(std::sqrt(2 * height / kG) + dt);
  c.ExpectNear("rebound / drop", (run.Energy() / (run.Count("mass") * kG) - radius) / height, e * e, 1e-3);
}

ORRERY_FAMILY(RigidFamily, ACollisionKeepsBothMomenta,
              "Two bodies that collide keep their momentum and angular momentum, and gain no energy.") {
  const double size = c.LogUniform("size", 0.03, 3), speed = c.LogUniform("speed", 0.5, 20);
  const double e = c.Uniform("restitution", 0, 1), ratio = c.LogUniform("mass ratio", 1, 100);
  const Vec3 center = c.Point("place", 10 * size), way = c.Direction("way");
  const auto body = [&](const std::string& name, double side, double mass) {
    const std::string shape = c.OneOf(
        name + " shape", {SphereShape(0.4 * size), BoxShape(size * Vec3{0.5, 0.7, 1}),
                          Yaml("shape: {capsule: {radius: ", 0.25 * size, ", length: ", 0.6 * size, "}}"),
                          Yaml("shape: {cylinder: {radius: ", 0.4 * size, ", length: ", 0.5 * size, "}}")});
    return Yaml("{", shape, ", mass: ", mass, ", restitution: ", e,
                ", rotation: ", c.Rotation(name + " turn"),
                ", position: ", center + size * (side * way + c.Point(name + " offset", 0.12)),
                ", velocity: ", -side * speed * way,
                ", angular_velocity: ", speed / size * c.Point(name + " spin", 0.67), "}");
  };
  Simulation& run = c.Start(FrameTime(c), kNoGravity, "bodies: [", body("light", -1, 1), ", ",
                            body("heavy", 1, ratio), "]");
  const Totals before(run, center), after(c.RunUntil(2.25 * size / speed + 0.05), center);
  const double scale = speed * (1 + ratio);
  Case::Require(Norm(run.Row("velocity") - speed * way) > speed / 15, "the bodies collide");
  c.ExpectBelow("change of momentum", Norm(after.momentum - before.momentum), 1e-5 * scale);
  c.ExpectBelow("change of angular momentum", Norm(after.angular_momentum - before.angular_momentum),
                1e-5 * scale * size);
  c.ExpectBelow("gain of energy", after.energy / before.energy - 1, 0.002);
}

ORRERY_FAMILY(RigidFamily, ASpinningStickGainsNoEnergy,
              "A thin body that is thrown at a thin floor gains no energy.") {
  const double length = c.LogUniform("length", 0.1, 2), width = length / c.Uniform("slenderness", 8, 50);
  const std::string shape =
      c.OneOf("shape", {BoxShape({length, width, width}),
                        Yaml("shape: {capsule: {radius: ", width / 2, ", length: ", length, "}}"),
                        Yaml("shape: {cylinder: {radius: ", length / 2, ", length: ", width, "}}")});
  Simulation& run = c.Start(
      FrameTime(c), "bodies: [{", shape, ", position: ", GroundPlace(c, 20) + Vec3{0, 0, 2 * length},
      ", rotation: ", c.Rotation("turn"), ", velocity: [0, 0, ", -c.Uniform("speed", 0, 45),
      "], angular_velocity: ", c.Point("spin", 25), "}, {", BoxShape({900, 900, 0.01}), ", fixed: true}]");
  const double energy = run.Energy();
  while (c.StepBefore(2)) c.ExpectBelow("gain of energy", run.Energy() / energy - 1, 0.02);
  c.ExpectBelow("depth of its centre in the floor", 0.005 - run.Row("position").z, 0.005);
}

ORRERY_FAMILY(RigidFamily, ABulletDoesNotCrossAThinWall,
              "A small, fast body stays on its side of a fixed or heavy wall.") {
  const double size = c.LogUniform("size", 0.005, 0.1), thickness = c.LogUniform("thickness", 0.002, 0.05);
  const double speed = c.LogUniform("speed", 10, 500), distance = c.Uniform("distance", 1, 6);
  const Pose wall = {c.Point("place", 20), c.Rotation("wall")};
  const Vec3 velocity = speed * Vec3{1, c.Uniform("slant", 0, 0.05), 0};
  Simulation& run = c.Start(FrameTime(c), kNoGravity, "bodies: [{",
                            c.OneOf("shape", {SphereShape(size / 2), BoxShape({size, size, size})}),
                            ", position: ", wall * Vec3{-distance, 0, 0}, ", rotation: ", c.Rotation("turn"),
                            ", velocity: ", wall.rotation * velocity, "}, {", BoxShape({thickness, 20, 20}),
                            ", position: ", wall.position, ", rotation: ", wall.rotation, ", ",
                            c.OneOf("wall kind", {"fixed: true", "density: 8000"}), "}]");
  c.RunUntil(distance / speed + 0.05);
  const Vec3 offset = wall.rotation.Inverse() * (run.Row("position") - run.Row("position", 1));
  c.ExpectBelow("depth of its centre in the wall", offset.x + thickness / 2, thickness / 2);
}

ORRERY_FAMILY(RigidFamily, ATowerStands, "A tower of equal cubes stays where it is.") {
  const double edge = c.LogUniform("edge", 0.016, 5);
  const int count = c.Integer("count", 3, 20);
  Simulation& run =
      c.Start(FrameTime(c), kNoSleep, "ground: {}, bodies: [{", BoxShape({edge, edge, edge}),
              ", rotation: ", c.Heading("yaw"), ", position: ", GroundPlace(c, 1000) + Vec3{0, 0, edge / 2},
              ", repeat: {counts: [1, 1, ", count, "], pitch: [0, 0, ", edge, "]}}]");
  ExpectToStay(c, run, count - 1, 0.02 * edge);
}

ORRERY_FAMILY(RigidFamily, AHeavyBoxRestsOnALightOne, "A box stays on another, however light that is.") {
  const double edge = c.LogUniform("edge", 0.001, 100);
  const Vec3 foot = GroundPlace(c, 20),
             offset = c.Heading("heading") * Vec3{c.Uniform("offset", 0, 0.25), 0, 1.5};
  const std::string cube = BoxShape({edge, edge, edge});
  Simulation& run = c.Start(
      FrameTime(c), kNoSleep, "ground: {}, bodies: [{", cube, ", position: ", foot + Vec3{0, 0, edge / 2},
      ", density: ", 8000 / c.LogUniform("mass ratio", 1, 10000), "}, {", cube,
      ", position: ", foot + edge * offset, ", rotation: ", c.Heading("yaw"), ", density: 8000}]");
  ExpectToStay(c, run, 1, 0.01 * edge);
}

ORRERY_FAMILY(RigidFamily, ABoxKeepsItsRadiusOnATurntable,
              "A box on a turntable keeps its radius while w^2 r is less than mu g.") {
  const double radius = c.LogUniform("radius", 0.1, 3), size = radius / c.Uniform("radius / size", 3, 10);
  const double friction = c.Uniform("friction", 0.3, 1);
  const Vec3 spin = {0, 0, std::sqrt(c.Uniform("share of the friction", 0.05, 0.7) * friction * kG / radius)};
  const Vec3 hub = c.Point("place", 20), arm = c.Heading("heading") * Vec3{radius, 0, 0};
  c.Start(FrameTime(c), "bodies: [{", BoxShape({size, size, size / 2}),
          ", position: ", hub + arm + Vec3{0, 0, size / 4}, ", velocity: ", Cross(spin, arm),
          ", angular_velocity: ", spin, ", friction: ", friction,
          "}, {shape: {cylinder: {radius: ", 2 * radius, ", length: ", size,
          "}}, position: ", hub - Vec3{0, 0, size / 2}, ", kinematic: true, angular_velocity: ", spin,
          ", friction: ", friction, "}]");
  const Vec3 end = c.RunUntil(10).Row("position") - hub;
  c.ExpectClose("radius after 10 s", std::hypot(end.x, end.y), radius, 0.01);
}

}  // namespace
}  // namespace orrery::test
