#include "server/world/bodies/catalog.h"
#include "server/world/bodies/parallel_meshes.h"
#include "tests/support/test_meshes.h"

namespace orrery::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

template <typename... Parts>
Simulation Bodies(const Parts&... parts) {
  return Simulation(PlanOfFields(parts...));
}

std::string RefusalOfBody(const std::string& fields) {
  return std::string(PlanOfFields("bodies: [{", fields, "}]").status.message());
}

TEST(MeshBodies, ATorusHasTheMassAndInertiaOfItsFormula) {
  Simulation run =
      Bodies("bodies: [{shape: {", Ring(1, 0.4, 40).Flipped(5).Field("offset: [1, 2, 3], up: y"), "}}]");
  const double mass = 1000 * 2 * kPi * kPi * 0.16, about_axis = mass * (1 + 0.75 * 0.16),
               across = mass * (0.5 + 0.625 * 0.16);
  EXPECT_NEAR(run["mass"], mass, 0.006 * mass);
  EXPECT_LT(Norm(run.Row("center_of_mass") - Vec3{1, 2, 3}), 1e-9);
  EXPECT_THAT(
      run.All("inertia"),
      Pointwise(DoubleNear(0.01 * mass), std::vector<double>{across, 0, 0, 0, about_axis, 0, 0, 0, across}));
}

TEST(MeshBodies, AHollowBallIsAShellOnePerCentThick) {
  Simulation run = Bodies("bodies: [{shape: {", Ball(1, 32).Field("hollow: true"), "}}]");
  EXPECT_NEAR(run["mass"] / (1000 * 4 * kPi * 0.02), 1, 0.005);
  EXPECT_NEAR(run["inertia"] / run["mass"], 2.0 / 3, 0.005);
}

TEST(MeshBodies, ADynamicCupCatchesABallAndCarriesIt) {
  for (const TestMesh& cup : {SolidCup(), SheetCup()}) {
    Simulation run =
        Bodies("ground: {friction: 0}, bodies: [{name: cup, position: [0, 0, 0.001], mass: 0.2, shape: {",
               cup.Field(), "}}, {position: [0.01, 0, 0.2], mass: 0.02, shape: {sphere: {radius: 0.02}}}]");
    EXPECT_NEAR(run.Step(60).Row("position", 1).z, 0.022, 0.002);
    ASSERT_EQ(run.Command("push_body {body: 'cup', impulse: [0.044, 0, 0]}"), "");
    const Vec3 ball = run.Step(120).Row("position", 1), base = run.Row("position", 0);
    EXPECT_NEAR(base.x, 0.044 / 0.22 * 2, 0.01);
    EXPECT_LT(std::hypot(ball.x - base.x, ball.y - base.y), 0.031);
    EXPECT_NEAR(ball.z, 0.022, 0.002);
  }
}

TEST(MeshBodies, RaysFindTheHullsWithinOnePerCentOfTheTrueSurface) {
  Simulation run =
      Bodies("bodies: [{shape: {", SolidCup().Field("rotation: {axis: [1, 2, 0], degrees: 40}"), "}}]");
  const Quat turn = Quat::Turn(40 * kDegree * Unit({1, 2, 0}));
  for (int i = 0; i < 50; ++i) {
    const v1::RayHit hit =
        run.Cast(absl::StrCat("origin: ", Text(turn * Vec3{0, 0, 0.01 + 0.0017 * i}),
                              " direction: ", Text(turn * Vec3{std::cos(i), std::sin(i), 0})));
    EXPECT_NEAR(hit.distance(), 0.05, 0.01 * Norm({0.104, 0.104, 0.1}) + 0.0003) << i;
  }
}

TEST(MeshBodies, ConvexPartsNeedOnePieceEach) {
  const auto pieces = [](const TestMesh& test_mesh) {
    return MakeMesh(test_mesh.Mesh(), true).pieces.size();
  };
  EXPECT_EQ(pieces(Cuboid({0, 0, 0}, {1, 2, 3})), 1);
  EXPECT_EQ(pieces(Ball(1, 24)), 1);
  EXPECT_EQ(pieces(Cuboid({0, 0, 0}, {3, 1, 0.7}).With(Cuboid({0, 0, 0.7}, {0.9, 1, 3}))), 2);
}

TEST(MeshBodies, AKinematicCupLiftsABallAloneOrInACompound) {
  const std::string cup = SheetCup().Field();
  for (const std::string& shape : {cup, "compound: {parts: [{shape: {" + cup +
                                            "}}, {position: [1, 0, 0], shape: {sphere: {radius: 0.01}}}]}"}) {
    Simulation run = Bodies("bodies: [{kinematic: true, velocity: [0.2, 0, 0.5], shape: {", shape,
                            "}}, {position: [0, 0, 0.03], shape: {sphere: {radius: 0.02}}}]");
    const Vec3 ball = run.Step(120).Row("position", 1);
    EXPECT_NEAR(ball.z, 1.02, 0.001);
    EXPECT_LT(std::hypot(ball.x - 0.4, ball.y), 0.031);
  }
}

