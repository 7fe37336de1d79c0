#include "server/physics/grid/tracers.h"

#include "server/physics/grid/sources.h"
#include "server/physics/math/random.h"
#include "server/physics/parallel/yield.h"

namespace orrery::grid {
namespace {

constexpr size_t kChunk = 1024;

}  // namespace

bool Tracers::IsInBody(const Vec3& place) const {
  Index3 cell = {};
  for (int axis = 0; axis < 3; ++axis)
    cell[axis] = std::min(static_cast<int>(place[axis]), space_.n[axis] - 1);
  return footprints_.IsSolid(cell);
}

Vec3 Tracers::Start(size_t index) const {
  constexpr size_t kTries = 200;  // to fall in the region and outside the bodies
  const Aabb bounds = BoundsOf(def_.region);
  Vec3 place;
  for (size_t attempt = 0; attempt < kTries; ++attempt) {
    YieldPoint(100);
    for (int axis = 0; axis < 3; ++axis) {
      const auto end = [&](const Vec3& corner) {
        return std::clamp<double>((space_.ToOwn(corner)[axis] - space_.origin[axis]) / space_.cell[axis], 0,
                                  space_.n[axis]);
      };
      const double share = Random(def_.seed, index, 3 * attempt + axis);
      place[axis] = space_.Moves(axis) ? std::lerp(end(bounds.min), end(bounds.max), share) : 0.5;
    }
    if (Covers(def_.region, space_.ToWorld(space_.origin + Times(place, space_.cell)), space_) &&
        !IsInBody(place))
      break;
  }
  return place;
}

void Tracers::Scatter(Executor& executor) {
  Resize(places_, def_.count);
  executor.ForRanges(size(), kChunk / 4, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) places_[i] = Start(i);
  });
}

void Tracers::VisitState(Archive& archive) {
  archive.EnterGroup(def_.name);
  archive.Rows(
      "position", Units("m", space_.ToWorld(space_.cell), space_.ToWorld(space_.origin)), places_.size(),
      [&](size_t i) { return space_.ToWorld(places_[i]); },
      [&](size_t i, const Vec3& place) { places_[i] = space_.ToOwn(place); });
  const Vec3 cells = {1.0 * space_.n[0], 1.0 * space_.n[1], 1.0 * space_.n[2]};
  archive.RequireEach(places_, "position", [&](const Vec3& place) { return IsWithin(place, cells); });
}

Vec3 Tracers::Confined(Vec3 place) const {
  for (int axis = 0; axis < 3; ++axis) {
    const double n = space_.n[axis];
    if (space_.IsPeriodic(axis)) place[axis] -= n * std::floor(place[axis] / n);
    place[axis] = place[axis] > 0 ? std::min(place[axis], n) : 0;
  }
  return place;
}

void Tracers::Carry(const Fields& velocity, double h, Executor& executor) {
  const Vec3 scale = {h / space_.cell.x, h / space_.cell.y, h / space_.cell.z};
  const auto is_open = [&](int axis, int side) {
    return space_.Wall(axis, side) == WallKind::kOutflow || space_.Wall(axis, side) == WallKind::kInflow;
  };
  executor.ForRanges(size(), kChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Vec3 middle = Confined(places_[i] + 0.5 * Times(scale, space_.Interpolate(places_[i], velocity)));
      const Vec3 next = places_[i] + Times(scale, space_.Interpolate(middle, velocity));
      bool has_left = false;
      for (int axis = 0; axis < 3; ++axis)
        has_left |= (next[axis] < 0 && is_open(axis, 0)) || (next[axis] > space_.n[axis] && is_open(axis, 1));
      places_[i] = Confined(next);
      if (has_left || IsInBody(places_[i])) places_[i] = Start(i);
    }
  });
}

}  // namespace orrery::grid
