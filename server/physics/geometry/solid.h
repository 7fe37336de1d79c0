// A rigid shape, as the solvers of matter query it.
#pragma once

#include <cstddef>

#include "server/physics/math/rotation.h"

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
  // The way in which that distance grows fastest, of unit length.
  virtual Vec3 Normal(size_t piece, const Vec3& point) const = 0;
  // Its true surface in its own frame, if it was given as a mesh. The pieces may only approximate that.
  virtual const TriangleMesh* mesh() const { return nullptr; }
};

}  // namespace orrery
