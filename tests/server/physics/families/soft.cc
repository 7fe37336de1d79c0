// Families of ropes, cloth and soft bodies. A drag near the lowest frequency brings a static case to rest.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(SoftFamily, ARopeHangsInACatenary, "A rope between two pins hangs as a cosh(x / a).") {
  const double span = c.LogUniform("span", 0.3, 10), a = span * c.LogUniform("a / span", 0.3, 2);
  const int points = c.Integer("points", 30, 80);
  const Vec3 start = c.Point("place", 10), way = c.Heading("heading") * Vec3{1, 0, 0};
  const double length = a * (math::Exp(span / 2 / a) - math::Exp(-span / 2 / a));
  Simulation& run = c.Start(FrameTime(c), "ropes: [{start: ", start, ", end: ", start + span * way,
                            ", length: ", length, ", points: ", points, ", radius: ", span / 200,
                            ", linear_density: ", c.LogUniform("linear density", 0.01, 2),
                            ", drag: ", 3 / std::sqrt(span), ", pins: [0, ", points - 1, "]}]");
  const double sag = a * (std::cosh(span / 2 / a) - 1);
  c.RunUntil(6 * std::sqrt(span));
  for (const Vec3& point : run.Rows("position")) {
    const double x = Dot(point - start, way) - span / 2;
    c.ExpectNear("height / sag", (point.z - start.z) / sag, a * (std::cosh(x / a) - 1) / sag - 1, 0.01);
  }
}

ORRERY_FAMILY(SoftFamily, ARopeSwingsAWeightWithoutStretching,
              "A rope that is released level with a weight at its end keeps its length and its energy.") {
  const double length = c.LogUniform("length", 0.3, 5),
               mass = 0.1 * length * c.LogUniform("mass ratio", 3, 300);
  const int points = c.Integer("points", 15, 60);
  const Vec3 hook = c.Point("place", 10);
  Simulation& run = c.Start(FrameTime(c), "ropes: [{start: ", hook,
                            ", end: ", hook + c.Heading("heading") * Vec3{length, 0, 0}, ", points: ", points,
                            ", pins: [0], masses: [{point: ", points - 1, ", mass: ", mass, "}]}]");
  const double energy = run.Energy();
  while (c.StepBefore(3 * std::sqrt(length))) {
    const std::vector<Vec3> at = run.Rows("position");
    double now = 0;
    for (size_t i = 1; i < at.size(); ++i) now += Norm(at[i] - at[i - 1]);
    c.ExpectBelow("stretch", now / length - 1, 0.01);
  }
  c.ExpectNear("change of energy / (m g l)", (run.Energy() - energy) / (mass * kG * length), 0, 0.05);
}

ORRERY_FAMILY(SoftFamily, AHangingBarLengthens,
              "A bar that hangs from its top lengthens by rho g L^2 / (2 E).") {
  const double length = c.LogUniform("length", 0.1, 3), density = c.LogUniform("density", 100, 3000);
  const double strain = c.LogUniform("mean strain", 0.002, 0.01),
               modulus = density * kG * length / (2 * strain);
  const double frequency = kPi / 2 * std::sqrt(modulus / density) / length, width = length / 10;
  const Vec3 top = c.Point("place", 10);
  Simulation& run =
      c.Start(FrameTime(c), "soft_bodies: [{spacing: ", width / c.Integer("cells across", 2, 4),
              ", density: ", density, ", youngs_modulus: ", modulus,
              ", poisson_ratio: ", c.Uniform("Poisson's ratio", 0, 0.4), ", drag: ", 1.2 * frequency,
              ", fill: [{box: ", Aabb{top - Vec3{0, 0, length}, top + Vec3{width, width, 0}}, "}], pinned: [",
              Aabb{top - Vec3{1, 1, length / 1000}, top + Vec3{1, 1, 1}}, "]}]");
  c.RunUntil(17 / frequency + 0.025);
  c.ExpectClose("mean strain", (top.z - BoundsOfPoints(run.Rows("position")).min.z) / length - 1, strain,
                0.05);
}

ORRERY_FAMILY(SoftFamily, AHangingClothLengthens,
              "A cloth that hangs from its edge lengthens by w L^2 / (2 k).") {
  const double length = c.LogUniform("length", 0.2, 3), density = c.LogUniform("area density", 0.05, 1);
  const double strain = c.LogUniform("mean strain", 0.001, 0.02),
               stiffness = density * kG * length / (2 * strain);
  const double frequency = kPi / 2 * std::sqrt(stiffness / density) / length;
  const int rows = c.Integer("points along", 12, 40), columns = rows / 3;
  const Vec3 top = c.Point("place", 10);
  std::string pins;
  for (int i = 0; i < columns; ++i) pins += Yaml(i, ", ");
  Simulation& run =
      c.Start(FrameTime(c), "cloths: [{rectangle: {origin: ", top,
              ", u: ", c.Heading("heading") * Vec3{0.3 * length, 0, 0}, ", v: [0, 0, ", -length,
              "], points: [", columns, ", ", rows, "]}, area_density: ", density,
              ", stretch_stiffness: ", stiffness, ", drag: ", frequency / 2, ", pins: [", pins, "]}]");
  // The default damping makes it creep to its length with a time constant of 0.1 s.
  c.RunUntil(1 + 20 / frequency);
  c.ExpectClose("mean strain", (top.z - BoundsOfPoints(run.Rows("position")).min.z) / length - 1, strain,
                0.05);
}

ORRERY_FAMILY(
    SoftFamily, ThingsSlideAsCoulombSays,
    "A rope, a cloth or a soft slab holds below atan(mu), and slides at g (sin a - mu cos a) above it.") {
  const double size = c.LogUniform("size", 0.1, 2), friction = c.Uniform("friction", 0.2, 0.8);
  const double angle =
      math::Atan2(friction, 1) + c.OneOf("side", {-1, 1}) * c.Uniform("degrees off", 2, 10) * kDegree;
  const int points = c.Integer("points", 6, 12);
  const Vec3 place = GroundPlace(c, 10), down = c.Heading("heading") * Vec3{1, 0, 0};
  const std::string thing = c.OneOf(
      "kind",
      {Yaml("ropes: [{start: ", place, ", end: ", place + Vec3{size, 0, 0}, ", points: ", points),
       Yaml("cloths: [{rectangle: {origin: ", place, ", u: [", size, ", 0, 0], v: [0, ", size,
            ", 0], points: [", points, ", ", points, "]}"),
       Yaml("soft_bodies: [{spacing: ", size / points, ", youngs_modulus: ", 1e5 * size / 0.3,
            ", damping: 0.01, fill: [{box: ", Aabb{place, place + Vec3{size, size, size / points}}, "}]")});
  Simulation& run =
      c.Start(FrameTime(c), "gravity: ", kG * (math::Sin(angle) * down - Vec3{0, 0, math::Cos(angle)}),
              ", ground: {friction: ", friction, "}, ", thing, ", friction: ", friction, "}]");
  c.RunUntil(1);
  c.ExpectNear("speed after 1 s", Dot(Total(run, "momentum"), down) / run.Count("mass"),
               kG * std::max(std::sin(angle) - friction * std::cos(angle), 0.0) * run.time(), 0.02);
}

}  // namespace
}  // namespace orrery::test
