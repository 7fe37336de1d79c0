#include "tests/server/physics/rigid/bodies.h"

namespace orrery::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Simulation Arm() {
  return Bodies(
      "gravity: [0, 0, 0], bodies: [{name: link, shape: {box: {size: [1, 0.1, 0.1]}}, position: [0.5, 0, 0], "
      "repeat: {counts: [2, 1, 1], pitch: [1, 0, 0]}}], "
      "joints: [{name: shoulder, a: 'link[0]', anchor: [0, 0, 0], hinge: {axis: [0, 0, 1]}}, "
      "{name: elbow, a: 'link[1]', b: 'link[0]', anchor: [1, 0, 0], hinge: {axis: [0, 0, 1]}}]");
}

TEST(BodyCommands, PushesChangeTheMomentaByWhatTheyGive) {
  Simulation run = Bodies("dt: 0.1, gravity: [0, 0, 0], bodies: [{name: a, ", kCube, ", mass: 6}]");
  ASSERT_EQ(run.Command("push_body {body: 'a' impulse: [0, 6, 0] at: [0.5, 0, 0]} | push_body {body: 'a' "
                        "force: [60, 0, 0] torque: [10, 0, 0]}"),
            "");
  EXPECT_LT(Norm(run.Step(3).Row("velocity") - Vec3{1, 1, 0}), 1e-12);
  EXPECT_LT(Norm(run.Row("angular_velocity") - Vec3{1, 0, 3}), 1e-12);
  ASSERT_EQ(run.Command("set_body {body: 'a' position: [1, 2, 3] quaternion: [0, 2, 0, 0] angular_velocity: "
                        "[0, 0, 0] velocity: [0, 0, 1]}"),
            "");
  EXPECT_LT(Norm(run.Step().Row("position") - Vec3{1, 2, 3.1}), 1e-12);
  EXPECT_NEAR(run.All("quaternion")[1], 1, 1e-12);
}

TEST(BodyCommands, AJointsTorqueGivesItsAngularMomentum) {
  Simulation run = Arm();
  for (int step = 0; step < 60; ++step, run.Step())
    ASSERT_EQ(
        run.Command("drive_joint {joint: 'shoulder' effort: 5} | drive_joint {joint: 'elbow' effort: 2}"),
        "");
  EXPECT_NEAR(run.Step(10).Count("angular_momentum_z"), 5, 0.02);
  ASSERT_EQ(run.Command("drive_joint {joint: 'shoulder' motor_target: 1 motor_effort: 200} | drive_joint "
                        "{joint: 'elbow' motor_target: -0.5}"),
            "");
  EXPECT_THAT(run.Step(240).All("joint_position"),
              testing::Pointwise(testing::DoubleNear(2e-3), {1.0, -0.5}));
}

TEST(BodyCommands, SettingJointsPosesATree) {
  Simulation run = Arm();
  ASSERT_EQ(run.Command("set_joints {joints: ['elbow', 'shoulder'] positions: [7, 0.5] speeds: [2, -1]}"),
            "");
  EXPECT_LT(Norm(run.Row("position", 1) -
                 Vec3{std::cos(0.5) + std::cos(7.5) / 2, std::sin(0.5) + std::sin(7.5) / 2, 0}),
            1e-12);
  EXPECT_LT(Norm(run.Row("velocity", 1) -
                 Vec3{std::sin(0.5) - std::sin(7.5) / 2, -std::cos(0.5) + std::cos(7.5) / 2, 0}),
            1e-12);
  EXPECT_NEAR(run.Step().All("joint_position")[1], 7 + 2.0 / 60, 0.003);
}

