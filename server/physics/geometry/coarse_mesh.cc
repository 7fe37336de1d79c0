// Vertex clustering with quadrics (Lindstrom 2000, "Out-of-core simplification of large polygonal models").
#include "server/physics/geometry/coarse_mesh.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "server/physics/geometry/mesh_repair.h"
#include "server/physics/math/rotation.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

using Corners = TriangleMesh::Corners;

struct Cluster {
  void AddPlane(const Vec3& area, const Vec3& point) {
    const Vec3 normal = area / (Norm(area) + 1e-300);
    for (int axis = 0; axis < 3; ++axis) quadric.columns[axis] += normal[axis] * area;
    linear_term += Dot(normal, point - first) * area;
  }

  // Returns the point that minimises the quadric error, which keeps edges sharp. In directions that the
  // planes leave free, it is the mean of the vertices.
  Vec3 Minimizer() const {
    const Vec3 mean = sum / count;
    const double regularization = 0.01 * (quadric[0].x + quadric[1].y + quadric[2].z);
    const Vec3 a = quadric[0] + Vec3{regularization, 0, 0}, b = quadric[1] + Vec3{0, regularization, 0},
               c = quadric[2] + Vec3{0, 0, regularization};
    const double determinant = Dot(a, Cross(b, c));
    if (!(determinant > 0)) return first + mean;
    return first + mean +
           Mat3{{Cross(b, c), Cross(c, a), Cross(a, b)}}.Into(linear_term - quadric * mean) / determinant;
  }

  Vec3 first, normal;     // The position and normal of the cluster's first vertex.
  Vec3 sum, linear_term;  // The sum of the vertices and the quadric's linear term, both relative to `first`.
  double count = 0;
  Mat3 quadric = {{Vec3(), Vec3(), Vec3()}};
};

void ClusterVertices(std::vector<Vec3>& vertices, std::vector<Corners>& triangles, double cell) {
  std::vector<Vec3> normals(vertices.size());
  for (const Corners& triangle : triangles) {
    YieldPoint(30);
    for (const uint32_t corner : triangle) normals[corner] += AreaOf(vertices, triangle);
  }

  // A cell has a second cluster for vertices that face the other way, so the two sides of a thin wall stay
  // apart.
  absl::flat_hash_map<std::array<double, 4>, uint32_t> numbers;
  std::vector<Cluster> clusters;
  std::vector<uint32_t> cluster_of(vertices.size());
  for (size_t i = 0; i < vertices.size(); ++i) {
    YieldPoint(200);
    MakeRoom(clusters, 2);
    const Vec3& vertex = vertices[i];
    const auto on_side = [&](double side) {
      const auto [entry, is_new] = numbers.try_emplace(
          {std::floor(vertex.x / cell), std::floor(vertex.y / cell), std::floor(vertex.z / cell), side},
          clusters.size());
      if (is_new) clusters.push_back({vertex, normals[i]});
      return entry->second;
    };
    cluster_of[i] = on_side(0);
    const Vec3 facing = clusters[cluster_of[i]].normal;
    if (Dot(facing, normals[i]) < -0.3 * Norm(facing) * Norm(normals[i])) cluster_of[i] = on_side(1);
    Cluster& cluster = clusters[cluster_of[i]];
    cluster.sum += vertex - cluster.first;
    cluster.count += 1;
  }

  for (Corners& triangle : triangles) {
    YieldPoint(100);
    const Vec3 area = AreaOf(vertices, triangle);
    for (uint32_t& corner : triangle) {
      clusters[cluster_of[corner]].AddPlane(area, vertices[corner]);
      corner = cluster_of[corner];
    }
    std::sort(triangle.begin(), triangle.end());
  }
  std::erase_if(triangles, [](const Corners& t) { return t[0] == t[1] || t[1] == t[2]; });
  std::sort(triangles.begin(), triangles.end(), Yielding());
  triangles.erase(std::unique(triangles.begin(), triangles.end()), triangles.end());
  vertices.clear();
  for (const Cluster& cluster : clusters) {
    YieldPoint(50);
    vertices.push_back(cluster.Minimizer());
  }
}

}  // namespace

std::vector<std::array<Vec3, 3>> CoarseTriangles(const TriangleMesh& mesh, double spacing) {
  constexpr size_t kFew = 1000;
  std::vector<Vec3> vertices = mesh.vertices();
  std::vector<Corners> triangles = mesh.triangles();
  if (triangles.size() > kFew) {
    double area = 0;
    for (const Corners& triangle : triangles) {
      YieldPoint(30);
      area += Norm(AreaOf(vertices, triangle));
    }
    // The cell is limited so that a small mesh keeps a few hundred triangles.
    ClusterVertices(vertices, triangles, std::min(1.3 * spacing, std::sqrt(area) / 12));
  }

  std::vector<std::array<Vec3, 3>> corners;
  corners.reserve(triangles.size());
  for (const Corners& t : triangles) {
    YieldPoint(50);
    if (Square(AreaOf(vertices, t)) > 0) corners.push_back({vertices[t[0]], vertices[t[1]], vertices[t[2]]});
  }
  return corners;
}

}  // namespace orrery
