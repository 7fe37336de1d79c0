#include "server/physics/particles/lattice.h"
#include "tests/support/test_meshes.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

constexpr const char* kDomain = "domain: {min: [-0.2, -0.2, -0.2], max: [0.2, 0.2, 0.2]}, ";

ScenePlan Liquid(const std::string& fill, double spacing = 0.01) {
  return PlanOfFields(kDomain, "liquids: [{spacing: ", spacing, ", fill: [{", fill, "}]}]");
}

double CountOf(const ScenePlan& plan) { return static_cast<double>(plan.report.groups().at(0).count()); }

TEST(MeshFills, ABoxOfTrianglesFillsAsABoxDoesEvenWithItsFacesOnTheLattice) {
  const Vec3 low = {-0.055, -0.025, 0.005}, high = {0.045, 0.035, 0.085};
  const auto places =
      Simulation(Liquid(absl::StrCat("box: {min: ", Text(low), ", max: ", Text(high), "}"))).All("position");
  EXPECT_EQ(places.size(), 3 * 10 * 6 * 8);
  EXPECT_EQ(Simulation(Liquid(Cuboid(low, high).Flipped(3).Field())).All("position"), places);
}

TEST(MeshFills, ATorusGetsItsVolumeInEachKindOfMatter) {
  const double volume = 2 * kPi * kPi * 0.1 * 0.04 * 0.04;
  for (const TestMesh& ring : {Ring(100, 40, 32), Ring(100, 40, 32).Flipped(3).Without(41)}) {
    const std::string fill = ring.Field("scale: 0.001");
    const ScenePlan liquid = Liquid(fill, 0.005);
    EXPECT_EQ(WarningsOf(liquid), "");
    EXPECT_EQ(Simulation(liquid).Count("count"), CountOf(liquid));
    for (const ScenePlan& plan :
         {liquid,
          PlanOfFields(kDomain, "mpm: {cell_size: 0.01, materials: [{density: 1000, water: {}, fill: [{",
                       fill, "}]}]}"),
          PlanOfFields("soft_bodies: [{spacing: 0.01, fill: [{", fill, "}]}]")})
      EXPECT_NEAR(Simulation(plan).Count("mass") / (1000 * volume), 1, 0.03);
  }
}

TEST(MeshFills, AnOpenCupIsFilledToItsRim) {
  const ScenePlan plan = Liquid(SheetCup().Field(), 0.005);
  EXPECT_NEAR(CountOf(plan) * std::pow(0.005, 3) / (kPi * 0.05 * 0.05 * 0.1), 1, 0.03);
  EXPECT_THAT(WarningsOf(plan), HasSubstr("fill[0].mesh: is open"));
  EXPECT_THAT(std::string(Liquid(Turned({{0, 0}, {0.1, 0}}, 8).Field()).status.message()),
              HasSubstr("encloses nothing"));
}

TEST(MeshFills, AFineLatticeIsBoundedFromAboveWithoutBeingVisited) {
  const std::vector<Region> regions = {Enclosure{std::make_shared<TriangleMesh>(Ball(0.1, 32).Mesh())}};
  const Lattice::SiteCounts sites = Lattice({{-1, -1, -1}, {1, 1, 1}}, 1e-5).Count(regions);
  EXPECT_FALSE(sites.exact);
  EXPECT_NEAR(sites.places[0] / (4 * kPi / 3 * 1e12), 1, 0.01);
}

TEST(Fills, WhatIsOutsideTheDomainIsClippedWithAWarning) {
  const std::string ball = Ball(0.1, 24).Field("offset: [0.2, 0, 0]");
  for (const std::string& fill : {ball, std::string("sphere: {center: [0.2, 0, 0], radius: 0.1}")}) {
    for (const ScenePlan& plan :
         {Liquid(fill), PlanOfFields(kDomain, "soft_bodies: [{spacing: 0.01, fill: [{", fill, "}]}]")}) {
      EXPECT_THAT(WarningsOf(plan), HasSubstr("fill[0]: is partly outside the domain"));
      Simulation run(plan);
      EXPECT_NEAR(run.Count("mass") / (2 * kPi / 3), 1, 0.03);
      for (const Vec3& place : run.Rows("position")) ASSERT_LE(place.x, 0.2 + 1e-7);
    }
  }
  EXPECT_EQ(WarningsOf(Liquid("box: {min: [0, 0, 0], max: [0.20000001, 0.1, 0.1]}")), "");
}

TEST(MeshFills, MillimetresGetAHint) {
  const std::string mesh = Cuboid({10, 10, 10}, {110, 110, 110}).Field();
  EXPECT_THAT(std::string(Liquid(mesh).status.message()), HasSubstr("millimetres, set scale: 0.001"));
  EXPECT_THAT(WarningsOf(PlanOfFields(kDomain, "bodies: [{fixed: true, shape: {", mesh, "}}]")),
              HasSubstr("millimetres"));
}

TEST(MeshCloth, IsTurnedUprightThenScaledTurnedAndMoved) {
  Simulation run(PlanOfFields(
      "cloths: [{mesh: {vertices: [1, 2, 3, 0, 0, 0, 1, 0, 0], triangles: [0, 1, 2], up: y, scale: 0.1, "
      "rotation: {axis: [0, 0, 1], degrees: 90}, offset: [1, 1, 1]}}]"));
  EXPECT_LT(Norm(run.Row("position") - Vec3{1.3, 1.1, 1.2}), 1e-6);
}

}  // namespace
}  // namespace orrery::test
