// Finds the contact planes that a particle near a solid has to stay in front of. Everything is in the solid's
// frame.
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/solid.h"
#include "server/physics/geometry/triangle_packs.h"

namespace orrery {

class SurfaceQuery {
 public:
  // `spacing` is the particle spacing, m. A mesh is simplified to about that resolution.
  SurfaceQuery(std::shared_ptr<const Solid> solid, double spacing);

  using Items = absl::InlinedVector<uint32_t, 32>;

  // The broad phase: returns the BVH items that may be within `reach` of a box. Queries for points in that
  // box can share them, and need no search of their own.
  Items Gather(const Vec3& center, const Vec3& half, double reach) const;

  // Those of some items that may be within `reach` of a point.
  Items Narrow(const Items& items, const Vec3& point, double reach) const;

  // The least width of a solid that is one convex piece which does not taper, or else 0.
  double convex_width() const {
    return convexes_.size() == 1 && !solid_->PieceAt(0).tapers ? convexes_[0].thickness : 0;
  }

  // False only if nothing is within `reach`.
  bool MayBeNear(const Vec3& center, const Vec3& half, double reach) const;

  // Returns the tangent plane at the closest surface point within `reach`, followed by those of the next
  // closest points that stand out in front of the earlier planes.
  TouchPlanes Find(const Items& items, const Vec3& point, double reach) const;
  TouchPlanes Find(const Vec3& point, double reach) const {
    return Find(Gather(point, {}, reach), point, reach);
  }

  // Sweeps a particle from `from` towards `to`, sliding along the surface at the distance `gap`, and returns
  // the planes where it ends. They face the side that it came from, however thin the wall. `items` must cover
  // all that is near its path.
  TouchPlanes Sweep(const Items& items, const Vec3& from, const Vec3& to, double gap, double reach) const;

  // The same sweep, for a particle that only has to stay outside. Returns where it ends.
  Vec3 Slide(const Items& items, const Vec3& from, const Vec3& to, double gap) const;

  // Returns the signed distance to the surface, m, up to `most`. It is negative inside.
  double Clearance(const Items& items, const Vec3& point, double most) const;
  double Clearance(const Vec3& point, double most) const {
    return Clearance(Gather(point, {}, most), point, most);
  }

  // The same, but inside a mesh it is positive. That saves casting a ray.
  double Gap(const Items& items, const Vec3& point, double most) const;

  // The distance to the nearest surface, and how thick the solid is there. It has no normal, and so costs
  // less than Gap.
  struct Proximity {
    double distance, thickness;
  };
  Proximity ProximityOf(const Items& items, const Vec3& point, double most, bool is_signed) const {
    if (!packs_.empty()) return ProximityOfMesh(items, point, most, is_signed);
    Proximity nearest = {most, HUGE_VAL};
    for (const uint32_t item : items) {
      const ConvexPiece& convex = convexes_[item];
      const double distance = solid_->Distance(item, convex.axes.Into(point - convex.position));
      if (distance < nearest.distance) nearest = {distance, convex.thickness};
    }
    return nearest;
  }

 private:
  struct ConvexPiece {
    Vec3 position;
    Mat3 axes;
    double thickness;
  };

  // Calls visit(item) for the items whose AABBs are within `reach` of a box, until it returns false.
  template <typename Visit>
  void ForNear(const Vec3& center, const Vec3& half, double reach, const Visit& visit) const;
  Proximity ProximityOfMesh(const Items& items, const Vec3& point, double most, bool is_signed) const;
  TouchPlanes FindOnConvexes(const Items& items, const Vec3& point, double reach) const;

  MemoryClaim memory_;
  std::shared_ptr<const Solid> solid_;
  double spacing_;
  double mesh_thickness_ = 0;  // It is twice the volume over the area, which is right for a thin wall.
  // The BVH's items are either convex pieces or triangle packs, never both.
  std::vector<ConvexPiece> convexes_;
  std::vector<TrianglePack> packs_;
  std::vector<Aabbf> bounds_;
  Bvh bvh_;
};

}  // namespace orrery
