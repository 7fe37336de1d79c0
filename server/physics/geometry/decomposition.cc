// The mesh's AABB is split recursively, and each piece is the convex hull of what lies in one box. As in
// V-HACD, the most concave piece is split next, where the two hulls have least volume. Unlike V-HACD, this
// clips triangles and uses no voxels, so walls may be arbitrarily thin. The search runs on coarse
// hulls, and only the pieces that it ends with go through Qhull.
#include "server/physics/geometry/decomposition.h"

#include <map>

#include "absl/container/flat_hash_map.h"
#include "server/physics/base/check.h"
#include "server/physics/geometry/coarse_hull.h"
#include "server/physics/geometry/mesh_repair.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

constexpr double kTolerance = 0.01;   // The concavity that is accepted, as a share of the mesh's diagonal.
constexpr double kPlaneSlack = 1e-6;  // A corner this near to a cut lies in it, as such a share too.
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
  std::optional<CoarseHull> hull;

  // The greatest sampled distance from the hull to the mesh, m, or 0 if that is within the tolerance.
  double concavity = 0;
};

// Returns how far a point is on one side of a cut, or 0 if it is within `slack` of the plane.
inline double HeightAbove(const Cut& cut, double side, double slack, const Vec3& point) {
  const double above = side * (point[cut.axis] - cut.place);
  return std::abs(above) < slack ? 0 : above;
}

// Whether a facet whose heights run from `low` to `high` has a part on that side. One in the plane of the cut
// goes to the side that has the solid behind it.
inline bool ReachesSide(const Facet& facet, const Cut& cut, double side, double low, double high) {
  return high > 0 || (low >= 0 && side * facet.normal[cut.axis] < 0);
}

