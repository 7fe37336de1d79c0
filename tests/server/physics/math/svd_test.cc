#include <Eigen/Dense>
#include <random>

#include "tests/support/every_target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/server/physics/math/svd_test.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/svd-inl.h"
#include "server/physics/mpm/tensor-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

// Rows 0 to 8 hold F by columns, and then U. Rows 9 to 11 get S^2 - 1.
void DecomposePacket(Packet& packet) {
  for (size_t lane = 0; lane < kPacketSize; lane += kLanes) {
    M3 change;
    for (int i = 0; i < 3; ++i) {
      change.column[i] = Load3(&packet.field[size_t{3} * i], lane);
      change.column[i][i] = change.column[i][i] - Splat(1);
    }
    Svd svd{Deformed(Isotropic(Splat(0)), change)};
    Decompose({&svd, 1});
    for (int i = 0; i < 3; ++i) Store3(svd.u.column[i], &packet.field[size_t{3} * i], lane);
    Store3(svd.strain.diagonal, packet.field + 9, lane);
  }
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::mpm {

HWY_EXPORT(DecomposePacket);

namespace {

using Eigen::Matrix3d;
using Eigen::Vector3d;

class MpmSvd : public test::OnEveryTarget {};

TEST_P(MpmSvd, MatchesEigenOnRandomSingularAndReflectedMatrices) {
  std::mt19937 random(7);
  const auto noise = [&]() -> Matrix3d {
    return Matrix3d::NullaryExpr([&] { return std::normal_distribution()(random); });
  };
  const auto with_values = [&](double a, double b, double c) -> Matrix3d {
    const Matrix3d u = noise().householderQr().householderQ(), v = noise().householderQr().householderQ();
    return u * Vector3d(a, b, c).asDiagonal() * v.transpose();
  };
  for (int trial = 0; trial < 500; ++trial) {
    const Matrix3d matrices[kPacketSize] = {noise(),
                                            10 * noise(),
                                            with_values(2, 0.5, 0),
                                            with_values(3, 0, 0),
                                            with_values(1.5, 1, -0.3),
                                            with_values(1, 1, -1),
                                            with_values(2, 2, 1.999),
                                            Matrix3d::Identity() * (trial % 3 - 1)};
    Packet packet;
    for (size_t lane = 0; lane < kPacketSize; ++lane) {
      for (int i = 0; i < 9; ++i) packet[i][lane] = static_cast<float>(matrices[lane](i));
    }
    HWY_DYNAMIC_DISPATCH(DecomposePacket)(packet);
    for (size_t lane = 0; lane < kPacketSize; ++lane) {
      const Eigen::JacobiSVD<Matrix3d> expected(matrices[lane], Eigen::ComputeFullU);
      const Vector3d squares = expected.singularValues().array().square();
      const double tolerance = 1e-5 * std::max(squares[0], 1.0);
      Matrix3d u;
      for (int i = 0; i < 9; ++i) u(i) = packet[i][lane];
      Vector3d found(packet[9][lane] + 1.0, packet[10][lane] + 1.0, packet[11][lane] + 1.0);
      EXPECT_LT((u.transpose() * u - Matrix3d::Identity()).norm(), 1e-5);
      // Axes of equal values are arbitrary, so they are compared through what they make.
      EXPECT_LT((u * found.asDiagonal() * u.transpose() -
                 expected.matrixU() * squares.asDiagonal() * expected.matrixU().transpose())
                    .norm(),
                tolerance)
          << matrices[lane];
      std::sort(found.begin(), found.end(), std::greater());
      EXPECT_LT((found - squares).norm(), tolerance) << matrices[lane];
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, MpmSvd, test::EveryTarget());

}  // namespace
}  // namespace orrery::mpm
#endif
