#include "server/physics/grid/anchors.h"

#include <algorithm>

namespace orrery::grid {

void Anchors::Set(std::span<Anchor> anchors, double duration) {
  anchors_ = anchors;
  duration_ = duration;
  stencils_.resize(anchors.size());
  for (size_t i = 0; i < anchors.size(); ++i) {
    YieldPoint(30);
    const Vec3 place = space_.ToOwn(anchors[i].position) - space_.origin;
    for (int entry = 0; entry < 6; ++entry) {
      const int axis = entry / 2, is_face = entry % 2, n = space_.n[axis];
      const double at = place[axis] / space_.cell[axis] - (is_face != 0 ? 0 : 0.5), low = std::floor(at);
      // The faces that walls dictate are left out, and their share of an impulse goes to the wall.
      const int first = is_face != 0 && space_.Moves(axis) ? space_.Faces(axis).begin[axis] : 0,
                last = (is_face != 0 && space_.Moves(axis) ? space_.Faces(axis).end[axis] : n) - 1;
      const auto offset = [&](int index) {
        return space_.stride[axis] *
               (space_.IsPeriodic(axis) ? (index + n) % n : std::clamp(index, first, std::max(first, last)));
      };
      stencils_[i][axis][is_face] = {{offset(static_cast<int>(low)), offset(static_cast<int>(low) + 1)},
                                     static_cast<float>(at - low)};
      const bool is_walled = is_face != 0 && !space_.IsPeriodic(axis);
      stencils_[i][axis][is_face].free_share = static_cast<float>(!is_walled       ? 1
                                                                  : low < first    ? at - low
                                                                  : low + 1 > last ? low + 1 - at
                                                                                   : 1);
    }
  }
}

template <typename Visit>
void Anchors::ForSites(const Stencil& stencil, int sites, const Visit& visit) {
  const Pair &x = stencil[0][sites == 0 ? 1 : 0], &y = stencil[1][sites == 1 ? 1 : 0],
             &z = stencil[2][sites == 2 ? 1 : 0];
  for (int row = 0; row < 4; ++row) {
    const float weight = (row % 2 != 0 ? y.past : 1 - y.past) * (row / 2 != 0 ? z.past : 1 - z.past);
    const ptrdiff_t at = y.offsets[row % 2] + z.offsets[row / 2];
    visit(at + x.offsets[0], weight * (1 - x.past));
    visit(at + x.offsets[1], weight * x.past);
  }
}

void Anchors::Spread(const Stencil& stencil, const Vec3& impulse, const Fields& velocity) const {
  YieldPoint(30);
  const Vec3 change = 1 / cell_mass_ * space_.ToOwn(impulse);
  for (int axis = 0; axis < 3; ++axis) {
    if (!space_.Moves(axis)) continue;
    ForSites(stencil, axis, [&](ptrdiff_t at, float weight) {
      velocity[axis][at] += weight * static_cast<float>(change[axis] * stencil[axis][1].free_share);
    });
  }
}

void Anchors::Push(double h, const Fields& velocity) const {
  for (size_t i = 0; i < anchors_.size(); ++i) {
    if (Square(anchors_[i].force) > 0) Spread(stencils_[i], h * anchors_[i].force, velocity);
  }
}

// All anchors hit at once. So each finds the fluid loaded with the masses of those around it, and they never
// carry it past their own velocities.
void Anchors::Pull(double h, const Fields& velocity, float* scratch, bool counts, Executor& executor) {
  const double share = h / duration_;
  YieldPoint(30 * anchors_.size());
  for (const Stencil& stencil : stencils_)
    ForSites(stencil, kCenters, [&](ptrdiff_t at, float /*weight*/) { scratch[at] = 0; });
  for (size_t i = 0; i < anchors_.size(); ++i) {
    const auto ratio =
        static_cast<float>(share * std::max(anchors_[i].mass_along, anchors_[i].mass_across) / cell_mass_);
    ForSites(stencils_[i], kCenters, [&](ptrdiff_t at, float weight) { scratch[at] += weight * ratio; });
  }
  MeteredVector<Vec3> impulses(anchors_.size());
  executor.ForRanges(anchors_.size(), 1024, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Anchor& anchor = anchors_[i];
      float crowding = 0;
      ForSites(stencils_[i], kCenters,
               [&](ptrdiff_t at, float /*weight*/) { crowding = std::max(crowding, scratch[at]); });
      Vec3 slip = space_.ToOwn(anchor.velocity);
      for (int axis = 0; axis < 3; ++axis) {
        if (space_.Moves(axis))
          ForSites(stencils_[i], axis,
                   [&](ptrdiff_t at, float weight) { slip[axis] -= weight * velocity[axis][at]; });
      }
      slip = space_.ToWorld(slip);
      impulses[i] = share / (1 + crowding) *
                    (anchor.mass_across * slip + (anchor.mass_along - anchor.mass_across) *
                                                     Dot(slip, anchor.direction) * anchor.direction);
    }
  });
  for (size_t i = 0; i < anchors_.size(); ++i) {
    Spread(stencils_[i], impulses[i], velocity);
    if (counts) anchors_[i].impulse += impulses[i] + h * anchors_[i].force;
  }
}

}  // namespace orrery::grid
