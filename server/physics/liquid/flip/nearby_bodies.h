// The bodies around one block of the grid, and what can be asked of them there. Lengths are in cells.
#pragma once

#include "server/physics/liquid/flip/particles.h"

namespace orrery::flip {

// The share of a cell's kernel that lies below an offset from its centre.
inline float KernelShareBelow(float offset) {
  const float t = std::clamp(offset, -1.0f, 1.0f);
  return t < 0 ? (1 + t) * (1 + t) / 2 : 1 - (1 - t) * (1 - t) / 2;
}

class NearbyBodies {
 public:
  static constexpr uint32_t kNoBody = UINT32_MAX;

  struct Nearest {
    double distance;  // It is negative inside.
    uint32_t body = kNoBody;
    float thickness = HUGE_VALF;
  };

  // A place outside the bodies that stands for a cell.
  struct Probe {
    Vec3 place, normal;
    double distance = 0;
  };

  // They are those in the block with this first cell, and within a cell of it.
  NearbyBodies(const Space& space, const ColliderSet& bodies, const Index3& corner);

  // Those parts of them that are within `reach` of a place.
  NearbyBodies Around(const Vec3& place, double reach) const;

  // Whether they are the same bodies, in the same places.
  bool operator==(const NearbyBodies& other) const;

  // Whether a body is convex, and too thick to be a thin wall.
  bool IsBulky(uint32_t body) const { return bodies_.SurfaceOf(body).convex_width() > 2 * space_.cell; }

  bool is_simple() const { return near_.size() == 1 && near_[0].items.size() <= 1; }
  bool empty() const { return near_.empty(); }

  // Gives `most` and no body if none is nearer.
  Nearest NearestTo(const Vec3& place, double most) const;

  // The same for a place that is known to be outside. A mesh's sign costs more than its distance.
  Nearest NearestFromOutside(const Vec3& place, double most) const {
    return Search(place, most, /*is_signed=*/false);
  }

  Vec3 NormalAt(const Nearest& nearest, const Vec3& place) const;

  // It is the centre, unless that is in a body or near one. Then it lies off the nearest surface, if there is
  // room.
  Probe ProbeFor(const Vec3& center, Nearest nearest) const;

  // The share of the kernel around a centre that is in front of the planes that a body turns to its probe.
  float ShareInFront(uint32_t body, const Vec3& center, const Probe& probe) const;

  // Whether the straight line between them meets no body.
  bool IsClear(const Probe& from, const Probe& to) const;

  // Whether liquid could get from one to the other: straight, or around a convex edge between them.
  bool AreConnected(const Probe& a, const Probe& b) const;

 private:
  struct Near {
    uint32_t body, id;
    Pose inverse;
    Mat3 axes;  // The body's, in metres a cell.
    Vec3 center;
    double radius;
    const SurfaceQuery* surface;
    SurfaceQuery::Items items;
  };

  NearbyBodies(const Space& space, const ColliderSet& bodies) : space_(space), bodies_(bodies) {}

  Nearest Search(const Vec3& place, double most, bool is_signed) const;

  const Space& space_;
  const ColliderSet& bodies_;
  absl::InlinedVector<Near, 2> near_;
};

}  // namespace orrery::flip