// Appends the part of a facet on one side of a cut, by Sutherland-Hodgman clipping (1974, Commun. ACM 17:32).
void AddClipped(const Facet& facet, const Cut& cut, double side, double slack, std::vector<Facet>& kept) {
  const auto height = [&](const Vec3& corner) { return HeightAbove(cut, side, slack, corner); };
  double low = HUGE_VAL, high = -HUGE_VAL;
  for (const Vec3& corner : facet.corners) {
    low = std::min(low, height(corner));
    high = std::max(high, height(corner));
  }
  if (!ReachesSide(facet, cut, side, low, high)) return;
  if (low >= 0) return kept.push_back(facet);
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

// A sample of a cell's facets, on which cuts are tried. Facets share their corners, which makes each trial
// several times cheaper.
class TrialSample {
 public:
  // A corner stands for two points if `swell` is not 0: that far to each side of its first facet.
  TrialSample(const Cell& cell, double swell) : swell_(swell) {
    double pitch = 0, due = 0;
    for (const Facet& facet : cell.facets) {
      YieldPoint(10);
      pitch += facet.area / kTrialFacets;
    }
    absl::flat_hash_map<std::array<double, 3>, uint32_t> numbers;
    numbers.reserve(2 * std::min(cell.facets.size(), kTrialFacets));
    for (const Facet& facet : cell.facets) {
      YieldPoint(50);
      due += facet.area;
      if (due < pitch && cell.facets.size() > kTrialFacets) continue;
      if (cell.facets.size() > kTrialFacets) due = std::fmod(due, pitch);
      Member& member = members_.emplace_back(Member{&facet, BoundsOfPoints(facet.corners)});
      for (const Vec3& corner : facet.corners) {
        const auto [number, is_new] = numbers.try_emplace({corner.x, corner.y, corner.z}, corners_.size());
        if (is_new) corners_.push_back({corner, facet.normal});
        member.corners.push_back(number->second);
      }
    }
  }

  // Returns the points of the facets' parts on one side of a cut. Corners within `slack` lie in its plane.
  std::vector<Vec3> PointsBeside(const Cut& cut, double side, double slack) const {
    std::vector<Vec3> points;
    points.reserve(2 * corners_.size() + 8);
    const auto add = [&](const Vec3& point, const Vec3& normal) {
      points.push_back(point + swell_ * normal);
      if (swell_ > 0) points.push_back(point - swell_ * normal);
    };
    std::vector<char> is_used(corners_.size());
    for (const Member& member : members_) {
      YieldPoint(20);
      const double of_min = HeightAbove(cut, side, slack, member.box.min),
                   of_max = HeightAbove(cut, side, slack, member.box.max);
      if (!ReachesSide(*member.facet, cut, side, std::min(of_min, of_max), std::max(of_min, of_max)))
        continue;
      for (const uint32_t corner : member.corners) is_used[corner] = 1;
      if (of_min * of_max >= 0) continue;
      Vec3 from = member.facet->corners.back();
      for (const Vec3& to : member.facet->corners) {
        const double start = HeightAbove(cut, side, slack, from), end = HeightAbove(cut, side, slack, to);
        if (start * end < 0) add(from + start / (start - end) * (to - from), member.facet->normal);
        from = to;
      }
    }
    for (size_t i = 0; i < corners_.size(); ++i) {
      if (is_used[i] != 0 && HeightAbove(cut, side, slack, corners_[i].position) >= 0)
        add(corners_[i].position, corners_[i].normal);
    }
    return points;
  }

 private:
  struct Member {
    const Facet* facet;
    Aabb box;
    absl::InlinedVector<uint32_t, 4> corners;
  };
  struct Corner {
    Vec3 position, normal;
  };

  const double swell_;
  std::vector<Member> members_;
  std::vector<Corner> corners_;
};

Aabb HalfOfBox(Aabb box, const Cut& cut, double side) {
  Vec3& corner = side > 0 ? box.min : box.max;
  corner[cut.axis] = cut.place;
  return box;
}

Vec3 CornerOfBox(const Aabb& box, unsigned corner) {
  const auto& [low, high] = box;
  return {(corner & 1U ? high : low).x, (corner & 2U ? high : low).y, (corner & 4U ? high : low).z};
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
    Cell half{HalfOfBox(cell.box, cut, side)};
    half.facets.reserve(cell.facets.size() / 2);
    for (const Facet& facet : cell.facets) {
      YieldPoint(50);
      MakeRoom(half.facets);
      AddClipped(facet, cut, side, kPlaneSlack * size_, half.facets);
    }
    return half;
  }

  // A corner is moved a little into its box, since it may lie in the surface.
  bool IsSolidAt(const Aabb& box, unsigned corner) const {
    const Vec3 point = CornerOfBox(box, corner);
    return thickness_ == 0 &&
           mesh_.Encloses(point + Times({1e-3, 1.3e-3, 1.7e-3}, 0.5 * (box.min + box.max) - point));
  }

  // Returns points whose hull holds the solid in a cell: the facets' corners, offset by `swell` to both
  // sides, and the box's corners that are inside the solid.
  std::vector<Vec3> PointsOf(const Cell& cell, double swell) const {
    std::vector<Vec3> points;
    points.reserve((swell > 0 ? 8 : 4) * cell.facets.size() + 8);
    for (const Facet& facet : cell.facets) {
      YieldPoint(50);
      MakeRoom(points, 2 * facet.corners.size());
      for (const Vec3& corner : facet.corners) {
        points.push_back(corner + swell * facet.normal);
        if (swell > 0) points.push_back(corner - swell * facet.normal);
      }
    }
    for (unsigned corner = 0; corner < 8; ++corner) {
      if (IsSolidAt(cell.box, corner)) points.push_back(CornerOfBox(cell.box, corner));
    }
    return points;
  }

  void BuildHull(Cell& cell, size_t most_corners) const {
    std::vector<Vec3> points = PointsOf(cell, 0);
    if (points.empty()) return;
    cell.box = BoundsOfPoints(points);
    if (thickness_ > 0) points = PointsOf(cell, thickness_ / 2);
    cell.hull = FindCoarseHull(points, 0.02 * kTolerance * size_, most_corners);
    if (cell.hull) cell.concavity = ConcavityOf(*cell.hull, most_corners / 2);
  }

  // Samples the concavity on so many of the hull's largest triangles, and between those and its centre. Most
  // samples are near the surface, which is quicker to tell than their distance or their side.
  double ConcavityOf(const CoarseHull& hull, size_t most_triangles) const {
    double concavity = 0;
    uint32_t hint = 0;
    const auto probe = [&](const Vec3& point) {
      if (mesh_.IsWithin(point, std::max(concavity, kTolerance * size_) + thickness_ / 2, hint)) return;
      if (thickness_ == 0 && mesh_.Encloses(point)) return;
      concavity = std::max(concavity, Norm(mesh_.NearestTo(point) - point) - thickness_ / 2);
    };
    const std::vector<Vec3>& at = hull.vertices;
    std::vector<std::pair<double, TriangleMesh::Corners>> largest;
    for (const TriangleMesh::Corners& t : hull.triangles) largest.emplace_back(-Square(AreaOf(at, t)), t);
    std::ranges::sort(largest);
    largest.resize(std::min(largest.size(), most_triangles));
    for (const auto& [order, t] : largest) {
      const Vec3 &a = at[t[0]], &b = at[t[1]], &c = at[t[2]];
      for (const Vec3& point : {(a + b + c) / 3, (a + b) / 2, (b + c) / 2, (c + a) / 2}) probe(point);
    }
    probe(hull.centroid);
    for (const auto& [order, t] : largest) probe((at[t[0]] + at[t[1]] + at[t[2]] + 2 * hull.centroid) / 5);
    return concavity;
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
    const TrialSample sample(cell, thickness_ / 2);
    std::array<bool, 8> is_solid{};
    for (unsigned corner = 0; corner < 8; ++corner) is_solid[corner] = IsSolidAt(cell.box, corner);
    const auto volume_of_half = [&](const Cut& cut, double side) {
      const Aabb box = HalfOfBox(cell.box, cut, side);
      std::vector<Vec3> points = sample.PointsBeside(cut, side, kPlaneSlack * size_);
      for (unsigned corner = 0; corner < 8; ++corner) {
        const bool is_in_cut = CornerOfBox(box, corner)[cut.axis] == cut.place;
        if (is_in_cut ? IsSolidAt(box, corner) : is_solid[corner]) points.push_back(CornerOfBox(box, corner));
      }
      if (points.empty()) return 0.0;
      const std::vector<Vec3> corners = RoughCorners(points);
      const std::optional<CoarseHull> hull = FindCoarseHull(corners, 0, corners.size());
      return hull ? hull->volume : 0;
    };
    Cut best{0, cell.box.min.x};
    double least = HUGE_VAL;
    for (const Cut& cut : CandidateCuts(cell)) {
      double cost = 0;
      for (const double side : {-1, 1}) {
        const Aabb box = HalfOfBox(cell.box, cut, side);
        cost += 0.5 * cell.hull->volume * Square(box.max - box.min) / Square(cell.box.max - cell.box.min);
      }
      for (const double side : {-1, 1}) {
        if (cost < least) cost += volume_of_half(cut, side);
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
    const std::optional<Shape> hull = cell.hull ? MakeHull(cell.hull->vertices) : std::nullopt;
    if (hull) pieces.emplace_back(hull->pieces[0]).pose = frame * Pose{hull->frame.position};
  }
  return pieces;
}

}  // namespace orrery
