#include "client/assets/mjcf/convex_hull.h"

#include <Eigen/Geometry>
#include <array>
#include <cstdio>
#include <map>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

// Its macros have common names, so it comes last, and this file is compiled alone.
#include <libqhull_r/libqhull_r.h>

namespace orrery::assets::mjcf {

Mesh ConvexHullOf(const Mesh& mesh, int max_vertices) {
  std::vector<double> points(mesh.vertices().begin(), mesh.vertices().end());
  const int count = mesh.vertices_size() / 3;
  std::string command = count > max_vertices ? absl::StrCat("qhull Qt Q9 TA", max_vertices - 4) : "qhull Qt";
  const std::unique_ptr<FILE, int (*)(FILE*)> log(std::fopen("/dev/null", "w"), std::fclose);
  const auto state = std::make_unique<qhT>();
  qhT* const qh = state.get();
  qh_zero(qh, log.get());
  const absl::Cleanup free_memory = [qh] {
    int blocks = 0, bytes = 0;
    qh_freeqhull(qh, False);
    qh_memfreeshort(qh, &blocks, &bytes);
  };
  if (count < 4 || qh_new_qhull(qh, 3, count, points.data(), False, command.data(), nullptr, log.get()) != 0)
    throw Failure("has no convex hull: it needs 4 vertices that are not in one plane");

  Mesh hull;
  std::map<const double*, int64_t> numbers;
  for (const facetT* facet = qh->facet_list; facet->next != nullptr; facet = facet->next) {
    std::array<const double*, 3> corners{};
    for (int k = 0; k < 3; ++k) corners[k] = SETelemt_(facet->vertices, k, vertexT)->point;
    const Eigen::Vector3d a(corners[0]), b(corners[1]), c(corners[2]);
    if ((b - a).cross(c - a).dot(Eigen::Vector3d(facet->normal)) < 0) std::swap(corners[1], corners[2]);
    for (const double* corner : corners) {
      const auto [entry, is_new] = numbers.emplace(corner, numbers.size());
      if (is_new) hull.mutable_vertices()->Add(corner, corner + 3);
      hull.add_triangles(entry->second);
    }
  }
  return hull;
}

}  // namespace orrery::assets::mjcf
