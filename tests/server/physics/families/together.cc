// Families in which two kinds of matter meet, neither of them a rigid body.
#include <complex>
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

constexpr const char* kSlipWalls =
    "y_min: {free_slip: {}}, y_max: {free_slip: {}}, z_min: {free_slip: {}}, z_max: {free_slip: {}}";

std::string Water(const char* method, double spacing, const Aabb& box) {
  return Yaml("liquids: [{name: w, method: ", method, ", spacing: ", spacing, ", fill: [{box: ", box, "}]}]");
}

// A cloth that is tied all round to the body `frame`, which is far away. So that body reads what the cloth
// bears.
std::string TiedSheet(const Vec3& origin, const Vec3& u, const Vec3& v, int points, double stiffness) {
  std::string rim;
  for (int i = 0; i < points * points; ++i) {
    if (i < points || i >= points * (points - 1) || (i + 1) % points < 2)
      rim += Yaml(rim.empty() ? "" : ", ", i);
  }
  return Yaml("bodies: [{name: frame, ", SphereShape(0.01),
              ", fixed: true, position: [0, 0, 100]}], cloths: [{rectangle: {origin: ", origin, ", u: ", u,
              ", v: ", v, ", points: [", points, ", ", points, "]}, stretch_stiffness: ", stiffness,
              ", ties: [{body: frame, points: [", rim, "]}]}]");
}

Vec3 MeanForce(Case& c, Simulation& run, double until) {
  std::vector<Vec3> forces;
  while (c.StepBefore(until)) forces.push_back(run.Group(0).Row("coupling_force"));
  return MeanOf(forces);
}

// Half a ball with a neck of `collars` rings, which is open at the top, and is tied at its rim as that sheet
// is.
std::string Bag(const Vec3& center, double radius, int rings, int collars) {
  const int round = 4 * rings;
  std::string vertices = Yaml(center - Vec3{0, 0, radius}), triangles, rim;
  for (int ring = 1; ring <= rings + collars; ++ring) {
    for (int i = 0; i < round; ++i) {
      const double up = kPi / 2 * std::min(ring, rings) / rings, turn = 2 * kPi * i / round;
      vertices +=
          Yaml(", ", center + radius * Vec3{std::sin(up) * std::cos(turn), std::sin(up) * std::sin(turn),
                                            0.4 * std::max(ring - rings, 0) - std::cos(up)});
      const int own = 1 + (ring - 1) * round + i, next = own - i + (i + 1) % round;
      triangles += ring == 1 ? Yaml(i == 0 ? "" : ", ", "[0, ", next, ", ", own, "]")
                             : Yaml(", [", own - round, ", ", next, ", ", own, "], [", own - round, ", ",
                                    next - round, ", ", next, "]");
      if (ring == rings + collars) rim += Yaml(i == 0 ? "" : ", ", own);
    }
  }
  return Yaml("bodies: [{name: frame, ", SphereShape(0.01),
              ", fixed: true, position: [0, 0, 100]}], cloths: [{mesh: {vertices: [", vertices,
              "], triangles: [", triangles, "]}, ties: [{body: frame, points: [", rim, "]}]}]");
}

void ExpectBagToHold(Case& c, const char* method, double duration) {
  const double radius = c.LogUniform("radius", 0.05, 0.3),
               spacing = radius / c.Uniform("spacings in a radius", 6, 8);
  const Vec3 center = c.Point("place", 1), half = radius * Vec3{1.3, 1.3, 1.8};
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", Aabb{center - half, center + half}, ", ",
              Bag(center, radius, c.Integer("rings", 4, 6), 3), ", ",
              Water(method, spacing,
                    {center + radius * Vec3{-0.5, -0.5, -0.6}, center + radius * Vec3{0.5, 0.5, 0.9}}));
  const double weight = kG * (run.Group(1).Count("mass") + run.Group(2).Count("mass"));
  c.RunUntil(0.6 * duration);
  c.ExpectClose("force on the ties", -MeanForce(c, run, duration).z, weight, 0.02);
  const auto is_lost = [&](const Vec3& at) { return at.z < center.z - 1.5 * radius; };
  c.ExpectBelow("particles lost",
                static_cast<double>(std::ranges::count_if(run.Group(1).Rows("position"), is_lost)), 0.5);
}