TEST(BodyCommands, SettingALinkMovesItsTreeOrIsRefused) {
  Simulation run = Arm();
  ASSERT_EQ(
      run.Command(
          "set_body {body: 'link[0]' rotation {axis: [0, 0, 1] degrees: 90} angular_velocity: [0, 0, 2]}"),
      "");
  EXPECT_LT(Norm(run.Row("position", 1) - Vec3{0, 1.5, 0}), 1e-9);
  EXPECT_LT(Norm(run.Row("velocity", 1) - Vec3{-3, 0, 0}), 1e-6);
  ASSERT_EQ(run.Command("set_body {body: 'link[1]' position: [0.9, -0.6, 0]}"), "");
  EXPECT_LT(Norm(run.Row("position", 1) - Vec3{0.9, -0.6, 0}), 1e-6);
  EXPECT_LT(run.Count("max_joint_error"), 1e-12);
  const std::string hash = run.Hash();
  EXPECT_THAT(
      run.Command(
          "push_body {body: 'link[0]' force: [1, 0, 0]} | set_body {body: 'link[1]' position: [0, 3, 0]}"),
      HasSubstr("commands[1].set_body: the joints of \"link[1]\" do not let it go there: it stays 1.5"));
  EXPECT_EQ(run.Hash(), hash);

  // A straight arm has to fold.
  Simulation straight = Arm();
  ASSERT_EQ(straight.Command("set_body {body: 'link[1]' position: [1, 0, 0]}"), "");
  EXPECT_LT(Norm(straight.Row("position", 1) - Vec3{1, 0, 0}), 1e-6);

  // Each link in turn, in any order, and then one whose joint has gone.
  ASSERT_EQ(run.Command(
                "set_body {body: 'link[1]' position: [-1, 0.5, 0] rotation {axis: [0, 0, 1] degrees: 90}} | "
                "set_body {body: 'link[0]' position: [-0.5, 0, 0] rotation {axis: [0, 0, 1] degrees: 180}}"),
            "");
  EXPECT_LT(Norm(run.Row("position", 1) - Vec3{-1, 0.5, 0}), 1e-9);
  ASSERT_EQ(run.Command("remove_body {body: 'link[0]'} | set_body {body: 'link[1]' position: [7, 8, 9]}"),
            "");
  EXPECT_LT(Norm(run.Row("position") - Vec3{7, 8, 9}), 1e-12);
}

TEST(BodyCommands, AFreeTreeGoesAlongWithAnyLinkAndATreeWithItsBase) {
  for (const char* kind : {"", ", fixed: true"}) {
    Simulation run = Bodies("gravity: [0, 0, 0], bodies: [{name: a, ", kCube, kind, "}, {name: b, ", kCube,
                            ", position: [2, 0, 0], mass: 9999}, {name: c, ", kCube,
                            ", position: [4, 0, 0]}], "
                            "joints: [{a: a, b: b, anchor: [1, 0, 0], ball: {}}, {name: j, a: c, b: b, "
                            "slider: {axis: [1, 0, 0]}}]");
    ASSERT_EQ(run.Command("set_body {body: 'a' position: [0, 0, 5] rotation {axis: [0, 0, 1] degrees: 90}} | "
                          "set_joints {joints: 'j' positions: 1}"),
              "");
    EXPECT_LT(Norm(run.Step(3).Row("position", 2) - Vec3{0, 5, 5}), 1e-9) << kind;
    if (*kind != 0) continue;
    ASSERT_EQ(run.Command("set_body {body: 'a' velocity: [1, 2, 3]}"), "");
    EXPECT_LT(Norm(run.Step().Row("velocity", 2) - Vec3{1, 2, 3}), 1e-9);
  }
}

TEST(BodyCommands, BodiesComeAndGoAndABatchIsAppliedWholeOrNotAtAll) {
  Simulation run = Arm();
  const std::string add =
      "add_body {name: 'ball' shape {sphere {radius: 0.1}} position: [0, 5, 0]} | push_body {body: 'ball' "
      "impulse: [1, 0, 0]} | remove_body {body: 'link[1]'}";
  const std::string hash = run.Hash();
  EXPECT_THAT(run.Command(add + " | drive_joint {joint: 'elbow'}"),
              HasSubstr("commands[3].drive_joint.joint: no joint is called \"elbow\""));
  EXPECT_EQ(run.Hash(), hash);
  EXPECT_EQ(run.Step(5).Hash(), Arm().Step(5).Hash());
  ASSERT_EQ(run.Command(add), "");
  EXPECT_THAT(run.All("id"), ElementsAre(0, 2));
  EXPECT_THAT(run.layout().groups(0).shapes().names(), ElementsAre("link[0]", "ball"));
  EXPECT_EQ(run.layout().version(), 2);
  EXPECT_NEAR(run.Step(5).Count("momentum_x"), 1, 1e-9);
  EXPECT_THAT(run.All("joint_id"), ElementsAre(0));
}