TEST(MeshBodies, OtherSolversGetTheTrueSurfaceInTheFrameOfThePieces) {
  for (const char* motion : {"fixed: true", "kinematic: true", "center_of_mass: [1, 2, 3]", "mass: 1"}) {
    const std::string text =
        absl::StrCat("bodies: [{", motion, ", shape: {", Cuboid({1, 1, 1}, {2, 4, 3}).Field(), "}}]");
    BodyCatalog catalog;
    SceneCheck check;
    std::vector<rigid::BodyDef> defs;
    LoadBody("", ParseSceneFile(text, "test.yaml")->scene.bodies(0), catalog, defs, check);
    const Pose into = defs.at(0).shape->frame.Inverse();
    const auto solid = SolidOf(defs[0].shape);
    EXPECT_TRUE(solid->mesh()->Contains(into * Vec3{1.9, 3.9, 2.9})) << motion;
    EXPECT_LT(Norm(solid->mesh()->NearestTo(into * Vec3{5, 5, 5}) - into * Vec3{2, 4, 3}), 1e-9) << motion;
  }
}

TEST(MeshBodies, HaveTheSameBitsOnAnyNumberOfThreads) {
  const ScenePlan plan = PlanOfFields(
      "ground: {}, bodies: [{position: [0, 0, 0.02], rotation: {axis: [1, 1, 0], degrees: 20}, "
      "repeat: {counts: [2, 2, 2], pitch: [0.12, 0.12, 0.15]}, shape: {",
      SolidCup().Field(), "}}]");
  EXPECT_EQ(Simulation(plan, 1).Step(30).Hash(), Simulation(plan, 3).Step(30).Hash());
}

TEST(MeshBodies, LoadAlikeOneByOneAndInParallel) {
  const std::string fields =
      absl::StrCat("{ground: {}, bodies: [{position: [0, 0, 0.01], shape: {", SolidCup().Field(),
                   "}}, {position: [0.02, 0, 0.15], shape: {", SheetCup().Field(),
                   "}}, {position: [0, 0.01, 0.3], shape: {compound: {parts: [{shape: {", SolidCup().Field(),
                   "}}, {position: [0, 0, 0.15], shape: {", Ring(0.05, 0.02, 12).Field(), "}}]}}}]}");
  v1::Scene scene = ParseSceneFile(fields, "test.yaml").value().scene;
  const auto plan = [&](bool is_parallel) {
    FixedCores cores(3);
    Executor executor(cores);
    std::optional<ParallelMeshScope> scope;
    if (is_parallel) scope.emplace(scene, executor);
    return PlanScene(scene, {int64_t{4} << 30}, executor);
  };
  const ScenePlan serial = plan(false), parallel = plan(true);
  EXPECT_EQ(parallel.report.DebugString(), serial.report.DebugString());
  EXPECT_EQ(Simulation(parallel).Step(30).Hash(), Simulation(serial).Step(30).Hash());
  scene.mutable_bodies(1)->mutable_shape()->mutable_mesh()->set_triangles(0, -1);
  EXPECT_THAT(std::string(plan(true).status.message()), HasSubstr("bodies[1].shape.mesh.triangles"));
}

TEST(Visuals, AreDrawnAndChangeNoMotion) {
  const std::string ball = "ground: {}, bodies: [{position: [0, 0, 0.5], shape: {sphere: {radius: 0.1}}";
  Simulation plain = Bodies(ball, "}]");
  Simulation dressed = Bodies(ball, ", visual: {compound: {parts: [{color: [1, 0, 0.5], shape: {",
                              Ring(1, 0.4, 8).Field(), "}}]}}}]");
  EXPECT_EQ(dressed.Step(60).All("position"), plain.Step(60).All("position"));
  EXPECT_EQ(dressed["mass"], plain["mass"]);
  const v1::Shape& drawn = dressed.layout().groups(0).shapes().shapes(static_cast<int>(dressed["shape"]));
  EXPECT_THAT(drawn.compound().parts().at(0).color(), testing::ElementsAre(1, 0, 0.5));
}

TEST(Visuals, MistakesAreNamed) {
  const auto refusal = [](const std::string& part) {
    return RefusalOfBody("shape: {sphere: {radius: 1}}, visual: {compound: {parts: [{" + part + "}]}}");
  };
  EXPECT_THAT(refusal("color: [1, 0], shape: {sphere: {radius: 1}}"),
              HasSubstr("color: must have 3 numbers"));
  EXPECT_THAT(refusal("color: [255, 0, 0], shape: {sphere: {radius: 1}}"), HasSubstr("color[0]: must be"));
  EXPECT_THAT(refusal(""), HasSubstr("visual.compound.parts[0].shape: is required"));
  EXPECT_THAT(refusal("shape: {mesh: {vertices: [0, 0, 0, 1, 0, 0, 0, 1, 0], triangles: [0, 1, 3]}}"),
              HasSubstr("visual.compound.parts[0].shape.mesh.triangles"));
}

