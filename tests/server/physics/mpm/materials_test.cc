// One particle of each material, with no grid.
#include <Eigen/Dense>
#include <random>

#include "server/physics/mpm/material.h"
#include "tests/support/every_target.h"

namespace orrery::mpm {
namespace {

using Eigen::Matrix3d;
constexpr int kEntries[6][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {1, 2}, {2, 0}};

class Point {
 public:
  Point(const ModelDef& model, const Matrix3d& deformation = Matrix3d::Identity())
      : material_({.model = model}) {
    const Matrix3d strain = deformation * deformation.transpose() - Matrix3d::Identity();
    for (int i = 0; i < 6; ++i) Set(state_[kStrain + i], strain(kEntries[i][0], kEntries[i][1]));
    Flow(Matrix3d::Zero(), 0);
  }

  Point& Flow(const Matrix3d& gradient, double h, int times = 1) {
    for (int i = 0; i < 9; ++i) Set(exchange_.gradient[i], h * gradient(i % 3, i / 3));
    for (int i = 0; i < times; ++i) {
      Set(exchange_.crowding, 1 / volume_);
      Respond(material_, {.h = static_cast<float>(h), .measures = true}, &state_, &exchange_, 1);
      volume_ = exchange_.volume_ratio[0];
    }
    return *this;
  }

  // Kirchhoff's, Pa.
  Matrix3d Stress() const {
    Matrix3d stress;
    for (int i = 0; i < 6; ++i) {
      const auto [row, column] = kEntries[i];
      stress(row, column) = stress(column, row) = material_.modulus * exchange_.stress[i][0];
    }
    return stress;
  }
  double Pressure() const { return -Stress().trace() / 3; }
  double Energy() const { return material_.modulus * exchange_.energy[0]; }
  double Stiffness() const { return material_.modulus * exchange_.stiffness[0]; }
  double PlasticStrain() const { return state_[kPlasticStrain][0]; }

 private:
  static void Set(float* lanes, double value) { std::fill_n(lanes, kPacketSize, static_cast<float>(value)); }

  Material material_;
  Packet state_ = {};
  Exchange exchange_ = {};
  double volume_ = 1;
};

Matrix3d Diagonal(double x, double y, double z) { return Eigen::Vector3d(x, y, z).asDiagonal(); }

class MpmMaterials : public test::OnEveryTarget {
 protected:
  Matrix3d Noise() {
    return Matrix3d::NullaryExpr([&] { return std::uniform_real_distribution(-1.0, 1.0)(random_); });
  }
  Matrix3d Rotation() {
    const Matrix3d q = Noise().householderQr().householderQ();
    return q.determinant() * q;
  }

