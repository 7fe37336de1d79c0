// Rotations in double precision against Rodrigues' formula, and those in SIMD lanes against them.
#include "server/physics/math/rotation.h"

#include <numbers>

#include "tests/support/draws.h"
#include "tests/support/every_target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/server/physics/math/rotation_test.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd_matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

// Each input and each result is a row of kMaxLanes records. The inputs are two quaternions and two vectors.
void EvaluateMatrices(const Float4* in, Float4* out) {
  for (size_t lane = 0; lane < kMaxLanes; lane += kLanes) {
    const V4 p = Load(in + lane), q = Load(in + kMaxLanes + lane);
    const V3 a = Load(in + 2 * kMaxLanes + lane).xyz, values = Load(in + 3 * kMaxLanes + lane).xyz;
    const M3 axes = RotationMatrix(p);
    const Symmetric tensor = AlongAxes(axes, values);
    const V zero = Splat(0);
    const V4 results[] = {Product(p, q),
                          Normalized({a, values.x}),
                          {Rotate(p, a), zero},
                          {Rotate(Inverse(p), a), zero},
                          {axes * a, zero},
                          {tensor * a, SquareNorm(tensor)},
                          {(Splat(2) * SymmetricPart(axes) + Isotropic(values.x)) * a, zero},
                          {{tensor(0, 0), tensor(1, 0), tensor(2, 0)}, tensor(0, 1)},
                          {{tensor(0, 2), tensor(1, 2), tensor(2, 2)}, tensor(2, 1)}};
    for (size_t i = 0; i < std::size(results); ++i) Store(results[i], out + i * kMaxLanes + lane);
  }
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery {

HWY_EXPORT(EvaluateMatrices);

namespace {

using test::Draws;

Vec3 Rodrigues(const Vec3& turn, const Vec3& point) {
  const double angle = Norm(turn);
  const Vec3 axis = Unit(turn);
  return std::cos(angle) * point + std::sin(angle) * Cross(axis, point) +
         (1 - std::cos(angle)) * Dot(axis, point) * axis;
}

TEST(Rotation, QuaternionsMatricesAndPosesFollowRodrigues) {
  Draws draws(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const Vec3 first = draws.Point(-4, 4), second = draws.Point(-4, 4), point = draws.Point(-1, 1);
    const Quat p = Quat::Turn(first), q = Quat::Turn(second);
    const Vec3 turned = Rodrigues(first, point);
    ASSERT_LT(Norm(p * point - turned), 1e-14);
    ASSERT_LT(Norm(p.Matrix() * point - turned), 1e-14);
    ASSERT_LT(Norm(p.Inverse() * turned - point), 1e-14);
    ASSERT_LT(Norm(p.Matrix().Into(turned) - point), 1e-14);
    ASSERT_LT(Norm(p.Matrix().Transposed() * turned - point), 1e-14);
    ASSERT_LT(Norm((q * p) * point - Rodrigues(second, turned)), 1e-14);
    ASSERT_LT(Norm(Quat{3 * p.w, 3 * p.v}.Normalized() * point - turned), 1e-14);

    const Pose inner = {draws.Point(-1, 1), p}, outer = {draws.Point(-1, 1), q};
    ASSERT_LT(Norm((outer * inner) * point - outer.position - Rodrigues(second, inner.position + turned)),
              2e-14);
    ASSERT_LT(Norm(inner.Inverse() * (inner.position + turned) - point), 2e-14);
  }
}

TEST(Rotation, AsTurnGoesTheShorterWayAndKeepsTheDigitsOfTinyTurns) {
  Draws draws(2);
  for (const double angle : {1e-100, 1e-9, 0.3, 3.14, 3.15, 6.0, 7.0}) {
    const Vec3 axis = Unit(draws.Point(-1, 1));
    const double shorter = std::remainder(angle, 2 * std::numbers::pi);
    EXPECT_LT(Norm(Quat::Turn(angle * axis).AsTurn() - shorter * axis), 1e-14 * std::abs(shorter)) << angle;
  }
  EXPECT_EQ(Norm(Quat::Turn({}).AsTurn()), 0);
}

TEST(Rotation, FromZReachesItsTargetAboutALevelAxis) {
  Draws draws(3);
  std::vector<Vec3> targets = {{0, 0, 1}, {0, 0, -1}, {1, 0, 0}, Unit({1e-3, 0, -1})};
  for (int trial = 0; trial < 200; ++trial) targets.push_back(Unit(draws.Point(-1, 1)));
  for (const Vec3& target : targets) {
    EXPECT_LT(Norm(Quat::FromZ(target) * Vec3{0, 0, 1} - target), 1e-12);
    EXPECT_EQ(Quat::FromZ(target).v.z, 0);
  }
}

TEST(Rotation, BoxReachIsThatOfTheFarthestCorner) {
  Draws draws(4);
  for (int trial = 0; trial < 200; ++trial) {
    const Quat turn = Quat::Turn(draws.Point(-3, 3));
    const Vec3 half = draws.Point(0, 1);
    Vec3 farthest;
    for (int corner = 0; corner < 8; ++corner) {
      const Vec3 signs = {2.0 * (corner & 1) - 1, (corner & 2) - 1.0, (corner & 4) / 2.0 - 1};
      farthest = Max(farthest, turn * Times(signs, half));
    }
    ASSERT_LT(Norm(BoxReach(turn.Matrix(), half) - farthest), 1e-14);
  }
}

using SimdMatrix = test::OnEveryTarget;
INSTANTIATE_TEST_SUITE_P(Simd, SimdMatrix, test::EveryTarget());

TEST_P(SimdMatrix, EachLaneAgreesWithDoublePrecision) {
  constexpr size_t kResults = 9;
  Draws draws(5);
  for (int trial = 0; trial < 50; ++trial) {
    std::array<Float4, 4 * kMaxLanes> in;
    std::array<Float4, kResults * kMaxLanes> expected, out;
    for (size_t lane = 0; lane < kMaxLanes; ++lane) {
      const Quat p = Quat::Turn(draws.Point(-3, 3)), q = Quat::Turn(draws.Point(-3, 3));
      const Vec3 a = draws.Point(-1, 1), values = draws.Point(-1, 1);
      const std::array inputs = {ToFloat4(p.v, p.w), ToFloat4(q.v, q.w), ToFloat4(a), ToFloat4(values)};
      for (size_t i = 0; i < inputs.size(); ++i) in[i * kMaxLanes + lane] = inputs[i];

      const auto tensor = [&](const Vec3& v) { return p * Times(values, p.Inverse() * v); };
      const Quat product = p * q, unit = Quat{values.x, a}.Normalized();
      const std::array<Float4, kResults> results = {ToFloat4(product.v, product.w),
                                                    ToFloat4(unit.v, unit.w),
                                                    ToFloat4(p * a),
                                                    ToFloat4(p.Inverse() * a),
                                                    ToFloat4(p * a),
                                                    ToFloat4(tensor(a), Square(values)),
                                                    ToFloat4(p * a + p.Inverse() * a + values.x * a),
                                                    ToFloat4(tensor({1, 0, 0}), tensor({0, 1, 0}).x),
                                                    ToFloat4(tensor({0, 0, 1}), tensor({0, 1, 0}).z)};
      for (size_t i = 0; i < kResults; ++i) expected[i * kMaxLanes + lane] = results[i];
    }
    HWY_DYNAMIC_DISPATCH(EvaluateMatrices)(in.data(), out.data());
    for (size_t i = 0; i < out.size(); ++i) {
      ASSERT_LT(Norm(out[i].xyz() - expected[i].xyz()), 3e-6) << "result " << i / kMaxLanes;
      ASSERT_NEAR(out[i].w, expected[i].w, 3e-6) << "result " << i / kMaxLanes;
    }
  }
}

}  // namespace
}  // namespace orrery
#endif
