// An object as points and the elements between them, before the solver orders them.
#pragma once

#include "server/physics/parallel/executor.h"
#include "server/physics/soft/soft_def.h"

namespace orrery::soft {

// Its energy is stiffness (distance - length)^2 / 2.
struct Spring {
  Line points;
  float length, stiffness;
};

// Its energy is stiffness |sum of weight * position - rest * normal|^2 / 2. The sum is about the angle at
// which it is bent (Bergou et al. 2006, "A quadratic bending model for inextensible surfaces"). The first two
// points are the edge.
struct Hinge {
  std::array<uint32_t, 4> points;
  std::array<float, 4> weights;
  float stiffness, rest;
};

// A hinge along a rope or a thread, which is straight at rest. Its energy is
// stiffness |2 middle - before - after|^2 / 2.
struct Kink {
  std::array<uint32_t, 3> points;  // the middle first
  float stiffness;
};

// `rigidity` is in N m^2.
inline Kink KinkAt(uint32_t before, uint32_t middle, uint32_t after, double spacing, double rigidity) {
  return {{middle, before, after}, static_cast<float>(rigidity / (spacing * spacing * spacing))};
}

struct Tetrahedron {
  std::array<uint32_t, 4> points;
  std::array<float, 9> slopes;  // the gradients of the last three corners' shape functions
  float shear, bulk;            // the moduli times its volume
};

// A cell of a soft body, with x varying fastest among its corners. Its energy is bulk (J - 1)^2 / 2, for the
// ratio J of its whole volume.
struct Hexahedron {
  std::array<uint32_t, 8> points;
  std::array<float, 9> slopes;  // Those of its three own coordinates, at its centre.
  float shear, bulk;            // The moduli times its volume.
  float inverse_volume;         // That of six times its signed volume.
};

struct RestMesh {
  std::vector<Vec3> positions, velocities;
  std::vector<double> masses;
  std::vector<uint32_t> pins;
  std::vector<Spring> springs;
  std::vector<Kink> kinks;
  std::vector<Hinge> hinges;
  std::vector<Tetrahedron> tetrahedra;
  std::vector<Hexahedron> hexahedra;
  std::vector<Line> lines;          // of a rope, in order
  std::vector<Triangle> triangles;  // of the surface
  double haste = 1;                 // how many times faster its fastest point rings than the estimate has it
  double spacing = 0;               // a usual distance between neighbours
};

RestMesh MakeRope(const RopeDef& def, const ObjectDef& object, const Vec3& gravity);
RestMesh MakeCloth(const ClothDef& def, Executor& executor);
RestMesh MakeSurface(const SurfaceDef& def);
RestMesh MakeBody(const BodyDef& def, Executor& executor);

// Whichever of those the definition asks for, with its pins and its velocities.
RestMesh RestMeshOf(const ObjectDef& def, const Vec3& gravity, Executor& executor);

// The lattice of a soft body spans its fills with a whole number of cells.
struct BodyLattice {
  explicit BodyLattice(const BodyDef& def);

  // The first fill that holds the centre of a cell, or null.
  const Fill* FillAt(const std::array<int64_t, 3>& cell) const;

  const BodyDef& def;
  Aabb bounds;
  Vec3 cells, side;
};

}  // namespace orrery::soft
