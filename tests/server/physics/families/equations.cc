// Families of equations and of point masses.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(
    EquationsFamily, APendulumHasItsPeriodAndPull,
    "A mass on a constraint has the elliptic integral's period, and is pulled by m g (3 cos a - 2 cos a0).") {
  const double length = c.LogUniform("length", 0.05, 20), mass = c.LogUniform("mass", 0.01, 100);
  const double angle = c.Uniform("degrees", 2, 170) * kDegree;
  Simulation& run =
      c.Start(FrameTime(c), "equations: [{coordinates: [{name: x, initial: ", length * math::Sin(angle),
              ", mass: ", mass, "}, {name: y, initial: ", -length * math::Cos(angle), ", mass: ", mass,
              ", force: ", -mass * kG, "}], constraints: ['x^2 + y^2 = ", length * length,
              "'], events: [{name: low, formula: x, direction: falling}]}]");
  const double period = 4 * std::comp_ellint_1(std::sin(angle / 2)) * std::sqrt(length / kG);
  while (c.StepBefore(1.5 * period)) {
    const double pull =
        -(run["constraint_force_x"] * run["x"] + run["constraint_force_y"] * run["y"]) / length;
    c.ExpectNear("pull / weight", pull / (mass * kG), -3 * run["y"] / length - 2 * std::cos(angle), 5e-5);
  }
  c.ExpectClose("period", run.All("low_times").at(1) - run["low_times"], period, 1e-4);
}

ORRERY_FAMILY(EquationsFamily, ABallBouncesAsAGeometricSeries,
              "Each flight is e times as long as the one before, and then the floor carries the weight.") {
  const double height = c.LogUniform("height", 0.05, 20), mass = c.LogUniform("mass", 0.01, 100);
  const double e = c.Uniform("restitution", 0.1, 0.9), fall = std::sqrt(2 * height / kG);
  const char* method = c.OneOf("method", {"", "method: verlet", "method: rk4", "method: radau5, rtol: 1e-8"});
  Simulation& run =
      c.Start(c.LogUniform("dt", 0.005, 0.5), "equations: [{coordinates: [{name: z, initial: ", height,
              ", mass: ", mass, ", force: ", -mass * kG, "}], constraints: ['z >= 0'], restitution: ", e,
              ", integrator: {", method, "}}]");
  const double rest = fall * (1 + e) / (1 - e);
  while (c.StepBefore(fall * (1 + 2 * e)) && run.time() < rest) {
    double speed = kG * fall, flown = run.time() + fall;
    for (; flown > 2 * speed / kG; speed *= e) flown -= 2 * speed / kG;
    c.ExpectNear("height", run["z"], flown * (speed - kG * flown / 2), 1e-9 * height);
  }
  c.ExpectNear("height at rest", c.RunUntil(rest + 1)["z"], 0, 1e-11 * height);
  c.ExpectClose("force at rest", run["constraint_force_z"], mass * kG, 3e-11);
}

ORRERY_FAMILY(EquationsFamily, ABeadLeavesASphere,
              "A bead that slides off a sphere leaves it at two thirds of its first height.") {
  const double radius = c.LogUniform("radius", 0.05, 20), angle = c.LogUniform("angle", 0.01, 1);
  const double top = radius * math::Cos(angle), height = 2 * top / 3;
  Simulation& run = c.Start(c.LogUniform("dt", 0.005, 0.5),
                            "equations: [{coordinates: [{name: x, initial: ", radius * math::Sin(angle),
                            "}, {name: y, initial: ", top,
                            ", force: -9.81}], constraints: ['x^2 + y^2 >= ", radius * radius,
                            "'], integrator: {method: dop853, rtol: 1e-11, atol: 1e-11}}]");
  c.RunUntil(3 * std::sqrt(radius));
  c.ExpectNear("level speed", run["x_dot"], std::sqrt(kG * height) * height / radius,
               1e-7 * std::sqrt(radius));
}

