// Rotations and poses, in double precision.
#pragma once

#include <array>

#include "server/physics/math/elementary.h"
#include "server/physics/math/vec3.h"

namespace orrery {

struct Mat3 {
  std::array<Vec3, 3> columns = {Vec3{1, 0, 0}, Vec3{0, 1, 0}, Vec3{0, 0, 1}};

  const Vec3& operator[](int column) const { return columns[column]; }
  Vec3 operator*(const Vec3& a) const { return a.x * columns[0] + a.y * columns[1] + a.z * columns[2]; }

  Mat3 Transposed() const { return {{Into({1, 0, 0}), Into({0, 1, 0}), Into({0, 0, 1})}}; }
  // Multiplies by the transpose. For a rotation, that takes a vector into the frame of the columns.
  Vec3 Into(const Vec3& a) const { return {Dot(columns[0], a), Dot(columns[1], a), Dot(columns[2], a)}; }
};

// Returns the half extents of the AABB of an oriented box.
inline Vec3 BoxReach(const Mat3& axes, const Vec3& half) {
  return half.x * Abs(axes[0]) + half.y * Abs(axes[1]) + half.z * Abs(axes[2]);
}

// A unit quaternion.
struct Quat {
  double w = 1;
  Vec3 v;

  // The exponential map: returns the rotation about `turn` by its length in radians.
  static Quat Turn(const Vec3& turn) {
    const double angle = Norm(turn);
    return angle == 0 ? Quat() : Quat{math::Cos(angle / 2), math::Sin(angle / 2) / angle * turn};
  }

  // Returns the shortest rotation from +Z to a unit vector.
  static Quat FromZ(const Vec3& to) {
    return to.z < -1 + 1e-14 ? Quat{0, {1, 0, 0}} : Quat{1 + to.z, {-to.y, to.x, 0}}.Normalized();
  }

  friend Quat operator*(const Quat& a, const Quat& b) {
    return {a.w * b.w - Dot(a.v, b.v), a.w * b.v + b.w * a.v + Cross(a.v, b.v)};
  }
  Vec3 operator*(const Vec3& a) const { return a + 2 * Cross(v, Cross(v, a) + w * a); }
  // The logarithmic map: returns the rotation vector, with an angle of at most pi.
  Vec3 AsTurn() const {
    const double sine = Norm(v);
    return sine == 0 ? Vec3() : std::copysign(2 * math::Atan2(sine, std::abs(w)), w) / sine * v;
  }

  Quat Inverse() const { return {w, -v}; }
  Quat Normalized() const {
    const double scale = 1 / std::sqrt(w * w + Square(v));
    return {scale * w, scale * v};
  }

  Mat3 Matrix() const {
    const Vec3 d = 2 * v;
    return {{Vec3{1 - d.y * v.y - d.z * v.z, d.x * v.y + d.z * w, d.x * v.z - d.y * w},
             Vec3{d.x * v.y - d.z * w, 1 - d.x * v.x - d.z * v.z, d.y * v.z + d.x * w},
             Vec3{d.x * v.z + d.y * w, d.y * v.z - d.x * w, 1 - d.x * v.x - d.y * v.y}}};
  }
};

// The rotation vector that takes one orientation to another. It is exactly 0 if they are equal.
inline Vec3 TurnBetween(const Quat& from, const Quat& to) {
  return from.w == to.w && Square(from.v - to.v) == 0 ? Vec3() : (to * from.Inverse()).AsTurn();
}

struct Pose {
  Vec3 position;
  Quat rotation;

  Vec3 operator*(const Vec3& point) const { return position + rotation * point; }
  friend Pose operator*(const Pose& a, const Pose& b) { return {a * b.position, a.rotation * b.rotation}; }
  Pose Inverse() const { return {rotation.Inverse() * -position, rotation.Inverse()}; }
};

}  // namespace orrery