TEST(MeshBodies, MistakesAreNamed) {
  const TestMesh cube = Cuboid({0, 0, 0}, {1, 1, 1});
  EXPECT_THAT(RefusalOfBody("shape: {mesh: {file: a.obj}}"),
              HasSubstr("shape.mesh.file: the server opens no files"));
  EXPECT_THAT(RefusalOfBody("shape: {" + cube.Field("up: w") + "}"), HasSubstr("mesh.up: must be"));
  EXPECT_THAT(RefusalOfBody("shape: {" + cube.Field("scale: 0") + "}"),
              HasSubstr("mesh.scale: must be positive"));
  EXPECT_THAT(RefusalOfBody("shape: {" + cube.Field("scale: 1e-9") + "}"), HasSubstr("check its scale"));
  EXPECT_THAT(RefusalOfBody("shape: {mesh: {vertices: [0, 0, 0, 1, 0, 0, 2, 0, 0], triangles: [0, 1, 2]}}"),
              HasSubstr("none has an area"));
  EXPECT_THAT(std::string(PlanOfFields("robots: [{file: a.urdf}]").status.message()),
              HasSubstr("robots: the server opens no files"));
  TestMesh pile;
  for (int i = 0; i < 3000; ++i) pile.Add({0, 0, 0}, {1, 1, i / 3000.0}, {0, 1, 1});
  EXPECT_THAT(RefusalOfBody("shape: {" + pile.Field() + "}"), HasSubstr("3000 deep over each other"));
  const std::string ball = "shape: {sphere: {radius: 1}}, ";
  EXPECT_THAT(RefusalOfBody(ball + "inertia: [1, 1, 1]"), HasSubstr("inertia: must have 6 numbers"));
  EXPECT_THAT(RefusalOfBody(ball + "inertia: [1, 1, 1, 2, 0, 0]"), HasSubstr("all must be positive"));
  EXPECT_THAT(RefusalOfBody(ball + "center_of_mass: [1]"), HasSubstr("center_of_mass: must have 3 numbers"));
}

TEST(OwnInertia, IsReportedAndSetsThePeriodOfAPendulum) {
  Simulation run = Bodies(
      "dt: 0.005, rigid: {sleep: false}, bodies: [{name: a, shape: {sphere: {radius: 0.1}}, mass: 2, "
      "center_of_mass: [0, 0, -0.3], "
      "inertia: [0.3, 0.4, 0.5, 0.01, 0.02, 0.03], rotation: {axis: [0, 1, 0], degrees: 3}}], joints: [{a: "
      "a, hinge: {axis: [0, 1, 0], start_degrees: 3}}]");
  EXPECT_THAT(run.All("inertia"),
              Pointwise(DoubleNear(1e-12), {0.3, 0.01, 0.02, 0.01, 0.4, 0.03, 0.02, 0.03, 0.5}));
  EXPECT_NEAR(run.Row("center_of_mass").z, -0.3 * std::cos(3 * kDegree), 1e-12);
  EXPECT_NEAR(run["joint_position"], 3 * kDegree, 1e-12);
  const double rate = std::sqrt(2 * kG * 0.3 / (0.4 + 2 * 0.3 * 0.3));
  for (int i = 0; i < 8; ++i) {
    const double angle = run.Step(50)["joint_position"];
    EXPECT_NEAR(angle / kDegree, 3 * std::cos(rate * run.time()), 0.03);
  }
}

TEST(JointStarts, LimitsAndTargetsCountFromThem) {
  const std::string body = "bodies: [{name: a, shape: {sphere: {radius: 0.1}}}], joints: [{a: a, ";
  Simulation slider = Bodies(body, "slider: {axis: [0, 0, 1], start: 0.5, min: 0.2}}]");
  EXPECT_NEAR(slider.Step(60)["joint_position"], 0.2, 1e-3);
  EXPECT_NEAR(slider.Row("position").z, -0.3, 1e-3);
  Simulation hinge =
      Bodies(body, "hinge: {axis: [0, 0, 1], start_degrees: 400, motor: {target_degrees: 490}}}]");
  EXPECT_NEAR(hinge.Step(60)["joint_position"], 490 * kDegree, 1e-3);
  EXPECT_NEAR(hinge.All("quaternion")[3], std::sin(45 * kDegree), 1e-3);
}

}  // namespace
}  // namespace orrery::test