 private:
  std::mt19937 random_{5};
};

TEST_P(MpmMaterials, StressIsTheDerivativeOfEnergy) {
  const Elasticity solid = {3e5, 0.25};
  for (const ModelDef& model :
       std::vector<ModelDef>{WaterDef{}, ViscousDef{0.1}, ElasticDef{solid}, SandDef{solid, 1.2},
                             SnowDef{solid, 0.5, 0.5}, MetalDef{solid, 1e9}}) {
    for (int trial = 0; trial < 100; ++trial) {
      const Matrix3d f = Rotation() * (0.85 * Matrix3d::Identity() + 0.06 * Noise()),
                     way = Noise().normalized();
      const double step = 2e-3;
      const Point point(model, f), ahead(model, f + step * way * f), behind(model, f - step * way * f);
      ASSERT_EQ(point.PlasticStrain(), 0);
      EXPECT_NEAR((ahead.Energy() - behind.Energy()) / (2 * step), point.Stress().cwiseProduct(way).sum(),
                  1e-3 * point.Stress().norm())
          << model.index();
      // What substeps are sized from is a true bound.
      const double far = 0.03;
      const double curvature = Point(model, f + far * way * f).Energy() +
                               Point(model, f - far * way * f).Energy() - 2 * point.Energy();
      EXPECT_LT(curvature / (far * far), point.Stiffness()) << model.index();
    }
  }
}

TEST_P(MpmMaterials, StressTurnsWithTheMaterialAlsoWhileItYields) {
  for (const ModelDef& model :
       std::vector<ModelDef>{WaterDef{}, ViscousDef{0.1}, ElasticDef{}, SandDef{.cohesion = 1e3}, SnowDef{},
                             MetalDef{{1e6, 0.3}, 1e4, 1e5}}) {
    for (int trial = 0; trial < 100; ++trial) {
      const Matrix3d f = 0.95 * Matrix3d::Identity() + 0.2 * Noise(), flow = Noise(), turn = Rotation();
      const Matrix3d stress = Point(model, f).Flow(flow, 0.01, 3).Stress();
      const Matrix3d turned =
          Point(model, turn * f * Rotation()).Flow(turn * flow * turn.transpose(), 0.01, 3).Stress();
      EXPECT_LT((turned - turn * stress * turn.transpose()).norm(), 1e-3 * stress.norm() + 1)
          << model.index();
    }
  }
}

TEST_P(MpmMaterials, SmallStrainsObeyHooke) {
  const Elasticity solid = {2e11, 0.3};
  for (const ModelDef& model : std::vector<ModelDef>{ElasticDef{solid}, SandDef{solid, 0.5, 1e9},
                                                     SnowDef{solid}, MetalDef{solid, 1e9}}) {
    const Matrix3d turn = Rotation();
    const Point point(model, turn * Diagonal(1 - 1e-7, 1 + 3e-8, 1 + 3e-8));
    EXPECT_LT((point.Stress() - turn * Diagonal(-2e4, 0, 0) * turn.transpose()).norm(), 2) << model.index();
  }
}

TEST_P(MpmMaterials, MetalFlowsAtItsYieldStressAndHardensLinearly) {
  for (const double hardening : {0.0, 2e9}) {
    Point point(MetalDef{{2e11, 0.3}, 3e8, hardening});
    point.Flow(Diagonal(1, -0.5, -0.5), 1e-4, 1000);
    const double stress = point.Stress()(0, 0) - point.Stress()(1, 1);
    EXPECT_NEAR(point.PlasticStrain(), 0.1 - stress / (3 * 2e11 / 2.6), 1e-4);
    EXPECT_NEAR(stress / (3e8 + hardening * point.PlasticStrain()), 1, 1e-3);
  }
}

TEST_P(MpmMaterials, SandShearsAsMohrAndCoulombSayAndRemembersBeingPulledApart) {
  const SandDef sand = {.friction_angle = 0.6, .cohesion = 500};
  for (const double rate : {1e-3, 300.0}) {
    Point point(sand, 0.995 * Matrix3d::Identity());
    point.Flow(Diagonal(rate, 0, -rate), 1e-5 / rate, 10000);
    const Matrix3d stress = point.Stress();
    const double number = 2 * rate * sand.grain_size / std::sqrt(point.Pressure() * 0.6 / 1000),
                 friction = std::sin(0.6) + 0.26 * number / (0.279 + number);
    EXPECT_GT(point.PlasticStrain(), 0.05);
    EXPECT_NEAR((stress(0, 0) - stress(2, 2)) / 2, point.Pressure() * friction + 500 * std::cos(0.6), 5)
        << rate;
  }

  Point loose(SandDef{});
  EXPECT_EQ(loose.Flow(Matrix3d::Identity(), 1e-3, 100).Stress().norm(), 0);
  EXPECT_EQ(loose.Flow(-Matrix3d::Identity(), 1e-3, 99).Stress().norm(), 0);
  EXPECT_GT(loose.Flow(-Matrix3d::Identity(), 1e-3, 2).Pressure(), 1000);
}

TEST_P(MpmMaterials, PackedSnowIsHarderByStomakhinsFactor) {
  const auto pressure_at = [](double stretch) {
    return Point(SnowDef{}, stretch * Matrix3d::Identity()).Pressure();
  };
  EXPECT_NEAR(pressure_at(0.9) / pressure_at(0.975) / std::exp(10 * (1 - std::pow(0.9 / 0.975, 3))), 1, 1e-3);
}

TEST_P(MpmMaterials, AViscousLiquidIsNewtonian) {
  Matrix3d shear = Matrix3d::Zero();
  shear(0, 2) = 3;
  EXPECT_NEAR(Point(ViscousDef{0.007}).Flow(shear, 1e-4, 10).Stress()(2, 0), 1000 * 0.007 * 3, 1e-3);
}

TEST_P(MpmMaterials, AnElementThatIsFlattenedOrInvertedPushesBack) {
  for (const ModelDef& model : std::vector<ModelDef>{ElasticDef{}, MetalDef{{1e5, 0.3}, 1e9}}) {
    for (const double stretch : {0.0, -1e-3, -0.5}) {
      Point point(model);
      point.Flow(Diagonal(0, 0, stretch - 1), 1);
      EXPECT_LT(point.Stress()(2, 2), -2e4) << stretch;
      // As in a thick oil, it follows its own stress.
      for (int i = 0; i < 3000; ++i) point.Flow(-point.Stress() / point.Stiffness(), 0.1);
      EXPECT_LT(point.Stress().norm(), 10) << stretch;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, MpmMaterials, test::EveryTarget());

}  // namespace
}  // namespace orrery::mpm
