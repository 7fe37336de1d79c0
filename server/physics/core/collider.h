// A body, as the solvers of other matter see it.
#pragma once

#include <cstdint>
#include <memory>

#include "server/physics/core/rotation.h"

namespace orrery {

class TriangleMesh;

// A shape, made of convex pieces that may overlap.
class Solid {
 public:
  // A box that holds a piece.
  struct Piece {
    Pose pose;  // in the solid
    Vec3 half;
    Vec3 normal;          // if it is a sheet, with no inside
    bool tapers = false;  // it may be far thinner in places than its box
  };

  virtual ~Solid() = default;

  virtual size_t pieces() const = 0;
  virtual Piece PieceAt(size_t piece) const = 0;

  // From a point in the piece's own frame to its surface, negative inside. It may fall short, but not on the
  // surface.
  virtual double Distance(size_t piece, const Vec3& point) const = 0;
  // Its true surface in its own frame, if it was given as a mesh. The pieces may only approximate that.
  virtual const TriangleMesh* mesh() const { return nullptr; }
};

// It has no padding, so it can be hashed as bytes.
struct ColliderMotion {
  Pose pose;
  Vec3 velocity, spin;

  Vec3 VelocityAt(const Vec3& point) const { return velocity + Cross(spin, point - pose.position); }
  ColliderMotion After(double t) const {
    return {{pose.position + t * velocity, Quat::Turn(t * spin) * pose.rotation}, velocity, spin};
  }
};

struct Collider {
  uint32_t id = 0;
  std::shared_ptr<const Solid> solid;
  ColliderMotion motion;
  double reach = 0;  // from its position to its farthest point, m
  double friction = 0;
};

}  // namespace orrery
