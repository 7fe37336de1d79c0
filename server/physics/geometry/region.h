// Solid regions of space, and the fills that are made from them.
#pragma once

#include <memory>
#include <span>
#include <variant>

#include "server/physics/geometry/aabb.h"
#include "server/physics/math/vec3.h"

namespace orrery {

struct Sphere {
  Vec3 center;        // m
  double radius = 0;  // m
};

// An upright cylinder, which reaches `height` along +Z from the centre of its bottom face.
struct Cylinder {
  Vec3 base;                // m
  double radius = 0;        // m
  double height = 0;        // m
  double inner_radius = 0;  // The radius of the hole along its axis, m.
};

class TriangleMesh;

// The points around which a mesh has a winding number above 1/2.
struct Enclosure {
  std::shared_ptr<const TriangleMesh> mesh;
};

using Region = std::variant<Aabb, Sphere, Cylinder, Enclosure>;

struct Fill {
  Region region;
  Vec3 velocity;          // m/s
  Vec3 angular_velocity;  // rad/s, about the region's centre
};

// The smallest box that holds the region.
Aabb BoundsOf(const Region& region);

Vec3 CenterOf(const Region& region);

bool Contains(const Region& region, const Vec3& point);

// Whether the region, with any hole filled in, and the box share some volume. A mesh counts as its bounds.
bool Overlaps(const Region& region, const Aabb& box);

}  // namespace orrery
