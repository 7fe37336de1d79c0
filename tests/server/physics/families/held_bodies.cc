// Families in which matter meets light bodies that joints or contacts hold.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

// The scene's field for a cube of matter, which has the mass of that cube in water.
std::string Cube(const std::string& kind, const Vec3& center, double side, const Vec3& velocity = {}) {
  const std::string fill =
      Yaml("fill: [{box: ", Aabb{center, center}.Grown(side / 2), ", velocity: ", velocity, "}]");
  if (kind == "flip" || kind == "position_based")
    return Yaml("liquids: [{method: ", kind, ", spacing: ", side / 8, ", ", fill, "}]");
  if (kind == "soft") return Yaml("soft_bodies: [{spacing: ", side / 4, ", density: 1000, ", fill, "}]");
  if (kind == "point") {
    return Yaml("point_masses: [{points: [{position: ", center, ", velocity: ", velocity,
                ", mass: ", 1000 * side * side * side, "}]}]");
  }
  return Yaml("mpm: {cell_size: ", side / 4, ", materials: [{", kind, ": {}, density: 1000, ", fill, "}]}");
}

// These pick one of the scene's two groups.
Simulation& Bodies(Simulation& run) { return run.Group(run.layout().groups(0).name() == "bodies" ? 0 : 1); }
Simulation& TheCube(Simulation& run) { return run.Group(run.layout().groups(0).name() == "bodies" ? 1 : 0); }

// An open box that is `side` wide inside and half as high again. Its origin is in the middle of its floor.
std::string TrayShape(double side) {
  const double wall = side / 4, width = side + 2 * wall, out = (side + wall) / 2, height = 1.5 * side;
  std::string parts = Yaml("{", BoxShape({width, width, wall}), ", position: ", Vec3{0, 0, -wall / 2}, "}");
  for (const double to : {-out, out}) {
    parts += Yaml(", {", BoxShape({wall, width, height}), ", position: ", Vec3{to, 0, height / 2}, "}, {",
                  BoxShape({width, wall, height}), ", position: ", Vec3{0, to, height / 2}, "}");
  }
  return Yaml("shape: {compound: {parts: [", parts, "]}}");
}

// A tray with a cube of matter in it, which is from 2 to 100 times as heavy.
struct Loaded {
  Loaded(Case& c, const std::string& kind)
      : side(c.LogUniform("side", 0.05, 0.2)),
        load(1000 * side * side * side),
        mass(load / c.LogUniform("mass ratio", 2, 100)),
        floor(GroundPlace(c, 1) + Vec3{0, 0, side / 4}),
        matter(Cube(kind, floor + Vec3{0, 0, kind == "point" ? side / 70 : 0.52 * side}, side)),
        tray(Yaml("name: tray, ", TrayShape(1.05 * side), ", mass: ", mass,
                  ", position: ", floor + Vec3{0, 0, side / 80})) {}

  // The particles' lattice starts at the domain's corner, so the cube is a whole number of sides from there.
  Aabb Domain(int sides) const {
    const Vec3 center = floor + Vec3{0, 0, 0.52 * side};
    return Aabb{center, center}.Grown((sides + 0.5) * side);
  }

  // How many of its points have gone through the tray's floor or sides.
  double Lost(Simulation& run) const {
    const Vec3 middle = Bodies(run).Row("position");
    const std::vector<Vec3> points = TheCube(run).Rows("position");
    return static_cast<double>(std::ranges::count_if(points, [&](const Vec3& point) {
      const Vec3 own = point - middle;
      return own.z < -side / 8 || (own.z < side && std::max(std::abs(own.x), std::abs(own.y)) > 0.65 * side);
    }));
  }

  double side, load, mass;
  Vec3 floor;
  std::string matter, tray;
};

void ExpectPaddleToTurn(Case& c, const std::string& kind) {
  const double side = c.LogUniform("side", 0.05, 0.3), speed = c.LogUniform("speed", 0.5, 2),
               duration = 2 * side / speed;
  const Vec3 hinge = c.Point("place", 1), arm = {0, 3 * side, 0};
  Simulation& run = c.Start(
      duration / c.Integer("steps", 3, 30), kNoGravity, "domain: ", Aabb{hinge, hinge}.Grown(20 * side), ", ",
      Cube(kind, hinge + arm - Vec3{0.9 * side, 0, 0}, side, {speed, 0, 0}), ", bodies: [{name: paddle, ",
      BoxShape(side * Vec3{0.4, 4, 2}), ", density: ", c.LogUniform("density", 10, 2000),
      ", position: ", hinge + 0.8 * arm, "}], joints: [{a: paddle, anchor: ", hinge,
      ", hinge: {axis: [0, 0, 1]}}]");
  const Totals before(run, hinge), after(c.RunUntil(duration), hinge);
  Case::Require(Bodies(run).Row("velocity").x > 0.02 * speed, "the matter pushes the paddle");
  c.ExpectClose("angular momentum about the hinge", after.angular_momentum.z, before.angular_momentum.z,
                0.01);
  c.ExpectBelow("gain of energy", after.energy / before.energy - 1, 1e-3);
}

