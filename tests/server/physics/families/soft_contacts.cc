// Families for the friction of ropes and cloth, and for soft bodies that bend and touch.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

std::string Sheet(const Vec3& origin, const Vec3& u, const Vec3& v, int along_u, int along_v) {
  return Yaml("rectangle: {origin: ", origin, ", u: ", u, ", v: ", v, ", points: [", along_u, ", ", along_v,
              "]}");
}

ORRERY_FAMILY(SoftFamily, ClothHoldsOnClothUpToItsFrictionAngle,
              "Cloth rests on cloth 1.5 degrees under its friction angle, and 3 degrees above it slides as "
              "Coulomb says.") {
  const double friction = c.Uniform("friction", 0.2, 0.8), side = c.LogUniform("side", 0.1, 0.5),
               dt = FrameTime(c);
  const int points = c.Integer("points", 5, 10);
  const Quat heading = c.Heading("heading");
  const Vec3 corner = {side * c.Uniform("x", 0, 0.2), side * c.Uniform("y", 0, 0.2), 0.003};
  for (const double beyond : {-1.5, 3.0}) {
    const double angle = std::atan(friction) + beyond * kDegree;
    Simulation& run =
        c.Start(dt, "gravity: ", kG * (heading * Vec3{std::sin(angle), 0, -std::cos(angle)}),
                ", ground: {friction: 4}, cloths: [{",
                Sheet(corner, {side, 0, 0}, {0, side, 0}, points, points), ", friction: ", friction, "}, {",
                Sheet({-side, -side, 0.001}, {3.2 * side, 0, 0}, {0, 3.2 * side, 0}, 19, 19),
                ", friction: ", friction, "}]");
    const double duration = beyond < 0 ? 1.5 : std::sqrt(side);
    const Vec3 start = MeanOf(c.RunUntil(0.3 * duration).Rows("position")),
               speed = MeanOf(run.Rows("velocity"));
    const double then = run.time();
    c.RunUntil(duration);
    if (beyond < 0) {
      c.ExpectBelow("creep, m", Norm(MeanOf(run.Rows("position")) - start), 2e-4);
    } else {
      c.ExpectClose("friction",
                    std::tan(angle) - Norm(MeanOf(run.Rows("velocity")) - speed) /
                                          ((run.time() - then) * kG * std::cos(angle)),
                    friction, 0.05);
    }
  }
}

// Once the two weights hang straight down, a field slowly makes one of them heavier.
ORRERY_FAMILY(SoftFamily, ACapstanHoldsWhatEytelweinSays,
              "A rope over a drum holds 95% of exp(mu pi) with no creep, and slips at 115%.") {
  const double radius = c.LogUniform("radius", 0.05, 0.3), friction = c.Uniform("friction", 0.2, 0.6),
               mass = c.LogUniform("mass", 0.3, 10);
  const double half = 7 * radius, dt = FrameTime(c), scale = std::sqrt(radius / 0.1);
  const int points = c.Integer("points", 60, 90);
  for (const double share : {0.95, 1.15}) {
    const double ratio = share * std::exp(friction * kPi);
    Simulation& run = c.Start(
        dt, "bodies: [{shape: {cylinder: {radius: ", radius,
        ", length: 1}}, rotation: {axis: [1, 0, 0], degrees: 90}, fixed: true, friction: ", friction,
        "}], ropes: [{start: ", Vec3{-half, 0, 1.05 * radius}, ", end: ", Vec3{half, 0, 1.05 * radius},
        ", radius: ", 0.05 * radius, ", points: ", points, ", friction: ", friction,
        ", linear_density: ", mass / half / 100, ", drag: ", 8 / scale, ", masses: [{point: 0, mass: ", mass,
        "}, {point: ", points - 1, ", mass: ", mass, "}]}], ", "force_fields: [{acceleration: [0, 0, '",
        kG * (1 - ratio), " * max(0, sign(x)) * max(0, min(1, t / ", scale, " - 2.2))']}]");
    c.RunUntil(3.5 * scale);
    const double height = run.Group(1).Row("position", points - 1).z;
    const double drop = height - c.RunUntil((share < 1 ? 5 : 4) * scale).Row("position", points - 1).z;
    share < 1 ? c.ExpectBelow("creep / radius", std::abs(drop) / radius, 0.005)
              : Case::Require(drop > 0.2 * radius, "the rope slips");
  }
}

ORRERY_FAMILY(SoftFamily, APinchedClothHoldsWhatFrictionAllows,
              "A cloth between two jaws hangs while its weight is under twice their friction, and slips when "
              "it is above.") {
  const double side = c.LogUniform("side", 0.1, 0.5), friction = c.Uniform("friction", 0.3, 0.9),
               dt = FrameTime(c);
  const double weight = 0.15 * side * side * kG, mass = c.LogUniform("jaw / cloth", 1, 30) * weight / kG;
  const int points = c.Integer("points", 9, 14);
  const Vec3 jaw = {0.1 * side, 1.2 * side, 0.3 * side};
  for (const double share : {0.85, 1.3}) {
    const double press = weight / (share * 2 * friction);
    const auto block = [&](double way) {
      return Yaml(BoxShape(jaw), ", position: ", Vec3{way * (jaw.x / 2 + 0.001), 0, 0},
                  ", friction: ", friction);
    };
    Simulation& run = c.Start(
        dt, kNoGravity, "bodies: [{name: jaw, ", block(-1), ", mass: ", mass, "}, {", block(1),
        ", fixed: true}], ", "joints: [{slider: {axis: [1, 0, 0]}, a: jaw}], cloths: [{name: c, ",
        Sheet({0, -side / 2, -0.86 * side}, {0, side, 0}, {0, 0, side}, points, points),
        ", friction: ", friction, "}], force_fields: [{groups: [bodies], acceleration: ['", press / mass,
        " * min(1, 4 * t)', 0, 0]}, {groups: [c], acceleration: [0, 0, '-9.81 * max(0, min(1, 2 * t - "
        "0.5))']}]");
    c.RunUntil(share < 1 ? 0.9 : 0.3);
    const double height = MeanOf(run.Group(1).Rows("position")).z,
                 drop = height - MeanOf(c.RunUntil(1.9).Rows("position")).z;
    share < 1 ? c.ExpectBelow("creep / side", std::abs(drop) / side, 1e-3)
              : Case::Require(drop > 0.05 * side, "the cloth slips");
  }
}

