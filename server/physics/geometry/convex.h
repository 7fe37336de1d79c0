// The convex pieces that shapes are made of.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "server/physics/geometry/region.h"
#include "server/physics/math/rotation.h"

namespace orrery {

// The order matters: in a query on a pair of pieces, `a` is the one whose kind comes later in this list.
enum class ConvexKind : uint8_t { kSphere, kCapsule, kBox, kCylinder, kHull, kTriangle, kWall };

struct Hull {
  struct Face {
    Vec3 normal;
    std::vector<uint32_t> corners;  // Indices of vertices, anticlockwise as seen from outside.
  };

  std::vector<Vec3> vertices;
  std::vector<Face> faces;
  std::vector<std::vector<uint32_t>> faces_at;  // For each vertex, the faces that meet at it.
};

// A triangle of a mesh, with the adjacency that suppresses contacts on internal edges. Edge i runs from
// corner i to the next.
struct MeshTriangle {
  std::array<Vec3, 3> corners;
  // For each edge, the opposite corner of the neighbouring triangle. If the edge has no single neighbour, its
  // own start.
  std::array<Vec3, 3> beyond;
  std::array<bool, 3> is_flat{};  // For each corner, whether all triangles around it are coplanar.
};

// A convex piece is the Minkowski sum of a core and a ball of `radius`, with its origin inside. A sphere's
// core is a point, and a capsule's is a segment along Z. A wall is the half-space below z = 0.
struct Convex {
  ConvexKind kind = ConvexKind::kSphere;
  uint16_t part = 0;  // The place of its part in its body's outermost compound.
  Vec3 half;          // The half extents of a box about the origin that holds the core, m.
  double radius = 0;
  double core_reach = 0;  // The distance from the origin to the core's farthest point, m.
  double inner = 0;       // The radius of a ball about the origin that is wholly inside the piece, m.
  Pose pose;              // The piece's pose in its body's frame.
  std::shared_ptr<const Hull> hull;
  std::shared_ptr<const MeshTriangle> triangle;
};

using Polygon = absl::InlinedVector<Vec3, 12>;

// The supporting feature of a core in some direction: a vertex, an edge or a face.
struct Feature {
  Polygon corners;
  Vec3 normal;  // The outward normal of a face, or zero for a vertex or an edge.
};

// A convex piece at a pose in the world.
struct PlacedConvex {
  PlacedConvex() = default;
  PlacedConvex(const Convex& convex, const Pose& pose)
      : convex(&convex), position(pose.position), axes(pose.rotation.Matrix()) {}

  // The support function: returns the core's farthest point along a direction.
  Vec3 Support(const Vec3& direction) const;

  // Returns the supporting feature along `direction`, which has unit length.
  Feature FeatureTowards(const Vec3& direction) const;

  Aabb Bounds() const;

  const Convex* convex = nullptr;
  Vec3 position;
  Mat3 axes;
};

}  // namespace orrery
