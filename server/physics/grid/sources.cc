#include "server/physics/grid/sources.h"

#include "server/physics/grid/tuning.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery::grid {

bool Covers(const Region& region, Vec3 point, const Space& space) {
  if (space.is_flat()) point[space.world_axis[1]] = CenterOf(region)[space.world_axis[1]];
  return Contains(region, point);
}

double PaceOf(const std::vector<SourceDef>& sources, const Space& space) {
  double most = 0;
  for (const SourceDef& source : sources)
    most = std::max(most, space.PaceOf(source.velocity.value_or(Vec3())));
  return most;
}

// A thin region counts the sites nearest to its middle, so that it acts even if it lies between them.
void Sources::ForSites(const Region& region, int sites, Executor& executor,
                       absl::FunctionRef<void(const Index3&)> visit) const {
  const Vec3 center = CenterOf(region), half = 0.5 * space_.ToWorld(space_.cell);
  const Aabb bounds = BoundsOf(region);
  const Extent all = sites == kCenters ? space_.Cells() : space_.Faces(sites);
  Extent extent =
      space_.Covering({Min(bounds.min, center - half), Max(bounds.max, center + half)}, sites, all);
  if (space_.is_flat()) {
    extent.begin[1] = 0;
    extent.end[1] = 1;
  }
  const Vec3 size = space_.ToOwn(bounds.max - bounds.min);
  const bool is_small = size.x < 2 * space_.cell.x || size.z < 2 * space_.cell.z ||
                        (!space_.is_flat() && size.y < 2 * space_.cell.y);
  space_.ForRows(extent, executor, [&](const Row& row) {
    YieldPoint(20 * row.count);
    for (Index3 site = {extent.begin[0], row.j, row.k}; site[0] < extent.end[0]; ++site[0]) {
      Vec3 place = space_.Place(site, sites);
      for (int axis = 0; axis < 3 && is_small; ++axis) {
        const double offset = place[axis] - center[axis];
        if (offset > -half[axis] && offset <= half[axis]) place[axis] = center[axis];
      }
      if (Covers(region, place, space_)) visit(site);
    }
  });
}

void Sources::Paint(double before, double now, float* smoke, float* temperature, Executor& executor) const {
  for (const SourceDef& source : defs_) {
    if (!source.ActsAt(before, now) || !(source.smoke || source.temperature)) continue;
    ForSites(source.region, kCenters, executor, [&](const Index3& cell) {
      if (footprints_.IsSolid(cell)) return;
      if (source.smoke) smoke[space_.At(cell)] = static_cast<float>(*source.smoke);
      if (source.temperature) temperature[space_.At(cell)] = static_cast<float>(*source.temperature);
    });
  }
}

void Sources::Push(double before, double now, double pace, const Fields& velocity, Executor& executor) const {
  Drag(before, now, pace, velocity, velocity, executor);
}

void Sources::AddPush(double before, double now, double pace, const Fields& velocity, const Fields& change,
                      Executor& executor) const {
  Drag(before, now, pace, velocity, change, executor);
}

// The rate is just within what an explicit substep bears.
void Sources::Drag(double before, double now, double pace, const Fields& velocity, const Fields& out,
                   Executor& executor) const {
  for (const SourceDef& source : defs_) {
    const double acting = std::min(now, source.stop) - std::max(before, source.start);
    const bool is_puff = source.start == source.stop && source.ActsAt(before, now);
    if (!source.velocity || !(acting > 0 || is_puff)) continue;
    const Vec3 wanted = space_.ToOwn(*source.velocity);
    const double rate = kTuning.source_drag * std::max(pace, space_.PaceOf(*source.velocity));
    const double share = is_puff ? 1 : out == velocity ? -math::Expm1(-acting * rate) : acting * rate;
    for (int axis = 0; axis < 3; ++axis) {
      if (!space_.Moves(axis)) continue;
      ForSites(source.region, axis, executor, [&](const Index3& face) {
        const ptrdiff_t at = space_.At(face);
        if (!footprints_.IsClosed(axis, at))
          out[axis][at] += static_cast<float>(share * (wanted[axis] - velocity[axis][at]));
      });
    }
  }
}

}  // namespace orrery::grid
