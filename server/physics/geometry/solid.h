// A rigid shape, as the solvers of matter query it.
#pragma once

#include <cstddef>

#include "server/physics/math/rotation.h"

namespace orrery {

class TriangleMesh;

// A shape, made of convex pieces that may overlap.
class Solid {
 public:
  // The oriented bounding box of a piece.
  struct Piece {
    Pose pose;  // The piece's pose in the solid's frame.
    Vec3 half;
    Vec3 normal;          // The normal of a piece that is a sheet with no inside, or else zero.
    bool tapers = false;  // Whether the piece may be far thinner in places than its box.
  };

  virtual ~Solid() = default;

  virtual size_t pieces() const = 0;
  virtual Piece PieceAt(size_t piece) const = 0;

  // Returns the signed distance from a point in the piece's own frame to its surface, m, negative inside.
  // Away from the surface it may be an underestimate.
  virtual double Distance(size_t piece, const Vec3& point) const = 0;
  // Returns the unit gradient of that distance.
  virtual Vec3 Normal(size_t piece, const Vec3& point) const = 0;
  // Returns the exact surface in the solid's frame, or null if it was not given as a mesh. The pieces may
  // only approximate it.
  virtual const TriangleMesh* mesh() const { return nullptr; }
};

}  // namespace orrery
