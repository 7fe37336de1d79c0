// The signed distance between two convex cores, from their support functions alone.
//
// It equals the signed distance from the origin to their Minkowski difference A - B. If the origin is
// outside, GJK finds it by moving a simplex of support points towards the origin (Gilbert, Johnson and
// Keerthi 1988, IEEE J. Robot. Autom. 4:193). If it is inside, the expanding polytope algorithm (EPA) finds
// the penetration depth, by pushing out the nearest face of an inner polytope until that lies on the boundary
// (van den Bergen 2001).
#include <span>

#include "server/physics/base/check.h"
#include "server/physics/geometry/distance.h"

namespace orrery {
namespace {

// A point w of the Minkowski difference, with the point of a that it comes from.
struct SupportPoint {
  Vec3 w, on_a;
};

struct MinkowskiDifference {
  const PlacedConvex &a, &b;

  SupportPoint Support(const Vec3& direction) const {
    const Vec3 on_a = a.Support(direction);
    return {on_a - b.Support(-direction), on_a};
  }
};

struct Simplex {
  std::array<SupportPoint, 4> corners;
  int count = 0;
  SupportPoint nearest;  // The point of the simplex that is closest to the origin.
};

SupportPoint Lerp(const SupportPoint& p, const SupportPoint& q, double share) {
  return {p.w + share * (q.w - p.w), p.on_a + share * (q.on_a - p.on_a)};
}

Simplex NearestSimplex(const SupportPoint& p, const SupportPoint& q) {
  const double share = Dot(p.w, p.w - q.w) / Square(q.w - p.w);
  if (!(share > 0)) return {{p}, 1, p};
  return share >= 1 ? Simplex{{q}, 1, q} : Simplex{{p, q}, 2, Lerp(p, q, share)};
}

void KeepNearer(Simplex& best, const Simplex& other) {
  if (best.count == 0 || Square(other.nearest.w) < Square(best.nearest.w)) best = other;
}

Simplex NearestSimplex(const SupportPoint& p, const SupportPoint& q, const SupportPoint& r) {
  const Vec3 normal = Cross(q.w - p.w, r.w - p.w);
  const double area = Square(normal);
  const double at_p = Dot(normal, Cross(q.w, r.w - q.w)), at_q = Dot(normal, Cross(r.w, p.w - r.w)),
               at_r = Dot(normal, Cross(p.w, q.w - p.w));
  const bool is_sliver = area <= 1e-20 * Square(q.w - p.w) * Square(r.w - p.w);
  if (!is_sliver && at_p >= 0 && at_q >= 0 && at_r >= 0)
    return {{p, q, r},
            3,
            {Dot(normal, p.w) / area * normal,
             p.on_a + (at_q * (q.on_a - p.on_a) + at_r * (r.on_a - p.on_a)) / area}};
  Simplex best;
  if (at_p < 0 || is_sliver) KeepNearer(best, NearestSimplex(q, r));
  if (at_q < 0 || is_sliver) KeepNearer(best, NearestSimplex(r, p));
  if (at_r < 0 || best.count == 0 || is_sliver) KeepNearer(best, NearestSimplex(p, q));
  return best;
}

// One GJK iteration: adds a support point, and returns the sub-simplex closest to the origin. The result is
// empty if the tetrahedron contains the origin.
Simplex AddToSimplex(const Simplex& old, const SupportPoint& next) {
  ORRERY_DCHECK(old.count >= 1 && old.count <= 3);
  const auto& c = old.corners;
  if (old.count == 1) return NearestSimplex(c[0], next);
  if (old.count == 2) return NearestSimplex(c[0], c[1], next);
  Simplex best;
  for (int i = 0; i < 3; ++i) {
    const SupportPoint &p = c[i], &q = c[(i + 1) % 3];
    const Vec3 normal = Cross(p.w - next.w, q.w - next.w);
    if (Dot(normal, next.w) * Dot(normal, c[(i + 2) % 3].w - next.w) >= 0)
      KeepNearer(best, NearestSimplex(p, q, next));
  }
  return best;
}

class ExpandingPolytope {
 public:
  ExpandingPolytope(const MinkowskiDifference& difference, double tolerance)
      : difference_(difference), tolerance_(tolerance) {}

