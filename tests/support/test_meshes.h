// Meshes whose volumes and moments are known.
#pragma once

#include "absl/strings/str_join.h"
#include "server/physics/geometry/triangle_mesh.h"
#include "tests/support/simulation.h"

namespace orrery::test {

struct TestMesh {
  TriangleMesh Mesh(bool is_hollow = false) const { return {vertices, triangles, is_hollow}; }

  // As a scene has it, with more fields if any.
  std::string Field(const std::string& more = "") const {
    return absl::StrCat(
        "mesh: {vertices: [",
        absl::StrJoin(vertices, ", ", [](std::string* out, const Vec3& v) { *out += Text(v); }),
        "], triangles: [",
        absl::StrJoin(triangles, ", ",
                      [](std::string* out, const auto& t) { *out += absl::StrJoin(t, ", "); }),
        "], ", more, "}");
  }

  // With vertices of its own, as in STL.
  void Add(const Vec3& a, const Vec3& b, const Vec3& c) {
    const auto first = static_cast<uint32_t>(vertices.size());
    vertices.insert(vertices.end(), {a, b, c});
    triangles.push_back({first, first + 1, first + 2});
  }

  TestMesh With(const TestMesh& other) const {
    TestMesh both = *this;
    for (const auto& [a, b, c] : other.triangles)
      both.Add(other.vertices[a], other.vertices[b], other.vertices[c]);
    return both;
  }

  TestMesh Flipped(size_t every = 1) const {
    TestMesh flipped = *this;
    for (size_t i = 0; i < triangles.size(); i += every)
      std::swap(flipped.triangles[i][0], flipped.triangles[i][1]);
    return flipped;
  }

  TestMesh Without(size_t every) const {
    TestMesh holed{vertices};
    for (size_t i = 0; i < triangles.size(); ++i) {
      if (i % every != every / 2) holed.triangles.push_back(triangles[i]);
    }
    return holed;
  }

  std::vector<Vec3> vertices;
  std::vector<TriangleMesh::Corners> triangles;
};

// Its top comes last.
inline TestMesh Cuboid(const Vec3& low, const Vec3& high) {
  TestMesh test_mesh;
  for (int side = 0; side < 6; ++side) {
    const int axis = side / 2, u = (axis + 2 - side % 2) % 3, v = (axis + 1 + side % 2) % 3;
    std::array<Vec3, 4> at = {low, low, low, low};
    for (Vec3& corner : at) corner[axis] = (side % 2 == 0 ? low : high)[axis];
    at[1][u] = at[2][u] = high[u];
    at[2][v] = at[3][v] = high[v];
    test_mesh.Add(at[0], at[1], at[2]);
    test_mesh.Add(at[0], at[2], at[3]);
  }
  return test_mesh;
}

// An outline of (radius, z), turned about Z.
inline TestMesh Turned(const std::vector<std::pair<double, double>>& outline, int sides) {
  TestMesh test_mesh;
  const auto at = [&](size_t ring, int side) {
    const auto [radius, z] = outline[ring];
    return Vec3{radius * std::cos(2 * kPi * side / sides), radius * std::sin(2 * kPi * side / sides), z};
  };
  for (size_t ring = 1; ring < outline.size(); ++ring) {
    for (int side = 0; side < sides; ++side) {
      test_mesh.Add(at(ring - 1, side), at(ring - 1, side + 1), at(ring, side + 1));
      test_mesh.Add(at(ring - 1, side), at(ring, side + 1), at(ring, side));
    }
  }
  return test_mesh;
}

inline TestMesh Ball(double radius, int rings) {
  std::vector<std::pair<double, double>> outline;
  for (int i = 0; i <= rings; ++i)
    outline.emplace_back(radius * std::sin(kPi * i / rings), -radius * std::cos(kPi * i / rings));
  return Turned(outline, 2 * rings);
}

inline TestMesh Ring(double major, double minor, int rings) {
  std::vector<std::pair<double, double>> outline;
  for (int i = 0; i <= rings; ++i)
    outline.emplace_back(major + minor * std::cos(2 * kPi * i / rings),
                         minor * std::sin(2 * kPi * i / rings));
  return Turned(outline, 2 * rings);
}

// Both are 0.1 m high and 0.1 m wide inside.
inline TestMesh SolidCup() {
  return Turned({{0, 0}, {0.052, 0}, {0.052, 0.1}, {0.05, 0.1}, {0.05, 0.002}, {0, 0.002}}, 32);
}
inline TestMesh SheetCup() { return Turned({{0, 0}, {0.05, 0}, {0.05, 0.1}}, 32); }

inline std::string WarningsOf(const ScenePlan& plan) {
  return absl::StrJoin(plan.report.warnings(), "\n", [](std::string* out, const v1::Problem& warning) {
    absl::StrAppend(out, warning.path(), ": ", warning.message());
  });
}

}  // namespace orrery::test
