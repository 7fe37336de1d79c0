#include "client/assets/mjcf/mass.h"

#include <Eigen/Eigenvalues>

namespace orrery::assets::mjcf {
namespace {

// Turns the second moment, the integral of r r^T, into the inertia tensor.
Matrix3d TensorOfSecondMoment(const Matrix3d& second) {
  return second.trace() * Matrix3d::Identity() - second;
}

struct MeshIntegrals {
  double measure = 0;
  Vector3d first = Vector3d::Zero();
  Matrix3d second = Matrix3d::Zero();
};

// Integrates 1, r and r r^T over the faces, or over the tetrahedra between them and `apex`, from which r
// counts. For a simplex with n corners p, of measure m and with s = sum(p), these are
//
//   m,   m s / n   and   m (sum(p p^T) + s s^T) / (n (n + 1)).
MeshIntegrals Integrate(const Mesh& mesh, MeshMass method, const Vector3d& apex) {
  const double n = method == MeshMass::kShell ? 3 : 4;
  MeshIntegrals sums;
  for (int i = 0; i < mesh.triangles_size(); i += 3) {
    Matrix3d corners;
    for (int k = 0; k < 3; ++k)
      corners.col(k) = Vector3d(mesh.vertices().data() + 3 * mesh.triangles(i + k)) - apex;
    const Vector3d normal = (corners.col(1) - corners.col(0)).cross(corners.col(2) - corners.col(0));
    double measure = method == MeshMass::kShell ? normal.norm() / 2 : normal.dot(corners.col(0)) / 6;
    if (method == MeshMass::kLegacy) measure = std::abs(measure);
    const Vector3d sum = corners.rowwise().sum();
    sums.measure += measure;
    sums.first += measure / n * sum;
    sums.second += measure / (n * (n + 1)) * (corners * corners.transpose() + sum * sum.transpose());
  }
  return sums;
}

}  // namespace

Inertial Inertial::FromTensor(double mass, const Vector3d& center, const Matrix3d& tensor) {
  const Eigen::SelfAdjointEigenSolver<Matrix3d> principal(-tensor);
  Inertial inertial{mass, Pose(Eigen::Translation3d(center)), -principal.eigenvalues()};
  inertial.frame.linear() = principal.eigenvectors();
  if (inertial.frame.linear().determinant() < 0) inertial.frame.linear().col(2) *= -1;
  return inertial;
}

Inertial Combine(const std::vector<Inertial>& pieces) {
  if (pieces.size() == 1) return pieces[0];
  double mass = 0;
  for (const Inertial& piece : pieces) mass += piece.mass;
  Vector3d center = Vector3d::Zero();
  for (const Inertial& piece : pieces) center += piece.mass / mass * piece.frame.translation();
  Matrix3d tensor = Matrix3d::Zero();
  for (const Inertial& piece : pieces) {
    const Vector3d arm = piece.frame.translation() - center;
    tensor += piece.Tensor() + TensorOfSecondMoment(piece.mass * arm * arm.transpose());
  }
  return Inertial::FromTensor(mass, center, tensor);
}

Inertial UnitBox(const Vector3d& size) {
  const double mass = 8 * size.prod();
  return {.mass = mass, .moments = mass / 3 * (size.squaredNorm() - size.array().square())};
}

Inertial UnitEllipsoid(const Vector3d& size) {
  const double mass = 4 * std::numbers::pi / 3 * size.prod();
  return {.mass = mass, .moments = mass / 5 * (size.squaredNorm() - size.array().square())};
}

Inertial UnitCylinder(double radius, double half_length) {
  const double mass = 2 * std::numbers::pi * radius * radius * half_length;
  const double across = mass * (radius * radius / 4 + half_length * half_length / 3);
  return {.mass = mass, .moments = {across, across, mass * radius * radius / 2}};
}

Inertial UnitCapsule(double radius, double half_length) {
  Inertial capsule = UnitCylinder(radius, half_length);
  const Inertial caps = UnitEllipsoid(Vector3d::Constant(radius));
  // Each cap's centre of mass is 3/8 of the radius beyond the cylinder's end.
  const double shift = caps.mass * half_length * (half_length + 0.75 * radius);
  capsule.mass += caps.mass;
  capsule.moments += caps.moments + Vector3d(shift, shift, 0);
  return capsule;
}

Inertial UnitMesh(const Mesh& mesh, MeshMass method) {
  // The apex matters to the legacy method. It is the surface's centroid, and then the centre of mass.
  Vector3d center = Vector3d::Zero();
  for (const MeshMass stage : {MeshMass::kShell, method}) {
    const MeshIntegrals sums = Integrate(mesh, stage, center);
    if (!(sums.measure > 0)) return {};
    center += sums.first / sums.measure;
  }
  const MeshIntegrals sums = Integrate(mesh, method, center);
  return Inertial::FromTensor(sums.measure, center, TensorOfSecondMoment(sums.second));
}

Vector3d EquivalentBox(const Inertial& inertial) {
  return (1.5 / inertial.mass * (inertial.moments.sum() - 2 * inertial.moments.array())).max(0).sqrt();
}

}  // namespace orrery::assets::mjcf