TEST(BodyCommands, RaysHitTheNearestSurface) {
  Simulation run = Bodies(
      "ground: {height: -2}, bodies: [{name: ball, shape: {sphere: {radius: 1}}, fixed: true}, "
      "{name: drum, shape: {cylinder: {radius: 1, length: 1}}, position: [5, 0, 0], collision_group: 2}, "
      "{name: roof, fixed: true, shape: {mesh: {vertices: [[-9, -9, 4], [9, -9, 4], [0, 9, 4]], triangles: "
      "[0, 1, 2]}}}]");
  v1::RayHit hit = run.Cast("origin: [-3, 0.6, 0] direction: [2, 0, 0]");
  EXPECT_EQ(hit.body(), "ball");
  EXPECT_NEAR(hit.distance(), 2.2, 1e-5);
  EXPECT_NEAR(hit.normal(1), 0.6, 1e-5);
  hit = run.Cast("origin: [-3, 0.6, 0] direction: [1, 0, 0] collision_mask: 2");
  EXPECT_NEAR(hit.distance(), 7.2, 1e-5);
  EXPECT_NEAR(hit.normal(1), 0.6, 0.01);
  EXPECT_NEAR(run.Cast("origin: [0, 0, 0] direction: [0, 3, 4]").distance(), 5, 1e-5);
  EXPECT_NEAR(run.Cast("origin: [5, 0, 0] direction: [0, 0, -1]").distance(), 2, 1e-5);
  EXPECT_FALSE(run.Cast("origin: [-3, 0, 0] direction: [1, 0, 0] max_distance: 1.9").hit());
  EXPECT_FALSE(run.Step(30).Cast("origin: [3, 0, 0] direction: [1, 0, 0]").hit());
}

TEST(BodyScenes, BadInputIsNamed) {
  const std::string cube = absl::StrCat("bodies: [{name: cube, ", kCube);
  for (const auto& [scene, message] : std::vector<std::pair<std::string, std::string>>{
           {"bodies: [{}]", "bodies[0].shape: is required"},
           {"bodies: [{shape: {box: {size: [1, 0, 1]}}}]", "bodies[0].shape.box.size[1]: must be positive"},
           {"bodies: [{shape: {sphere: {}}}]", "shape.sphere.radius: is required"},
           {"bodies: [{shape: {hull: {vertices: [[0, 0, 0], [1, 0, 1], [0, 1, 0], [1, 1, 1]]}}}]",
            "hull.vertices: the hull is flat"},
           {"bodies: [{shape: {mesh: {vertices: [0, 0, 0], triangles: [0, 0, 1]}}, fixed: true}]",
            "mesh.triangles[2]"},
           {cube + ", mass: 0}]", "bodies[0].mass: must be positive"},
           {cube + ", rotation: {axis: [0, 0, 0], degrees: 1}}]", "rotation.axis: must not be"},
           {cube + ", repeat: {counts: [2000, 2000, 2000], pitch: [1, 1, 1]}}]", "repeat.counts"},
           {cube + "}], joints: [{a: cub, ball: {}}]",
            "joints[0].a: no body is called \"cub\". Did you mean \"cube\"?"},
           {cube + "}], joints: [{a: cube}]", "joints[0]: needs one of"},
           {cube + "}], joints: [{a: cube, hinge: {}}]", "hinge.axis: is required"},
           {cube + "}], joints: [{a: cube, hinge: {axis: [0, 0, 1], motor: {}, actuator: {}}}]",
            "hinge.actuator: is not allowed beside motor"},
           {cube + "}], joints: [{a: cube, slider: {axis: [0, 0, 1], armature: -1}}]",
            "slider.armature: must"},
           {cube + "}], joints: [{a: cube, slider: {axis: [0, 0, 1], mimic: {joint: joint0}}}]",
            "slider.mimic.joint: is this joint itself"},
           {"bodies: [{shape: {heightfield: {size: [1, 1], counts: [2, 2], heights: [0, 0, 0]}}, fixed: "
            "true}]",
            "heightfield.heights: must have 2 x 2 = 4 numbers, not 3"},
           {"bodies: [{shape: {heightfield: {size: [1, 1], counts: [2, 2], heights: [0, 0, 0, 0]}}}]",
            "must be fixed or kinematic"},
           {cube + "}], joints: [{a: cube, distance: {}}]", "has no length"}}) {
    EXPECT_THAT(std::string(PlanOfFields(scene).status.message()), HasSubstr(message));
  }
}

TEST(BodyScenes, ACrowdInOnePlaceIsAFailure) {
  EXPECT_THAT(Bodies("bodies: [{", kCube, ", repeat: {counts: [5000, 1, 1], pitch: [0, 0, 0]}}]").Try(1),
              HasSubstr("too many overlap each other, such as \"body0[0]\" and \"body0[1]\""));
}

TEST(BodyScenes, AFailureNamesTheBodyAndItsOwnCause) {
  Simulation run = Bodies("bodies: [{name: crumb, ", kCube, ", mass: 1e-9}]");
  ASSERT_EQ(run.Command("push_body {body: 'crumb' force: [1e12, 0, 0]}"), "");
  EXPECT_THAT(run.Try(1), testing::AllOf(HasSubstr("\"crumb\" flew off without bound. The force"),
                                         testing::Not(HasSubstr("motor"))));
}

}  // namespace
}  // namespace orrery::test
