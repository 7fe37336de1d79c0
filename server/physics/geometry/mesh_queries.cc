// The queries that a mesh answers from its BVH: winding numbers, ray crossings and closest points.
#include <numbers>

#include "server/physics/base/check.h"
#include "server/physics/geometry/mesh_repair.h"
#include "server/physics/geometry/nearest.h"
#include "server/physics/geometry/triangle_mesh.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// The greatest error of FastAtan2, rad.
constexpr double kFastAtanError = 2e-8;

// A polynomial for the arctangent on [0, 1] (Abramowitz and Stegun 1964, 4.4.49), reflected into the other
// octants. It is several times faster than math::Atan2.
double FastAtan2(double y, double x) {
  const double low = std::min(std::abs(x), std::abs(y)), high = std::max(std::abs(x), std::abs(y));
  const double t = low / (high + 1e-300), s = t * t, s2 = s * s;
  const double first = (-0.3333314528 + 0.1999355085 * s) + s2 * (-0.1420889944 + 0.1065626393 * s),
               second = (-0.0752896400 + 0.0429096138 * s) + s2 * (-0.0161657367 + 0.0028662257 * s);
  double angle = t + t * s * (first + s2 * s2 * second);
  if (std::abs(y) > std::abs(x)) angle = std::numbers::pi / 2 - angle;
  if (std::signbit(x)) angle = std::numbers::pi - angle;
  return std::copysign(angle, y);
}

// Returns the signed solid angle of a triangle as seen from the origin (Van Oosterom and Strackee 1983, IEEE
// Trans. Biomed. Eng. 30:125).
double SolidAngle(const Vec3& a, const Vec3& b, const Vec3& c, bool is_precise) {
  const double la = Norm(a), lb = Norm(b), lc = Norm(c);
  const double y = Dot(a, Cross(b, c)), x = la * lb * lc + Dot(a, b) * lc + Dot(b, c) * la + Dot(c, a) * lb;
  return 2 * (is_precise ? math::Atan2(y, x) : FastAtan2(y, x));
}

// The edge function: twice the signed area of an edge and the origin, projected along X. Reversing the edge
// negates it exactly.
double EdgeFunction(const Vec3& from, const Vec3& to) { return from.y * to.z - from.z * to.y; }

// Tells on which side of an edge the X axis passes. Ties are broken by symbolic perturbation: the axis is
// moved a little towards +Y, and far less towards +Z.
bool PassesLeft(const Vec3& from, const Vec3& to) {
  const double side = EdgeFunction(from, to);
  return side != 0 ? side > 0 : from.z != to.z ? from.z > to.z : to.y > from.y;
}

inline double SquareGap(const Aabbf& box, const Vec3& point) {
  return Square(Max(Max(box.min.xyz() - point, point - box.max.xyz()), Vec3()));
}

}  // namespace

void TriangleMesh::BuildBvh() {
  bounds_ = BoundsOfPoints(vertices_);
  const Vec3 rounding = 2e-7 * Norm(bounds_.max - bounds_.min) * Vec3{1, 1, 1};
  std::vector<Aabbf> boxes;
  boxes.reserve(triangles_.size());
  for (uint32_t t = 0; t < triangles_.size(); ++t) {
    YieldPoint(30);
    const auto [a, b, c] = At(t);
    boxes.push_back(
        ToAabbf(Min(a, Min(b, c)) - bounds_.min - rounding, Max(a, Max(b, c)) - bounds_.min + rounding));
  }
  bvh_ = Bvh(boxes);
  SumDipoles();
}

void TriangleMesh::SumDipoles() {
  const std::vector<Bvh::Node>& nodes = bvh_.nodes();
  dipoles_.clear();
  Resize(dipoles_, nodes.size());
  for (size_t index = nodes.size(); index-- > 0;) {
    YieldPoint(100);
    Dipole& sum = dipoles_[index];
    const auto add = [&](const Dipole& part) {
      sum.center += part.area * part.center;
      sum.normal += part.normal;
      sum.area += part.area;
    };
    if (nodes[index].next == index + 1) {
      for (const uint32_t t : bvh_.ItemsOf(nodes[index])) {
        const Vec3 normal = AreaOf(vertices_, triangles_[t]);
        add({(At(t)[0] + At(t)[1] + At(t)[2]) / 3, normal, Norm(normal)});
      }
    } else {
      add(dipoles_[index + 1]);
      add(dipoles_[nodes[index + 1].next]);
    }
    sum.center = sum.center / sum.area;
    const Vec3 own = sum.center - bounds_.min;
    sum.square_reach = Square(Max(own - nodes[index].bounds.min.xyz(), nodes[index].bounds.max.xyz() - own));
  }
}

// The fast winding number, to first order (Barill, Dickson, Schmidt, Levin and Jacobson 2018, ACM Trans.
// Graph. 37(4):43). A node counts as a dipole beyond `remoteness` times its radius. Adds the number of
// triangles evaluated to `work`.
double TriangleMesh::Winding(const Vec3& point, double remoteness, size_t& work, bool is_precise) const {
  const std::vector<Bvh::Node>& nodes = bvh_.nodes();
  double angle = 0;
  for (uint32_t index = 0; index < nodes.size();) {
    YieldPoint(50);
    const Dipole& dipole = dipoles_[index];
    const Bvh::Node& node = nodes[index];
    const Vec3 arm = dipole.center - point;
    if (const double square = Square(arm); square > remoteness * remoteness * dipole.square_reach) {
      angle += Dot(arm, dipole.normal) / (square * std::sqrt(square));
      index = node.next;
      continue;
    }
    ++index;
    if (index == node.next) {
      work += node.end - node.begin;
      for (const uint32_t t : bvh_.ItemsOf(node)) {
        const auto [a, b, c] = At(t);
        angle += SolidAngle(a - point, b - point, c - point, is_precise);
      }
    }
  }
  return angle / (4 * std::numbers::pi);
}