ORRERY_FAMILY(SoftFamily, ARubberBeamDroopsAsTimoshenkoSays,
              "A nearly incompressible cantilever droops by bending and shear.") {
  const double height = c.LogUniform("height", 0.01, 0.2), length = height * c.Integer("slenderness", 5, 7),
               poisson = c.Uniform("poisson", 0.4, 0.495);
  const double droop = 0.03 * length, ratio = height / length;
  const double modulus =
      1.5 * 1000 * kG * length * length / (ratio * ratio * droop) * (1 + 0.8 * (1 + poisson) * ratio * ratio);
  const double rate = 1.25 * std::sqrt(kG / droop);
  const GridFrame frame(c, 2, 1);
  Simulation& run = c.Start(1 / rate, "soft_bodies: [{spacing: ", height / 4, ", youngs_modulus: ", modulus,
                            ", poisson_ratio: ", poisson, ", drag: ", 2 * rate,
                            ", fill: [{box: ", frame.Box({}, {length, height, height}), "}], pinned: [",
                            frame.Box({-1, -1, -1}, {1e-3 * height, 1, 1}), "]}]");
  const std::vector<Vec3> before = run.Rows("position"), after = c.RunUntil(10 / rate).Rows("position");
  std::vector<Vec3> moves;
  for (size_t i = 0; i < before.size(); ++i) {
    if (frame.Own(before[i]).x > 0.999 * length) moves.push_back(after[i] - before[i]);
  }
  // A clamp that holds the whole section stiffens the beam by a few percent.
  c.ExpectNear("droop / theory", -MeanOf(moves).z / droop, 0.95, 0.06);
}

ORRERY_FAMILY(SoftFamily, ASoftBodyTouchesItself,
              "The upper arm of a soft clip comes to rest on its lower arm.") {
  const double cell = c.LogUniform("cell", 0.01, 0.04);
  const Vec3 at = GroundPlace(c, 1);
  const auto part = [&](const Vec3& min, const Vec3& max) {
    return Yaml("{box: ", Aabb{at + cell * min, at + cell * max}, "}");
  };
  Simulation& run = c.Start(FrameTime(c), "ground: {}, soft_bodies: [{spacing: ", cell,
                            ", youngs_modulus: ", cell * c.LogUniform("stiffness", 2e6, 8e6),
                            ", drag: 10, fill: [", part({}, {16, 4, 2}), ", ", part({0, 0, 2}, {2, 4, 4}),
                            ", ", part({0, 0, 4}, {16, 4, 6}), "]}]");
  const std::vector<Vec3> before = run.Rows("position"),
                          after = c.RunUntil(8 * std::sqrt(cell)).Rows("position");
  double lowest = HUGE_VAL;
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i].z > 3.5 * cell && after[i].x < at.x + 15.5 * cell) lowest = std::min(lowest, after[i].z);
  }
  c.ExpectNear("the upper arm's underside, in cells", lowest / cell, 2.05, 0.3);
}

ORRERY_FAMILY(SoftFamily, ACornerDoesNotPokeThroughCloth,
              "A coarse cloth that falls on a cube's corner stays outside it.") {
  const double side = c.LogUniform("side", 0.3, 2), edge = 0.25 * side;
  const int points = c.Integer("points", 8, 16);
  const Quat turn = c.Heading("heading") * Quat::Turn(std::acos(1 / std::sqrt(3)) * Unit({1, -1, 0}));
  const Vec3 tip = {0, 0, std::sqrt(3) / 2 * edge}, shift = c.Point("shift", 0.04 * side);
  Simulation& run =
      c.Start(FrameTime(c), "bodies: [{", BoxShape({edge, edge, edge}),
              ", fixed: true, friction: 1, rotation: ", turn, "}], cloths: [{",
              Sheet(tip + shift + side * Vec3{-0.5, -0.5, 0.1}, {side, 0, 0}, {0, side, 0}, points, points),
              ", friction: 1, drag: 1}]");
  const auto& triangles = run.layout().groups(1).mesh().triangles();
  while (c.StepBefore(1.2 * std::sqrt(side))) {
    const std::vector<Vec3> at = run.Group(1).Rows("position");
    double depth = 0;
    for (int first = 0; first < triangles.size(); first += 3) {
      for (int i = 0; i <= 24; ++i) {
        for (int j = 0; i + j <= 24; ++j) {
          const Vec3 own = Abs(turn.Inverse() *
                               (i * at[triangles[first]] + j * at[triangles[first + 1]] +
                                (24 - i - j) * at[triangles[first + 2]]) /
                               24);
          depth = std::max(depth, edge / 2 - std::max({own.x, own.y, own.z}));
        }
      }
    }
    c.ExpectBelow("depth / spacing", depth * (points - 1) / side, 0.03);
  }
}

}  // namespace
}  // namespace orrery::test
