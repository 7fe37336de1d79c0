// Cloth that tears. A thread or an edge that is stretched too far breaks, and takes the triangles beside it
// along. The points all stay, and so does the mass.
#pragma once

#include <set>

#include "server/physics/soft/schedule.h"

namespace orrery::soft {

class Tears {
 public:
  Tears(Model& model, Schedule& schedule);

  bool can_tear() const { return !ids_.empty(); }

  // Breaks what is too long now. Returns whether there was any.
  bool Check(double h);

  void HashState(StateHasher& hasher) const;

  // Returns whether any cloth is torn.
  bool VisitState(Archive& archive);

 private:
  template <typename Visit>
  void ForTasks(const Visit& visit);

  bool IsDiagonal(const Line& line) const;
  void Break();

  Model& model_;
  Schedule& schedule_;
  std::vector<uint32_t> ids_;  // For each point, its number in its object. It is empty if nothing can tear.
  std::set<Line, std::less<>, MeteredAllocator<Line>> broken_;  // Each has its lower point first.
};

}  // namespace orrery::soft
