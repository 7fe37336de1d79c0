// The surface of a solid, as the planes that a particle near it has to stay in front of. All is in the
// solid's frame.
#pragma once

#include "absl/container/inlined_vector.h"
#include "server/physics/core/collider.h"
#include "server/physics/core/tree.h"

namespace orrery {

struct TouchPlane {
  double Distance(const Vec3& point) const { return Dot(normal, point) - offset; }

  Vec3 normal;
  double offset = 0;
};

inline constexpr size_t kMostTouchPlanes = 4;
using TouchPlanes = absl::InlinedVector<TouchPlane, kMostTouchPlanes>;

class Skin {
 public:
  // `grain` is the size of the particles. A mesh is taken no finer.
  Skin(std::shared_ptr<const Solid> solid, double grain);

  // False only if nothing is within `reach`.
  bool MayBeNear(const Vec3& point, double reach) const;

  // The plane of the nearest surface within `reach`, and then of each next that stands out in front of those.
  TouchPlanes Find(const Vec3& point, double reach) const;

  // The planes where a particle ends up that heads from one place for another, and slides along the surface
  // at `gap`. So they face the side that it came from, however thin the wall.
  TouchPlanes Sweep(const Vec3& from, const Vec3& to, double gap, double reach) const;

  // The distance to the surface, up to `most`. Negative inside.
  double Clearance(const Vec3& point, double most) const;

 private:
  struct Lump {
    Vec3 position;
    Mat3 axes;
  };

  bool FindNext(const Vec3& point, double reach, TouchPlanes& planes) const;
  // False if the item is surely farther than `reach`, or hidden by the planes.
  bool Measure(uint32_t item, const Vec3& point, double reach, const TouchPlanes& planes,
               TouchPlane& plane) const;

  std::shared_ptr<const Solid> solid_;
  double grain_;
  // The items of the tree are either of these.
  std::vector<Lump> lumps_;
  std::vector<std::array<Vec3, 3>> triangles_;
  Tree tree_;
};

}  // namespace orrery
