// Masses and inertias of solids.
#pragma once

#include "client/assets/mesh_file.h"
#include "client/assets/mjcf/settings.h"

namespace orrery::assets::mjcf {

struct Inertial {
  // The principal axes are sorted from the largest moment to the smallest.
  static Inertial FromTensor(double mass, const Vector3d& center, const Matrix3d& tensor);

  // Returns the tensor about the centre of mass, in the axes that `frame` is given in.
  Matrix3d Tensor() const { return frame.linear() * moments.asDiagonal() * frame.linear().transpose(); }

  // Changes the mass, and the moments in proportion.
  void Scale(double factor) {
    mass *= factor;
    moments *= factor;
  }

  double mass = 0;
  Pose frame = Pose::Identity();  // The centre of mass and the principal axes.
  Vector3d moments = Vector3d::Zero();
};

Inertial Combine(const std::vector<Inertial>& pieces);

// These have a density of 1, and are centred on the origin. Sizes are half extents, and tubes lie along z.
Inertial UnitBox(const Vector3d& size);
Inertial UnitEllipsoid(const Vector3d& size);
Inertial UnitCylinder(double radius, double half_length);
Inertial UnitCapsule(double radius, double half_length);

enum class MeshMass {
  kExact,   // The volume inside a closed mesh.
  kLegacy,  // Each face's tetrahedron counts as positive, which is too much for a concave mesh.
  kShell    // The surface, with a mass of 1 for each unit of area.
};

// Its mass is not above 0 if the mesh is flat or inside out.
Inertial UnitMesh(const Mesh& mesh, MeshMass method);

// Returns the half extents of the box that has the same mass and moments.
Vector3d EquivalentBox(const Inertial& inertial);

}  // namespace orrery::assets::mjcf
