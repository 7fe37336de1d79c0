// The rigid colliders around a solver's particles, with a BVH over them and a surface query for each.
#pragma once

#include <map>
#include <span>

#include "server/physics/geometry/surface_query.h"
#include "server/physics/particles/lattice.h"
#include "server/physics/solver/collider.h"

namespace orrery {

// The distance from a body of a particle that touches it, in spacings: a half, but for rounding.
inline constexpr double kTouchingClearance = 0.499;

// A region that other matter takes at the start, and the share of it that is left to a liquid.
struct Occupied {
  Region region;
  double pores = 0;
};

// Calls visit(part) for those parts of a run that other matter leaves free. In pores, those are evenly
// spread.
void ForUnoccupied(const Lattice& lattice, const Lattice::Run& run, std::span<const Occupied> occupied,
                   absl::FunctionRef<void(const Lattice::Run&)> visit);

class ColliderSet {
 public:
  // `spacing` is the particle spacing, m. New particles keep `clearance` spacings from the colliders.
  ColliderSet(double spacing, std::span<Collider> colliders, double clearance = kTouchingClearance)
      : spacing_(spacing), clearance_(clearance) {
    SetColliders(colliders);
  }

  // Replaces the colliders, which must stay at their addresses until the next call.
  void SetColliders(std::span<Collider> colliders);
  // Rebuilds the BVH from the AABBs that the colliders sweep in the next h seconds.
  void Place(double h);

  std::span<Collider> colliders() const { return colliders_; }
  const SurfaceQuery& SurfaceOf(uint32_t body) const { return *surfaces_[body]; }

  // Replaces `found` by the indices of the colliders whose swept AABBs overlap `box`, in increasing order.
  void FindNear(const Aabb& box, std::vector<uint32_t>& found) const;

  // The speed of the fastest surface that may reach a box within h seconds.
  double FastestNear(const Aabb& box, double h) const;

  // Whether a particle at `point` would be clear of every collider.
  bool HasRoom(const Vec3& point) const;

  // Whether the line between two points passes within a fiftieth of a spacing of a collider's surface.
  bool IsBetween(const Vec3& from, const Vec3& to) const;

  // As Lattice::ForEachRun, but only for the sites at which a particle is clear of every collider.
  void ForFreeRuns(const Lattice& lattice, std::span<const Region> regions,
                   absl::FunctionRef<void(const Lattice::Run&)> visit) const;
  void ForFreeRuns(const Lattice& lattice, std::span<const Region> regions,
                   std::span<const Occupied> occupied,
                   absl::FunctionRef<void(const Lattice::Run&)> visit) const {
    ForFreeRuns(lattice, regions,
                [&](const Lattice::Run& run) { ForUnoccupied(lattice, run, occupied, visit); });
  }

 private:
  double Clearance(std::span<const uint32_t> bodies, const Vec3& point, double most) const;

  double spacing_, clearance_;
  std::span<Collider> colliders_;
  std::map<const Solid*, std::shared_ptr<const SurfaceQuery>> known_;
  std::vector<const SurfaceQuery*> surfaces_;
  std::vector<Aabbf> bounds_;
  Bvh bvh_;
};

// As Lattice::Count, without the sites that bodies cover. If there are too many to test, it returns upper
// bounds that include those.
Lattice::SiteCounts CountFreePlaces(const Lattice& lattice, std::span<const Region> regions,
                                    std::vector<Collider> bodies, double clearance = kTouchingClearance,
                                    std::span<const Occupied> occupied = {});

}  // namespace orrery
