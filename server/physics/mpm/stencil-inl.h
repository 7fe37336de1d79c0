// The quadratic B-splines between a particle and the 27 nodes around it, summed one axis at a time.
//
// Along x a stencil is widened to the two aligned pairs of nodes that hold it, one of which has no weight. So
// no load crosses a cache line, or waits for part of an earlier store.
#if defined(ORRERY_MPM_STENCIL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_STENCIL_INL_H
#undef ORRERY_MPM_STENCIL_INL_H
#else
#define ORRERY_MPM_STENCIL_INL_H
#endif

#include "server/physics/mpm/pair-inl.h"
#include "server/physics/mpm/space.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

inline constexpr int kRow = kTileSide, kPlane = kTileSide * kTileSide;

// Of a packet's particles.
struct alignas(32) Stencils {
  float x[4][kPacketSize], y[3][kPacketSize], z[3][kPacketSize];  // weights
  float offset[3][kPacketSize];                                   // from the stencil's middle, cells
  int32_t middle[kPacketSize];  // in the tile: the first node of the middle row
};

HWY_INLINE V3 Weights(V offset) {
  const V half = Splat(0.5f), before = half - offset, after = half + offset;
  const V low = half * before * before, high = half * after * after;
  return {low, Splat(1) - (low + high), high};
}

HWY_INLINE void FindStencils(const V3& position, size_t lane, Stencils& stencils) {
  const V half = Splat(0.5f);
  const V3 cell = {hn::Floor(position.x), hn::Floor(position.y), hn::Floor(position.z)};
  V3 offset = position - cell - All3(half);
  const V3 x = Weights(offset.x);
  Store3(Weights(offset.y), stencils.y, lane);
  Store3(Weights(offset.z), stencils.z, lane);

  // The nearest node is cell + 4.
  const V pair = hn::Floor(hn::MulAdd(half, cell.x, Splat(1.5f))), first = pair + pair;
  const auto starts_early = first == cell.x + Splat(3);
  Store(hn::IfThenElseZero(starts_early, x.x), stencils.x[0] + lane);
  Store(hn::IfThenElse(starts_early, x.y, x.x), stencils.x[1] + lane);
  Store(hn::IfThenElse(starts_early, x.z, x.y), stencils.x[2] + lane);
  Store(hn::IfThenZeroElse(starts_early, x.z), stencils.x[3] + lane);
  offset.x = offset.x + hn::IfThenElse(starts_early, hn::Neg(half), half);
  Store3(offset, stencils.offset, lane);
  const V middle =
      hn::MulAdd(Splat(kPlane), cell.z, hn::MulAdd(Splat(kRow), cell.y, first + Splat(4 * (kPlane + kRow))));
  const hn::RebindToSigned<hn::CappedTag<float, kMaxLanes>> integers;
  hn::StoreU(hn::NearestInt(middle), integers, stencils.middle + lane);
}

// How far the nodes of a stencil's two pairs are from its middle.
HWY_INLINE Pair NodeOffsets(int pair) { return pair == 0 ? Spread(-1.5f, -0.5f) : Spread(0.5f, 1.5f); }

// Writes the weighted sum of the nodes around one particle, and then its first moments about the stencil's
// middle.
HWY_INLINE void Interpolate(const Float4* tile, const Stencils& stencils, size_t particle, Float4* sums) {
  const auto weight = [&](const float* row) HWY_ATTR { return Splat(row[particle]); };
  const V y0 = weight(stencils.y[0]), y1 = weight(stencils.y[1]), y2 = weight(stencils.y[2]);
  const V z0 = weight(stencils.z[0]), z1 = weight(stencils.z[1]), z2 = weight(stencils.z[2]);
  Pair total[4] = {};
  for (int pair = 0; pair < 2; ++pair) {
    const Float4* const middle = tile + stencils.middle[particle] + 2 * pair;
    Pair value[3], along_z[3];
    for (int j = 0; j < 3; ++j) {
      const Float4* const column = middle + (j - 1) * kRow;
      const Pair low = z0 * LoadPair(column - kPlane), high = LoadPair(column + kPlane);
      value[j] = Fma(z1, LoadPair(column), Fma(z2, high, low));
      along_z[j] = Fms(z2, high, low);
    }
    const Pair x = Spread(stencils.x[2 * pair][particle], stencils.x[2 * pair + 1][particle]);
    const Pair low = y0 * value[0], sum = x * Fma(y1, value[1], Fma(y2, value[2], low));
    const Pair moment_y = Fms(y2, value[2], low),
               moment_z = Fma(y2, along_z[2], Fma(y1, along_z[1], y0 * along_z[0]));
    total[0] = pair == 0 ? sum : total[0] + sum;
    total[1] = pair == 0 ? NodeOffsets(0) * sum : Fma(NodeOffsets(1), sum, total[1]);
    total[2] = pair == 0 ? x * moment_y : Fma(x, moment_y, total[2]);
    total[3] = pair == 0 ? x * moment_z : Fma(x, moment_z, total[3]);
  }
  StorePair(Fold(total[0], total[1]), sums);
  StorePair(Fold(total[2], total[3]), sums + 2);
}

// What a packet's particles give: a value at the stencil's middle, and its slopes along x, y and z.
struct alignas(32) Affine {
  Float4 terms[4][kPacketSize];  // by QuadPlace
  float yz[3][3][kPacketSize];   // products of weights
};

// Adds one particle's to the nodes around it.
HWY_INLINE void Deposit(const Stencils& stencils, const Affine& affine, size_t particle, Float4* tile) {
  const size_t place = QuadPlace(particle);
  Float4* const middle = tile + stencils.middle[particle];
  Pair value[2], slope_y[2], slope_z[2];
  for (int pair = 0; pair < 2; ++pair) {
    const Pair x = Spread(stencils.x[2 * pair][particle], stencils.x[2 * pair + 1][particle]);
    value[pair] = x * Fma(NodeOffsets(pair), Twice(affine.terms[1][place]), Twice(affine.terms[0][place]));
    slope_y[pair] = x * Twice(affine.terms[2][place]);
    slope_z[pair] = x * Twice(affine.terms[3][place]);
  }
  const auto step = [](const Pair& from, int count, const Pair& slope) HWY_ATTR {
    return count == 0 ? from - slope : count == 1 ? from : from + slope;
  };
#pragma GCC unroll 3
  for (int k = 0; k < 3; ++k) {
#pragma GCC unroll 3
    for (int j = 0; j < 3; ++j) {
      const V weight = Splat(affine.yz[k][j][particle]);
      for (int pair = 0; pair < 2; ++pair) {
        Float4* const nodes = middle + (k - 1) * kPlane + (j - 1) * kRow + 2 * pair;
        StorePair(Fma(weight, step(step(value[pair], k, slope_z[pair]), j, slope_y[pair]), LoadPair(nodes)),
                  nodes);
      }
    }
  }
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
