// A body's shape: its convex pieces and how its mass is spread.
#pragma once

#include <optional>
#include <span>

#include "server/physics/core/collider.h"
#include "server/physics/rigid/shapes/convex.h"

namespace orrery::rigid {

// Its own frame is at the centre of mass, along the principal axes, from the least moment to the greatest.
struct Shape {
  std::vector<Convex> pieces;
  Pose frame;         // in the frame in which the shape was given
  double volume = 0;  // 0 for a mesh
  Vec3 moments;       // of inertia, for each kilogram
  double reach = 0;   // the farthest point from the centre
  double size = 0;    // twice the thickest piece's inner radius
};

Shape MakeSphere(double radius);
Shape MakeCapsule(double radius, double length);
Shape MakeBox(const Vec3& size);
Shape MakeCylinder(double radius, double length);

// Nothing if the points lie in one plane.
std::optional<Shape> MakeHull(std::span<const Vec3> points);

// Triangles with no area are left out. Corners at the same place are the same corner.
Shape MakeMesh(std::span<const Vec3> vertices, std::span<const std::array<uint32_t, 3>> triangles);

// Where parts overlap, each has its own mass.
Shape MakeCompound(std::span<const std::pair<Shape, Pose>> parts);

std::shared_ptr<const Solid> SolidOf(std::shared_ptr<const Shape> shape);

// Completes a shape whose pieces are in the given frame. `spread` is the mean of r r^T about `center`.
Shape FinishShape(std::vector<Convex> pieces, double volume, const Vec3& center, const Mat3& spread);

}  // namespace orrery::rigid
