#include "server/physics/geometry/manifold.h"

#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// Clips a polygon or segment to the half-space behind a plane (Sutherland and Hodgman 1974, Commun. ACM
// 17:32).
void Clip(const Polygon& in, const Vec3& origin, const Vec3& outward, Polygon& out) {
  ORRERY_DCHECK(!in.empty() && &in != &out);
  out.clear();
  Vec3 from = in.back();
  double from_height = Dot(from - origin, outward);
  for (size_t i = 0; i < in.size(); ++i) {
    const double height = Dot(in[i] - origin, outward);
    const bool is_way_back = in.size() == 2 && i == 0;
    if ((height > 0) != (from_height > 0) && !is_way_back)
      out.push_back(from + from_height / (from_height - height) * (in[i] - from));
    if (height <= 0) out.push_back(in[i]);
    from = in[i];
    from_height = height;
  }
}

// Clips the incident feature `other` to the sides of the reference face, along the normal, and adds the
// remaining corners as contact points. `sign` is 1 if the face is a's, and -1 if it is b's.
void AddFaceContacts(const Feature& face, Polygon other, double sign, double radius_a, double radius_b,
                     Manifold& manifold) {
  const Vec3 up = sign * manifold.normal;
  Polygon spare, *now = &other, *next = &spare;
  for (size_t i = 0, before = face.corners.size() - 1; i < face.corners.size() && !now->empty();
       before = i++) {
    YieldPoint(5 * now->size());
    Clip(*now, face.corners[i], Cross(face.corners[i] - face.corners[before], up), *next);
    std::swap(now, next);
  }
  const double slant = 1 / Dot(up, face.normal);
  for (const Vec3& point : *now) {
    const double height = Dot(point - face.corners[0], face.normal) * slant;
    manifold.points.push_back({(sign > 0 ? point : point - height * up) - radius_b * manifold.normal,
                               height - radius_a - radius_b});
  }
}

void AddParallelEdgeContacts(const Polygon& a, const Polygon& b, double radius_a, double radius_b,
                             Manifold& manifold) {
  const Vec3 along = a[1] - a[0];
  if (Square(Cross(along, b[1] - b[0])) >= 0.01 * Square(along) * Square(b[1] - b[0])) return;
  Polygon cut, both;
  Clip(b, a[1], along, cut);
  if (cut.size() == 2) Clip(cut, a[0], -along, both);
  for (const Vec3& point : both) {
    const Vec3 facing = a[0] + Dot(point - a[0], along) / Square(along) * along;
    const double height = Dot(point - facing, manifold.normal);
    // An end that is offset sideways does not touch the other edge.
    if (Square(point - facing - height * manifold.normal) <= 0.01 * height * height + 1e-6 * Square(along))
      manifold.points.push_back({point - radius_b * manifold.normal, height - radius_a - radius_b});
  }
}

// Manifold reduction: keeps the deepest point, the farthest from it, and the farthest to either side of those
// two. Near ties go to the first, so that the choice holds from one step to the next.
void ReduceManifold(double reach, double size, Manifold& manifold) {
  auto& points = manifold.points;
  points.erase(
      std::remove_if(points.begin(), points.end(), [&](const auto& p) { return p.separation > reach; }),
      points.end());
  if (points.size() <= 1) return;
  size_t kept = 0;
  const auto keep_best = [&](double least, const auto& score) {
    size_t best = points.size();
    for (size_t i = kept; i < points.size(); ++i) {
      if (const double value = score(points[i]); value > least) {
        least = value + 0.02 * std::abs(value) + (kept == 0 ? 1e-4 * size : 0);
        best = i;
      }
    }
    if (best == points.size()) return;
    std::swap(points[kept], points[best]);
    ++kept;
  };
  keep_best(-HUGE_VAL, [](const auto& p) { return -p.separation; });
  const Vec3 first = points[0].on_b;
  keep_best(1e-4 * size * size, [&](const auto& p) { return Square(p.on_b - first); });
  if (kept == 2) {
    const Vec3 aside = Cross(manifold.normal, points[1].on_b - first);
    const double least = 0.01 * size * Norm(aside);
    keep_best(least, [&](const auto& p) { return Dot(p.on_b - first, aside); });
    keep_best(least, [&](const auto& p) { return -Dot(p.on_b - first, aside); });
  }
  ORRERY_DCHECK(kept <= 4);
  points.resize(kept);
}

