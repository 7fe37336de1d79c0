// Solid regions of space, and the fills that are made from them.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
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

// Thrown where a fill's velocity field is not finite, or is faster than any scene may be.
struct BadFillField : std::runtime_error {
  BadFillField(std::string path, const std::string& cause)
      : std::runtime_error(cause), path(std::move(path)) {}

  std::string path;
};

struct Fill {
  struct Field {
    std::function<Vec3(const Vec3& point)> evaluate;  // m/s. It is null if the fill has no field.
    double fastest = 0;                               // Its largest speed in the fill, from samples, m/s.
    std::string path;                                 // Where the scene gives it, for errors.
  };

  // The velocity that the field adds at a point of the fill, m/s. It may throw BadFillField.
  Vec3 FieldAt(const Vec3& point) const;

  Region region;
  Vec3 velocity;          // m/s
  Vec3 angular_velocity;  // rad/s, about the region's centre
  Field field;
};

// The smallest box that holds the region.
Aabb BoundsOf(const Region& region);

Vec3 CenterOf(const Region& region);

bool Contains(const Region& region, const Vec3& point);

// Whether the region, with any hole filled in, and the box share some volume. A mesh counts as its bounds.
bool Overlaps(const Region& region, const Aabb& box);

}  // namespace orrery
