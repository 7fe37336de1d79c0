// Force fields and keyframes.
#include <gmock/gmock.h>

#include "tests/server/world/coupling/scenes.h"

namespace orrery::test {
namespace {

using ::testing::HasSubstr;

double MeanOfAxis(Simulation& run, int axis) {
  double sum = 0;
  const std::vector<Vec3> rows = run.Rows("position");
  for (const Vec3& row : rows) sum += row[axis];
  return sum / static_cast<double>(rows.size());
}

// A linear field moves the centre of mass as it would a point, whatever the forces within.
TEST(Driven, AFieldSwingsEveryKindOfMatter) {
  const std::string fill = FillOf({1.45, 0.45, 0.45}, {1.55, 0.55, 0.55});
  for (const std::string& matter :
       {Particles("flip", 0.0125, fill), Particles("position_based", 0.0125, fill),
        Particles("elastic", 0.0125, fill), "soft_bodies: [{spacing: 0.05, " + fill + "}], ",
        std::string("cloths: [{rectangle: {origin: [1.5, 0.4, 0.4], u: [0, 0.2, 0], v: [0, 0, 0.2], points: "
                    "[4, 4]}}], "),
        std::string("ropes: [{start: [1.5, 0.4, 0.5], end: [1.5, 0.6, 0.5], points: 5}], "),
        std::string("point_masses: [{points: [{position: [1.5, 0.5, 0.5]}]}], "),
        "bodies: [{" + Block({0.1, 0.1, 0.1}) + ", position: [1.5, 0.5, 0.5]}], ",
        "bodies: [{" + Block({0.1, 0.1, 0.1}) + ", position: [1.5, 0.5, 0.5], collision_mask: 0}], "}) {
    Simulation run = Coupled("dt: 0.05, ", Domain({2, 1, 1}), matter,
                             "force_fields: [{acceleration: ['9 * (1 - x)', '0.6 * t', 9.81]}]");
    run.Step(10);
    EXPECT_NEAR(MeanOfAxis(run, 0), 1 + 0.5 * std::cos(1.5), 0.005) << matter;
    EXPECT_NEAR(MeanOfAxis(run, 1), 0.5 + 0.1 * 0.125, 0.001) << matter;
    EXPECT_NEAR(MeanOfAxis(run, 2), 0.5, 0.005) << matter;
  }
}

TEST(Driven, AFieldDrivesTheGridFluidAndOnlyTheGroupsThatItNames) {
  Simulation run = Coupled("dt: 0.1, gravity: [0, 0, 0], ", Domain({1, 1, 1}),
                           "point_masses: [{points: [{position: [0.5, 0.5, 0.5], mass: 1000}]}], ",
                           "grid_fluid: {cells: [8, 8, 8], viscosity: 0, density: 1e-3, walls: {x_min: "
                           "{periodic: {}}, x_max: {periodic: {}}}}, ",
                           "force_fields: [{acceleration: ['2 * t', 0, 0], groups: [fluid]}]");
  EXPECT_LT(Norm(run.Step(10).Row("velocity")), 1e-5);
  EXPECT_NEAR(run.Group(1).Count("momentum_x"), 1e-3, 1e-4);
}

TEST(Driven, BadFieldsAreNamed) {
  const std::string point = "point_masses: [{name: p, points: [{position: [0, 0, 1]}]}], force_fields: [";
  const auto refusal = [&](const char* field) {
    return std::string(PlanOfFields(point, field, "]").status.message());
  };
  EXPECT_THAT(refusal("{acceleration: [0, 0]}"),
              HasSubstr("force_fields[0].acceleration: must have 3 formulas"));
  EXPECT_THAT(refusal("{acceleration: [0, w, 0]}"), HasSubstr("force_fields[0].acceleration[1]"));
  EXPECT_THAT(refusal("{acceleration: [0, 0, 0], groups: [q]}"),
              HasSubstr("force_fields[0].groups[0]: no group is called"));
  EXPECT_THAT(Coupled(point, "{acceleration: [0, 0, 'sqrt(0.1 - t)']}]").Try(20),
              HasSubstr("force_fields[0].acceleration: is not finite"));
}

const char* const kPaddle = R"(dt: 0.1, bodies: [{name: b, shape: {box: {size: [0.1, 0.1, 0.1]}}, keyframes: [
    {time: 0.15, position: [1, 0, 0]}, {time: 0.55, position: [1, 2, 0], rotation: {axis: [0, 0, 1], degrees: 80}}]}])";

