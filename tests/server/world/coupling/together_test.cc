// Scenes in which several kinds of matter meet. Their laws are families, in physics/families/together.cc.
#include <gmock/gmock.h>

#include <fstream>
#include <numeric>
#include <sstream>

#include "server/world/coupling/registry.h"
#include "tests/server/world/coupling/scenes.h"

namespace orrery::test {
namespace {

using ::testing::HasSubstr;

TEST(Together, TheManualHasTheRegistrysTable) {
  std::string table = "|", rule = "|---|";
  for (const char* name : std::span(kMatterNames).subspan(1)) {
    absl::StrAppend(&table, " | ", name);
    rule += "---|";
  }
  absl::StrAppend(&table, " |\n", rule);
  for (const Meeting& meeting : Meetings()) {
    const auto first = static_cast<size_t>(meeting.first);
    if (static_cast<size_t>(meeting.second) == first + 1) {
      absl::StrAppend(&table, "\n| ", kMatterNames[first], " |");
      for (size_t blank = 0; blank < first; ++blank) table += " |";
    }
    absl::StrAppend(&table, " ", meeting.means != nullptr ? meeting.means : "not in one scene", " |");
  }
  std::stringstream manual;
  manual << std::ifstream(ORRERY_SOURCE_DIR "/docs/coupling.md").rdbuf();
  EXPECT_TRUE(manual.str().find(table) != std::string::npos) << "docs/coupling.md needs this table:\n"
                                                             << table;
}

// A ball of cloth, from a mesh of rings.
std::string Balloon(const Vec3& center, double radius) {
  constexpr int kRings = 10, kRound = 18;
  std::string vertices, triangles;
  for (int ring = 0; ring <= kRings; ++ring) {
    for (int i = 0; i < (ring % kRings == 0 ? 1 : kRound); ++i) {
      const double up = kPi * ring / kRings, turn = 2 * kPi * i / kRound;
      absl::StrAppend(&vertices,
                      Text(center + radius * Vec3{std::sin(up) * std::cos(turn),
                                                  std::sin(up) * std::sin(turn), -std::cos(up)}),
                      ", ");
    }
  }
  const auto at = [](int ring, int i) {
    return ring == 0 ? 0 : 1 + (ring - 1) * kRound + (ring == kRings ? 0 : i % kRound);
  };
  for (int ring = 0; ring < kRings; ++ring) {
    for (int i = 0; i < kRound; ++i) {
      if (ring < kRings - 1)
        absl::StrAppend(&triangles, "[", at(ring, i), ", ", at(ring + 1, i + 1), ", ", at(ring + 1, i),
                        "], ");
      if (ring > 0)
        absl::StrAppend(&triangles, "[", at(ring, i), ", ", at(ring, i + 1), ", ", at(ring + 1, i + 1),
                        "], ");
    }
  }
  return absl::StrCat("mesh: {vertices: [", vertices, "], triangles: [", triangles, "]}");
}

TEST(Together, AWaterBalloonKeepsItsVolumeUntilItTears) {
  const auto drop = [](const char* tearing) {
    return Coupled("dt: 0.02, ", Domain({0.5, 0.5, 0.4}),
                   Particles("flip", 0.008, "fill: [{sphere: {center: [0.25, 0.25, 0.2], radius: 0.068}}]"),
                   "cloths: [{", Balloon({0.25, 0.25, 0.2}, 0.07), ", stretch_stiffness: 200", tearing, "}]");
  };
  Simulation whole = drop(""), torn = drop(", tear_strain: 0.1");
  const std::vector<Vec3> skin = whole.Step(50).Group(1).Rows("position");
  const auto& triangles = whole.layout().groups(1).mesh().triangles();
  double volume = 0;
  for (int i = 0; i < triangles.size(); i += 3)
    volume += Dot(skin[triangles[i]], Cross(skin[triangles[i + 1]], skin[triangles[i + 2]])) / 6;
  EXPECT_NEAR(volume / (whole.Group(0).Count("mass") / 1000), 1, 0.1);
  const auto reach = [](Simulation& run) {
    const Aabb box = BoundsOfPoints(run.Group(0).Rows("position"));
    return std::max(box.max.x - box.min.x, box.max.y - box.min.y) / 2;
  };
  EXPECT_LT(reach(whole), 0.15);
  EXPECT_GT(reach(torn.Step(50)), 0.24);
  EXPECT_GT(torn.layout().version(), 1);
  EXPECT_LT(torn.layout().groups(1).mesh().triangles_size(), triangles.size());
}

// Hung by one edge, a thread at the top has the strain rho g L / k.
TEST(Together, AClothTearsAtItsStrain) {
  for (const double share : {0.93, 1.1}) {
    Simulation run = Coupled(
        "dt: 0.05, gravity: [0, 0, 0], force_fields: [{acceleration: [0, 0, '-9.81 * min(t / 2, 1)']}], ",
        "cloths: [{rectangle: {origin: [0, 0, 0], u: [0.1, 0, 0], v: [0, 0, -1], points: [2, 21]}, pins: [0, "
        "1], ",
        "stretch_stiffness: 50, tear_strain: ", 0.15 * kG / 50 / share, "}]");
    EXPECT_EQ(run.Step(60).Row("position", 41).z<-1.5, share> 1);
  }
}

TEST(Together, APointMassBouncesOnABodyAndSlidesByItsFriction) {
  const std::string floor =
      "dt: 0.01, bodies: [{" + Block({20, 20, 1}) + ", position: [0, 0, -0.5], friction: 0.3, ";
  Simulation ball =
      Coupled(floor, "fixed: true, restitution: 0.8}], point_masses: [{points: [{position: [0, 0, 1]}]}]");
  double top = 0;
  for (ball.Step(50); ball.time() < 1.1;) top = std::max(top, ball.Step().Row("position").z);
  EXPECT_NEAR(top, 0.64, 0.005);
  for (const char* kind : {"fixed: true}], ", "mass: 1000}], ground: {height: -1}, "}) {
    Simulation puck =
        Coupled(floor, kind, "point_masses: [{points: [{position: [0, 0, 0], velocity: [2, 0, 0]}]}]");
    EXPECT_LT(Norm(puck.Step(100).Row("position") - Vec3{4 / (2 * 0.3 * kG), 0, 0}), 0.01) << kind;
  }
}

TEST(Together, ASailSlowsTheWind) {
  Simulation run = Coupled("dt: 0.05, gravity: [0, 0, 0], ", Domain({4, 2, 2}),
                           "probes: [{name: lee, velocity: {position: [1.5, 1, 1]}}], ",
                           "cloths: [{rectangle: {origin: [1, 0.6, 0.6], u: [0, 0.8, 0], v: [0, 0, 0.8], "
                           "points: [3, 3]}, pins: [0, 1, 2, 3, 5, 6, 7, 8]}], ",
                           "grid_fluid: {cells: [32, 16, 16], initial_velocity: [2, 0, 0], walls: {x_min: "
                           "{inflow: {velocity: [2, 0, 0]}}, x_max: {outflow: {}}}}");
  EXPECT_LT(run.Step(40).Group(2).Count("lee_x"), 0.2);
}

TEST(Together, ABodyInAnInflowFeelsNoPullAndAMovingOneTakesNoSmoke) {
  const std::string tunnel = "dt: 0.05, gravity: [0, 0, 0], " + Domain({4, 0.1, 1});
  // The floor fills the lower half of the tunnel from end to end, so only friction drags it.
  Simulation half =
      Coupled(tunnel, "bodies: [{", Block({6, 1, 1}),
              ", position: [2, 0, 0], fixed: true}], grid_fluid: {cells: [64, 1, 16], ",
              "viscosity: 1e-3, walls: {x_min: {inflow: {velocity: [1, 0, 0]}}, x_max: {outflow: {}}}}");
  const double blasius = 0.664 * 1.2 * 0.1 * std::sqrt(1e-3 * 4);
  EXPECT_NEAR(half.Step(100).Row("coupling_force").x, 1.5 * blasius, blasius);

  Simulation stirred = Coupled(
      tunnel, "bodies: [{shape: {sphere: {radius: 0.25}}, path: {position: ['0.5 + t', 0.05, 0.5]}}], ",
      "grid_fluid: {cells: [96, 1, 24], initial_smoke: 'max(0, sign(0.5 - abs(x - 1.5)))'}");
  const auto total = [&] {
    const std::vector<double> smoke = stirred.Group(1).All("smoke");
    return std::accumulate(smoke.begin(), smoke.end(), 0.0);
  };
  const double before = total();
  stirred.Step(50);
  EXPECT_NEAR(total() / before, 1, 0.03);
  const std::vector<double> smoke = stirred.All("smoke");
  EXPECT_EQ(std::max({smoke[68 * 24 + 12], smoke[72 * 24 + 12], smoke[75 * 24 + 12]}), 0);
}

TEST(Together, WhatStartsOutsideTheDomainGetsAWarning) {
  EXPECT_THAT(
      WarningsOf(PlanOfFields(Domain({1, 1, 1}), "ropes: [{start: [0.5, 0.5, 0.5], end: [1.25, 0.5, 0.5]}]")),
      HasSubstr("ropes[0]: starts up to 0.25 m outside the domain"));
}

}  // namespace
}  // namespace orrery::test