ORRERY_FAMILY(PointFamily, AnOrbitClosesInKeplersPeriod,
              "Two masses are back where they started after 2 pi sqrt(a^3 / (G M)).") {
  const double far = c.LogUniform("distance", 0.1, 100), e = c.Uniform("eccentricity", 0, 0.9);
  const double heavy = c.LogUniform("mass", 0.1, 1000), light = heavy / c.LogUniform("mass ratio", 1, 1e4);
  const double total = heavy + light, axis = far / (1 + e),
               period = 2 * kPi * std::sqrt(axis * axis * axis / total);
  const Quat plane = c.Rotation("plane");
  const Vec3 home = c.Point("place", 3 * far), away = home + plane * Vec3{far, 0, 0};
  const Vec3 velocity = plane * Vec3{0, std::sqrt(total * (1 - e) / far), 0};
  Simulation& run = c.Start(period / c.Integer("steps", 1, 100), kNoGravity,
                            "point_masses: [{gravitation: 1, points: [{mass: ", heavy, ", position: ", home,
                            ", velocity: ", -light / total * velocity, "}, {mass: ", light,
                            ", position: ", away, ", velocity: ", heavy / total * velocity,
                            "}], integrator: {method: dop853, rtol: 1e-12, atol: 1e-12}}]");
  c.RunUntil(period);
  c.ExpectBelow("distance from the start", Norm(run.Row("position", 1) - away), 1e-8 * far / 3);
}

ORRERY_FAMILY(PointFamily, APointSlidesAsFarAsCoulombSays,
              "A point on a rough floor goes straight, and stops after v^2 / (2 mu g).") {
  const double speed = c.LogUniform("speed", 0.2, 20), friction = c.Uniform("friction", 0.1, 1);
  const Vec3 way = c.Heading("heading") * Vec3{1, 0, 0}, start = GroundPlace(c, 10);
  Simulation& run = c.Start(FrameTime(c), "ground: {friction: ", friction,
                            "}, point_masses: [{points: [{mass: ", c.LogUniform("mass", 0.01, 100),
                            ", position: ", start, ", velocity: ", speed * way, "}]}]");
  const double distance = speed * speed / (2 * friction * kG);
  c.RunUntil(speed / (friction * kG) + 0.2);
  c.ExpectBelow("distance from its stop", Norm(run.Row("position") - start - distance * way),
                3e-8 * distance);
  c.ExpectBelow("speed at the end", Norm(run.Row("velocity")), 1e-12 * speed);
}

ORRERY_FAMILY(PointFamily, ASpringOnARoughFloorLosesItsReachEvenly,
              "Each half swing loses 2 mu m g / k of its reach, until the spring is weaker than friction.") {
  const double reach = c.LogUniform("reach", 0.02, 2), mass = c.LogUniform("mass", 0.01, 100);
  const double friction = c.Uniform("friction", 0.1, 1),
               dead_zone = reach / c.Uniform("reach / dead zone", 1.5, 15);
  const double stiffness = friction * mass * kG / dead_zone;
  const Vec3 way = c.Heading("heading") * Vec3{1, 0, 0}, middle = GroundPlace(c, 10);
  Simulation& run =
      c.Start(FrameTime(c), "ground: {friction: ", friction, "}, point_masses: [{points: [{mass: ", mass,
              ", position: ", middle + reach * way, "}, {fixed: true, position: ", middle - 5 * reach * way,
              "}], springs: [{b: 1, stiffness: ", stiffness, ", rest_length: ", 5 * reach, "}]}]");
  double stop = reach, time = 0;
  for (; std::abs(stop) > dead_zone; time += kPi * std::sqrt(mass / stiffness))
    stop = std::copysign(2 * dead_zone, stop) - stop;
  c.RunUntil(time + 0.2);
  c.ExpectNear("where it stops", Dot(run.Row("position") - middle, way), stop, 1e-5 * reach);
}

}  // namespace
}  // namespace orrery::test