ORRERY_FAMILY(TogetherFamily, ABagHoldsItsWater,
              "A cloth bag loses no water in 10 s, and its ties bear the weight.") {
  ExpectBagToHold(c, "flip", 10);
}

ORRERY_FAMILY(TogetherFamily, ABagHoldsAPositionBasedLiquid,
              "A cloth bag loses no water, and its ties bear the weight.") {
  ExpectBagToHold(c, "position_based", 4);
}

ORRERY_FAMILY(TogetherFamily, ASheetBearsTheSandOnIt,
              "Sand stays on a taut sheet, whose ties bear the weight.") {
  const double side = c.LogUniform("side", 0.15, 0.6), cell = side / c.Integer("cells", 14, 20);
  const Vec3 at = c.Point("place", 1);
  Simulation& run = c.Start(
      FrameTime(c), "domain: ", Aabb{at - side * Vec3{0.1, 0.1, 0.5}, at + side * Vec3{1.1, 1.1, 0.5}}, ", ",
      TiedSheet(at, {side, 0, 0}, {0, side, 0}, c.Integer("points", 9, 17), 5000),
      ", mpm: {cell_size: ", cell, ", materials: [{density: 1600, sand: {}, fill: [{box: ",
      Aabb{at + side * Vec3{0.35, 0.35, 0.03}, at + side * Vec3{0.65, 0.65, 0.2}}, "}]}]}");
  const double weight = kG * (run.Group(1).Count("mass") + run.Group(2).Count("mass"));
  c.RunUntil(1.5 * std::sqrt(side));
  c.ExpectClose("force on the ties", -MeanForce(c, run, 3 * std::sqrt(side)).z, weight, 0.03);
  const auto is_lost = [&](const Vec3& own) { return own.z < at.z - 0.3 * side; };
  c.ExpectBelow("particles lost",
                static_cast<double>(std::ranges::count_if(run.Group(1).Rows("position"), is_lost)), 0.5);
}

// The water's level follows from its volume, so the share under water follows from the slab's height alone.
void ExpectDraught(Case& c, const char* method, bool is_mpm) {
  const double thickness = c.LogUniform("thickness", 0.04, 0.5), density = c.Uniform("density", 200, 850);
  const double spacing = thickness / (2 * c.Integer("cells thick", 3, 4)), side = 3 * thickness,
               tank = side + 8 * spacing, depth = thickness + 4 * spacing;
  const GridFrame frame(c, 2, 2);
  const Vec3 low = {4 * spacing, 4 * spacing, depth};
  const std::string slab = Yaml("density: ", density,
                                ", fill: [{box: ", frame.Box(low, low + Vec3{side, side, thickness}), "}]"),
                    stiffness = Yaml("youngs_modulus: ", 100 * 1000 * kG * thickness);
  Simulation& run =
      c.Start(FrameTime(c), "domain: ", frame.Box({}, {tank, tank, 4 * thickness}), ", ",
              Water(method, spacing, frame.Box({}, {tank, tank, depth})),
              is_mpm ? Yaml(", mpm: {cell_size: ", 2 * spacing, ", materials: [{elastic: {", stiffness, "}, ",
                            slab, "}]}")
                     : Yaml(", soft_bodies: [{spacing: ", thickness / 3, ", ", stiffness, ", ", slab, "}]"));
  const double settled = 6 * std::sqrt(thickness);
  c.RunUntil(settled);
  std::vector<Vec3> places;
  while (c.StepBefore(1.5 * settled)) places.push_back(frame.Own(MeanOf(run.Group(1).Rows("position"))));
  c.ExpectNear("share under water",
               (depth - MeanOf(places).z + thickness / 2) / (1 - math::Squared(side / tank)) / thickness,
               density / 1000, 0.05);
}

