// Finds the facets of sheets that are near a particle, and keeps particles on their own sides of them.
#pragma once

#include <span>

#include "server/physics/geometry/bvh.h"
#include "server/physics/geometry/nearest.h"
#include "server/physics/solver/sheets.h"

namespace orrery {

// The point of a facet that is nearest to a place, as shares of its corners.
inline Vec3 SharesOfNearest(const Mat3& corners, bool is_line, const Vec3& place) {
  if (is_line) {
    const double share = ShareAlong(corners[1] - corners[0], place - corners[0]);
    return {1 - share, share, 0};
  }
  const std::array<double, 4> weights =
      NearestOnTriangle({place, corners[0], corners[1], corners[2]}).weights;
  return {-weights[1], -weights[2], -weights[3]};
}

class SheetTree {
 public:
  // Holds the facets that come within `margin` of a box, on their straight way from `starts` to where they
  // are. The sheets and the starts must outlive it.
  SheetTree(const Sheets& sheets, std::span<const Vec3> starts, const Aabb& box, double margin,
            bool with_lines);

  bool IsNear(const Aabb& box) const;

  // Calls visit(facet) for those whose boxes overlap this one.
  template <typename Visit>
  void ForNear(const Aabb& box, const Visit& visit) const {
    bvh_.ForOverlaps(bounds_, Local(box), [&](uint32_t item) { visit(sheets_.facets[facets_[item]]); });
  }

  // Returns where a particle that heads from one place to another ends, if it passes through no triangle, and
  // stays `gap` from them as far as it has room.
  Vec3 Slide(const Vec3& from, Vec3 to, double gap) const;

 private:
  struct Crossing;

  Aabbf Local(const Aabb& box) const { return ToAabbf(box.min - origin_, box.max - origin_); }
  Crossing FirstCrossing(const Vec3& from, const Vec3& to) const;
  Vec3 PushedOff(const Vec3& place, double gap) const;

  const Sheets& sheets_;
  const std::span<const Vec3> starts_;
  Vec3 origin_;
  MeteredVector<uint32_t> facets_;
  MeteredVector<Aabbf> bounds_;
  Bvh bvh_;
};

}  // namespace orrery
