#include "server/physics/geometry/coarse_hull.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "server/physics/geometry/region.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// With coordinates of 20 bits, a normal's are within 2^40, and its product with a point is within 2^62.
constexpr double kGridSteps = 1 << 20;

// Points that are within so many steps of a plane may be coplanar but for the snapping.
constexpr double kFlatSteps = 2;

constexpr uint32_t kNoPoint = -1;

struct GridPoint {
  int64_t x, y, z;
};

GridPoint Minus(const GridPoint& a, const GridPoint& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
int64_t ExactDot(const GridPoint& a, const GridPoint& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
GridPoint ExactCross(const GridPoint& a, const GridPoint& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
double SquareOf(const GridPoint& a) {
  return Square(Vec3{static_cast<double>(a.x), static_cast<double>(a.y), static_cast<double>(a.z)});
}

class Quickhull {
 public:
  Quickhull(std::span<const Vec3> points, const Vec3& origin, double scale) : next_(points.size()) {
    points_.reserve(points.size());
    for (const Vec3& point : points) {
      YieldPoint(10);
      const Vec3 at = scale * (point - origin) + Vec3{0.5, 0.5, 0.5};
      points_.push_back({static_cast<int64_t>(at.x), static_cast<int64_t>(at.y), static_cast<int64_t>(at.z)});
    }
  }

  // Returns the triangles, or none if the points are coplanar. `slack` is in steps of the grid.
  std::vector<std::array<uint32_t, 3>> Run(double slack, size_t most_vertices) {
    faces_.reserve(2 * std::min(most_vertices, points_.size()));
    if (!StartTetrahedron()) return {};
    for (size_t vertices = 4; vertices < most_vertices; ++vertices) {
      // A point is listed for one face, and may be farther beyond another.
      if (Highest().height <= slack) ReassignAll();
      if (Highest().height <= slack) break;
      AddVertex(Highest().farthest);
    }
    std::vector<std::array<uint32_t, 3>> triangles;
    triangles.reserve(faces_.size());
    for (const Face& face : faces_) triangles.push_back(face.corners);
    return triangles;
  }

 private:
  struct Face {
    // Returns how far a point is beyond its plane, times the normal's length.
    int64_t Excess(const GridPoint& point) const { return ExactDot(normal, point) - level; }

    GridPoint normal;
    int64_t level;
    double inverse_length;
    std::array<uint32_t, 3> corners;
    uint32_t first = kNoPoint;     // The head of its outside set, a list that `next_` links.
    uint32_t farthest = kNoPoint;  // The farthest point of that set.
    double height = 0;             // The distance of that point, in steps.
  };

  Face FaceOf(uint32_t a, uint32_t b, uint32_t c) const {
    const GridPoint normal = ExactCross(Minus(points_[b], points_[a]), Minus(points_[c], points_[a]));
    return {normal, ExactDot(normal, points_[a]), 1 / std::sqrt(SquareOf(normal)), {a, b, c}};
  }

  const Face& Highest() const { return *std::ranges::max_element(faces_, {}, &Face::height); }

  template <typename Measure>
  uint32_t FarthestBy(const Measure& measure) const {
    uint32_t farthest = 0;
    auto most = measure(points_[0]);
    for (uint32_t i = 1; i < points_.size(); ++i) {
      YieldPoint(5);
      const auto own = measure(points_[i]);
      if (own > most) std::tie(most, farthest) = std::pair(own, i);
    }
    return farthest;
  }

  bool StartTetrahedron() {
    const auto farthest_from = [&](uint32_t from) {
      return FarthestBy(
          [&](const GridPoint& p) { return ExactDot(Minus(p, points_[from]), Minus(p, points_[from])); });
    };
    uint32_t a = farthest_from(0), b = farthest_from(a);
    const GridPoint edge = Minus(points_[b], points_[a]);
    const auto off_line = [&](const GridPoint& p) {
      return SquareOf(ExactCross(edge, Minus(p, points_[a])));
    };
    const uint32_t c = FarthestBy(off_line);
    if (off_line(points_[c]) == 0) return false;
    const Face base = FaceOf(a, b, c);
    const uint32_t d = FarthestBy([&](const GridPoint& p) { return std::abs(base.Excess(p)); });
    const double height = static_cast<double>(base.Excess(points_[d])) * base.inverse_length;
    if (std::abs(height) <= kFlatSteps) return false;
    if (height > 0) std::swap(a, b);
    faces_ = {FaceOf(a, b, c), FaceOf(b, a, d), FaceOf(c, b, d), FaceOf(a, c, d)};
    for (uint32_t point = 0; point < points_.size(); ++point) Assign(point, faces_);
    return true;
  }

  // Lists a point for the face that it is farthest beyond. A point that is beyond none is inside for good.
  void Assign(uint32_t point, std::span<Face> faces) {
    YieldPoint(3 * faces.size());
    Face* best = nullptr;
    double most = 0;
    for (Face& face : faces) {
      const double height = static_cast<double>(face.Excess(points_[point])) * face.inverse_length;
      best = height > most ? &face : best;
      most = std::max(most, height);
    }
    if (best == nullptr) return;
    next_[point] = std::exchange(best->first, point);
    if (most > best->height) std::tie(best->height, best->farthest) = std::pair(most, point);
  }

  void AssignLists(std::span<const uint32_t> heads, std::span<Face> faces) {
    for (uint32_t point : heads) {
      while (point != kNoPoint) Assign(std::exchange(point, next_[point]), faces);
    }
  }

  void ReassignAll() {
    std::vector<uint32_t> heads;
    for (Face& face : faces_) {
      heads.push_back(std::exchange(face.first, kNoPoint));
      face.height = 0;
    }
    AssignLists(heads, faces_);
  }

  // Replaces the faces that the point sees by a cone from it to their horizon.
  void AddVertex(uint32_t apex) {
    absl::InlinedVector<std::array<uint32_t, 2>, 32> horizon;
    absl::InlinedVector<uint32_t, 32> heads;
    YieldPoint(10 * faces_.size());
    for (size_t i = faces_.size(); i-- > 0;) {
      if (faces_[i].Excess(points_[apex]) <= 0) continue;
      YieldPoint(5 * horizon.size());
      for (size_t k = 0; k < 3; ++k) {
        const uint32_t from = faces_[i].corners[k], to = faces_[i].corners[(k + 1) % 3];
        const auto twin =
            std::ranges::find_if(horizon, [&](const auto& edge) { return edge[0] == to && edge[1] == from; });
        if (twin == horizon.end()) {
          horizon.push_back({from, to});
        } else {
          *twin = horizon.back();
          horizon.pop_back();
        }
      }
      heads.push_back(faces_[i].first);
      faces_[i] = faces_.back();
      faces_.pop_back();
    }
    for (const auto& [from, to] : horizon) faces_.push_back(FaceOf(from, to, apex));
    AssignLists(heads, std::span(faces_).last(horizon.size()));
  }

  std::vector<GridPoint> points_;
  std::vector<uint32_t> next_;
  std::vector<Face> faces_;
};

}  // namespace

std::optional<CoarseHull> FindCoarseHull(std::span<const Vec3> points, double slack, size_t most_vertices) {
  if (points.size() < 4) return std::nullopt;
  const Aabb box = BoundsOfPoints(points);
  const Vec3 size = box.max - box.min;
  const double scale = kGridSteps / std::max({size.x, size.y, size.z});
  if (!std::isnormal(scale)) return std::nullopt;
  CoarseHull hull{.triangles = Quickhull(points, box.min, scale).Run(scale * slack, most_vertices)};

  std::vector<uint32_t> numbers(points.size(), kNoPoint);
  hull.vertices.reserve(hull.triangles.size() / 2 + 2);
  Vec3 moment;
  for (auto& corners : hull.triangles) {
    for (uint32_t& corner : corners) {
      if (numbers[corner] == kNoPoint) {
        numbers[corner] = static_cast<uint32_t>(hull.vertices.size());
        hull.vertices.push_back(points[corner]);
      }
      corner = numbers[corner];
    }
    const auto arm = [&](size_t i) { return hull.vertices[corners[i]] - hull.vertices[0]; };
    const double part = Dot(arm(0), Cross(arm(1), arm(2))) / 6;
    hull.volume += part;
    moment += part / 4 * (arm(0) + arm(1) + arm(2));
  }
  if (!(hull.volume > 0)) return std::nullopt;
  hull.centroid = hull.vertices[0] + moment / hull.volume;
  return hull;
}

}  // namespace orrery
