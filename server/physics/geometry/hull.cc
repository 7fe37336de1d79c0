// Convex hulls, by Qhull (Barber, Dobkin and Huhdanpaa 1996, ACM Trans. Math. Softw. 22:469).
#include <atomic>
#include <cstdio>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

extern "C" {
#include <libqhull_r/qhull_ra.h>
}

namespace orrery {
namespace {

// Receives Qhull's error text and progress reports. A report is the only moment at which Qhull can be told to
// stop.
struct QhullMonitor {
  static ssize_t Write(void* self, const char* /*text*/, size_t size) {
    const QhullMonitor& monitor = *static_cast<QhullMonitor*>(self);
    if (monitor.is_abandoned) monitor.qh.STOPadd = 1;
    return static_cast<ssize_t>(size);
  }

  qhT& qh;
  const std::atomic<bool>& is_abandoned;
};

// Faces that are coplanar except for rounding in the input are merged.
std::optional<Hull> RunQhull(std::span<const Vec3> points, const std::atomic<bool>& is_abandoned) {
  const Aabb box = BoundsOfPoints(points);
  const double extent = Norm(box.max - box.min);
  if (extent == 0) return std::nullopt;
  std::vector<double> flat;
  for (const Vec3& point : points) {
    for (int axis = 0; axis < 3; ++axis) flat.push_back((point[axis] - box.min[axis]) / extent);
  }
  const auto qh = std::make_unique<qhT>();
  QhullMonitor monitor{*qh, is_abandoned};
  FILE* const errors = fopencookie(&monitor, "w", {.write = QhullMonitor::Write});
  if (errors == nullptr) throw std::bad_alloc();
  static_cast<void>(std::setvbuf(errors, nullptr, _IONBF, 0));
  qh_zero(qh.get(), errors);
  std::string options = "qhull C-1e-7 TF500";  // It reports after every 500 new facets.
  std::optional<Hull> hull;
  if (qh_new_qhull(qh.get(), 3, static_cast<int>(points.size()), flat.data(), False, options.data(), nullptr,
                   errors) == 0 &&
      !is_abandoned) {
    hull.emplace();
    std::map<int, uint32_t> numbers;
    for (facetT* facet = qh->facet_list; facet != nullptr && facet->next != nullptr; facet = facet->next) {
      Hull::Face& face =
          hull->faces.emplace_back(Hull::Face{{facet->normal[0], facet->normal[1], facet->normal[2]}});
      for (int i = 0; i < qh_setsize(qh.get(), facet->vertices); ++i) {
        const int id = qh_pointid(qh.get(), static_cast<vertexT*>(facet->vertices->e[i].p)->point);
        const auto [number, is_new] = numbers.emplace(id, hull->vertices.size());
        if (is_new) hull->vertices.push_back(points[id]);
        face.corners.push_back(number->second);
      }
    }
  }
  int unused = 0;
  qh_freeqhull(qh.get(), False);
  qh_memfreeshort(qh.get(), &unused, &unused);
  static_cast<void>(std::fclose(errors));

  return hull;
}

// Qhull has no yield points, and merging the faces of n coplanar points takes it O(n^2) time.
std::optional<Hull> FindHull(std::span<const Vec3> points) {
  const auto count = static_cast<double>(points.size());
  struct Job {
    std::vector<Vec3> points;
    std::atomic<bool> is_abandoned = false;
    std::optional<Hull> hull;
  };
  const auto job = std::make_shared<Job>();
  job->points.assign(points.begin(), points.end());
  const absl::Cleanup leave = [&job] { job->is_abandoned = true; };
  RunUninterruptible(5000 * count + 50 * count * count,
                     [job] { job->hull = RunQhull(job->points, job->is_abandoned); });
  return std::move(job->hull);
}

Vec3 MeanOf(const Hull& hull, const std::vector<uint32_t>& corners) {
  Vec3 sum;
  for (const uint32_t corner : corners) sum += hull.vertices[corner];
  return sum / static_cast<double>(corners.size());
}

void OrderCorners(Hull& hull) {
  hull.faces_at.resize(hull.vertices.size());
  for (uint32_t f = 0; f < hull.faces.size(); ++f) {
    Hull::Face& face = hull.faces[f];
    const Vec3 middle = MeanOf(hull, face.corners), u = Perpendicular(face.normal), v = Cross(face.normal, u);
    std::ranges::sort(face.corners, {}, [&](uint32_t corner) {
      YieldPoint(50);
      return math::Atan2(Dot(hull.vertices[corner] - middle, v), Dot(hull.vertices[corner] - middle, u));
    });
    for (const uint32_t corner : face.corners) hull.faces_at[corner].push_back(f);
  }
}

}  // namespace

// The volume, centroid and covariance are sums over tetrahedra that share one vertex.
std::optional<Shape> MakeHull(std::span<const Vec3> points) {
  if (points.size() < 4) return std::nullopt;
  std::optional<Hull> hull = FindHull(points);
  if (!hull) return std::nullopt;
  OrderCorners(*hull);
  const Vec3 apex = hull->vertices[0];
  double volume = 0;
  Vec3 moment;
  Mat3 covariance{{Vec3(), Vec3(), Vec3()}};
  for (const Hull::Face& face : hull->faces) {
    const auto corner = [&](size_t i) { return hull->vertices[face.corners[i]] - apex; };
    for (size_t i = 2; i < face.corners.size(); ++i) {
      const Vec3 a = corner(0), b = corner(i - 1), c = corner(i);
      const double part = Dot(a, Cross(b, c)) / 6;
      volume += part;
      moment += part / 4 * (a + b + c);
      for (const Vec3& r : {a, b, c, a + b + c}) {
        for (int axis = 0; axis < 3; ++axis) covariance.columns[axis] += part / 20 * r[axis] * r;
      }
    }
  }
  const Vec3 offset = moment / volume;
  for (int axis = 0; axis < 3; ++axis)
    covariance.columns[axis] = covariance[axis] / volume - offset[axis] * offset;

  Convex piece{.kind = ConvexKind::kHull, .inner = HUGE_VAL, .pose = {apex + offset}};
  for (Vec3& vertex : hull->vertices) {
    vertex -= piece.pose.position;
    piece.half = Max(piece.half, Abs(vertex));
    piece.core_reach = std::max(piece.core_reach, Norm(vertex));
  }
  for (const Hull::Face& face : hull->faces)
    piece.inner = std::min(piece.inner, Dot(face.normal, hull->vertices[face.corners[0]]));
  if (!(volume > 0 && piece.inner > 1e-6 * piece.core_reach)) return std::nullopt;
  piece.hull = std::make_shared<const Hull>(*std::move(hull));
  return FinishShape({piece}, volume, piece.pose.position, covariance);
}

}  // namespace orrery