  // Runs EPA. It may start from any tetrahedron in the Minkowski difference, since faces that have the origin
  // outside them are the first to be expanded.
  Separation Penetration(const Vec3& guess) {
    const SupportPoint first = difference_.Support(guess);
    const auto wider = [&](const Vec3& direction) {
      const SupportPoint one = difference_.Support(direction), other = difference_.Support(-direction);
      return Dot(one.w - first.w, direction) > Dot(first.w - other.w, direction) ? one : other;
    };
    corners_ = {first, wider(guess)};
    if (Norm(corners_[1].w - first.w) <= tolerance_) return Flat(guess);
    const Vec3 edge = corners_[1].w - first.w, aside = Perpendicular(edge);
    corners_.push_back(wider(aside));
    if (std::abs(Dot(corners_[2].w - first.w, aside)) <= tolerance_) return Flat(aside);
    const Vec3 normal = Unit(Cross(edge, corners_[2].w - first.w));
    corners_.push_back(wider(normal));
    const double height = Dot(corners_[3].w - first.w, normal);
    if (std::abs(height) <= tolerance_) return Flat(normal);
    if (height > 0) std::swap(corners_[0], corners_[1]);
    for (const auto& [p, q, r] : {std::array{0, 1, 2}, {0, 3, 1}, {1, 3, 2}, {2, 3, 0}}) AddFace(p, q, r);

    Separation best{.distance = -HUGE_VAL};
    for (int iteration = 0; iteration < 100 && !faces_.empty() && faces_.size() < 400; ++iteration) {
      const Face face = std::ranges::min(faces_, {}, &Face::offset);
      const SupportPoint next = difference_.Support(face.normal);
      const double depth = Dot(next.w, face.normal);
      const bool done = depth - face.offset <= tolerance_;
      if (-depth > best.distance || done) best = {-depth, face.normal};
      if (done) break;
      Expand(next);
    }
    // The witness point comes from the closest of the nearest faces: of several coplanar ones, only one
    // contains the origin's projection.
    Simplex under;
    const double least = faces_.empty() ? 0 : std::ranges::min(faces_, {}, &Face::offset).offset;
    for (const Face& face : faces_) {
      if (face.offset <= least + 10 * tolerance_)
        KeepNearer(under, NearestSimplex(corners_[face.corners[0]], corners_[face.corners[1]],
                                         corners_[face.corners[2]]));
    }
    best.on_a = under.count > 0 ? under.nearest.on_a : first.on_a;
    best.on_b = best.on_a + best.distance * best.normal;
    return best;
  }

 private:
  struct Face {
    std::array<int, 3> corners;
    Vec3 normal;
    double offset;
  };

  // The result for a Minkowski difference with no volume, as of a triangle and a point or segment in its
  // plane.
  Separation Flat(const Vec3& normal) const {
    return {0, normal, difference_.b.position, difference_.b.position};
  }

  void AddFace(int p, int q, int r) {
    const Vec3 normal = Cross(corners_[q].w - corners_[p].w, corners_[r].w - corners_[p].w);
    if (Square(normal) > 0) faces_.push_back({{p, q, r}, Unit(normal), Dot(Unit(normal), corners_[p].w)});
  }

  void Expand(const SupportPoint& next) {
    absl::InlinedVector<std::pair<int, int>, 32> horizon;
    const auto is_visible = [&](const Face& face) {
      if (Dot(face.normal, next.w) - face.offset <= 1e-3 * tolerance_) return false;
      for (int i = 0; i < 3; ++i) {
        const int p = face.corners[i], q = face.corners[(i + 1) % 3];
        auto* const reversed = std::ranges::find(horizon, std::pair(q, p));
        if (reversed == horizon.end()) {
          horizon.push_back({p, q});
        } else {
          horizon.erase(reversed);
        }
      }
      return true;
    };
    faces_.erase(std::remove_if(faces_.begin(), faces_.end(), is_visible), faces_.end());
    corners_.push_back(next);
    for (const auto& [p, q] : horizon) AddFace(p, q, static_cast<int>(corners_.size()) - 1);
  }

  const MinkowskiDifference& difference_;
  const double tolerance_;
  absl::InlinedVector<SupportPoint, 32> corners_;
  absl::InlinedVector<Face, 64> faces_;
};

}  // namespace

Separation SeparationOfCores(const PlacedConvex& a, const PlacedConvex& b) {
  ORRERY_DCHECK(a.convex->kind != ConvexKind::kWall && b.convex->kind != ConvexKind::kWall);
  const MinkowskiDifference difference{a, b};
  const double scale = std::max(b.convex->inner, 1e-3 * (a.convex->core_reach + b.convex->core_reach));
  const Vec3 between = b.position - a.position, guess = Square(between) > 0 ? Unit(between) : Vec3{0, 0, 1};
  const SupportPoint first = difference.Support(guess);
  Simplex simplex{{first}, 1, first};
  for (int iteration = 0;; ++iteration) {
    const Vec3 w = simplex.nearest.w;
    const double distance = Norm(w);
    if (!(distance > 1e-7 * scale)) break;
    const SupportPoint next = difference.Support(-w);
    const double bound = Dot(next.w, w) / distance;
    const bool is_done = distance - bound <= 1e-9 * scale || iteration == 50;
    const Simplex grown = is_done ? simplex : AddToSimplex(simplex, next);
    if (grown.count == 0) break;
    if (is_done || Square(grown.nearest.w) >= Square(w)) {
      if (bound < -1e-5 * scale) break;
      return {distance, -w / distance, simplex.nearest.on_a, simplex.nearest.on_a - w};
    }
    simplex = grown;
  }
  return ExpandingPolytope(difference, 1e-6 * scale).Penetration(guess);
}

}  // namespace orrery
