// A surface of triangles, which may enclose a solid.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "server/physics/core/vec3.h"

namespace orrery {

class TriangleMesh {
 public:
  using Corners = std::array<uint32_t, 3>;

  TriangleMesh(std::vector<Vec3> vertices, std::vector<Corners> triangles)
      : vertices_(std::move(vertices)), triangles_(std::move(triangles)) {}

  const std::vector<Vec3>& vertices() const { return vertices_; }
  const std::vector<Corners>& triangles() const { return triangles_; }

  // Whether it stands for a solid, and not for a sheet or a shell.
  bool is_solid() const { return false; }
  bool Contains(const Vec3& /*point*/) const { return false; }

 private:
  std::vector<Vec3> vertices_;
  std::vector<Corners> triangles_;
};

}  // namespace orrery
