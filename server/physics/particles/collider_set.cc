#include "server/physics/particles/collider_set.h"

#include <algorithm>
#include <numeric>

#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

Aabbf PaddedAabbf(const Aabb& box) {
  const Vec3 slack = 2e-7 * Max(Abs(box.min), Abs(box.max));
  return ToAabbf(box.min - slack, box.max + slack);
}

}  // namespace

void ColliderSet::SetColliders(std::span<Collider> colliders) {
  colliders_ = colliders;
  std::map<const Solid*, std::shared_ptr<const SurfaceQuery>> known;
  surfaces_.clear();
  for (const Collider& collider : colliders) {
    YieldPoint(50);
    std::shared_ptr<const SurfaceQuery>& surface = known[collider.solid.get()];
    if (!surface) surface = known_[collider.solid.get()];
    if (!surface) surface = std::make_shared<SurfaceQuery>(collider.solid, spacing_);
    surfaces_.push_back(surface.get());
  }
  known_ = std::move(known);
  Place(0);
}

void ColliderSet::Place(double h) {
  bounds_.clear();
  for (const Collider& collider : colliders_) {
    YieldPoint(20);
    const Vec3 &from = collider.motion.pose.position, to = from + h * collider.motion.velocity;
    bounds_.push_back(PaddedAabbf(Aabb{Min(from, to), Max(from, to)}.Grown(collider.reach)));
  }
  bvh_ = Bvh(bounds_);
}

void ColliderSet::FindNear(const Aabb& box, std::vector<uint32_t>& found) const {
  const Aabbf bounds = PaddedAabbf(box);
  found.clear();
  bvh_.ForOverlaps(bounds_, bounds, [&](uint32_t body) {
    YieldPoint(50);
    found.push_back(body);
  });
  ORRERY_DCHECK(bounds_.size() == colliders_.size() && surfaces_.size() == colliders_.size());
  std::sort(found.begin(), found.end());
}

double ColliderSet::FastestNear(const Aabb& box, double h) const {
  double fastest = 0;
  for (const Collider& collider : colliders_) {
    YieldPoint(20);
    const Vec3& position = collider.motion.pose.position;
    const double gap = Norm(position - Max(box.min, Min(position, box.max))) - collider.reach - spacing_;
    if (gap < h * Norm(collider.motion.velocity) || gap < 0)
      fastest = std::max(fastest, collider.FastestSpeed());
  }
  return fastest;
}

bool ColliderSet::IsBetween(const Vec3& from, const Vec3& to) const {
  std::vector<uint32_t> near;
  FindNear({Min(from, to), Max(from, to)}, near);
  const double length = Norm(to - from), least = spacing_ / 50;
  return length > 0 && std::ranges::any_of(near, [&](uint32_t body) {
           const Pose inverse = colliders_[body].motion.pose.Inverse();
           const Vec3 start = inverse * from, line = inverse * to - start;
           const SurfaceQuery::Items items = surfaces_[body]->Gather(start + line / 2, Abs(line) / 2, least);
           for (double done = 0; done < length && !items.empty();) {
             YieldPoint(50 + 20 * items.size());
             const double gap = surfaces_[body]->Gap(items, start + done / length * line, length + least);
             if (gap < least) return true;
             done += gap;
           }
           return false;
         });
}

double ColliderSet::Clearance(std::span<const uint32_t> bodies, const Vec3& point, double most) const {
  double least = most;
  for (const uint32_t body : bodies) {
    YieldPoint(50);
    const Pose& pose = colliders_[body].motion.pose;
    if (Norm(point - pose.position) - colliders_[body].reach < std::max(least, 0.0))
      least = std::min(least, surfaces_[body]->Clearance(pose.Inverse() * point, most));
  }
  return least;
}

bool ColliderSet::HasRoom(const Vec3& point) const {
  std::vector<uint32_t> near;
  FindNear(Aabb{point, point}.Grown(spacing_), near);
  return Clearance(near, point, spacing_) >= clearance_ * spacing_;
}

void ColliderSet::ForFreeRuns(const Lattice& lattice, std::span<const Region> regions,
                              absl::FunctionRef<void(const Lattice::Run&)> visit) const {
  constexpr double kLookAhead = 4;  // The range of a clearance query, in spacings.
  std::vector<uint32_t> near;
  lattice.ForEachRun(regions, [&](const Lattice::Run& run) {
    const auto place = [&](int64_t x) {
      return lattice.origin() +
             spacing_ * Vec3{lattice.OffsetOf(0, x), lattice.OffsetOf(1, run.y), lattice.OffsetOf(2, run.z)};
    };
    FindNear(Aabb{place(run.begin), place(run.end - 1)}.Grown(spacing_), near);
    if (near.empty()) return visit(run);

    int64_t first = run.begin;
    for (int64_t x = run.begin; x < run.end;) {
      const double room = Clearance(near, place(x), kLookAhead * spacing_) / spacing_ - clearance_;
      const int64_t next = x + static_cast<int64_t>(std::clamp(std::abs(room), 1.0, kLookAhead));
      if (room < 0) {
        if (first < x) visit({run.region, first, x, run.y, run.z});
        first = next;
      }
      x = next;
    }
    if (first < run.end) visit({run.region, first, run.end, run.y, run.z});
  });
}

// The sites in pores are those of a rank-1 lattice, whose strides are powers of the real root of x^4 = x + 1.
void ForUnoccupied(const Lattice& lattice, const Lattice::Run& run, std::span<const Occupied> occupied,
                   absl::FunctionRef<void(const Lattice::Run&)> visit) {
  if (occupied.empty()) return visit(run);
  constexpr Vec3 kStrides = {0.8191725133961645, 0.6710436067037893, 0.5497004779019703};
  int64_t first = run.begin;
  for (int64_t x = run.begin; x < run.end; ++x) {
    YieldPoint(30 * occupied.size());
    const Vec3 site = {lattice.OffsetOf(0, x), lattice.OffsetOf(1, run.y), lattice.OffsetOf(2, run.z)};
    const auto other = std::ranges::find_if(occupied, [&](const Occupied& one) {
      return Contains(one.region, lattice.origin() + lattice.spacing() * site);
    });
    if (other == occupied.end() || std::fmod(Dot(site, kStrides), 1) < other->pores) continue;
    if (first < x) visit({run.region, first, x, run.y, run.z});
    first = x + 1;
  }
  if (first < run.end) visit({run.region, first, run.end, run.y, run.z});
}

Lattice::SiteCounts CountFreePlaces(const Lattice& lattice, std::span<const Region> regions,
                                    std::vector<Collider> bodies, double clearance,
                                    std::span<const Occupied> occupied) {
  constexpr double kMostPlaces = 2e5, kMostPairs = 3e7;
  Lattice::SiteCounts sites = lattice.Count(regions);
  if (bodies.empty() && occupied.empty()) return sites;
  auto pieces = static_cast<double>(occupied.size());
  for (const Collider& body : bodies) pieces += std::min(static_cast<double>(body.solid->pieces()), 100.0);
  const double places = std::accumulate(sites.places.begin(), sites.places.end(), 0.0);
  sites.exact = sites.exact && places <= kMostPlaces && places * pieces <= kMostPairs;
  if (!sites.exact) return sites;

  const ColliderSet collider_set(lattice.spacing(), bodies, clearance);
  std::ranges::fill(sites.places, 0);
  collider_set.ForFreeRuns(lattice, regions, occupied, [&](const Lattice::Run& run) {
    sites.places[run.region] += static_cast<double>(run.end - run.begin);
  });
  return sites;
}

}  // namespace orrery