// Detects a contact on an internal edge: whether a neighbouring triangle reaches farther than this one along
// a normal that is not the face normal.
bool IsInternalEdge(const PlacedConvex& piece, const Vec3& world_normal) {
  const MeshTriangle& triangle = *piece.convex->triangle;
  const Vec3 normal = piece.axes.Into(world_normal);
  const auto height = [&](int corner) { return Dot(triangle.corners[corner % 3], normal); };
  const int top = height(0) >= std::max(height(1), height(2)) ? 0
                  : height(1) >= height(2)                    ? 1
                                                              : 2,
            before = (top + 2) % 3;
  const auto slope = [&](int edge) {
    return std::abs(height(edge + 1) - height(edge)) /
           Norm(triangle.corners[(edge + 1) % 3] - triangle.corners[edge]);
  };
  const auto is_passed = [&](int edge, double margin) {
    return Dot(triangle.beyond[edge], normal) - height(top) >
           margin * Norm(triangle.beyond[edge] - triangle.corners[top]);
  };
  // The normal belongs either to an edge or to a corner.
  const int level = slope(top) < slope(before) ? top : before;
  const bool is_at_edge = slope(level) < 1e-3 * std::max(slope(top), slope(before));
  return triangle.is_flat[top] ||
         (is_at_edge ? is_passed(level, 1e-5) : is_passed(top, 1e-5) || is_passed(before, 1e-5));
}

}  // namespace

Manifold MakeManifold(const PlacedConvex& a, const PlacedConvex& b, const Separation& gap, double reach) {
  const double radius_a = a.convex->radius, radius_b = b.convex->radius;
  const ConvexKind kind = a.convex->kind;
  const Manifold::Point nearest{gap.on_b - radius_b * gap.normal, gap.distance};
  Manifold manifold{gap.normal};
  if (b.convex->kind == ConvexKind::kSphere && kind != ConvexKind::kTriangle) {
    if (gap.distance <= reach) manifold.points.push_back(nearest);
    return manifold;
  }
  const double size =
      kind >= ConvexKind::kTriangle ? b.convex->inner : std::min(a.convex->inner, b.convex->inner);
  Feature of_a = a.FeatureTowards(gap.normal);
  const bool is_hidden = kind == ConvexKind::kTriangle && Dot(of_a.normal, gap.normal) < 1 - 1e-12 &&
                         IsInternalEdge(a, gap.normal);
  if (is_hidden) {
    of_a = a.FeatureTowards(b.position - a.position);
    manifold.normal = of_a.normal;
  }
  const Feature of_b = b.FeatureTowards(-manifold.normal);
  const double facing_a = Dot(of_a.normal, manifold.normal), facing_b = -Dot(of_b.normal, manifold.normal);
  if (kind == ConvexKind::kWall) {
    for (const Vec3& corner : of_b.corners)
      manifold.points.push_back(
          {corner - radius_b * gap.normal, Dot(corner - a.position, gap.normal) - radius_b});
  } else if (facing_a > 0.7 && (facing_a >= facing_b - 1e-3 || is_hidden)) {
    // GJK stops slightly short of the true normal on a curved core, so snap it to the face normal.
    if (facing_a > 1 - 1e-6) manifold.normal = of_a.normal;
    AddFaceContacts(of_a, of_b.corners, 1, radius_a, radius_b, manifold);
  } else if (facing_b > 0.7) {
    if (facing_b > 1 - 1e-6) manifold.normal = -of_b.normal;
    AddFaceContacts(of_b, of_a.corners, -1, radius_a, radius_b, manifold);
  } else if (of_a.corners.size() == 2 && of_b.corners.size() == 2) {
    AddParallelEdgeContacts(of_a.corners, of_b.corners, radius_a, radius_b, manifold);
  }
  if (is_hidden) {
    // A piece that is below the triangle's plane but clear of the triangle has passed around its edge.
    const double deepest = std::min(gap.distance, 0.0) - 0.2 * size;
    if (std::ranges::any_of(manifold.points, [&](const auto& p) { return p.separation < deepest; }))
      manifold.points.clear();
  } else if (std::ranges::none_of(manifold.points, [&](const auto& p) {
               return p.separation <= gap.distance + 1e-4 * size;
             })) {
    manifold.points.push_back(nearest);
  }
  ReduceManifold(reach, size, manifold);
  return manifold;
}

