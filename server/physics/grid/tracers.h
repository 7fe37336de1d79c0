// Points with no mass, which the flow carries.
#pragma once

#include "server/physics/grid/footprints.h"
#include "server/physics/solver/state_hasher.h"

namespace orrery::grid {

class Tracers {
 public:
  Tracers(const TracersDef& def, const Space& space, const Footprints& footprints)
      : def_(def), space_(space), footprints_(footprints) {}

  // Puts each where it starts.
  void Scatter(Executor& executor);

  // By the midpoint rule. The velocity's ghosts must be filled.
  void Carry(const Fields& velocity, double h, Executor& executor);

  size_t size() const { return places_.size(); }
  Vec3 Position(size_t index) const {
    return space_.ToWorld(space_.origin + Times(places_[index], space_.cell));
  }
  Vec3 Velocity(size_t index, const Fields& velocity) const {
    return space_.ToWorld(space_.Interpolate(places_[index], velocity));
  }

  void HashState(StateHasher& hasher) const { hasher.Add(places_); }
  void VisitState(Archive& archive);

 private:
  bool IsInBody(const Vec3& place) const;
  Vec3 Start(size_t index) const;

  Vec3 Confined(Vec3 place) const;

  const TracersDef& def_;
  const Space& space_;
  const Footprints& footprints_;
  std::vector<Vec3> places_;  // in cells, along the grid's own axes
};

}  // namespace orrery::grid