double TriangleMesh::WindingNumber(const Vec3& point) const {
  size_t work = 0;
  return Winding(point, 2, work, /*is_precise=*/true);
}

// Visits the crossings of the ray from `from` along +X, and perhaps some before its start.
template <typename Visit>
void TriangleMesh::ForCrossings(const Vec3& from, const Visit& visit) const {
  const Vec3 axis = {0, from.y, from.z};
  const Aabbf ray = ToAabbf(from - bounds_.min, Vec3{bounds_.max.x, from.y, from.z} - bounds_.min);
  bvh_.ForLeaves(ray, 0, [&](const Bvh::Node& leaf) {
    YieldPoint(200);
    for (const uint32_t t : bvh_.ItemsOf(leaf)) {
      const Vec3 a = At(t)[0] - axis, b = At(t)[1] - axis, c = At(t)[2] - axis;
      const bool leaves = PassesLeft(a, b);
      if (PassesLeft(b, c) != leaves || PassesLeft(c, a) != leaves) continue;
      const double u = EdgeFunction(b, c), v = EdgeFunction(c, a), w = EdgeFunction(a, b);
      visit(Crossing{u + v + w == 0 ? a.x : (u * a.x + v * b.x + w * c.x) / (u + v + w), leaves ? -1 : 1});
    }
  });
}

std::vector<TriangleMesh::Crossing> TriangleMesh::CrossingsAt(double y, double z) const {
  std::vector<Crossing> crossings;
  ForCrossings({bounds_.min.x, y, z}, [&](const Crossing& crossing) { crossings.push_back(crossing); });
  std::ranges::sort(crossings, Yielding(), &Crossing::x);
  return crossings;
}

// For a watertight mesh, counting a ray's crossings gives the winding number exactly, and faster.
bool TriangleMesh::Encloses(const Vec3& point) const {
  if (!(Square(point - Max(bounds_.min, Min(point, bounds_.max))) == 0)) return false;
  if (!is_watertight_) {
    size_t work = 0;
    const double rough = Winding(point, 2, work);
    // On which side of 1/2 it lies must not depend on the polynomial.
    const bool is_close = std::abs(rough - 0.5) <= kFastAtanError * static_cast<double>(work);
    return (is_close ? WindingNumber(point) : rough) > 0.5;
  }
  int winding = 0;
  ForCrossings(point, [&](const Crossing& crossing) { winding -= crossing.x > point.x ? crossing.step : 0; });
  return winding > 0;
}

bool TriangleMesh::IsWithin(const Vec3& point, double distance, uint32_t& hint) const {
  const auto is_near = [&](uint32_t t) {
    const auto [a, b, c] = At(t);
    return Square(NearestOf(a, b, c, point) - point) <= distance * distance;
  };
  if (hint < triangles_.size() && is_near(hint)) return true;
  const std::vector<Bvh::Node>& nodes = bvh_.nodes();
  const Vec3 own = point - bounds_.min;
  for (uint32_t index = 0; index < nodes.size();) {
    YieldPoint(30);
    const Bvh::Node& node = nodes[index];
    if (SquareGap(node.bounds, own) > distance * distance) {
      index = node.next;
      continue;
    }
    ++index;
    if (index != node.next) continue;
    for (const uint32_t t : bvh_.ItemsOf(node)) {
      if (!is_near(t)) continue;
      hint = t;
      return true;
    }
  }
  return false;
}

Vec3 TriangleMesh::NearestTo(const Vec3& point) const {
  const std::vector<Bvh::Node>& nodes = bvh_.nodes();
  const Vec3 own = point - bounds_.min;
  Vec3 nearest = point;
  double least = HUGE_VAL;
  std::array<uint32_t, 64> stack{};  // The BVH is balanced, so this is deep enough.
  for (size_t count = nodes.empty() ? 0 : 1; count > 0;) {
    YieldPoint(100);
    const uint32_t index = stack[--count];
    if (SquareGap(nodes[index].bounds, own) >= least) continue;
    if (nodes[index].next != index + 1) {
      uint32_t near = index + 1, far = nodes[near].next;
      if (SquareGap(nodes[far].bounds, own) < SquareGap(nodes[near].bounds, own)) std::swap(near, far);
      ORRERY_DCHECK(count + 2 <= stack.size());
      stack[count++] = far;
      stack[count++] = near;
      continue;
    }
    for (const uint32_t t : bvh_.ItemsOf(nodes[index])) {
      const auto [a, b, c] = At(t);
      const std::array<double, 4> weights = NearestOnTriangle({point, a, b, c}).weights;
      const Vec3 on = -(weights[1] * a + weights[2] * b + weights[3] * c);
      if (Square(on - point) >= least) continue;
      least = Square(on - point);
      nearest = on;
    }
  }
  return nearest;
}

}  // namespace orrery
