// Families of joints, at the default settings.
#include "tests/server/physics/families/trees.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(JointFamily, AHingedRodKeepsItsPeriodAndSwing,
              "A hinged rod has the elliptic integral's period, and keeps its swing for 10 s.") {
  const double length = c.LogUniform("length", 0.1, 3), width = length / 20,
               angle = c.Uniform("degrees", 5, 120) * kDegree;
  const Vec3 pivot = c.Point("place", 20), axis = c.Heading("heading") * Vec3{0, 1, 0};
  const Quat turn = Quat::Turn(angle * axis);
  Simulation& run = c.Start(FrameTime(c), "bodies: [{name: a, ", BoxShape({width, width, length}),
                            ", position: ", pivot + turn * Vec3{0, 0, -length / 2}, ", rotation: ", turn,
                            ", density: ", c.LogUniform("density", 100, 8000),
                            "}], joints: [{a: a, anchor: ", pivot, ", hinge: {axis: ", axis, "}}]");
  Swings swings;
  while (c.StepBefore(10)) swings.Add(run.time(), angle + run["joint_position"]);
  const double inertia = length * length / 3 + width * width / 12;
  const double period = 4 * std::comp_ellint_1(std::sin(angle / 2)) * std::sqrt(inertia / (kG * length / 2));
  c.ExpectClose("period", swings.Period(100), period, 0.005);
  const double depth = pivot.z - run.Energy() / (run.Count("mass") * kG);
  c.ExpectClose("swing after 10 s", std::acos(std::min(depth / (length / 2), 1.0)), angle, 0.03);
}

ORRERY_FAMILY(JointFamily, AChainHoldsTogether,
              "A chain that is released level, with a weight at its end, stays joined and gains no energy.") {
  const double link = c.LogUniform("link", 0.03, 0.5), ratio = c.LogUniform("mass ratio", 1, 100);
  const int count = c.Integer("count", 5, 30);
  const Vec3 hook = c.Point("place", 20), way = c.Heading("heading") * Vec3{1, 0, 0};
  std::string bodies, joints;
  for (int i = 0; i < count; ++i) {
    bodies += Yaml("\n  {shape: {capsule: {radius: ", 0.2 * link, ", length: ", 0.6 * link,
                   "}}, position: ", hook + (i + 0.5) * link * way, ", rotation: ", Quat::FromZ(way),
                   ", mass: ", i + 1 < count ? 1.0 : ratio, "},");
    joints += Yaml("\n  {a: body", i, i > 0 ? Yaml(", b: body", i - 1) : "",
                   ", anchor: ", hook + i * link * way, ", ball: {}},");
  }
  Simulation& run = c.Start(FrameTime(c), "bodies: [", bodies, "], joints: [", joints, "]");
  const double energy = run.Energy(), fall = run.Count("mass") * kG * count * link;
  while (c.StepBefore(10 * std::sqrt(link / 0.5)))
    c.ExpectBelow("gap / link", run.Count("max_joint_error") / link, 0.05);
  c.ExpectBelow("gain of energy", (run.Energy() - energy) / fall, 1e-6);
}

ORRERY_FAMILY(JointFamily, AGyroscopePrecesses,
              "A level gyroscope stays level, and precesses at m g l / (I w).") {
  const double radius = c.LogUniform("radius", 0.03, 0.4), arm = radius * c.Uniform("arm / radius", 0.3, 1.5);
  const double spin = c.LogUniform("spin", 50, 300), rate = kG * arm / (radius * radius / 2 * spin);
  const Vec3 pivot = c.Point("place", 20), axle = c.Heading("heading") * Vec3{1, 0, 0},
             precession = {0, 0, rate};
  Simulation& run = c.Start(
      FrameTime(c), "bodies: [{name: a, shape: {cylinder: {radius: ", radius, ", length: ", radius / 5,
      "}}, position: ", pivot + arm * axle, ", rotation: ", Quat::FromZ(axle),
      ", angular_velocity: ", spin * axle + precession, ", velocity: ", Cross(precession, arm * axle),
      "}], joints: [{a: a, anchor: ", pivot, ", ball: {}}]");
  double angle = 0;
  for (Vec3 before = axle; c.StepBefore(3);) {
    const Vec3 now = run.Row("position") - pivot;
    angle += std::atan2(Cross(before, now).z, before.x * now.x + before.y * now.y);
    before = now;
  }
  c.ExpectClose("angle after 3 s", angle, rate * run.time(), 0.0135);
  c.ExpectNear("rise / arm", (run.Row("position").z - pivot.z) / arm, 0, 0.03);
}

