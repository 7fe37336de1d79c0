// The lattice of sites, or "places", at which fills put particles.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/physics/geometry/region.h"

namespace orrery {

// The centres of the cubic cells that fit into a box, from its lowest corner on.
class Lattice {
 public:
  // Consecutive places along x that belong to one region.
  struct Run {
    size_t region;
    int64_t begin, end, y, z;
  };

  struct SiteCounts {
    std::vector<double> places;  // The number of sites in each region.
    bool exact = true;           // If false, they are upper bounds, which count an overlap twice.
  };

  Lattice(const Aabb& box, double spacing);

  // This one also has the layers of cells that the box's upper sides cut. Each keeps the share of its sites
  // that it has of its volume, so that a fill from wall to wall has the volume between them.
  static Lattice WithCutCells(const Aabb& box, double spacing);

  // A site's distance from the origin along an axis, in spacings.
  double OffsetOf(int axis, int64_t site) const {
    return static_cast<double>(site) + ShareOf(axis, site) / 2;
  }

  // The number of cells along each axis.
  const Vec3& cells() const { return cells_; }
  const Vec3& origin() const { return origin_; }
  double spacing() const { return spacing_; }

  // Visits the places inside the regions, plane by plane. A place in several regions belongs to the first.
  void ForEachRun(std::span<const Region> regions, absl::FunctionRef<void(const Run&)> visit) const;

  // Counts the sites inside the regions. It takes a small part of a second however fine the lattice is.
  SiteCounts Count(std::span<const Region> regions) const;

 private:
  struct Interval {
    int64_t begin = 0, end = 0;

    int64_t size() const { return end > begin ? end - begin : 0; }
  };

  double ShareOf(int axis, int64_t site) const {
    return static_cast<double>(site + 1) == cells_[axis] ? last_shares_[axis] : 1;
  }
  void VisitKept(Run run, absl::FunctionRef<void(const Run&)> visit) const;
  Interval Between(int axis, double low, double high) const;
  std::array<Interval, 3> Extent(const Region& region) const;
  Interval Chord(const Vec3& center, double radius, int64_t y, double dz) const;
  std::array<Interval, 2> Row(const Region& region, Interval widest, int64_t y, int64_t z) const;
  std::vector<Interval> MeshRow(const TriangleMesh& mesh, Interval widest, int64_t y, int64_t z) const;
  double RowsToCount(const Region& region) const;
  double UpperBound(const Region& region) const;

  Vec3 origin_;
  double spacing_;
  Vec3 cells_;
  Vec3 last_shares_ = {1, 1, 1};  // The share of the last layer along each axis that is in the box.
};

}  // namespace orrery
