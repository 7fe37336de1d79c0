// The mesh's AABB is split recursively, and each piece is the convex hull of what lies in one box. As in
// V-HACD, the most concave piece is split next, where the two hulls have least volume. Unlike V-HACD, this
// clips triangles and uses no voxels, so walls may be arbitrarily thin.
#include "server/physics/geometry/decomposition.h"

#include <map>

#include "server/physics/base/check.h"
#include "server/physics/geometry/mesh_repair.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

constexpr double kTolerance = 0.01;  // The concavity that is accepted, as a share of the mesh's diagonal.
constexpr size_t kHullCorners = 64, kTrialFacets = 400, kMostFacets = 3'000'000;

// The polygon that remains of a triangle after clipping to a box.
struct Facet {
  absl::InlinedVector<Vec3, 4> corners;
  Vec3 normal;
  double area = 0;
};

struct Cut {
  int axis;
  double place;
};

struct Cell {
  Aabb box;
  std::vector<Facet> facets;
  std::optional<Shape> hull;
  double concavity = 0;  // The greatest sampled distance from the hull to the mesh, m.
};

// Appends the part of a facet on one side of a cut, by Sutherland-Hodgman clipping (1974, Commun. ACM 17:32).
// A facet in the plane of the cut goes to the side that has the solid behind it.
void AddClipped(const Facet& facet, const Cut& cut, double side, double slack, std::vector<Facet>& kept) {
  const auto height = [&](const Vec3& corner) {
    const double above = side * (corner[cut.axis] - cut.place);
    return std::abs(above) < slack ? 0 : above;
  };
  const auto [low, high] = std::ranges::minmax(facet.corners, {}, height);
  if (height(high) <= 0 && (height(low) < 0 || side * facet.normal[cut.axis] >= 0)) return;
  if (height(low) >= 0) return kept.push_back(facet);
  Facet part{.normal = facet.normal};
  Vec3 from = facet.corners.back();
  for (const Vec3& to : facet.corners) {
    if (height(from) * height(to) < 0)
      part.corners.push_back(from + height(from) / (height(from) - height(to)) * (to - from));
    if (height(to) >= 0) part.corners.push_back(to);
    from = to;
  }
  for (size_t i = 2; i < part.corners.size(); ++i)
    part.area += Norm(Cross(part.corners[i - 1] - part.corners[0], part.corners[i] - part.corners[0])) / 2;
  kept.push_back(std::move(part));
}

// The points that are farthest along and against each direction, each once.
std::vector<Vec3> Extremes(const std::vector<Vec3>& points, std::span<const Vec3> directions) {
  std::vector<size_t> chosen;
  for (const Vec3& direction : directions) {
    YieldPoint(2 * points.size());
    double least = HUGE_VAL, most = -HUGE_VAL;
    size_t lowest = 0, highest = 0;
    for (size_t i = 0; i < points.size(); ++i) {
      const double along = Dot(points[i], direction);
      if (along < least) std::tie(least, lowest) = std::pair(along, i);
      if (along > most) std::tie(most, highest) = std::pair(along, i);
    }
    chosen.insert(chosen.end(), {lowest, highest});
  }
  std::ranges::sort(chosen);
  std::vector<Vec3> extremes;
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (i == 0 || chosen[i] != chosen[i - 1]) extremes.push_back(points[chosen[i]]);
  }
  return extremes;
}