ORRERY_FAMILY(TogetherFamily, ASoftBodyFloatsAtArchimedesDraught,
              "A floating slab displaces its own weight.") {
  ExpectDraught(c, "flip", false);
}

ORRERY_FAMILY(TogetherFamily, ASoftBodyFloatsInAPositionBasedLiquid,
              "A floating slab displaces its own weight.") {
  ExpectDraught(c, "position_based", false);
}

ORRERY_FAMILY(TogetherFamily, AnMpmSolidFloatsAtArchimedesDraught,
              "A floating slab displaces its own weight.") {
  ExpectDraught(c, "flip", true);
}

ORRERY_FAMILY(TogetherFamily, AJetPushesASheetWithItsMomentum,
              "A jet that a taut sheet turns aside pushes it with rho A v^2.") {
  const double radius = c.LogUniform("radius", 0.01, 0.03), speed = c.Uniform("speed", 0.7, 2),
               side = 12 * radius;
  const double spacing = radius / c.Uniform("spacings in a radius", 3, 4), passage = side / speed;
  const Vec3 at = c.Point("place", 1);
  Simulation& run =
      c.Start(passage / c.Integer("steps in a passage", 3, 20), kNoGravity,
              "domain: ", Aabb{at - side * Vec3{0.6, 0.8, 0.8}, at + side * Vec3{0.4, 0.8, 0.8}}, ", ",
              TiedSheet(at - side * Vec3{0, 0.5, 0.5}, {0, side, 0}, {0, 0, side},
                        c.Integer("points", 11, 21), 1e6 * radius * speed * speed),
              ", liquids: [{spacing: ", spacing, ", emitters: [{position: ", at - Vec3{0.5 * side, 0, 0},
              ", direction: [1, 0, 0], disc: {radius: ", radius, "}, speed: ", speed,
              "}], sinks: [{box: ", Aabb{at - side * Vec3{1, 1, 1}, at + side * Vec3{1, -0.65, 1}},
              "}, {box: ", Aabb{at - side * Vec3{1, -0.65, 1}, at + side * Vec3{1, 1, 1}},
              "}, {box: ", Aabb{at - side * Vec3{1, 1, 1}, at + side * Vec3{1, 1, -0.65}},
              "}, {box: ", Aabb{at - side * Vec3{1, 1, -0.65}, at + side * Vec3{1, 1, 1}}, "}]}]");
  c.RunUntil(2 * passage);
  c.ExpectClose("force", MeanForce(c, run, 4 * passage).x, 1000 * kPi * radius * radius * speed * speed,
                0.15);
}

// Two shafts of water are joined by a tunnel, in which friction holds a plug of sand.
void ExpectSeepage(Case& c, bool is_of_mpm) {
  const double cell = c.LogUniform("cell", 0.005, 0.012), grain = c.LogUniform("grain", 6e-4, 1e-3);
  const double length = c.Integer("cells long", 12, 16), high = 14, low = 8;
  const GridFrame frame(c, 2, 1);
  const auto box = [&](double from, double to, double top) {
    return frame.Box(cell * Vec3{from, 0, 0}, cell * Vec3{to, 2, top});
  };
  const std::string sand = Yaml("{name: s, density: 1600, sand: {cohesion: 1e4, grain_size: ", grain,
                                "}, fill: [{box: ", box(4, 4 + length, 4), "}]}"),
                    water = Yaml("name: w, fill: [{box: ", box(0, 4, high),
                                 "}, {box: ", box(4, 8 + length, low), "}]");
  const Aabb domain = box(0, 8 + length, 16);
  Simulation& run = c.Start(FrameTime(c), "domain: {min: ", domain.min, ", max: ", domain.max,
                            ", friction: 3}, bodies: [{", BoxShape(cell * frame.Swap({length, 9, 20})),
                            ", fixed: true, position: ", frame.World(cell * Vec3{4 + length / 2, 1.5, 14}),
                            "}], mpm: {cell_size: ", cell, ", materials: [",
                            is_of_mpm ? Yaml("{water: {}, ", water, "}, ", sand, "]}")
                                      : Yaml(sand, "]}, liquids: [{spacing: ", cell / 2, ", ", water, "}]"));
  // A shaft's mean height is half of its level.
  const auto head = [&] {
    std::array<std::vector<Vec3>, 2> shafts;
    for (const Vec3& position : run.Group(1).Rows("position")) {
      const Vec3 at = frame.Own(position) / cell;
      if (at.x < 4 || at.x > 4 + length) shafts[at.x < 4 ? 0 : 1].push_back(at);
    }
    return 2 * (MeanOf(shafts[0]).z - MeanOf(shafts[1]).z);
  };
  // Kozeny and Carman's permeability, with pores of 40%, as a speed.
  const double conductivity = kG / 1e-6 * grain * grain * 0.064 / (180 * 0.36),
               decay = length * cell / (2 * conductivity);
  c.RunUntil(0.05 * decay);
  const double start = run.time(), first = head();
  c.RunUntil(0.4 * decay);
  c.ExpectClose("conductivity", length * cell / 2 * std::log(first / head()) / (run.time() - start),
                conductivity, 0.2);
}

