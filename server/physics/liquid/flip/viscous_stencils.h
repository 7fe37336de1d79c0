// The viscous stress on the projected faces, in the variational form of Batty and Bridson 2008.
//
// The velocities minimise the change in kinetic energy plus the dissipation, which is a sum of w s^2 / 2 over
// samples s of the strain rate: the normal ones at wet centres, and the shear ones on edges. A sample that
// would need a face in the air is left out. That makes the free surface free of stress, and a rigid motion
// costs nothing.
//
// A closed face moves with its body. A cut face's velocity is the mean over its open part, so the distance
// between two is the mean of their open shares. That puts a wall where it really is.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

class ViscousStencils {
 public:
  // One unknown velocity. Its indices are those of other unknowns, or of `zero()` where there is none.
  struct Face {
    // For each of its six samples, the face on the other side, and for an edge also the two across it.
    std::array<uint32_t, 6> opposite;
    std::array<uint32_t, 4> plus, minus;
    std::array<float, 6>
        weights;  // The two normal samples come first. They include the duration of the kick.
    float mass, open;
    uint32_t lower, upper;  // The pressures on its two sides.
    uint32_t cell;
  };

  // A face's share in the samples that touch a body. The stress on the face is Dot(stress, the body's twist).
  struct WallTerm {
    uint32_t face, body;
    Impulse stress;
    Impulse jacobian;  // The body's speed at the face is Dot(jacobian, its twist).
  };

  // The grid's pressure must be known, since it limits the friction on the domain's walls.
  void Assemble(const Space& space, std::span<const Collider> bodies, double kick, const Grid& grid,
                Executor& executor);

  // The faces come axis by axis, along the Morton curve. Then comes a value that is always 0, and then the
  // pressures.
  std::span<const Face> faces() const { return faces_; }
  uint32_t FirstFace(int axis) const { return first_faces_[axis]; }
  uint32_t zero() const { return first_faces_[3]; }
  uint32_t IndexOf(uint32_t cell, int axis) const { return indices_[cell][axis]; }
  std::span<const WallTerm> wall_terms() const { return wall_terms_; }

  // The viscous force against a face, but for that of the bodies' motion.
  static double Stress(const Face& face, double own, const double* x) {
    double sum =
        face.weights[0] * (own - x[face.opposite[0]]) + face.weights[1] * (own - x[face.opposite[1]]);
    for (int edge = 0; edge < 4; ++edge)
      sum += face.weights[2 + edge] *
             (own - x[face.opposite[2 + edge]] + (x[face.plus[edge]] - x[face.minus[edge]]));
    return sum;
  }

  // The axis along which a face's sample lies. Even samples are on the lower side.
  static int AxisOfSample(int axis, int sample) { return (axis + sample / 2) % 3; }

 private:
  class Assembler;

  std::array<uint32_t, 4> first_faces_{};
  MeteredVector<std::array<uint32_t, 3>> indices_;
  MeteredVector<Face> faces_;
  MeteredVector<WallTerm> wall_terms_;
};

}  // namespace orrery::flip