// Returns the vertices of a rough hull: the extreme points along 13 directions scaled to the points' AABB,
// and along the normal of the plane that they span most, which a thin slanted wall needs.
std::vector<Vec3> RoughCorners(const std::vector<Vec3>& points) {
  const Aabb box = BoundsOfPoints(points);
  const Vec3 size = box.max - box.min,
             stretch = {1 / (size.x + 1e-30), 1 / (size.y + 1e-30), 1 / (size.z + 1e-30)};
  std::vector<Vec3> directions;
  for (int i = 14; i < 27; ++i) {
    const int x = i % 3 - 1, y = i / 3 % 3 - 1, z = i / 9 - 1;
    directions.push_back(Times(stretch, {x + 0.011 * y, y + 0.013 * z, z + 0.017 * x}));
  }
  std::vector<Vec3> corners = Extremes(points, directions);
  const Vec3 a = std::ranges::max(corners, {}, [&](const Vec3& p) { return Square(p - corners[0]); });
  const Vec3 b = std::ranges::max(corners, {}, [&](const Vec3& p) { return Square(p - a); });
  const Vec3 c =
      std::ranges::max(points, Yielding(), [&](const Vec3& p) { return Square(Cross(b - a, p - a)); });
  const Vec3 across = Cross(b - a, c - a);
  corners.push_back(c);
  for (const Vec3& corner : Extremes(points, {&across, 1})) corners.push_back(corner);
  return corners;
}

// Adds the farthest point beyond each face, until none is more than `slack` out or the hull has enough
// corners.
std::optional<Shape> FineHull(std::vector<Vec3> points, double slack, size_t most_corners) {
  std::optional<Shape> shape = MakeHull(RoughCorners(points));
  for (int round = 0; round < 8 && shape; ++round) {
    const Hull& hull = *shape->pieces[0].hull;
    const Vec3 center = shape->frame.position;
    if (hull.vertices.size() >= most_corners) break;
    std::vector<double> levels;
    for (const Hull::Face& face : hull.faces)
      levels.push_back(Dot(face.normal, center + hull.vertices[face.corners[0]]));
    std::vector<std::pair<double, Vec3>> beyond(hull.faces.size(), {slack, {}});
    std::erase_if(points, [&](const Vec3& point) {
      YieldPoint(3 * levels.size());
      bool is_inside = true;
      for (size_t f = 0; f < levels.size(); ++f) {
        const double height = Dot(hull.faces[f].normal, point) - levels[f];
        if (height > slack) is_inside = false;
        if (height > beyond[f].first) beyond[f] = {height, point};
      }
      return is_inside;
    });
    if (points.empty()) break;
    std::ranges::stable_sort(beyond, {}, [](const auto& entry) { return -entry.first; });
    std::vector<Vec3> corners;
    for (const Vec3& vertex : hull.vertices) corners.push_back(center + vertex);
    for (const auto& [height, point] : beyond) {
      if (height > slack && corners.size() < most_corners) corners.push_back(point);
    }
    std::optional<Shape> finer = MakeHull(corners);
    if (!finer) break;
    shape = std::move(finer);
  }
  return shape;
}

class Decomposer {
 public:
  Decomposer(const TriangleMesh& mesh, double thickness)
      : mesh_(mesh), thickness_(thickness), size_(Norm(mesh.bounds().max - mesh.bounds().min)) {}

  std::vector<Cell> Run() const {
    std::vector<Cell> cells(1);
    cells[0].box = mesh_.bounds();
    cells[0].facets.reserve(mesh_.triangles().size());
    for (const TriangleMesh::Corners& t : mesh_.triangles()) {
      YieldPoint(100);
      const std::vector<Vec3>& at = mesh_.vertices();
      const Vec3 area = AreaOf(at, t);
      cells[0].facets.push_back({{at[t[0]], at[t[1]], at[t[2]]}, Unit(area), Norm(area)});
    }
    BuildHull(cells[0], 4 * kHullCorners);
    size_t facets = 0;
    for (size_t cuts = 1; cuts < kMaxMeshPieces && facets < kMostFacets; ++cuts) {
      Cell& worst = *std::ranges::max_element(cells, {}, &Cell::concavity);
      if (worst.concavity <= kTolerance * size_) break;
      facets += worst.facets.size();
      const Cut cut = BestCut(worst);
      Cell upper = Half(worst, cut, 1);
      worst = Half(worst, cut, -1);
      BuildHull(worst, kHullCorners);
      BuildHull(upper, kHullCorners);
      cells.push_back(std::move(upper));
    }
    return cells;
  }