TEST(Driven, ABodyFollowsItsKeyframesAndThoseThatAreStreamed) {
  Simulation run = Coupled(kPaddle);
  EXPECT_LT(Norm(run.Step().Row("position") - Vec3{1, 0, 0}), 1e-9);
  const Pose pose = PoseOf(run.Step(2));
  EXPECT_LT(Norm(pose.position - Vec3{1, 0.75, 0}), 1e-9);
  EXPECT_LT(Norm(pose.rotation * Vec3{1, 0, 0} - Vec3{std::cos(30 * kDegree), std::sin(30 * kDegree), 0}),
            1e-9);
  EXPECT_EQ(run.Command("add_keyframes {body: 'b' keyframes {time: 0.5 position: [1, 0.75, 2]}} | "
                        "add_keyframes {body: 'b' keyframes {time: 0.7 position: [3, 0.75, 2]}}"),
            "");
  EXPECT_LT(Norm(run.Step().Row("position") - Vec3{1, 0.75, 1}), 1e-9);
  EXPECT_LT(Norm(run.Step(2).Row("position") - Vec3{2, 0.75, 2}), 1e-9);
  EXPECT_LT(Norm(run.Step(3).Row("position") - Vec3{3, 0.75, 2}), 1e-9);
}

TEST(Driven, BadKeyframesAreNamed) {
  const auto refusal = [](const char* fields) {
    return std::string(
        PlanOfFields("bodies: [{shape: {sphere: {radius: 1}}, ", fields, "}]").status.message());
  };
  EXPECT_THAT(refusal("keyframes: [{time: 1}, {time: 1}]"),
              HasSubstr("bodies[0].keyframes[1].time: must be later"));
  EXPECT_THAT(refusal("keyframes: [{position: [1]}]"), HasSubstr("bodies[0].keyframes[0].position"));
  EXPECT_THAT(refusal("keyframes: [{vertices: [1, 2, 3]}]"), HasSubstr("must be a mesh"));
  EXPECT_THAT(refusal("fixed: true, keyframes: [{}]"), HasSubstr("not allowed beside fixed"));
  Simulation run = Coupled(kPaddle);
  EXPECT_THAT(run.Step().Command("add_keyframes {body: 'b' keyframes {time: 0.05}}"),
              HasSubstr("later than the present"));
  EXPECT_THAT(run.Command("add_keyframes {body: 'b' keyframes {time: 1 vertices: [0, 0, 0]}}"),
              HasSubstr("keyframes[0].vertices"));
  EXPECT_THAT(run.Command("set_body {body: 'b' position: [0, 0, 0]}"),
              HasSubstr("follows its path or its keyframes"));
}

// The floor of two triangles rises by 0.1 m, all by its vertices.
TEST(Driven, ADeformingMeshLiftsEveryKindOfMatter) {
  const std::string fill = FillOf({0, 0, 0.104}, {0.2, 0.2, 0.164});
  const auto square = [](double z) {
    return absl::StrCat("[-0.1, -0.1, ", z, ", 0.3, -0.1, ", z, ", 0.3, 0.3, ", z, ", -0.1, 0.3, ", z, "]");
  };
  const std::string floor = absl::StrCat(
      "bodies: [{name: floor, shape: {mesh: {vertices: ", square(0.1),
      ", triangles: [0, 1, 2, 0, 2, 3]}}, keyframes: [{time: 0.3}, {time: 0.8, vertices: ", square(0.2),
      "}]}");
  for (const std::string& matter :
       {"], " + Particles("flip", 0.01, fill), "], " + Particles("position_based", 0.02, fill),
        "], " + Particles("sand", 0.01, fill), "], soft_bodies: [{spacing: 0.05, " + fill + "}], ",
        std::string("], cloths: [{rectangle: {origin: [0.05, 0.05, 0.104], u: [0.1, 0, 0], v: [0, 0.1, 0], "
                    "points: [4, 4]}}], "),
        std::string("], point_masses: [{points: [{position: [0.1, 0.12, 0.104]}]}], "),
        ", {" + Block({0.05, 0.05, 0.05}) + ", position: [0.1, 0.1, 0.128]}], "}) {
    Simulation run = Coupled("dt: 0.05, ", Domain({0.2, 0.2, 0.4}), floor, matter);
    run.Step(24);
    for (int group = 0; group < run.layout().groups_size(); ++group) {
      const std::vector<Vec3> rows = run.Group(group).Rows("position");
      const bool is_of_bodies = run.layout().groups(group).name() == "bodies";
      for (const Vec3& row : std::span(rows).subspan(is_of_bodies ? 1 : 0))
        ASSERT_NEAR(row.z, 0.249, 0.05) << matter;
    }
  }
}

}  // namespace
}  // namespace orrery::test
