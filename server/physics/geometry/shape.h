// A body's shape: its convex pieces and its mass properties.
#pragma once

#include <optional>
#include <span>

#include "server/physics/geometry/convex.h"
#include "server/physics/geometry/solid.h"

namespace orrery {

// The shape's own frame is at the centre of mass, along the principal axes, from the least moment to the
// greatest.
struct Shape {
  std::vector<Convex> pieces;
  Pose frame;  // Its own frame, in the frame in which the shape was given.
  double volume = 0;
  Vec3 moments;                              // The principal moments of inertia for unit mass, m^2.
  double reach = 0;                          // The bounding radius about the centre of mass, m.
  double size = 0;                           // Twice the inner radius of the thickest piece, m.
  std::shared_ptr<const TriangleMesh> mesh;  // The exact surface in the shape's own frame, if it is a mesh.
};

Shape MakeSphere(double radius);
Shape MakeCapsule(double radius, double length);
Shape MakeBox(const Vec3& size);
Shape MakeCylinder(double radius, double length);

// Returns the convex hull of the points, or nothing if they are coplanar.
std::optional<Shape> MakeHull(std::span<const Vec3> points);

// For a fixed body: a piece for each triangle, and no mass. Its frame is the mesh's.
Shape MakeFixedMesh(std::shared_ptr<const TriangleMesh> mesh);

// The mass properties are those of the solid, or else of a sheet whose thickness is 1% of the mesh's longest
// side. A dynamic body's pieces are convex hulls, and there are none if the mesh is too slender. Other
// bodies' pieces are the triangles.
Shape MakeMesh(const TriangleMesh& mesh, bool is_dynamic);

// Joins shapes into one. Where parts overlap, the mass of each counts.
Shape MakeCompound(std::span<const std::pair<Shape, Pose>> parts);

// Returns the same pieces with other mass properties. `inertia` is the inertia tensor for unit mass about
// `center`, m^2. Both are in the frame in which the shape was given.
Shape Reweighted(const Shape& shape, const Vec3& center, const Mat3& inertia);
// Returns the inertia tensor for unit mass about the centre of mass, in the frame in which the shape was
// given, m^2.
Mat3 InertiaOf(const Shape& shape);

std::shared_ptr<const Solid> SolidOf(std::shared_ptr<const Shape> shape);

// Completes a shape whose pieces are in the given frame, by finding its principal axes. `covariance` is the
// mean of r r^T about `center`, m^2.
Shape FinishShape(std::vector<Convex> pieces, double volume, const Vec3& center, const Mat3& covariance);

}  // namespace orrery