ORRERY_FAMILY(JointFamily, AWeldCarriesItsLoad,
              "A welded beam stays put, and the weld reports its weight and moment.") {
  const double length = c.LogUniform("length", 0.1, 5), mass = c.LogUniform("mass", 0.01, 1000);
  const Quat heading = c.Heading("heading");
  const Vec3 wall = c.Point("place", 20), arm = heading * Vec3{length / 2, 0, 0}, lift = {0, 0, mass * kG};
  Simulation& run = c.Start(FrameTime(c), "bodies: [{name: a, ", BoxShape(length * Vec3{1, 0.05, 0.05}),
                            ", mass: ", mass, ", position: ", wall + arm, ", rotation: ", heading,
                            "}], joints: [{a: a, anchor: ", wall, ", weld: {}}]");
  c.RunUntil(1);
  c.ExpectBelow("sag / arm", Norm(run.Row("position") - wall - arm) / Norm(arm), 1e-3);
  c.ExpectBelow("error of the force", Norm(run.Row("joint_force") - lift) / lift.z, 3.4e-4);
  c.ExpectBelow("error of the torque",
                Norm(run.Row("joint_torque") - Cross(arm, lift)) / (Norm(arm) * lift.z), 3.4e-4);
}

ORRERY_FAMILY(JointFamily, AFastTreeKeepsItsEnergyAndAngularMomentum,
              "A free tree that tumbles keeps its energy and its momenta, and its joints do not open.") {
  const double size = c.LogUniform("size", 0.001, 100), spin = c.LogUniform("spin", 1, 100);
  Simulation& run = c.Start(FrameTime(c), kNoGravity,
                            RandomTree(c, size, c.Integer("count", 2, 8), /*is_free=*/true, spin));
  const Vec3 center = run.Step().Row("position");
  const Totals before(run, center);
  const double momentum = std::sqrt(2 * before.energy * run.Count("mass"));
  while (c.StepBefore(100 / spin)) c.ExpectBelow("gap, m", run.Count("max_joint_error"), 1e-9);
  const Totals after(run, center);
  c.ExpectClose("energy", after.energy, before.energy, 0.003);
  c.ExpectBelow("change of momentum", Norm(after.momentum - before.momentum) / momentum, 0.001);
  c.ExpectBelow("change of angular momentum",
                Norm(after.angular_momentum - before.angular_momentum) / (momentum * size), 0.01);
}

