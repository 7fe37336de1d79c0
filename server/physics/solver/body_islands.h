// The islands of bodies that joints and contacts hold together.
#pragma once

#include <deque>

#include "server/physics/parallel/union_find.h"
#include "server/physics/solver/linkage.h"

namespace orrery {

// Returns the islands of `count` bodies.
UnionFind JoinBodies(std::span<const Constraint> rows, size_t count);

// The bodies that hold each other in one coupling step. They are sought when the first is asked for.
class BodyIslands {
 public:
  struct Island {
    std::vector<uint32_t> members;   // In order, and so with the hidden ones last.
    MeteredVector<Constraint> rows;  // Between places in that list.
  };

  BodyIslands(const BoundarySolver* solver, std::span<const Collider> bodies, double h)
      : solver_(solver), bodies_(bodies), h_(h) {}

  double duration() const { return h_; }
  const Collider& BodyAt(uint32_t body) const {
    return body < bodies_.size() ? bodies_[body] : hidden_[body - bodies_.size()];
  }

  // Returns null for a body that nothing holds.
  const Island* IslandOf(uint32_t body);

  // After that: whether its joints are left out, because too many bodies hold each other.
  bool IsInCrowd(uint32_t body) const { return body < is_in_crowd_.size() && is_in_crowd_[body] != 0; }

 private:
  void SplitPiles(MeteredVector<Constraint>& rows) const;
  void Find();

  const BoundarySolver* solver_;
  std::span<const Collider> bodies_;
  double h_;
  std::vector<Collider> hidden_;
  std::deque<Island> islands_;
  std::vector<Island*> island_of_;
  std::vector<uint8_t> is_in_crowd_;
};

}  // namespace orrery