Manifold MakeFaceManifold(const PlacedConvex& a, const PlacedConvex& b, const Vec3& normal, bool face_is_on_a,
                          double reach) {
  const Feature of_a = a.FeatureTowards(normal), of_b = b.FeatureTowards(-normal);
  const Feature &face = face_is_on_a ? of_a : of_b, &other = face_is_on_a ? of_b : of_a;
  const double sign = face_is_on_a ? 1 : -1;
  Manifold manifold{normal};
  if (sign * Dot(face.normal, normal) < 0.9999) return manifold;
  AddFaceContacts(face, other.corners, sign, a.convex->radius, b.convex->radius, manifold);
  ReduceManifold(reach, (face_is_on_a ? b : a).convex->inner, manifold);
  return manifold;
}

// The separating axis test over 15 axes (Gottschalk, Lin and Manocha 1996). A face axis wins a near tie.
std::optional<Manifold> MakeBoxManifold(const PlacedConvex& a, const PlacedConvex& b, double reach,
                                        double& distance) {
  const Vec3 &half_a = a.convex->half, &half_b = b.convex->half,
             between = a.axes.Into(b.position - a.position);
  const Mat3 turn{{a.axes.Into(b.axes[0]), a.axes.Into(b.axes[1]), a.axes.Into(b.axes[2])}};
  const Mat3 spans{{Abs(turn[0]), Abs(turn[1]), Abs(turn[2])}};
  const Vec3 between_b = turn.Into(between);
  const Vec3 off_a = Abs(between) - half_a - spans * half_b,
             off_b = Abs(between_b) - half_b - spans.Into(half_a);
  const auto largest = [](const Vec3& v) { return v.x > v.y && v.x > v.z ? 0 : v.y > v.z ? 1 : 2; };
  const int axis_a = largest(off_a), axis_b = largest(off_b);
  const double size = std::min(a.convex->inner, b.convex->inner), tie = 1e-3 * size;
  const bool on_a = off_a[axis_a] >= off_b[axis_b] - tie;
  distance = std::max(off_a[axis_a], off_b[axis_b]);
  if (distance > reach) return std::make_optional<Manifold>();

  Manifold manifold{on_a ? std::copysign(1.0, between[axis_a]) * a.axes[axis_a]
                         : std::copysign(1.0, between_b[axis_b]) * b.axes[axis_b]};
  const double face_distance = distance;
  for (int i = 0; i < 3; ++i) {
    const int p = (i + 1) % 3, q = (i + 2) % 3;
    for (int j = 0; j < 3; ++j) {
      const int r = (j + 1) % 3, s = (j + 2) % 3;
      const double sine2 = 1 - turn[j][i] * turn[j][i];
      const double off = std::abs(between[q] * turn[j][p] - between[p] * turn[j][q]) -
                         half_a[p] * spans[j][q] - half_a[q] * spans[j][p] - half_b[r] * spans[s][i] -
                         half_b[s] * spans[r][i];
      if (sine2 > 1e-8 && off * std::abs(off) > distance * std::abs(distance) * sine2)
        distance = off / std::sqrt(sine2);
    }
  }
  if (distance > reach) return std::make_optional<Manifold>();
  if (distance > face_distance + tie) return std::nullopt;
  const Feature of_a = a.FeatureTowards(manifold.normal), of_b = b.FeatureTowards(-manifold.normal);
  if (on_a) {
    AddFaceContacts(of_a, of_b.corners, 1, 0, 0, manifold);
  } else {
    AddFaceContacts(of_b, of_a.corners, -1, 0, 0, manifold);
  }
  ReduceManifold(reach, size, manifold);
  if (manifold.points.empty() || manifold.points[0].separation > distance + 10 * tie) return std::nullopt;
  return manifold;
}

Separation SeparationOfResting(const PlacedConvex& a, PlacedConvex b, const Vec3& lift) {
  b.position += lift;
  Separation gap = SeparationOf(a, b);
  gap.distance -= Dot(lift, gap.normal);
  gap.on_b -= lift;
  return gap;
}

Manifold FindManifold(const PlacedConvex& a, const PlacedConvex& b, double reach, const Vec3& lift) {
  if (a.convex->kind == ConvexKind::kBox && b.convex->kind == ConvexKind::kBox) {
    double distance = 0;
    if (std::optional<Manifold> manifold = MakeBoxManifold(a, b, reach, distance))
      return *std::move(manifold);
  }
  const bool is_lifted = b.convex->radius == 0 && a.convex->kind != ConvexKind::kWall;
  const Separation gap = is_lifted ? SeparationOfResting(a, b, lift) : SeparationOf(a, b);
  return gap.distance > reach ? Manifold() : MakeManifold(a, b, gap, reach);
}

}  // namespace orrery
