#include "server/physics/geometry/surface_query.h"

#include <algorithm>

#include "absl/container/fixed_array.h"
#include "server/physics/base/check.h"
#include "server/physics/geometry/coarse_mesh.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// A surface gets a plane of its own if it stands out from a nearer plane by this many spacings.
constexpr double kMinProtrusion = 0.08;

inline float SquareGap(const Aabbf& box, const Float4& point) {
  const float x = point.x - std::min(std::max(point.x, box.min.x), box.max.x),
              y = point.y - std::min(std::max(point.y, box.min.y), box.max.y),
              z = point.z - std::min(std::max(point.z, box.min.z), box.max.z);
  return x * x + y * y + z * z;
}

}  // namespace

SurfaceQuery::SurfaceQuery(std::shared_ptr<const Solid> solid, double spacing)
    : solid_(std::move(solid)), spacing_(spacing) {
  // The bytes for each piece or kept triangle, with its AABB and its share of the BVH.
  constexpr size_t kBytesEach = 200;
  if (solid_->mesh() != nullptr) {
    const std::vector<std::array<Vec3, 3>> triangles = CoarseTriangles(*solid_->mesh(), spacing);
    memory_.Resize(kBytesEach * triangles.size());
    packs_ = PackTriangles(triangles, bounds_);
    const TriangleMesh& mesh = *solid_->mesh();
    if (mesh.is_solid()) mesh_thickness_ = 2 * mesh.volume().amount / mesh.area().amount;
  }
  if (packs_.empty()) memory_.Resize(kBytesEach * solid_->pieces());
  for (size_t index = 0; packs_.empty() && index < solid_->pieces(); ++index) {
    YieldPoint(100);
    MakeRoom(convexes_);
    const Solid::Piece piece = solid_->PieceAt(index);
    const ConvexPiece& convex = convexes_.emplace_back(
        ConvexPiece{piece.pose.position, piece.pose.rotation.Matrix(),
                    Square(piece.normal) > 0 ? 0 : 2 * std::min({piece.half.x, piece.half.y, piece.half.z})});
    const Vec3 reach = BoxReach(convex.axes, piece.half);
    bounds_.push_back(ToAabbf(convex.position - reach, convex.position + reach));
  }
  ORRERY_DCHECK(bounds_.size() == convexes_.size() + packs_.size());
  bvh_ = Bvh(bounds_);
}

template <typename Visit>
void SurfaceQuery::ForNear(const Vec3& center, const Vec3& half, double reach, const Visit& visit) const {
  const Aabbf box = ToAabbf(center - half, center + half);
  const auto is_near = [&box, farthest = static_cast<float>(reach * reach)](const Aabbf& other) {
    const auto gap = [](float below, float above) {
      return std::max(below, above) + std::abs(std::max(below, above));
    };
    const float x = gap(other.min.x - box.max.x, box.min.x - other.max.x),
                y = gap(other.min.y - box.max.y, box.min.y - other.max.y),
                z = gap(other.min.z - box.max.z, box.min.z - other.max.z);
    return x * x + y * y + z * z <= 4 * farthest;  // The gaps are doubled.
  };
  bvh_.Search(is_near, [&](const Bvh::Node& leaf) {
    for (const uint32_t item : bvh_.ItemsOf(leaf)) {
      if (is_near(bounds_[item]) && !visit(item)) return false;
    }
    return true;
  });
}

SurfaceQuery::Items SurfaceQuery::Gather(const Vec3& center, const Vec3& half, double reach) const {
  Items items;
  ForNear(center, half, reach, [&](uint32_t item) {
    items.push_back(item);
    return true;
  });
  YieldPoint(100 + 20 * items.size());
  return items;
}

SurfaceQuery::Items SurfaceQuery::Narrow(const Items& items, const Vec3& point, double reach) const {
  const Float4 at = ToFloat4(point);
  Items near;
  for (const uint32_t item : items) {
    if (SquareGap(bounds_[item], at) <= reach * reach) near.push_back(item);
  }
  return near;
}

SurfaceQuery::Proximity SurfaceQuery::ProximityOfMesh(const Items& items, const Vec3& point, double most,
                                                      bool is_signed) const {
  YieldPoint(50 + 20 * items.size());
  const Float4 at = ToFloat4(point);
  const auto farthest = static_cast<float>(most * most);
  float square = farthest;
  for (const uint32_t item : items) {
    if (SquareGap(bounds_[item], at) < square)
      square = std::min(square, SquareDistanceTo(packs_[item], point));
  }
  const double distance = square < farthest ? std::sqrt(square) : most;
  return {is_signed && solid_->mesh()->Contains(point) ? -distance : distance, mesh_thickness_};
}