ORRERY_FAMILY(JointFamily, ADoublePendulumFollowsLagrangesEquations,
              "Two balls on hinges swing as Lagrange's equations say, with any number of substeps.") {
  const double l = c.LogUniform("length", 0.01, 10), m = c.LogUniform("mass ratio", 0.01, 100),
               radius = l / 10;
  std::array<double, 4> y = {c.Uniform("upper", -1.5, 1.5), c.Uniform("lower", -1.5, 1.5), 0, 0};
  const Vec3 elbow = l * Vec3{std::sin(y[0]), 0, -std::cos(y[0])},
             tip = elbow + l * Vec3{std::sin(y[1]), 0, -std::cos(y[1])};
  const int substeps = c.OneOf("substeps", {0, 0, 10, 1000});
  Simulation& run = c.Start(
      FrameTime(c), substeps > 0 ? Yaml("rigid: {substeps: ", substeps, "}, ") : "", "bodies: [{",
      SphereShape(radius), ", mass: 1, position: ", elbow, "}, {", SphereShape(radius), ", mass: ", m,
      ", position: ", tip,
      "}], joints: [{a: body0, anchor: [0, 0, 0], hinge: {axis: [0, -1, 0]}}, {a: body1, b: body0, anchor: ",
      elbow, ", hinge: {axis: [0, -1, 0]}}]");
  const std::array<double, 4> start = y;
  const double h = c.RunUntil(std::max(3 * std::sqrt(l / kG), 0.05)).time() / 20'000;
  const auto moved = [&](const std::array<double, 4>& at, double time) {
    const double sine = std::sin(at[0] - at[1]), a = 1.004 + m, b = m * std::cos(at[0] - at[1]),
                 d = 1.004 * m;
    const double p = -m * at[3] * at[3] * sine - (1 + m) * kG / l * std::sin(at[0]),
                 q = m * at[2] * at[2] * sine - m * kG / l * std::sin(at[1]);
    return std::array{y[0] + time * at[2], y[1] + time * at[3],
                      y[2] + time * (d * p - b * q) / (a * d - b * b),
                      y[3] + time * (a * q - b * p) / (a * d - b * b)};
  };
  for (int step = 0; step < 20'000; ++step) y = moved(moved(y, h / 2), h);
  const std::vector<double> angles = run.All("joint_position");
  c.ExpectNear("upper angle", start[0] + angles[0], y[0], substeps > 100 ? 1e-5 : 5e-4);
  c.ExpectNear("lower angle", start[1] + angles[0] + angles[1], y[1], substeps > 100 ? 1e-5 : 5e-4);
}

ORRERY_FAMILY(JointFamily, ExactTorquesHoldAnArmStill,
              "An arm whose springs just bear its weight does not move.") {
  const double l = c.LogUniform("length", 0.01, 10);
  const int count = c.Integer("count", 2, 7);
  std::vector<Vec3> anchors = {c.Point("place", 20)}, centers;
  std::vector<double> masses;
  for (int i = 0; i < count; ++i) {
    const Vec3 way = l * c.Direction(Yaml("way ", i));
    centers.push_back(anchors.back() + way / 2);
    anchors.push_back(anchors.back() + way);
    masses.push_back(c.LogUniform(Yaml("mass ", i), 0.01, 100));
  }
  std::string bodies, joints;
  for (int i = 0; i < count; ++i) {
    const Vec3 axis = c.Direction(Yaml("axis ", i));
    double torque = 0, stiffness = 0;
    for (int j = i; j < count; ++j) {
      torque += Dot(axis, Cross(centers[j] - anchors[i], {0, 0, masses[j] * kG}));
      stiffness += 10 * count * masses[j] * kG * l;
    }
    bodies += Yaml("\n  {", SphereShape(l / 10), ", collision_mask: 0, mass: ", masses[i],
                   ", position: ", centers[i], "},");
    joints += Yaml("\n  {a: body", i, i > 0 ? Yaml(", b: body", i - 1) : "", ", anchor: ", anchors[i],
                   ", hinge: {axis: ", axis, ", stiffness: ", stiffness,
                   ", rest_degrees: ", torque / stiffness / kDegree, "}},");
  }
  Simulation& run =
      c.Start(FrameTime(c), "rigid: {sleep: false}, bodies: [", bodies, "], joints: [", joints, "]");
  for (const double angle : c.RunUntil(1).All("joint_position"))
    c.ExpectBelow("turn, rad", std::abs(angle), 1e-6);
  c.ExpectClose("force at the shoulder", run.Row("joint_force").z, run.Count("mass") * kG, 1e-5);
}

ORRERY_FAMILY(
    JointFamily, ASlowMotorDoesNotSag,
    "A motor with a low cap on its speed lifts its load at that speed, and holds it at its target.") {
  const double length = c.LogUniform("length", 0.01, 10), speed = c.LogUniform("speed", 1e-4, 0.1),
               load = c.LogUniform("load", 1, 1e4);
  const std::string motor =
      Yaml("motor: {speed: ", speed, ", max_torque: ", 3 * (load + 1) * kG * length, ", target_degrees: ");
  Simulation& run =
      c.Start(FrameTime(c), "bodies: [{", BoxShape(length * Vec3{0.5, 0.1, 0.1}), ", mass: 1, position: [",
              length / 4, ", 0, 0]}, {", SphereShape(length / 10), ", mass: ", load, ", position: [", length,
              ", 0, 0]}], joints: [{a: body0, anchor: [0, 0, 0], hinge: {axis: [0, -1, 0], ", motor,
              2 * speed / kDegree, "}}}, {a: body1, b: body0, anchor: [", length / 2,
              ", 0, 0], hinge: {axis: [0, -1, 0], ", motor, "0}}}]");
  c.RunUntil(1);
  c.ExpectClose("speed on the way", run["joint_speed"], speed, 1e-3);
  c.ExpectClose("angle at the end", c.RunUntil(3)["joint_position"], 2 * speed, 1e-3);
  c.ExpectBelow("sag of the elbow, rad", std::abs(run.All("joint_position")[1]), 1e-6);
}

ORRERY_FAMILY(
    JointFamily, AnActuatorIsASpringAndADamper,
    "A load on an actuator with a rotor sinks as a damped oscillator does, however stiff that is.") {
  const double mass = c.LogUniform("mass", 0.001, 1000), armature = mass * c.Uniform("armature / mass", 0, 3),
               inertia = mass + armature;
  const double rate = c.LogUniform("rate", 2, 5000), ratio = c.LogUniform("damping ratio", 1.1, 30),
               friction = c.OneOf("friction / weight", {0.0, 0.25});
  Simulation& run =
      c.Start(FrameTime(c), "bodies: [{", SphereShape(0.1), ", mass: ", mass,
              "}], joints: [{a: body0, slider: {axis: [0, 0, -1], armature: ", armature,
              ", friction: ", friction * mass * kG, ", actuator: {stiffness: ", inertia * rate * rate,
              ", damping: ", 2 * ratio * inertia * rate, "}}}]");
  const double sag = (1 - friction) * mass * kG / (inertia * rate * rate),
               root = std::sqrt(ratio * ratio - 1);
  const double slow = rate * (ratio - root), fast = rate * (ratio + root);
  for (c.RunUntil(0.05); c.StepBefore(1);) {
    const double t = run.time();
    c.ExpectNear("sag / the last", run["joint_position"] / sag,
                 1 - (fast * std::exp(-slow * t) - slow * std::exp(-fast * t)) / (fast - slow), 0.02);
  }
}

ORRERY_FAMILY(JointFamily, ABallJointsDamperActsOnItsSpin,
              "A sphere on a damped ball joint with a slight spring keeps its axis of spin, however far it "
              "is turned.") {
  const double radius = c.LogUniform("radius", 0.01, 10), decay = c.LogUniform("decay", 0.5, 20),
               inertia = 0.4 * radius * radius;
  const Vec3 spin = 2 * decay * c.Direction("spin");
  Simulation& run = c.Start(
      FrameTime(c), "bodies: [{", SphereShape(radius), ", mass: 1, angular_velocity: ", spin,
      "}], joints: [{a: body0, ball: {damping: ", decay * inertia, ", stiffness: ", 1e-6 * inertia, "}}]");
  c.RunUntil(1 / decay);
  c.ExpectBelow("error of the spin",
                Norm(run.Row("angular_velocity") - std::exp(-decay * run.time()) * spin) / Norm(spin), 0.003);
}

ORRERY_FAMILY(JointFamily, GearsShareTheirLoad,
              "A weight on a rack turns a wheel that mimics it, and falls at m g / (m + I r^2).") {
  const double radius = c.LogUniform("radius", 0.01, 10), mass = c.LogUniform("mass ratio", 0.001, 1000),
               ratio = c.Uniform("gearing", 0.2, 3) / radius;
  Simulation& run = c.Start(FrameTime(c), "bodies: [{", SphereShape(radius), ", mass: 1}, {",
                            SphereShape(radius), ", mass: ", mass, ", position: [", 5 * radius,
                            ", 0, 0]}], joints: [{a: body0, hinge: {axis: ", c.Direction("axis"),
                            ", mimic: {joint: rack, multiplier: ", -ratio,
                            "}}}, {name: rack, a: body1, slider: {axis: [0, 0, -1]}}]");
  const std::vector<double> places = c.RunUntil(0.1 + std::sqrt(radius)).All("joint_position");
  c.ExpectClose("fall", places[1],
                mass * kG / (mass + 0.4 * math::Squared(radius * ratio)) * math::Squared(run.time()) / 2,
                1e-4);
  c.ExpectClose("turn", places[0], -ratio * places[1], 1e-5);
}

ORRERY_FAMILY(JointFamily, AWeightWhirlsOnARod,
              "A weight that whirls on a rod or a taut rope keeps its energy and its radius.") {
  const double length = c.LogUniform("length", 0.001, 100), rate = c.LogUniform("rate", 1, 100);
  const Pose frame = {c.Point("place", 20), c.Rotation("turn")};
  Simulation& run = c.Start(FrameTime(c), kNoGravity, "bodies: [{", SphereShape(length / 10),
                            ", position: ", frame * Vec3{length, 0, 0},
                            ", velocity: ", frame.rotation * Vec3{0, rate * length, 0},
                            "}], joints: [{a: body0, anchor: ", frame.position, ", distance: {",
                            c.OneOf("kind", {Yaml(""), Yaml("max: ", length)}), "}}]");
  const double energy = run.Energy();
  c.ExpectClose("energy", c.RunUntil(200 / rate).Energy(), energy, 0.002);
  c.ExpectClose("radius", run["joint_position"], length, 2e-4);
  c.ExpectClose("tension", Norm(run.Row("joint_force")), 2 * energy / length, 0.01);
}

ORRERY_FAMILY(JointFamily, AParallelogramSwingsAsAPendulum,
              "Two cranks and a coupler of any mass close their loop, and swing as one pendulum.") {
  const double l = c.LogUniform("length", 0.01, 10), mass = c.LogUniform("mass ratio", 0.01, 1000),
               angle = c.Uniform("degrees", 10, 75) * kDegree;
  const Pose frame = {c.Point("place", 20), c.Heading("heading")};
  const Vec3 down = l * Vec3{std::sin(angle), 0, -std::cos(angle)}, span = {2 * l, 0, 0};
  const auto ball = [&](const Vec3& place, double own) {
    return Yaml("{", SphereShape(l / 10), ", mass: ", own, ", position: ", frame * place, "}, ");
  };
  const auto hinge = [&](const char* ends, const Vec3& place) {
    return Yaml("{", ends, ", anchor: ", frame * place, ", hinge: {axis: ", frame.rotation * Vec3{0, -1, 0},
                "}}, ");
  };
  Simulation& run =
      c.Start(std::sqrt(l) * FrameTime(c), "bodies: [", ball(down / 2, 1), ball(span + down / 2, 1),
              ball(span / 2 + down, mass), "], joints: [", hinge("a: body0", {}), hinge("a: body1", span),
              hinge("a: body2, b: body0", down), hinge("a: body2, b: body1", span + down), "]");
  const double period = 4 * std::comp_ellint_1(std::sin(angle / 2)) *
                        std::sqrt((0.508 + mass) * l / ((1 + mass) * kG)),
               energy = run.Energy();
  Swings swings;
  while (c.StepBefore(5 * period)) {
    swings.Add(run.time(), angle + run["joint_position"]);
    c.ExpectBelow("gap / length", run.Count("max_joint_error") / l, 2e-5);
  }
  c.ExpectClose("period", swings.Period(100), period, 0.002);
  c.ExpectNear("change of energy", (run.Energy() - energy) / ((1 + mass) * kG * l * (1 - std::cos(angle))), 0,
               0.005);
}

// Bennett 1903. Opposite links have the same length and twist, and lengths go as the sines of the twists.
ORRERY_FAMILY(JointFamily, ABennettLinkageKeepsItsEnergy,
              "Four skew hinges that only just can move keep their energy as they go round.") {
  const double size = c.LogUniform("size", 0.01, 10), spin = c.LogUniform("spin", 1, 10),
               first = c.Uniform("angle", 0.8, 2.2);
  const std::array<double, 2> twists = {c.Uniform("first twist", 0.4, 0.6),
                                        c.Uniform("second twist", 1.3, 1.6)};
  const double second = 2 * std::atan(std::sin((twists[1] + twists[0]) / 2) /
                                      std::sin((twists[1] - twists[0]) / 2) / std::tan(first / 2));
  Pose frame;
  std::string bodies, joints;
  for (int i = 0; i < 4; ++i) {
    const Vec3 anchor = frame.position, axis = frame.rotation * Vec3{0, 0, 1};
    const Quat turn = Quat::Turn({0, 0, (i < 2 ? 1 : -1) * (i % 2 == 0 ? first : second)});
    frame = frame *
            Pose{turn * Vec3{size * std::sin(twists[i % 2]), 0, 0}, turn * Quat::Turn({twists[i % 2], 0, 0})};
    bodies +=
        Yaml("\n  {", SphereShape(size / 10),
             ", collision_mask: 0, position: ", (anchor + frame.position) / 2, i == 3 ? ", fixed: true" : "",
             i == 0 ? Yaml(", angular_velocity: ", spin * axis,
                           ", velocity: ", Cross(spin * axis, frame.position / 2))
                    : "",
             "},");
    joints += Yaml("\n  {a: body", i, ", b: body", (i + 3) % 4, ", anchor: ", anchor,
                   ", hinge: {axis: ", axis, "}},");
  }
  Case::Require(Norm(frame.position) < 1e-9 * size, "the loop closes");
  c.Start(FrameTime(c), kNoGravity, "bodies: [", bodies, "], joints: [", joints, "]");
  const double energy = c.RunUntil(0.05).Energy();
  c.ExpectClose("energy", c.RunUntil(30 / spin).Energy(), energy, 0.01);
}

}  // namespace
}  // namespace orrery::test