 private:
  Cell Half(const Cell& cell, const Cut& cut, double side) const {
    Cell half{cell.box};
    Vec3& corner = side > 0 ? half.box.min : half.box.max;
    corner[cut.axis] = cut.place;
    for (const Facet& facet : cell.facets) {
      YieldPoint(50);
      MakeRoom(half.facets);
      AddClipped(facet, cut, side, 1e-6 * size_, half.facets);
    }
    return half;
  }

  // Returns points whose hull holds the solid in a cell: the facets' corners, offset by `swell` to both
  // sides, and the box's corners that are inside the solid.
  std::vector<Vec3> PointsOf(const Cell& cell, double swell) const {
    std::vector<Vec3> points;
    for (const Facet& facet : cell.facets) {
      YieldPoint(50);
      MakeRoom(points, 2 * facet.corners.size());
      for (const Vec3& corner : facet.corners) {
        points.push_back(corner + swell * facet.normal);
        if (swell > 0) points.push_back(corner - swell * facet.normal);
      }
    }
    const auto& [low, high] = cell.box;
    for (unsigned i = 0; i < 8 && thickness_ == 0; ++i) {
      const Vec3 corner = {(i & 1U ? high : low).x, (i & 2U ? high : low).y, (i & 4U ? high : low).z};
      if (mesh_.Encloses(corner + Times({1e-3, 1.3e-3, 1.7e-3}, 0.5 * (low + high) - corner)))
        points.push_back(corner);
    }
    return points;
  }

  // Builds a cell's hull, and samples its concavity on the hull's largest triangles and between those and its
  // centre.
  void BuildHull(Cell& cell, size_t most_corners) const {
    const std::vector<Vec3> solid_points = PointsOf(cell, 0);
    if (solid_points.empty()) return;
    cell.box = BoundsOfPoints(solid_points);
    cell.hull = FineHull(thickness_ > 0 ? PointsOf(cell, thickness_ / 2) : CopyOf(solid_points),
                         0.02 * kTolerance * size_, most_corners);
    if (!cell.hull) return;
    const Hull& hull = *cell.hull->pieces[0].hull;
    const auto probe = [&](const Vec3& offset) {
      const Vec3 point = cell.hull->frame.position + offset;
      if (thickness_ == 0 && mesh_.Encloses(point)) return;
      cell.concavity = std::max(cell.concavity, Norm(mesh_.NearestTo(point) - point) - thickness_ / 2);
    };
    std::vector<std::pair<double, std::array<Vec3, 3>>> fans;
    for (const Hull::Face& face : hull.faces) {
      for (size_t i = 2; i < face.corners.size(); ++i) {
        const Vec3 &a = hull.vertices[face.corners[0]], &b = hull.vertices[face.corners[i - 1]],
                   &c = hull.vertices[face.corners[i]];
        fans.push_back({-Square(Cross(b - a, c - a)), {a, b, c}});
      }
    }
    std::ranges::stable_sort(fans, {}, [](const auto& fan) { return fan.first; });
    fans.resize(std::min(fans.size(), most_corners / 2));
    probe({});
    for (const auto& [order, corners] : fans) {
      const auto& [a, b, c] = corners;
      for (const Vec3& offset : {(a + b + c) / 3, (a + b + c) / 5, (a + b) / 2, (b + c) / 2, (c + a) / 2})
        probe(offset);
    }
  }

  // Returns the candidate cuts: at the quarters of each side, and in the axis-aligned planes that hold most
  // surface.
  std::vector<Cut> CandidateCuts(const Cell& cell) const {
    std::vector<Cut> cuts;
    for (int axis = 0; axis < 3; ++axis) {
      const double low = cell.box.min[axis], width = cell.box.max[axis] - low, slack = 1e-5 * size_;
      if (width < 4 * slack) continue;
      for (const double share : {0.5, 0.25, 0.75}) cuts.push_back({axis, low + share * width});
      std::map<int64_t, std::pair<double, double>> planes;  // The area and coordinate of each plane.
      for (const Facet& facet : cell.facets) {
        YieldPoint(50);
        const double place = facet.corners[0][axis];
        if (std::abs(facet.normal[axis]) < 1 - 1e-8 || place < low + slack || place > low + width - slack)
          continue;
        auto& plane = planes[std::llround((place - low) / slack)];
        plane = {plane.first + facet.area, place};
      }
      for (int taken = 0; taken < 2 && !planes.empty(); ++taken) {
        const auto widest =
            std::ranges::max_element(planes, {}, [](const auto& entry) { return entry.second; });
        cuts.push_back({axis, widest->second.second});
        planes.erase(widest);
      }
    }
    return cuts;
  }

