// The surface of a solid, as the planes that a particle near it has to stay in front of. All is in the
// solid's frame.
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/solid.h"
#include "server/physics/geometry/triangle_packs.h"

namespace orrery {

class SurfaceQuery {
 public:
  // `spacing` is the size of the particles. A mesh is taken no finer.
  SurfaceQuery(std::shared_ptr<const Solid> solid, double spacing);

  using Items = absl::InlinedVector<uint32_t, 32>;

  // The parts of it that may be within `reach` of a box. They spare the queries of points in that box a
  // search.
  Items Gather(const Vec3& center, const Vec3& half, double reach) const;

  // False only if nothing is within `reach`.
  bool MayBeNear(const Vec3& center, const Vec3& half, double reach) const;

  // The plane of the nearest surface within `reach`, and then of each next that stands out in front of those.
  TouchPlanes Find(const Items& items, const Vec3& point, double reach) const;
  TouchPlanes Find(const Vec3& point, double reach) const {
    return Find(Gather(point, {}, reach), point, reach);
  }

  // The planes where a particle ends up that heads from one place for another, and slides along the surface
  // at `gap`. So they face the side that it came from, however thin the wall. The items must hold all that is
  // near its way.
  TouchPlanes Sweep(const Items& items, const Vec3& from, const Vec3& to, double gap, double reach) const;

  // The distance to the surface, up to `most`. Negative inside.
  double Clearance(const Vec3& point, double most) const;

 private:
  struct ConvexPiece {
    Vec3 position;
    Mat3 axes;
  };

  // Calls visit(item) for those whose bounds are within `reach`, until it returns false.
  template <typename Visit>
  void ForNear(const Vec3& center, const Vec3& half, double reach, const Visit& visit) const;
  TouchPlanes FindOnConvexes(const Items& items, const Vec3& point, double reach) const;

  MemoryClaim memory_;
  std::shared_ptr<const Solid> solid_;
  double spacing_;
  // The items of the tree are either of these.
  std::vector<ConvexPiece> convexes_;
  std::vector<TrianglePack> packs_;
  std::vector<Aabbf> bounds_;
  Bvh bvh_;
};

}  // namespace orrery
