// A family for each pair of kinds of matter in the registry.
#include "server/world/coupling/registry.h"
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

// A lump of each kind, in a cube with this centre. It has the name `name`, and a mass near that of the cube
// in water.
struct Lump {
  std::string name;
  Vec3 center, velocity;
  double side;
};

struct Sample {
  std::string fields;
  bool is_fluid = false;  // Whether others may go through it, and it may flow round them.
};

Sample SampleOf(MatterKind kind, const Lump& lump, Case& c) {
  const auto& [name, center, velocity, side] = lump;
  const std::string fill =
      Yaml("fill: [{box: ", Aabb{center, center}.Grown(side / 2), ", velocity: ", velocity, "}]");
  switch (kind) {
    case MatterKind::kGridFluid:
      return {Yaml("grid_fluid: {name: ", name, ", cells: [36, 24, 24], density: ",
                   c.LogUniform("the air's density", 10, 300), ", initial_velocity: ", velocity,
                   ", walls: {x_min: {periodic: {}}, x_max: {periodic: {}}, y_min: {periodic: {}}, y_max: "
                   "{periodic: {}}, z_min: {periodic: {}}, z_max: {periodic: {}}}}"),
              true};
    case MatterKind::kPositionBased:
      return {
          Yaml("liquids: [{name: ", name, ", method: position_based, spacing: ", side / 8, ", ", fill, "}]"),
          true};
    case MatterKind::kFlip:
      return {Yaml("liquids: [{name: ", name, ", spacing: ", side / 8, ", ", fill, "}]"), true};
    case MatterKind::kPoints:
      return {Yaml("point_masses: [{name: ", name, ", points: [{position: ", center, ", velocity: ", velocity,
                   ", mass: ", 50 * side * side * side, "}]}]")};
    case MatterKind::kMpm:
      return {
          Yaml("mpm: {cell_size: ", side / 4, ", materials: [{name: ", name, ", elastic: {}, ", fill, "}]}")};
    case MatterKind::kSoft:
      if (c.Integer("is a cloth", 0, 1) == 0)
        return {Yaml("soft_bodies: [{name: ", name, ", spacing: ", side / 4, ", ", fill, "}]")};
      return {Yaml("cloths: [{name: ", name, ", velocity: ", velocity, ", area_density: ", 100 * side,
                   ", rectangle: {origin: ", center - side * Vec3{0, 1, 1}, ", u: ", Vec3{0, 2 * side, 0},
                   ", v: ", Vec3{0, 0, 2 * side}, ", points: [13, 13]}}]")};
    case MatterKind::kBodies:
      return {Yaml("bodies: [{", BoxShape({side, side, side}), ", position: ", center,
                   ", velocity: ", velocity, "}]")};
  }
  return {};
}

struct Motion {
  Motion(Simulation& run, const std::string& name) {
    int group = 0;
    while (group + 1 < run.layout().groups_size() && run.layout().groups(group).name() != name) ++group;
    momentum = Total(run.Group(group), "momentum");
    energy = run.Count("kinetic_energy");
  }

  Vec3 momentum;
  double energy;
};

void ExpectHit(const Meeting& meeting, Case& c) {
  const bool is_in_air = meeting.first == MatterKind::kGridFluid;
  const double side = c.LogUniform("side", 0.05, 0.4), speed = c.LogUniform("speed", 0.5, 2),
               duration = (is_in_air ? 2 : 5) * side / speed;
  const Vec3 at = c.Point("place", 1),
             aside = side * Vec3{0, c.Uniform("y", -0.2, 0.2), c.Uniform("z", -0.2, 0.2)};
  const double share = is_in_air ? 0 : c.OneOf("share of the speed", {0.0, 1.0});
  const std::string second_name = meeting.second == MatterKind::kBodies ? "bodies" : "second";
  const Sample first =
                   SampleOf(meeting.first,
                            {"first", at - Vec3{0.7 * side, 0, 0} + aside, {share * speed, 0, 0}, side}, c),
               second =
                   SampleOf(meeting.second,
                            {second_name, at + Vec3{0.7 * side, 0, 0}, {(share - 1) * speed, 0, 0}, side}, c);
  const Vec3 half = side * (is_in_air ? Vec3{4.5, 3, 3} : Vec3{25, 25, 25});
  Simulation& run = c.Start(duration / c.Integer("steps", 3, 30), kNoGravity,
                            "domain: ", Aabb{at - half, at + half}, ", ", first.fields, ", ", second.fields);
  const Motion a(run, "first"), b(run, second_name);
  c.RunUntil(duration);
  const Motion a_after(run, "first"), b_after(run, second_name);
  const double scale = Norm(a.momentum + b.momentum);
  Case::Require(a_after.momentum.x - a.momentum.x < -0.003 * scale, "they push each other");
  c.ExpectBelow("change of momentum",
                Norm(a_after.momentum + b_after.momentum - a.momentum - b.momentum) / scale, 1e-3);
  c.ExpectBelow("gain of energy", (a_after.energy + b_after.energy) / (a.energy + b.energy) - 1, 1e-3);
  if (first.is_fluid) return;
  std::array<double, 2> places = {};
  for (int group = 0; group < 2; ++group)
    places[run.layout().groups(group).name() == "first" ? 0 : 1] =
        MeanOf(run.Group(group).Rows("position")).x;
  // A cloth may wrap round what hits it.
  c.ExpectBelow("lead of the first / side", (places[0] - places[1]) / side, 0.5);
}

constexpr auto kTestNames =
    std::to_array<const char*>({"Air", "PositionBased", "Flip", "Points", "Mpm", "Soft", "Bodies"});
static_assert(kTestNames.size() == kMatterNames.size());

const bool kPairsAreRegistered = std::ranges::all_of(Meetings(), [](const Meeting& meeting) {
  return meeting.means == nullptr ||
         RegisterFamily({"PairFamily",
                         Yaml(kTestNames[static_cast<size_t>(meeting.first)], "Meets",
                              kTestNames[static_cast<size_t>(meeting.second)]),
                         "With no gravity, a hit keeps the total momentum and adds no energy, and nothing "
                         "passes through.",
                         [&meeting](Case& c) { ExpectHit(meeting, c); }});
});

}  // namespace
}  // namespace orrery::test