void ExpectSledToObeyCoulomb(Case& c, const std::string& kind) {
  const Loaded sled(c, kind);
  const double friction = c.Uniform("friction", 0.1, 0.25), duration = 2 * std::sqrt(sled.side);
  const double slope = friction * c.OneOf("slope / friction", {0.3, 1.8}), angle = math::Atan2(slope, 1);
  const Vec3 down = c.Heading("heading") * Vec3{1, 0, 0};
  Simulation& run =
      c.Start(FrameTime(c), "gravity: ", kG * (math::Sin(angle) * down - Vec3{0, 0, math::Cos(angle)}),
              ", ground: {friction: ", friction * friction / 0.5, "}, domain: ", sled.Domain(10), ", ",
              sled.matter, ", bodies: [{", sled.tray, ", friction: 0.5}]");
  const double speed = Dot(Totals(c.RunUntil(duration), {}).momentum, down) / (sled.load + sled.mass);
  const double gain = kG * math::Cos(angle) * run.time();
  c.ExpectNear("speed / that of friction alone", speed / (friction * gain),
               std::max(slope / friction - 1, 0.0), 0.1);
  c.ExpectBelow("points lost", sled.Lost(run), 0.5);
}

void ExpectScaleToSink(Case& c, const std::string& kind) {
  const Loaded scale(c, kind);
  const double mass = scale.load + scale.mass, drop = scale.side * c.LogUniform("drop / side", 0.2, 1),
               rate = std::sqrt(kG / drop);
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", scale.Domain(4), ", ", scale.matter, ", bodies: [{", scale.tray,
              "}], joints: [{a: tray, slider: {axis: [0, 0, 1], stiffness: ", mass * rate * rate,
              ", damping: ", 2 * mass * rate, "}}]");
  const double start = Bodies(run).Row("position").z;
  // It is critically damped.
  for (const double phase : {2.0, 7.0}) {
    const double t = c.RunUntil(phase / rate).time() * rate;
    c.ExpectNear(phase < 3 ? "early share of the drop" : "late share of the drop",
                 (start - Bodies(run).Row("position").z) / drop, 1 - (1 + t) * std::exp(-t),
                 phase < 3 ? 0.1 : 0.03);
  }
  c.ExpectBelow("points lost", scale.Lost(run), 0.5);
}

// It is Atwood's machine, with a tendon for the rope.
void ExpectPulleyToLift(Case& c, const std::string& kind) {
  const Loaded lift(c, kind);
  const double mass = lift.load + lift.mass, ratio = c.Uniform("counterweight / load", 0.6, 1.6);
  Simulation& run = c.Start(FrameTime(c), "domain: ", lift.Domain(6), ", ", lift.matter, ", bodies: [{",
                            lift.tray, "}, {name: weight, ", SphereShape(lift.side / 2),
                            ", mass: ", ratio * mass, ", position: ", lift.floor + Vec3{4 * lift.side, 0, 0},
                            "}], joints: [{name: up, a: tray, slider: {axis: [0, 0, 1]}}, {name: down, a: "
                            "weight, slider: {axis: [0, 0, "
                            "1]}}], tendons: [{name: rope, terms: [{joint: up}, {joint: down}], min: 0}]");
  const double speed = Total(TheCube(c.RunUntil(1.2 * std::sqrt(lift.side))), "momentum").z / lift.load;
  c.ExpectNear("acceleration / g", speed / (kG * run.time()), (ratio - 1) / (ratio + 1), 0.02);
  c.ExpectBelow("points lost", lift.Lost(run), 0.5);
}

// After an elastic impact, a light box has twice the speed of what hit it.
void ExpectBoxNotToBeFlung(Case& c, const std::string& kind) {
  const double side = c.LogUniform("side", 0.05, 0.2), speed = c.Uniform("speed", 6, 10) * std::sqrt(side);
  const Vec3 place = GroundPlace(c, 1);
  Simulation& run =
      c.Start(c.LogUniform("dt", 0.01, 0.05) * std::sqrt(side),
              "ground: {}, domain: ", Aabb{place, place}.Grown(12 * side), ", ",
              Cube(kind, place + side * Vec3{-1.7, 0, 0.9}, side, {speed, 0, 0}), ", bodies: [{",
              BoxShape(side * Vec3{2, 2, 1.5}), ", density: ", c.LogUniform("density", 3, 100),
              ", position: ", place + Vec3{0, 0, 0.75 * side}, "}]");
  const double start = Totals(run, {}).energy, kinetic = TheCube(run).Count("kinetic_energy");
  double fastest = 0, most = start;
  while (c.StepBefore(2 * side / speed)) {
    most = std::max(most, Totals(run, {}).energy);
    fastest = std::max(fastest, Bodies(run).Row("velocity").x);
  }
  Case::Require(fastest > 0.2 * speed, "the matter pushes the box");
  c.ExpectBelow("the box's speed / the matter's", fastest / speed, 2);
  c.ExpectBelow("gain of energy", (most - start) / kinetic, 0.01);
}

// A family for each law and each kind of matter.
const bool kHeldBodiesAreRegistered = [] {
  using Law = std::tuple<const char*, const char*, void (*)(Case&, const std::string&)>;
  for (const auto& [name, kind] : {std::pair("Flip", "flip"),
                                   {"PositionBased", "position_based"},
                                   {"Jelly", "elastic"},
                                   {"Sand", "sand"},
                                   {"Soft", "soft"},
                                   {"APoint", "point"}}) {
    for (const auto& [deed, law, expect] :
         {Law("TurnsAPaddle", "A hinge keeps the angular momentum about its axis, and adds no energy.",
              ExpectPaddleToTurn),
          Law("RidesASled",
              "A loaded sled holds below atan(mu), and slides at g (sin a - mu cos a) above it.",
              ExpectSledToObeyCoulomb),
          Law("SinksAScale", "A loaded tray on a spring sinks as one mass does.", ExpectScaleToSink),
          Law("RidesAPulley", "A loaded tray and its counterweight move as in Atwood's machine.",
              ExpectPulleyToLift),
          Law("FlingsNoBox", "A light box on the ground gets no more than an elastic impact gives.",
              ExpectBoxNotToBeFlung)}) {
      RegisterFamily({"HeldBodyFamily", Yaml(name, deed), law,
                      [expect = expect, kind = kind](Case& c) { expect(c, kind); }});
    }
  }
  return true;
}();

ORRERY_FAMILY(
    HeldBodyFamily, ARopeGainsNothingAtAJointsLimit,
    "A weight on a rope falls against a light slider's friction, and gains no energy at its limit.") {
  const double weight = c.LogUniform("weight", 0.2, 20), length = c.LogUniform("length", 0.2, 2),
               share = c.Uniform("friction / weight", 0.3, 0.8),
               drop = length * c.Uniform("drop / length", 0.2, 0.8);
  const double fall = std::sqrt(2 * drop / (kG * (1 - share)));
  Simulation& run = c.Start(
      FrameTime(c), "bodies: [{name: slider, ", SphereShape(length / 30),
      ", mass: ", weight / c.LogUniform("mass ratio", 10, 400),
      "}], joints: [{a: slider, slider: {axis: [0, 0, 1], min: ", -drop, ", friction: ", share * weight * kG,
      "}}], ropes: [{start: [0, 0, 0], end: ", Vec3{0, 0, -length},
      ", points: 20, linear_density: ", weight / (200 * length), ", masses: [{point: 19, mass: ", weight,
      "}], ties: [{body: slider, points: [0]}]}]");
  const double start = Totals(run, {}).energy;
  double most = start;
  while (c.StepBefore(2.5 * fall)) most = std::max(most, Totals(run, {}).energy);
  c.ExpectBelow("gain of energy / that of the fall", (most - start) / (weight * kG * drop), 0.01);
}

ORRERY_FAMILY(
    HeldBodyFamily, APointGainsNothingOnASlider,
    "A point that strikes a body on a slider adds no energy, whatever their friction and restitution.") {
  const Vec3 velocity = Unit({1, c.Uniform("y", -1, 1), c.Uniform("z", -1, 1)});
  c.Start(FrameTime(c), kNoGravity, "point_masses: [{points: [{position: ", Vec3{-0.5, 0, 0} - 0.1 * velocity,
          ", velocity: ", velocity, "}]}], bodies: [{name: pad, ", BoxShape({1, 1, 1}),
          ", mass: ", c.LogUniform("mass", 0.01, 10), ", friction: ", c.Uniform("friction", 0, 1.5),
          ", restitution: ", c.Uniform("restitution", 0, 1),
          "}], joints: [{a: pad, slider: {axis: ", Vec3{1, 0, 0} + c.Point("axis", 0.9), "}}]");
  c.ExpectBelow("gain of energy", Totals(c.RunUntil(0.3), {}).energy / 0.5 - 1, 1e-6);
}

}  // namespace
}  // namespace orrery::test