ORRERY_FAMILY(TogetherFamily, WaterSeepsThroughSandAsKozenyAndCarmanSay,
              "Two levels that a bed of sand joins even out by Darcy's law.") {
  ExpectSeepage(c, false);
}

ORRERY_FAMILY(TogetherFamily, MpmWaterSeepsThroughSand,
              "Two levels that a bed of sand joins even out by Darcy's law.") {
  ExpectSeepage(c, true);
}

// The canopy hangs in a wind tunnel from its rim. Hoerner 1965 gives 1.42 for half a ball that is open to the
// wind.
ORRERY_FAMILY(TogetherFamily, AParachuteHasItsTerminalSpeed,
              "A canopy has the drag of half a ball, as a terminal speed within 20%.") {
  const double radius = c.LogUniform("radius", 0.2, 2), speed = c.Uniform("speed", 3, 8),
               passage = radius / speed;
  const int cells = c.Integer("cells", 28, 36);
  Simulation& run =
      c.Start(passage / c.Uniform("steps in a passage", 1, 4), kNoGravity,
              "domain: ", Aabb{radius * Vec3{-4, -4, -8}, radius * Vec3{4, 4, 4}}, ", ",
              Bag({}, radius, 6, 0), ", grid_fluid: {cells: [", cells, ", ", cells, ", ", cells * 3 / 2,
              "], initial_velocity: [0, 0, ", -speed,
              "], walls: {x_min: {free_slip: {}}, x_max: {free_slip: {}}, y_min: {free_slip: {}}, y_max: "
              "{free_slip: {}}, z_min: {outflow: {}}, z_max: {inflow: {velocity: [0, 0, ",
              -speed, "]}}}}");
  c.RunUntil(15 * passage);
  const double drag = -MeanForce(c, run, 30 * passage).z;
  c.ExpectClose("terminal speed", speed, std::sqrt(2 * drag / (1.42 * 1.2 * kPi * radius * radius)), 0.2);
}

ORRERY_FAMILY(TogetherFamily, APointMassSinksAtItsTerminalSpeed,
              "A small ball in a fluid has Schiller and Naumann's drag, and its buoyancy.") {
  const double radius = c.LogUniform("radius", 3e-4, 1.5e-3), density = c.Uniform("density", 1300, 3000),
               cell = 0.02;
  const bool is_liquid = c.Integer("is in a liquid", 0, 1) == 1;
  double speed = 0.1;
  for (int i = 0; i < 50; ++i) {
    const double reynolds = 2 * radius * speed / 1e-6;
    speed = std::sqrt(8 * radius * kG * (density / 1000 - 1) /
                      (3 * 24 / reynolds * (1 + 0.15 * std::pow(reynolds, 0.687))));
  }
  const Aabb box = {{}, cell * Vec3{6, 6, 16}};
  c.Start(FrameTime(c), "domain: ", Aabb{{}, cell * Vec3{6, 6, 20}},
          ", point_masses: [{points: [{position: ", cell * (Vec3{3, 3, 14} + c.Point("place", 0.5)),
          ", radius: ", radius, ", mass: ", density * 4 * kPi / 3 * radius * radius * radius, "}]}], ",
          is_liquid ? Water("flip", cell / 2, box)
                    : "grid_fluid: {cells: [6, 6, 20], density: 1000, viscosity: 1e-6}");
  c.ExpectClose("speed", -c.RunUntil(std::min(8 * cell / speed, 0.8)).Row("velocity").z, speed, 0.1);
}