  // Cuts are tried on a sample of the facets. No one cut gains anything on a ring or a shell, so near ties go
  // to the one that leaves the shortest halves.
  Cut BestCut(const Cell& cell) const {
    ORRERY_DCHECK(cell.hull.has_value());
    Cell sample{cell.box};
    double pitch = 0, due = 0;
    for (const Facet& facet : cell.facets) {
      YieldPoint(50);
      pitch += facet.area / kTrialFacets;
    }
    for (const Facet& facet : cell.facets) {
      YieldPoint(50);
      due += facet.area;
      if (due < pitch && cell.facets.size() > kTrialFacets) continue;
      due = std::fmod(due, pitch);
      sample.facets.push_back(facet);
    }
    Cut best{0, cell.box.min.x};
    double least = HUGE_VAL;
    for (const Cut& cut : CandidateCuts(cell)) {
      double cost = 0;
      for (const double side : {-1, 1}) {
        const Cell half = Half(sample, cut, side);
        const std::vector<Vec3> points = PointsOf(half, thickness_ / 2);
        if (const auto hull = points.empty() ? std::nullopt : MakeHull(RoughCorners(points)))
          cost += hull->volume;
        cost += 0.5 * cell.hull->volume * Square(half.box.max - half.box.min) /
                Square(cell.box.max - cell.box.min);
      }
      if (cost < least) std::tie(least, best) = std::pair(cost, cut);
    }
    return best;
  }

  const TriangleMesh& mesh_;
  const double thickness_, size_;
};

double HalfBoxArea(const TriangleMesh& mesh, const Quat& axes) {
  std::vector<Vec3> points;
  for (const Vec3& vertex : mesh.vertices()) {
    YieldPoint(20);
    points.push_back(axes.Inverse() * vertex);
  }
  const Aabb box = BoundsOfPoints(points);
  const Vec3 size = box.max - box.min;
  return size.x * size.y + size.y * size.z + size.z * size.x;
}

// Returns the axes in which the mesh's bounding box has least area. The candidates are the mesh's own axes,
// the suggested ones, and those along the edges of its largest triangle.
Quat BestAxes(const TriangleMesh& mesh, const Quat& suggested) {
  const std::vector<Vec3>& at = mesh.vertices();
  const auto largest =
      std::ranges::max(mesh.triangles(), Yielding(), [&](const auto& t) { return Square(AreaOf(at, t)); });
  const Quat flat = Quat::FromZ(Unit(AreaOf(at, largest)));
  std::vector<Quat> choices = {suggested};
  for (size_t i = 0; i < 3; ++i) {
    const Vec3 edge = flat.Inverse() * (at[largest[(i + 1) % 3]] - at[largest[i]]);
    choices.push_back(flat * Quat::Turn({0, 0, math::Atan2(edge.y, edge.x)}));
  }
  Quat best;
  double least = 0.97 * HalfBoxArea(mesh, best);
  for (const Quat& axes : choices) {
    if (const double half_area = HalfBoxArea(mesh, axes); half_area < least)
      std::tie(least, best) = std::pair(half_area, axes);
  }
  return best;
}

}  // namespace

std::vector<Convex> Decompose(const TriangleMesh& mesh, double thickness, const Quat& axes) {
  const Pose frame{mesh.area().center, BestAxes(mesh, axes)};
  const TriangleMesh squared = mesh.Moved(frame.Inverse());
  std::vector<Convex> pieces;
  for (const Cell& cell : Decomposer(squared, thickness).Run()) {
    if (cell.hull) pieces.emplace_back(cell.hull->pieces[0]).pose = frame * Pose{cell.hull->frame.position};
  }
  return pieces;
}

}  // namespace orrery
