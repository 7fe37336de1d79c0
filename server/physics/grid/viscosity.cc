#include "server/physics/grid/viscosity.h"

#include <numbers>

#include "server/physics/base/memory_meter.h"
#include "server/physics/grid/projection.h"
#include "server/physics/math/elementary.h"

namespace orrery::grid {

// A tie to a closed face becomes a sink, and so does a immersed's drag.
void Viscosity::EditRow(int component, int j, int k, const linear::RowTies& ties) const {
  const Extent faces = space_.Faces(component);
  const Index3 first = {faces.begin[0], faces.begin[1] + j, faces.begin[2] + k};
  const ptrdiff_t start = space_.At(first);
  const int count = faces.size(0);
  const auto is_closed = [&](int i, int axis, int step) {
    const int next = first[axis] + (axis == 0 ? i : 0) + step;
    const bool is_beyond = next < faces.begin[axis] || next >= faces.end[axis];
    if (is_beyond && !space_.IsPeriodic(axis)) return false;
    return footprints_.IsClosed(
        component, start + i + step * space_.stride[axis] * (is_beyond ? 1 - space_.n[axis] : 1));
  };
  for (int i = 0; i < count; ++i) {
    if (is_closed(i, 0, 0)) ties[linear::kVolume][i] = 0;
    for (int way = 0; way < 6 && ties[linear::kVolume][i] > 0; ++way) {
      if (is_closed(i, way / 2, way % 2 * 2 - 1))
        ties[linear::kSink][i] += std::exchange(ties.Tie(way / 2, way % 2, i), 0);
    }
  }
  for (int i = 0; i < count; ++i) {
    for (int way = 0; way < 6 && ties[linear::kVolume][i] == 0; ++way) ties.Tie(way / 2, way % 2, i) = 0;
  }
  const MeteredVector<ImmersedFace>& immersed_faces = footprints_.immersed_faces[component];
  auto immersed = std::partition_point(immersed_faces.begin(), immersed_faces.end(),
                                       [&](const ImmersedFace& s) { return s.at < start; });
  for (; immersed != immersed_faces.end() && immersed->at < start + count; ++immersed)
    ties[linear::kSink][immersed->at - start] += immersed->grip;
}

linear::Laplacian Viscosity::Build(int component, Executor& executor) const {
  const Extent faces = space_.Faces(component);
  linear::LaplacianDef def{.tie = TiesOf(space_)};
  for (int axis = 0; axis < 3; ++axis) {
    def.n[axis] = faces.size(axis);
    def.is_periodic[axis] = space_.IsPeriodic(axis);
    for (const int side : {0, 1}) {
      const WallKind kind = space_.Wall(axis, side);
      const bool sticks = kind == WallKind::kNoSlip || kind == WallKind::kInflow;
      if (axis != component && sticks) def.reach[axis][side] = 0.5f;
      if (axis == component && kind != WallKind::kOutflow) def.reach[axis][side] = 1;
    }
  }
  const auto is_near = [&](int j, int k) {
    return footprints_.IsNear(faces.begin[1] + j, faces.begin[2] + k);
  };
  const auto edit = [&](int j, int k, const linear::RowTies& ties) { EditRow(component, j, k, ties); };
  return {def, {is_near, edit}, executor};
}

float Viscosity::Solve(double spread, const Fields& right, const Fields& change, double error,
                       Executor& executor) {
  const double mass = space_.finest * space_.finest / spread;
  // An error in the residual is worst in the longest wave, which may be four times the domain.
  double longest = 0;
  for (int axis = 0; axis < 3; ++axis)
    longest = std::max(longest, space_.Moves(axis) ? space_.n[axis] * space_.cell[axis] : 0);
  const double tolerance = error * (1 + spread * math::Squared(std::numbers::pi / (2 * longest)));
  for (int component = 0; component < 3; ++component) {
    if (!space_.Moves(component)) continue;
    if (laplacians_[component].levels.empty()) laplacians_[component] = Build(component, executor);
    for (const ClosedRun& run : footprints_.runs[component])
      std::fill_n(right[component] + run.at, run.count, 0.0f);
    // Of the other two components, it borrows the change that is yet to come, or the right side that is
    // spent.
    const ptrdiff_t first = space_.At(space_.Faces(component).begin);
    const auto spare = [&](int other) { return (other > component ? change : right)[other] + first; };
    multigrid_.Solve({laplacians_[component],
                      static_cast<float>(mass),
                      change[component] + first,
                      right[component] + first,
                      {spare((component + 1) % 3), spare((component + 2) % 3)},
                      tolerance},
                     executor);
  }
  return static_cast<float>(mass);
}

}  // namespace orrery::grid
