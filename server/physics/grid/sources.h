// Regions that hold the fluid at given values.
#pragma once

#include "server/physics/grid/footprints.h"

namespace orrery::grid {

// Each takes the span of time that has just passed.
class Sources {
 public:
  Sources(const std::vector<SourceDef>& defs, const Space& space, const Footprints& footprints)
      : defs_(defs), space_(space), footprints_(footprints) {}

  // A field that no source names may be null.
  void Paint(double before, double now, float* smoke, float* temperature, Executor& executor) const;

  // Drags the fluid so hard that it has nearly the source's velocity once it has gone two cells. To hold it
  // outright could ask the impossible, as of a source that blows away from a wall. `pace` is the flow's.
  void Push(double before, double now, double pace, const Fields& velocity, Executor& executor) const;

  // Likewise, but adds to `change` what that drag would do if the velocity stayed as it is.
  void AddPush(double before, double now, double pace, const Fields& velocity, const Fields& change,
               Executor& executor) const;

 private:
  void Drag(double before, double now, double pace, const Fields& velocity, const Fields& out,
            Executor& executor) const;
  void ForSites(const Region& region, int sites, Executor& executor,
                absl::FunctionRef<void(const Index3&)> visit) const;

  const std::vector<SourceDef>& defs_;
  const Space& space_;
  const Footprints& footprints_;
};

// Cells a second that the fastest source's velocity crosses.
double PaceOf(const std::vector<SourceDef>& sources, const Space& space);

// In two dimensions a region counts with its widest cut, wherever that lies along the flat axis.
bool Covers(const Region& region, Vec3 point, const Space& space);

}  // namespace orrery::grid