bool SurfaceQuery::MayBeNear(const Vec3& center, const Vec3& half, double reach) const {
  bool is_far = true;
  ForNear(center, half, reach, [&](uint32_t /*item*/) {
    is_far = false;
    return false;
  });
  return !is_far;
}

TouchPlanes SurfaceQuery::FindOnConvexes(const Items& items, const Vec3& point, double reach) const {
  const Float4 at = ToFloat4(point);
  absl::InlinedVector<TouchPlane, 8> near;
  for (const uint32_t item : items) {
    if (SquareGap(bounds_[item], at) > reach * reach) continue;
    const ConvexPiece& convex = convexes_[item];
    const Vec3 own = convex.axes.Into(point - convex.position);
    if (const double distance = solid_->Distance(item, own); distance < reach) {
      const Vec3 normal = convex.axes * solid_->Normal(item, own);
      near.push_back({normal, Dot(normal, point) - distance});
    }
  }

  TouchPlanes planes;
  while (!near.empty() && planes.size() < kMostTouchPlanes) {
    const TouchPlane& nearest = planes.emplace_back(
        std::ranges::min(near, {}, [&](const TouchPlane& plane) { return plane.Distance(point); }));
    const auto is_hidden = [&](const TouchPlane& plane) {
      return nearest.Distance(point - plane.Distance(point) * plane.normal) <= kMinProtrusion * spacing_;
    };
    near.erase(std::remove_if(near.begin(), near.end(), is_hidden), near.end());
  }
  return planes;
}

TouchPlanes SurfaceQuery::Find(const Items& items, const Vec3& point, double reach) const {
  YieldPoint(50 + 20 * items.size());
  if (packs_.empty()) return FindOnConvexes(items, point, reach);
  const Float4 at = ToFloat4(point);
  const auto farthest = static_cast<float>(reach * reach);
  absl::FixedArray<const TrianglePack*, 64> near(items.size());
  size_t count = 0;
  for (const uint32_t item : items) {
    near[count] = &packs_[item];
    count += SquareGap(bounds_[item], at) <= farthest ? 1 : 0;
  }
  return FindPlanes({near.data(), count}, point, reach, kMinProtrusion * spacing_);
}

// Sphere tracing: no advance is longer than the distance to the nearest surface.
TouchPlanes SurfaceQuery::Sweep(const Items& items, const Vec3& from, const Vec3& to, double gap,
                                double reach) const {
  constexpr int kMaxAdvances = 16;
  const double travel = Norm(to - from);
  TouchPlanes planes = Find(items, to, reach);
  if (travel < (planes.empty() ? reach : planes[0].Distance(to))) return planes;

  Vec3 at = from, goal = to;
  for (int advance = 0; advance < kMaxAdvances; ++advance) {
    planes = Find(items, at, reach);
    double free = planes.empty() ? reach : planes[0].Distance(at);
    if (free < gap) {
      for (const TouchPlane& plane : planes) {
        if (plane.Distance(at) >= gap) continue;
        at += (gap - plane.Distance(at)) * plane.normal;
        goal += std::max(gap - plane.Distance(goal), 0.0) * plane.normal;
      }
      free = gap;
    }
    const double left = Norm(goal - at);
    if (left < gap / 4) break;
    at += std::min(0.9 * free / left, 1.0) * (goal - at);
  }
  return planes;
}

Vec3 SurfaceQuery::Slide(const Items& items, const Vec3& from, const Vec3& to, double gap) const {
  constexpr int kMaxAdvances = 24;
  Vec3 at = from, goal = to;
  for (int advance = 0; advance < kMaxAdvances; ++advance) {
    const TouchPlanes planes = Find(items, at, Norm(goal - at) + gap);
    if (planes.empty()) return goal;
    for (const TouchPlane& plane : planes) {
      if (plane.Distance(at) > 1.01 * gap) continue;
      at += std::max(gap - plane.Distance(at), 0.0) * plane.normal;
      goal += std::max(gap - plane.Distance(goal), 0.0) * plane.normal;
    }
    const double free = 0.7 * std::max(planes[0].Distance(at), gap), left = Norm(goal - at);
    if (left <= free) return goal;
    at += free / left * (goal - at);
  }
  return at;
}

double SurfaceQuery::Gap(const Items& items, const Vec3& point, double most) const {
  const TouchPlanes planes = Find(items, point, most);
  return planes.empty() ? most : planes[0].Distance(point);
}

double SurfaceQuery::Clearance(const Items& items, const Vec3& point, double most) const {
  const double distance = Gap(items, point, most);
  const TriangleMesh* const mesh = solid_->mesh();
  return !packs_.empty() && mesh->Contains(point) ? -distance : distance;
}

}  // namespace orrery
