// How a contact changes as its two pieces move through a finite time, from the features that touch. It is
// exact for a rider that turns with its carrier, and for what rolls straight.
#pragma once

#include "server/physics/geometry/convex.h"

namespace orrery::rigid {

// A cylinder that is tilted by less than this stands on its cap, rad.
inline constexpr double kLeastRimTilt = 0.005;

// The part of a piece's spin that moves its surface. A ball has none, and a capsule or a cylinder none about
// its axis.
Vec3 GeometricSpin(const PlacedConvex& piece, const Vec3& spin);

class ContactMotion {
 public:
  struct Side {
    const PlacedConvex* piece;  // At the start.
    Pose from, to;              // Of its body.
  };

  // `normal` leads from a to b at the start, and `point` is one of the contact's.
  ContactMotion(const Side& a, const Side& b, const Vec3& normal, const Vec3& point);

  // How far b's surface moves from a's at a point, in the axes of the start. The part along the normal is the
  // change of the gap, and the rest is the slip.
  Vec3 MoveAt(const Vec3& on_a, const Vec3& on_b) const;

 private:
  // A side's part. Its surface is the radial vector away from a core, which is a point of its material.
  struct Carried {
    Carried(const Side& side, const Vec3& outward);

    Vec3 CoreOf(const Vec3& point) const;
    Vec3 Moved(const Vec3& point) const { return shift + turn * (point - center) + (center - origin); }
    Vec3 RadialAfter(const Vec3& radial, const Vec3& outward_after) const;

    const PlacedConvex& piece;
    Vec3 outward, center, shift, origin;
    Quat turn;
    Vec3 edge;  // The direction of its feature, if that is straight.
    bool is_face = false;
    Vec3 roll;  // Its turn relative to the contact's frame.
  };

  Carried a_, b_;
  Vec3 normal_, normal_after_;
  Quat back_;  // It undoes the turn of the contact's frame.
};

}  // namespace orrery::rigid
