// The bodies around a solver's particles.
#pragma once

#include <map>
#include <span>

#include "server/physics/geometry/surface_query.h"
#include "server/physics/particles/lattice.h"
#include "server/physics/solver/collider.h"

namespace orrery {

class ColliderSet {
 public:
  // `spacing` is the spacing of the particles, m.
  ColliderSet(double spacing, std::span<Collider> colliders) : spacing_(spacing) { SetColliders(colliders); }

  // They must stay where they are until the next call.
  void SetColliders(std::span<Collider> colliders);
  // Notes where they may get to in the next h seconds.
  void Place(double h);

  std::span<Collider> colliders() const { return colliders_; }
  const SurfaceQuery& SurfaceOf(uint32_t body) const { return *surfaces_[body]; }

  // Replaces `found` by the places in the list of those that may meet a box, in order.
  void FindNear(const Aabb& box, std::vector<uint32_t>& found) const;

  // The speed of the fastest surface that may reach a box within h seconds.
  double FastestNear(const Aabb& box, double h) const;

  // Whether a particle fits at a place.
  bool HasRoom(const Vec3& point) const;

  // As Lattice::ForEachRun, for the places at which a particle fits.
  void ForFreeRuns(const Lattice& lattice, std::span<const Region> regions,
                   absl::FunctionRef<void(const Lattice::Run&)> visit) const;

 private:
  double Clearance(std::span<const uint32_t> bodies, const Vec3& point, double most) const;

  double spacing_;
  std::span<Collider> colliders_;
  std::map<const Solid*, std::shared_ptr<const SurfaceQuery>> known_;
  std::vector<const SurfaceQuery*> surfaces_;
  std::vector<Aabbf> bounds_;
  Bvh bvh_;
};

// As Lattice::Count, without the places that bodies take. Of very many, it gives upper bounds that include
// those.
Lattice::Census CountFreePlaces(const Lattice& lattice, std::span<const Region> regions,
                                std::vector<Collider> bodies);

}  // namespace orrery
