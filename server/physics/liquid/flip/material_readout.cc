#include "server/physics/liquid/flip/material_readout.h"

#include <algorithm>

#include "server/physics/liquid/flip/compression.h"

namespace orrery::flip {
namespace {

Index3 FloorOf(const Vec3& place) {
  return {static_cast<int>(place.x), static_cast<int>(place.y), static_cast<int>(place.z)};
}

}  // namespace

float VolumeRatioOf(const State& state, const Particle& particle) {
  return 1 /
         (DensityRatio(StrainOf(state.space, particle)) * static_cast<float>(1 + state.progress.compression));
}

StressGauge::StressGauge(const State& state) : state_(state) {
  if (state.space.diffusivity == 0) return;
  MeteredVector<std::pair<uint64_t, uint32_t>> order;
  Resize(order, state.particles.count);
  for (uint32_t i = 0; i < order.size(); ++i) {
    YieldPoint(20);
    order[i] = {MortonKey(FloorOf(state.particles.all[i].position.xyz())), i};
  }
  std::ranges::sort(order, Yielding());
  for (const auto& [key, index] : order) {
    YieldPoint(50);
    MakeRoom(cells_);
    if (cells_.empty() || cells_.back().key != key) cells_.push_back({.key = key});
    const Particle& particle = state.particles.all[index];
    const Vec3 x = particle.position.xyz() - PlaceOf(FloorOf(particle.position.xyz())),
               v = particle.velocity.xyz();
    Moments& sums = cells_.back();
    sums.count += 1;
    sums.x += x;
    sums.v += v;
    for (int axis = 0; axis < 3; ++axis) {
      sums.xx.columns[axis] += x[axis] * x;
      sums.vx.columns[axis] += x[axis] * v;
    }
  }
}

// The fit is over the eight nearest cells, with trilinear weights.
std::array<float, 9> StressGauge::StressOf(const Particle& particle) const {
  const Vec3 place = particle.position.xyz() - Vec3{0.5, 0.5, 0.5};
  const Index3 first = FloorOf(place);
  Moments all;
  for (int corner = 0; corner < 8 && !cells_.empty(); ++corner) {
    const Index3 step = {corner % 2, corner / 2 % 2, corner / 4},
                 cell = {first[0] + step[0], first[1] + step[1], first[2] + step[2]};
    const auto own = std::ranges::lower_bound(cells_, MortonKey(cell), {}, &Moments::key);
    if (own == cells_.end() || own->key != MortonKey(cell)) continue;
    const Vec3 shift = PlaceOf(step), shares = Vec3{1, 1, 1} - Abs(place - PlaceOf(cell)),
               x = own->x + own->count * shift;
    const double weight = shares.x * shares.y * shares.z;
    all.count += weight * own->count;
    all.x += weight * x;
    all.v += weight * own->v;
    for (int axis = 0; axis < 3; ++axis) {
      all.xx.columns[axis] += weight * (own->xx[axis] + own->x[axis] * shift + shift[axis] * x);
      all.vx.columns[axis] += weight * (own->vx[axis] + shift[axis] * own->v);
    }
  }
  Mat3 gradient = all.vx;
  if (all.count > 0) {
    for (int axis = 0; axis < 3; ++axis) {
      all.xx.columns[axis] -= all.x[axis] / all.count * all.x;
      all.vx.columns[axis] -= all.x[axis] / all.count * all.v;
      all.xx.columns[axis][axis] += 1e-4 * all.count;  // A film has no gradient across it.
    }
    const auto& [a, b, c] = all.xx.columns;
    const double determinant = Dot(a, Cross(b, c));
    gradient = {all.vx * Cross(b, c) / determinant, all.vx * Cross(c, a) / determinant,
                all.vx * Cross(a, b) / determinant};
  }
  const LiquidDef& liquid = state_.def.liquids[state_.space.LiquidOf(particle.id)];
  const double viscosity = liquid.density * liquid.viscosity,
               mean = particle.pressure + 2 * viscosity * (gradient[0].x + gradient[1].y + gradient[2].z) / 3;
  std::array<float, 9> stress;
  for (int i = 0; i < 9; ++i)
    stress[i] = static_cast<float>(viscosity * (gradient[i / 3][i % 3] + gradient[i % 3][i / 3]) -
                                   (i % 4 == 0 ? mean : 0));
  return stress;
}

}  // namespace orrery::flip