// Hoerner 1965 gives about 1.1 for a cylinder across the flow, at Reynolds numbers from 300 to 10,000.
ORRERY_FAMILY(TogetherFamily, ARopeDragsInAWind, "A taut rope across a wind has the drag of a cylinder.") {
  const double radius = c.LogUniform("radius", 0.002, 0.006), speed = c.Uniform("speed", 3, 10);
  Simulation& run = c.Start(
      FrameTime(c), kNoGravity, "domain: {min: [0, 0, 0], max: [3, 2, 2]}, bodies: [{name: frame, ",
      SphereShape(0.01),
      ", fixed: true, position: [0, 0, 100]}], ropes: [{start: [1, 0.5, 1], end: [1, 1.5, 1], length: 1.005, "
      "points: 21, drag: 5, radius: ",
      radius,
      ", ties: [{body: frame, points: [0, 20]}]}], grid_fluid: {cells: [18, 12, 12], initial_velocity: [",
      speed, ", 0, 0], walls: {x_min: {inflow: {velocity: [", speed, ", 0, 0]}}, x_max: {outflow: {}}, ",
      kSlipWalls, "}}");
  c.RunUntil(1);
  c.ExpectClose("drag", MeanForce(c, run, 1.5).x, 1.1 * 1.2 * radius * speed * speed, 0.2);
}

ORRERY_FAMILY(TogetherFamily, TheForceOnASwingingCylinderIsSmooth,
              "The force on a cylinder that swings in a fluid has no spikes.") {
  const double radius = c.LogUniform("radius", 0.02, 0.5), period = c.LogUniform("period", 0.2, 5),
               swing = radius * c.Uniform("swing", 0.1, 0.4);
  const int cells = c.Integer("cells", 70, 110), steps = c.Integer("steps", 80, 200);
  const Vec3 way = Quat::Turn({0, c.Uniform("direction", 0, kPi), 0}) * Vec3{1, 0, 0};
  const auto along = [&](double part) {
    return Yaml("'", swing * part, " * (1 - cos(", 2 * kPi / period, " * t))'");
  };
  Simulation& run = c.Start(
      period / steps, kNoGravity, "domain: ", Aabb{radius * Vec3{-7, -0.05, -7}, radius * Vec3{7, 0.05, 7}},
      ", bodies: [{shape: {cylinder: {radius: ", radius,
      ", length: 1}}, rotation: {axis: [1, 0, 0], degrees: 90}, path: {position: [", along(way.x), ", 0, ",
      along(way.z), "]}}], grid_fluid: {cells: [", cells, ", 1, ", cells,
      "], density: 1000, viscosity: ", 0.04 * radius * radius / period, "}");
  c.RunUntil(period);
  std::vector<double> forces;
  while (c.StepBefore(2 * period)) forces.push_back(Dot(run.Row("coupling_force"), way));
  double amplitude = 0;
  for (const int harmonic : {1, 3}) {
    std::complex<double> sum;
    for (int i = 0; i < steps; ++i)
      sum += std::polar(2.0 / steps, 2 * kPi * harmonic * i / steps) * forces[i];
    for (int i = 0; i < steps; ++i)
      forces[i] -= (sum * std::polar(1.0, -2 * kPi * harmonic * i / steps)).real();
    amplitude = std::max(amplitude, std::abs(sum));
  }
  c.ExpectBelow("largest spike / amplitude",
                std::max(std::ranges::max(forces), -std::ranges::min(forces)) / amplitude, 0.08);
}

}  // namespace
}  // namespace orrery::test
