// A surface of triangles, which may enclose a solid. It never changes, so threads may share it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "server/physics/geometry/bvh.h"
#include "server/physics/geometry/region.h"
#include "server/physics/math/rotation.h"

namespace orrery {

class TriangleMesh {
 public:
  using Corners = std::array<uint32_t, 3>;

  // The moments of a volume or of a surface, up to the second.
  struct Moments {
    double amount = 0;  // m^3 or m^2
    Vec3 center;
    Mat3 covariance{{Vec3(), Vec3(), Vec3()}};  // The mean of r r^T about the centre, m^2.
  };

  // A point where a line along X crosses the surface, and the change of the winding number there.
  struct Crossing {
    double x;
    int step;
  };

  // Welds coincident vertices, drops duplicate and degenerate triangles, and orients the rest outwards. So
  // vertices and triangles are renumbered, and none may be left.
  TriangleMesh(std::vector<Vec3> vertices, std::vector<Corners> triangles, bool is_hollow = false);

  TriangleMesh Moved(const Pose& pose) const;

  const std::vector<Vec3>& vertices() const { return vertices_; }
  const std::vector<Corners>& triangles() const { return triangles_; }
  const Aabb& bounds() const { return bounds_; }

  // Whether it stands for a solid, and not for a sheet or a shell.
  bool is_solid() const { return is_solid_; }
  bool is_watertight() const { return is_watertight_; }

  // Whether the point is inside the solid. It is always false for a mesh that is not solid.
  bool Contains(const Vec3& point) const { return is_solid_ && Encloses(point); }

  // Whether the winding number at the point exceeds 1/2, as it does even in an open cup below its rim.
  bool Encloses(const Vec3& point) const;

  // The generalised winding number: 1 inside, 0 outside, and in between near a hole.
  double WindingNumber(const Vec3& point) const;

  Vec3 NearestTo(const Vec3& point) const;

  // Whether the surface comes within `distance` (m) of the point. It is much faster than NearestTo. `hint` is
  // a triangle to try first, and is set to the one that is found.
  bool IsWithin(const Vec3& point, double distance, uint32_t& hint) const;

  // Returns the crossings of a line along X, in order of x. A line through an edge or a vertex crosses just
  // as one beside it does.
  std::vector<Crossing> CrossingsAt(double y, double z) const;

  // The moments of the enclosed volume, with holes capped, and those of the surface.
  const Moments& volume() const { return volume_; }
  const Moments& area() const { return area_; }

 private:
  // The far-field approximation of the triangles under a BVH node, for the fast winding number.
  struct Dipole {
    Vec3 center, normal;  // Their centroid, and the sum of their vector areas.
    double area = 0, square_reach = 0;
  };

  std::array<Vec3, 3> At(uint32_t triangle) const {
    const Corners& t = triangles_[triangle];
    return {vertices_[t[0]], vertices_[t[1]], vertices_[t[2]]};
  }

  void BuildBvh();
  void SumDipoles();
  double Winding(const Vec3& point, double remoteness, size_t& work, bool is_precise = false) const;
  int NestingDepth(const std::vector<uint32_t>& shell, size_t& work) const;
  double OpenShare() const;

  template <typename Visit>
  void ForCrossings(const Vec3& from, const Visit& visit) const;

  std::vector<Vec3> vertices_;
  std::vector<Corners> triangles_;
  Aabb bounds_;
  Bvh bvh_;  // Its boxes are relative to bounds_.min.
  std::vector<Dipole> dipoles_;
  Moments volume_, area_;
  bool is_solid_ = false, is_watertight_ = false;
};

}  // namespace orrery
