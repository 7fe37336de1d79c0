// Families of sand in the material point method, in slices that are two cells thick.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

// For a long slot of the width D, the flow is 1.03 sqrt(g D^3) (Nedderman 1992, "Statics and Kinematics of
// Granular Materials", section 10.2).
ORRERY_FAMILY(MpmFamily, ASiloFollowsBeverloosLaw,
              "Sand leaves a silo at Beverloo's rate, whatever its head.") {
  const int cells = c.Integer("cells across the slot", 6, 7);
  const double cell = c.LogUniform("cell", 0.002, 0.1), slot = cell * cells, width = 4 * slot,
               floor = 6 * cell, head = slot * c.Uniform("head / slot", 7, 10), time = std::sqrt(slot / kG);
  const double left = 1.5 * slot + cell * c.Uniform("place", 0, 1),
               thickness = cell * c.Uniform("thickness", 0.5, 2);
  const auto plate = [&](double x) {
    return Yaml("{fixed: true, ", BoxShape({width, width, thickness}),
                ", position: ", Vec3{x, 0, floor - thickness / 2}, "},");
  };
  c.Start(time / c.Integer("steps in a fall", 1, 8),
          "domain: ", Aabb{{}, {width, 2 * cell, cell * std::ceil((floor + head) / cell + 2)}}, ", bodies: [",
          plate(left - width / 2), plate(left + slot + width / 2), "], mpm: {cell_size: ", cell,
          ", materials: [{density: 1600, sand: {youngs_modulus: ",
          1600 * kG * head * c.LogUniform("stiffness", 100, 300),
          "}, fill: [{box: ", Aabb{{0, 0, floor}, {width, 2 * cell, floor + head}},
          "}], sinks: [{box: ", Aabb{{}, {width, 2 * cell, 2 * cell}}, "}]}]}");
  const auto flow = [&](double from, double to) {
    const double before = c.RunUntil(from * time).Group(1).Count("removed");
    return (c.RunUntil(to * time).Count("removed") - before) * cell * cell / 16 / (to - from) / (slot * slot);
  };
  const double early = flow(4, 10), late = flow(10, 16);
  c.ExpectClose("flow / sqrt(g D^3)", (early + late) / 2, 1.03, 0.25);
  c.ExpectClose("flow at the lower head", late, early, 0.15);
}

// Lube, Huppert, Sparks and Freundt 2005, Phys. Rev. E 72:041301: the toe goes 1.2 a widths for an aspect
// ratio a up to 1.8, and 1.9 a^(2/3) from 2.8 on. The grains are to the column as theirs were.
ORRERY_FAMILY(MpmFamily, ASandColumnRunsOutByLubesLaw,
              "A column of sand runs out as far as in Lube's experiments.") {
  const double width = c.LogUniform("width", 0.03, 1), aspect = c.LogUniform("aspect ratio", 0.5, 6);
  const double cell = width / std::round(c.Uniform("cells", 16, 22) / std::sqrt(aspect)),
               height = cell / 2 * std::round(2 * aspect * width / cell);
  const double share = std::clamp(aspect - 1.8, 0.0, 1.0),
               expected = (1 - share) * 1.2 * height / width +
                          share * 1.9 * std::cbrt(math::Squared(height / width));
  const double duration = 5 * std::sqrt(height / kG);
  const GridFrame frame(c, 2, 2);
  c.Start(duration / c.Integer("steps", 1, 40), "ground: {friction: 1, height: ", frame.corner.z,
          "}, domain: ", frame.Box({}, {12 * width, 2 * cell, 7 * width}), ", mpm: {cell_size: ", cell,
          ", materials: [{density: 1500, sand: {youngs_modulus: ",
          1500 * kG * height * c.LogUniform("stiffness", 200, 1000),
          ", friction_degrees: 33, grain_size: ", std::sqrt(width * height) / 100,
          "}, fill: [{box: ", frame.Box({}, {width, 2 * cell, height}), "}]}]}");
  std::vector<double> reaches;
  for (const Vec3& position : c.RunUntil(duration).Rows("position")) reaches.push_back(frame.Own(position).x);
  std::ranges::sort(reaches);
  c.ExpectClose("run-out / width", reaches[reaches.size() * 997 / 1000] / width - 1, expected, 0.25);
}

}  // namespace
}  // namespace orrery::test
