// A body's shape: its convex pieces and how its mass is spread.
#pragma once

#include <optional>
#include <span>

#include "server/physics/geometry/convex.h"
#include "server/physics/geometry/solid.h"

namespace orrery {

// Its own frame is at the centre of mass, along the principal axes, from the least moment to the greatest.
struct Shape {
  std::vector<Convex> pieces;
  Pose frame;  // in the frame in which the shape was given
  double volume = 0;
  Vec3 moments;                              // of inertia, for each kilogram
  double reach = 0;                          // the farthest point from the centre
  double size = 0;                           // twice the thickest piece's inner radius
  std::shared_ptr<const TriangleMesh> mesh;  // its true surface in its own frame, if it is a mesh
};

Shape MakeSphere(double radius);
Shape MakeCapsule(double radius, double length);
Shape MakeBox(const Vec3& size);
Shape MakeCylinder(double radius, double length);

// Nothing if the points lie in one plane.
std::optional<Shape> MakeHull(std::span<const Vec3> points);

// For a fixed body: a piece for each triangle, and no mass. Its frame is the mesh's.
Shape MakeFixedMesh(std::shared_ptr<const TriangleMesh> mesh);

// With the mass of the solid, or else of a sheet that is 1% of the mesh's longest side thick. A dynamic
// body's pieces are hulls, of which there are none if the mesh is too slender; the others' are the triangles.
Shape MakeMesh(const TriangleMesh& mesh, bool is_dynamic);

// Where parts overlap, each has its own mass.
Shape MakeCompound(std::span<const std::pair<Shape, Pose>> parts);

// The same pieces with their mass spread otherwise. `inertia` is for each kilogram, about `center`, and both
// are in the frame in which the shape was given.
Shape Reweighted(const Shape& shape, const Vec3& center, const Mat3& inertia);
Mat3 InertiaOf(const Shape& shape);

std::shared_ptr<const Solid> SolidOf(std::shared_ptr<const Shape> shape);

// Completes a shape whose pieces are in the given frame. `spread` is the mean of r r^T about `center`.
Shape FinishShape(std::vector<Convex> pieces, double volume, const Vec3& center, const Mat3& spread);

}  // namespace orrery
