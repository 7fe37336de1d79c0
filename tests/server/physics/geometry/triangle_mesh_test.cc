#include <random>

#include "tests/support/test_meshes.h"

namespace orrery::test {
namespace {

const TestMesh kCube = Cuboid({0, 0, 0}, {1, 1, 1});

std::vector<Vec3> Scatter(double reach) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> draw(-reach, reach);
  std::vector<Vec3> points(2000);
  for (Vec3& point : points) point = {draw(random), draw(random), draw(random)};
  return points;
}

TEST(TriangleMesh, ABoxIsWeldedAndHasItsMoments) {
  TestMesh box = Cuboid({1, 2, 3}, {2, 4, 6});
  box.Add({1, 2, 3}, {1.5, 2, 3}, {2, 2, 3});
  const TriangleMesh mesh = box.With(box).Mesh();
  EXPECT_EQ(mesh.vertices().size(), 8);
  EXPECT_EQ(mesh.triangles().size(), 12);
  EXPECT_TRUE(mesh.is_solid() && mesh.is_watertight());
  EXPECT_NEAR(mesh.volume().amount, 6, 1e-12);
  EXPECT_NEAR(mesh.area().amount, 22, 1e-12);
  EXPECT_LT(Norm(mesh.volume().center - Vec3{1.5, 3, 4.5}), 1e-12);
  for (int axis = 0; axis < 3; ++axis)
    EXPECT_LT(Norm(mesh.volume().covariance[axis] - (axis + 1) * (axis + 1) / 12.0 * Mat3()[axis]), 1e-12);
}

TEST(TriangleMesh, ATorusContainsWhatItsEquationSaysWhateverItsFlaws) {
  const TestMesh ring = Ring(1, 0.4, 40);
  for (const TestMesh& test_mesh : {ring, ring.Flipped(), ring.Flipped(2), ring.Flipped(7), ring.Without(37),
                                    ring.Flipped(3).Without(37), ring.With(ring.Flipped())}) {
    const TriangleMesh mesh = test_mesh.Mesh();
    EXPECT_TRUE(mesh.is_solid());
    EXPECT_NEAR(mesh.volume().amount / (2 * kPi * kPi * 0.4 * 0.4), 1, 0.006);
    for (const Vec3& point : Scatter(1.5)) {
      const double distance = std::hypot(std::hypot(point.x, point.y) - 1, point.z) - 0.4;
      if (std::abs(distance) < 0.03) continue;
      ASSERT_EQ(mesh.Contains(point), distance < 0) << Text(point);
      ASSERT_NEAR(Norm(mesh.NearestTo(point) - point), std::abs(distance),
                  mesh.is_watertight() ? 0.003 : 0.01);
    }
  }
}

TEST(TriangleMesh, ItIsWithinADistanceIfItsNearestPointIs) {
  const TriangleMesh mesh = Ring(1, 0.4, 40).Mesh();
  uint32_t hint = 0;
  for (const Vec3& point : Scatter(1.5)) {
    const double distance = Norm(mesh.NearestTo(point) - point);
    ASSERT_TRUE(mesh.IsWithin(point, distance + 1e-6, hint)) << Text(point);
    ASSERT_FALSE(mesh.IsWithin(point, 0.999 * distance, hint)) << Text(point);
  }
}

TEST(TriangleMesh, TheWindingNumberOfAnOpenBoxLacksTheSolidAngleOfItsLid) {
  TestMesh open = kCube;
  open.triangles.resize(10);
  const TriangleMesh mesh = open.Mesh();
  EXPECT_NEAR(mesh.WindingNumber({0.5, 0.5, 0.5}), 5.0 / 6, 1e-9);
  EXPECT_TRUE(mesh.Encloses({0.5, 0.5, 0.9}));
  EXPECT_FALSE(mesh.Contains({0.5, 0.5, 0.9}));
  EXPECT_NEAR(mesh.volume().amount, 1, 1e-12);
}

TEST(TriangleMesh, OnlyWhatIsClosedButForSmallHolesIsSolid) {
  EXPECT_TRUE(SolidCup().Mesh().is_solid());
  EXPECT_TRUE(kCube.Without(12).Mesh().is_solid());
  EXPECT_FALSE(kCube.Mesh(true).is_solid());
  EXPECT_FALSE(SheetCup().Mesh().is_solid());
  EXPECT_FALSE(Turned({{0, 0}, {0.01, 0}, {0.01, 0.1}}, 32).Mesh().is_solid());
  EXPECT_FALSE(Turned({{0, 1}, {1, 0.5}, {2, 0.7}, {3, 0}}, 32).Mesh().is_solid());
  EXPECT_FALSE(Turned({{0, 0}, {1, 0}}, 32).Mesh().is_solid());
}

TEST(TriangleMesh, TrianglesThatDoNotQuiteMeetAreStillASolid) {
  TestMesh loose = Ball(1, 16).Flipped();
  const std::vector<Vec3> noise = Scatter(1e-4);
  for (size_t i = 0; i < loose.vertices.size(); ++i) loose.vertices[i] += noise[i % noise.size()];
  const TriangleMesh mesh = loose.Mesh();
  EXPECT_TRUE(mesh.Contains({0.3, 0.4, 0.5}));
  EXPECT_NEAR(mesh.volume().amount, Ball(1, 16).Mesh().volume().amount, 0.01);
}

TEST(TriangleMesh, CavitiesStayAndSeparatePartsAreTurnedOneByOne) {
  const TestMesh outer = Cuboid({-1, -1, -1}, {2, 2, 2}), holed = outer.With(kCube.Flipped());
  for (const TestMesh& test_mesh : {holed, holed.Flipped(), holed.Flipped(2)}) {
    EXPECT_NEAR(test_mesh.Mesh().volume().amount, 26, 1e-9);
    EXPECT_FALSE(test_mesh.Mesh().Contains({0.5, 0.5, 0.5}));
    EXPECT_TRUE(test_mesh.Mesh().Contains({1.5, 0.5, 0.5}));
  }
  EXPECT_TRUE(outer.With(kCube).Mesh().Contains({0.5, 0.5, 0.5}));
  EXPECT_NEAR(kCube.With(Cuboid({2, 0, 0}, {4, 1, 1}).Flipped()).Mesh().volume().amount, 3, 1e-9);
  const TriangleMesh touching = kCube.With(Cuboid({1, 0, 0}, {2, 1, 1})).Mesh();
  EXPECT_NEAR(touching.volume().amount, 2, 1e-9);
  EXPECT_TRUE(touching.Contains({0.99, 0.5, 0.5}) && touching.Contains({1.01, 0.5, 0.5}));
}

TEST(TriangleMesh, ALineThroughVerticesEntersAndLeavesOnce) {
  const auto crossings = Ball(1, 8).Mesh().CrossingsAt(0, -std::cos(kPi / 2));
  ASSERT_EQ(crossings.size(), 2);
  EXPECT_NEAR(crossings[0].x, -1, 1e-12);
  EXPECT_EQ(crossings[0].step, 1);
  EXPECT_NEAR(crossings[1].x, 1, 1e-12);
  EXPECT_EQ(crossings[1].step, -1);
}

}  // namespace
}  // namespace orrery::test
