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

  // How a volume or an area lies in space.
  struct Moments {
    double amount = 0;  // m^3 or m^2
    Vec3 center;
    Mat3 spread{{Vec3(), Vec3(), Vec3()}};  // the mean of r r^T about the centre
  };

  // Where a line along X passes through it, and how the winding number changes there.
  struct Crossing {
    double x;
    int step;
  };

  // Welds vertices that share a place, drops triangles that repeat or have no area, and turns the rest to
  // face outwards. So both are numbered anew, and none may be left.
  TriangleMesh(std::vector<Vec3> vertices, std::vector<Corners> triangles, bool is_hollow = false);

  TriangleMesh Moved(const Pose& pose) const;

  const std::vector<Vec3>& vertices() const { return vertices_; }
  const std::vector<Corners>& triangles() const { return triangles_; }
  const Aabb& bounds() const { return bounds_; }

  // Whether it stands for a solid, and not for a sheet or a shell.
  bool is_solid() const { return is_solid_; }
  bool is_watertight() const { return is_watertight_; }

  // Never true of one that is not solid.
  bool Contains(const Vec3& point) const { return is_solid_ && Encloses(point); }

  // Whether it winds around the point more than half way, as even an open cup does below its rim.
  bool Encloses(const Vec3& point) const;

  // 1 inside and 0 outside, and between those near a hole.
  double WindingNumber(const Vec3& point) const;

  Vec3 NearestTo(const Vec3& point) const;

  // In order of x. A line through an edge or a vertex crosses just as one beside it does.
  std::vector<Crossing> CrossingsAt(double y, double z) const;

  // Of what it encloses, with its holes capped; and of its surface.
  const Moments& volume() const { return volume_; }
  const Moments& area() const { return area_; }

 private:
  // The triangles below a node of the tree, as seen from afar.
  struct Dipole {
    Vec3 center, normal;  // the normal's length is their area, if they are flat
    double area = 0, square_reach = 0;
  };

  std::array<Vec3, 3> At(uint32_t triangle) const {
    const Corners& t = triangles_[triangle];
    return {vertices_[t[0]], vertices_[t[1]], vertices_[t[2]]};
  }

  void BuildBvh();
  void SumDipoles();
  double Winding(const Vec3& point, double remoteness, size_t& work) const;
  int DepthOf(const std::vector<uint32_t>& shell, size_t& work) const;
  double OpenShare() const;

  template <typename Visit>
  void ForCrossings(const Vec3& from, const Visit& visit) const;

  std::vector<Vec3> vertices_;
  std::vector<Corners> triangles_;
  Aabb bounds_;
  Bvh bvh_;  // from bounds_.min
  std::vector<Dipole> dipoles_;
  Moments volume_, area_;
  bool is_solid_ = false, is_watertight_ = false;
};

}  // namespace orrery
