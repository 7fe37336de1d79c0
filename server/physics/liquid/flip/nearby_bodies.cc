#include "server/physics/liquid/flip/nearby_bodies.h"

#include <algorithm>

namespace orrery::flip {

NearbyBodies::NearbyBodies(const Space& space, const ColliderSet& bodies, const Index3& corner)
    : space_(space), bodies_(bodies) {
  const Vec3 low = {corner[0] - 1.0, corner[1] - 1.0, corner[2] - 1.0};
  const Aabb box = {space.ToWorld(low), space.ToWorld(low + (SparseBlocks::kSide + 2) * Vec3{1, 1, 1})};
  std::vector<uint32_t> near;
  bodies.FindNear(box, near);
  for (const uint32_t body : near) {
    const Collider& collider = bodies.colliders()[body];
    const Pose inverse = collider.motion.pose.Inverse();
    const Vec3 center = inverse * CenterOf(box),
               half = BoxReach(inverse.rotation.Matrix(), (box.max - box.min) / 2);
    const SurfaceQuery& surface = bodies.SurfaceOf(body);
    SurfaceQuery::Items items = surface.Gather(center, half, space.cell / 2);
    if (!items.empty() || surface.Clearance(center, space.cell) < 0)
      near_.push_back({body, collider.id, inverse, space.AxesOf(collider.motion.pose.rotation),
                       space.ToGrid(collider.motion.pose.position), collider.reach / space.cell, &surface,
                       std::move(items)});
  }
}

NearbyBodies NearbyBodies::Around(const Vec3& place, double reach) const {
  NearbyBodies around(space_, bodies_);
  for (const auto& [body, id, inverse, axes, center, radius, surface, items] : near_) {
    if (Square(place - center) < (radius + reach) * (radius + reach))
      around.near_.push_back({body, id, inverse, axes, center, radius, surface,
                              surface->Narrow(items, axes.Into(place - center), reach * space_.cell)});
  }
  return around;
}

bool NearbyBodies::operator==(const NearbyBodies& other) const {
  return std::ranges::equal(near_, other.near_, [](const Near& a, const Near& b) {
    return a.body == b.body && a.id == b.id && a.surface == b.surface &&
           a.inverse.rotation.w == b.inverse.rotation.w &&
           Square(a.inverse.position - b.inverse.position) +
                   Square(a.inverse.rotation.v - b.inverse.rotation.v) ==
               0;
  });
}

NearbyBodies::Nearest NearbyBodies::Search(const Vec3& place, double most, bool is_signed) const {
  Nearest nearest{most};
  const double per_metre = 1 / space_.cell;
  for (const Near& near : near_) {
    const Vec3 offset = place - near.center;
    const double farthest = near.radius + std::max(nearest.distance, 0.0);
    if (Square(offset) > farthest * farthest) continue;
    const auto [distance, thickness] =
        near.surface->ProximityOf(near.items, near.axes.Into(offset), most * space_.cell, is_signed);
    if (distance * per_metre < nearest.distance - 1e-9)
      nearest = {distance * per_metre, near.body, static_cast<float>(thickness * per_metre)};
  }
  return nearest;
}

NearbyBodies::Nearest NearbyBodies::NearestTo(const Vec3& place, double most) const {
  return Search(place, most, /*is_signed=*/true);
}

// The outward normal. A mesh's planes face the place from either side.
Vec3 NearbyBodies::NormalAt(const Nearest& nearest, const Vec3& place) const {
  const auto* const found = std::ranges::find(near_, nearest.body, &Near::body);
  if (found == near_.end()) return {};
  const Near& near = *found;
  const Vec3 point = near.inverse * space_.ToWorld(place);
  const TouchPlanes planes =
      bodies_.SurfaceOf(near.body).Find(near.items, point, (std::abs(nearest.distance) + 0.01) * space_.cell);
  if (planes.empty()) return {};
  const bool is_reversed = planes[0].Distance(point) > 0 && nearest.distance < 0;
  return near.inverse.rotation.Inverse() * (is_reversed ? -planes[0].normal : planes[0].normal);
}

NearbyBodies::Probe NearbyBodies::ProbeFor(const Vec3& center, Nearest nearest) const {
  constexpr double kClearance = 0.3;
  Probe best = {center, {}, nearest.distance}, next = best;
  for (int attempt = 0; attempt < 3 && nearest.distance < 0.9 * kClearance; ++attempt) {
    next.normal = NormalAt(nearest, next.place);
    next.place += (kClearance - nearest.distance) * next.normal;
    nearest = NearestTo(next.place, 0.5);
    next.distance = nearest.distance;
    if (next.distance > best.distance) best = next;
  }
  return best;
}

float NearbyBodies::ShareInFront(uint32_t body, const Vec3& center, const Probe& probe) const {
  const Pose inverse = bodies_.colliders()[body].motion.pose.Inverse();
  const Vec3 point = inverse * space_.ToWorld(center);
  float share = 1;
  for (const TouchPlane& plane :
       bodies_.SurfaceOf(body).Find(inverse * space_.ToWorld(probe.place), 1.2 * space_.cell))
    share *= KernelShareBelow(static_cast<float>(plane.Distance(point) / space_.cell));
  return share;
}

// Sphere tracing.
bool NearbyBodies::IsClear(const Probe& from, const Probe& to) const {
  constexpr double kTouch = 0.02;
  if (std::min(from.distance, to.distance) < kTouch) return false;
  const double length = Norm(to.place - from.place);
  for (double travel = from.distance; travel + to.distance < length + kTouch;) {
    const double gap =
        NearestFromOutside(from.place + std::min(travel / length, 1.0) * (to.place - from.place), 0.5)
            .distance;
    if (gap < kTouch) return false;
    travel += gap;
  }
  return true;
}

bool NearbyBodies::AreConnected(const Probe& a, const Probe& b) const {
  if (IsClear(a, b)) return true;
  if (Dot(a.normal, b.normal) < -0.9) return false;
  const Vec3 place = (a.place + b.place + a.normal + b.normal) / 2;
  const Probe bend = {place, {}, NearestFromOutside(place, 0.5).distance};
  return IsClear(a, bend) && IsClear(bend, b);
}

}  // namespace orrery::flip
