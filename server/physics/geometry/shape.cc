#include "server/physics/geometry/shape.h"

#include <Eigen/Eigenvalues>
#include <numbers>

#include "server/physics/geometry/triangle_mesh.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

using std::numbers::pi;

Shape OfOnePiece(const Convex& piece, double volume, const Vec3& covariance) {
  return FinishShape({piece}, volume, {},
                     {{Vec3{covariance.x, 0, 0}, Vec3{0, covariance.y, 0}, Vec3{0, 0, covariance.z}}});
}

}  // namespace

Shape FinishShape(std::vector<Convex> pieces, double volume, const Vec3& center, const Mat3& covariance) {
  Eigen::Matrix3d negated;
  for (int i = 0; i < 9; ++i) negated(i % 3, i / 3) = -covariance[i / 3][i % 3];
  const Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> solver(negated);
  Eigen::Matrix3d axes = solver.eigenvectors();
  if (axes.determinant() < 0) axes.col(2) *= -1;
  const Eigen::Quaterniond q(axes);
  const Eigen::Vector3d s = -solver.eigenvalues();

  Shape shape{.pieces = std::move(pieces),
              .frame = {center, Quat{q.w(), {q.x(), q.y(), q.z()}}.Normalized()},
              .volume = volume,
              .moments = {s[1] + s[2], s[0] + s[2], s[0] + s[1]}};
  for (Convex& piece : shape.pieces) {
    YieldPoint(50);
    piece.pose = shape.frame.Inverse() * piece.pose;
    shape.reach = std::max(shape.reach, Norm(piece.pose.position) + piece.core_reach + piece.radius);
    shape.size = std::max(shape.size, 2 * piece.inner);
  }
  return shape;
}

Mat3 InertiaOf(const Shape& shape) {
  const Quat& turn = shape.frame.rotation;
  Mat3 inertia;
  for (Vec3& column : inertia.columns) column = turn * Times(shape.moments, turn.Inverse() * column);
  return inertia;
}

Shape Reweighted(const Shape& shape, const Vec3& center, const Mat3& inertia) {
  std::vector<Convex> pieces = CopyOf(shape.pieces);
  for (Convex& piece : pieces) {
    YieldPoint(50);
    piece.pose = shape.frame * piece.pose;
  }
  const double half_trace = (inertia[0].x + inertia[1].y + inertia[2].z) / 2;
  Mat3 covariance;
  for (int axis = 0; axis < 3; ++axis)
    covariance.columns[axis] = half_trace * covariance[axis] - inertia[axis];
  Shape result = FinishShape(std::move(pieces), shape.volume, center, covariance);
  result.size = shape.size;
  if (shape.mesh)
    result.mesh = std::make_shared<TriangleMesh>(shape.mesh->Moved(result.frame.Inverse() * shape.frame));
  return result;
}

Shape MakeSphere(double radius) {
  return OfOnePiece({.radius = radius, .inner = radius}, 4 * pi / 3 * radius * radius * radius,
                    radius * radius / 5 * Vec3{1, 1, 1});
}

Shape MakeCapsule(double radius, double length) {
  const double r = radius, h = length / 2, tube = pi * r * r * length, caps = 4 * pi / 3 * r * r * r;
  const double across = (tube / 4 + caps / 5) * r * r,
               along = tube * h * h / 3 + caps * (h * h + 0.75 * h * r + r * r / 5);
  return OfOnePiece(
      {.kind = ConvexKind::kCapsule, .half = {0, 0, h}, .radius = r, .core_reach = h, .inner = r},
      tube + caps, Vec3{across, across, along} / (tube + caps));
}

Shape MakeBox(const Vec3& size) {
  const Vec3 half = size / 2;
  return OfOnePiece({.kind = ConvexKind::kBox,
                     .half = half,
                     .core_reach = Norm(half),
                     .inner = std::min({half.x, half.y, half.z})},
                    size.x * size.y * size.z, Times(size, size) / 12);
}

Shape MakeCylinder(double radius, double length) {
  const double r = radius, h = length / 2;
  return OfOnePiece({.kind = ConvexKind::kCylinder,
                     .half = {r, r, h},
                     .core_reach = math::Hypot(r, h),
                     .inner = std::min(r, h)},
                    pi * r * r * length, {r * r / 4, r * r / 4, h * h / 3});
}

Shape MakeCompound(std::span<const std::pair<Shape, Pose>> parts) {
  std::vector<Convex> pieces;
  double volume = 0, size = 0;
  Vec3 moment;
  uint16_t part = 0;
  for (const auto& [shape, pose] : parts) {
    volume += shape.volume;
    size = std::max(size, shape.size);
    moment += shape.volume * (pose * shape.frame.position);
    MakeRoom(pieces, shape.pieces.size());
    for (const Convex& piece : shape.pieces) {
      YieldPoint(100);
      pieces.emplace_back(piece).pose = pose * shape.frame * piece.pose;
      pieces.back().part = part;
    }
    ++part;
  }
  const Vec3 center = moment / volume;
  Mat3 covariance{{Vec3(), Vec3(), Vec3()}};
  for (const auto& [shape, pose] : parts) {
    const auto add = [&, share = shape.volume / volume](double weight, const Vec3& r) {
      for (int axis = 0; axis < 3; ++axis) covariance.columns[axis] += share * weight * r[axis] * r;
    };
    const Pose frame = pose * shape.frame;
    const Vec3& m = shape.moments;
    add(1, frame.position - center);
    for (int axis = 0; axis < 3; ++axis) add((m.x + m.y + m.z) / 2 - m[axis], frame.rotation.Matrix()[axis]);
  }
  Shape compound = FinishShape(std::move(pieces), volume, center, covariance);
  compound.size = size;
  return compound;
}

}  // namespace orrery
