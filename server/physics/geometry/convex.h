// The convex pieces that shapes are made of.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "server/physics/geometry/region.h"
#include "server/physics/math/rotation.h"

namespace orrery {

// Of a pair, the one that comes later here is called a.
enum class ConvexKind : uint8_t { kSphere, kCapsule, kBox, kCylinder, kHull, kTriangle, kWall };

struct Hull {
  struct Face {
    Vec3 normal;
    std::vector<uint32_t> corners;  // anticlockwise from outside
  };

  std::vector<Vec3> vertices;
  std::vector<Face> faces;
  std::vector<std::vector<uint32_t>> faces_at;  // each vertex
};

// Of a mesh. Edge i runs from corner i to the next.
struct MeshTriangle {
  std::array<Vec3, 3> corners;
  std::array<Vec3, 3> beyond;  // the far corner of the neighbour across each edge, or else the edge's start
  std::array<bool, 3> is_flat{};  // whether the mesh is a plane all around each corner
};

// A core, swollen by `radius`, about an origin inside it. A sphere's core is a point, and a capsule's runs
// along Z. A wall is all that lies below z = 0.
struct Convex {
  ConvexKind kind = ConvexKind::kSphere;
  Vec3 half;  // the core lies within so much of the origin
  double radius = 0;
  double core_reach = 0;  // the core's farthest point
  double inner = 0;       // the radius of a ball about the origin that is wholly inside
  Pose pose;              // in its body
  std::shared_ptr<const Hull> hull;
  std::shared_ptr<const MeshTriangle> triangle;
};

using Polygon = absl::InlinedVector<Vec3, 12>;

// What a core turns towards a direction: a point, an edge, or a face.
struct Feature {
  Polygon corners;
  Vec3 normal;  // of a face
};

// A piece in the world.
struct PlacedConvex {
  PlacedConvex() = default;
  PlacedConvex(const Convex& convex, const Pose& pose)
      : convex(&convex), position(pose.position), axes(pose.rotation.Matrix()) {}

  // The core's farthest point along a direction.
  Vec3 Support(const Vec3& direction) const;

  // `direction` has unit length.
  Feature FeatureTowards(const Vec3& direction) const;

  Aabb Bounds() const;

  const Convex* convex = nullptr;
  Vec3 position;
  Mat3 axes;
};

}  // namespace orrery
