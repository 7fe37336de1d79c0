#include "server/physics/grid/transport.h"

#include "server/physics/grid/boundary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/grid/transport.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::grid::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

namespace {

// A sweep along one axis compresses and expands the fluid, and the later ones undo that. Keeping count of its
// density makes each of them both conservative and bounded (Easter 1993, Mon. Wea. Rev. 121:297).
template <int kEarlier>
struct Sweep {
  HWY_INLINE V Courant(int sweep, ptrdiff_t at) const { return scale[sweep] * Load(velocity[sweep] + at); }

  // Before this sweep.
  HWY_INLINE V Density(ptrdiff_t at) const {
    V density = Splat(1);
    for (int sweep = 0; sweep < kEarlier; ++sweep)
      density = hn::MulAdd(scale[sweep],
                           Load(velocity[sweep] + at) - Load(velocity[sweep] + at + stride[sweep]), density);
    return density;
  }

  // What passes between the cells with the values b and c, less `courant` times `own`. It is third-order
  // (Leonard's QUICKEST, 1991), but never takes the upwind cell beyond its neighbours. `rest` is what stays
  // in each cell.
  HWY_INLINE static V Flux(V courant, V own, V a, V b, V c, V d, V rest_of_b, V rest_of_c) {
    const auto forwards = courant > Splat(0);
    const V upwind = hn::IfThenElse(forwards, b, c), share = hn::Abs(courant);
    const V ahead = hn::IfThenElse(forwards, c, b) - upwind, behind = upwind - hn::IfThenElse(forwards, a, d);
    const V rise = hn::Abs(ahead), risen = Positive(hn::Xor(behind, hn::And(ahead, Splat(-0.0f))));
    const V smooth = Splat(1.0f / 6) * (Splat(1) - share) *
                     hn::MulAdd(Splat(2) - share, rise, hn::MulAdd(share, risen, risen));
    const V extra =
        hn::Min(share * hn::Min(smooth, rise), hn::IfThenElse(forwards, rest_of_b, rest_of_c) * risen);
    return hn::MulAdd(courant, upwind - own,
                      hn::CopySign(extra, hn::Xor(ahead, hn::And(courant, Splat(-0.0f)))));
  }

  HWY_INLINE V Result(ptrdiff_t at) const {
    const ptrdiff_t step = stride[kEarlier];
    V q[5], courant[4], rest[3];
    for (int i = 0; i < 5; ++i) q[i] = Load(in + at + (i - 2) * step);
    const V own = q[2], least = hn::Min(hn::Min(q[1], q[3]), own), most = hn::Max(hn::Max(q[1], q[3]), own);
    if (hn::AllTrue(kFloats, least == most)) return own;
    for (int i = 0; i < 4; ++i) courant[i] = Courant(kEarlier, at + (i - 1) * step);
    for (int i = 0; i < 3; ++i)
      rest[i] =
          Positive(Density(at + (i - 1) * step) - Positive(courant[i + 1]) - Positive(hn::Neg(courant[i])));
    const V gain = Flux(courant[1], own, q[0], q[1], own, q[3], rest[0], rest[1]) -
                   Flux(courant[2], own, q[1], own, q[3], q[4], rest[1], rest[2]);
    const V density = hn::Max(Density(at) + courant[1] - courant[2], Splat(1e-6f));
    return hn::Min(hn::Max(own + gain / density, least), most);  // The bounds only trim rounding.
  }

  const float* in;
  const float* velocity[kEarlier + 1];
  ptrdiff_t stride[kEarlier + 1];
  V scale[kEarlier + 1];
};

template <int kEarlier>
void RunSweep(const float* in, float* out, const Fields& velocity, const Index3& axes, double h,
              const Space& space, Executor& executor) {
  Sweep<kEarlier> shared{.in = in};
  for (int sweep = 0; sweep <= kEarlier; ++sweep) {
    shared.velocity[sweep] = velocity[axes[sweep]];
    shared.stride[sweep] = space.stride[axes[sweep]];
    shared.scale[sweep] = SplatOf(h / space.cell[axes[sweep]]);
  }
  space.ForRows(space.Cells(), executor, [&](const Row& row) HWY_ATTR {
    const Sweep<kEarlier> sweep = shared;
    float* const to = out;
    ForVectors(row.at, row.count,
               [&](ptrdiff_t at, auto part) HWY_ATTR { part.Put(sweep.Result(at), to + at); });
  });
}

}  // namespace

void SweepAlong(int earlier, const float* in, float* out, const Fields& velocity, const Index3& axes,
                double h, const Space& space, Executor& executor) {
  (earlier == 0   ? RunSweep<0>
   : earlier == 1 ? RunSweep<1>
                  : RunSweep<2>)(in, out, velocity, axes, h, space, executor);
}

}  // namespace orrery::grid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::grid {

HWY_EXPORT(SweepAlong);

void Carry(float* field, const Fields& velocity, double h, bool backwards, const Space& space,
           const Scratch& scratch, Executor& executor) {
  const int sweeps = space.is_flat() ? 2 : 3;
  Index3 axes = space.is_flat() ? Index3{0, 2, 1} : Index3{0, 1, 2};
  if (backwards) std::reverse(axes.begin(), axes.begin() + sweeps);
  float* in = field;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    float* const out = sweep + 1 == sweeps ? field : scratch.a[sweep];
    FillGhostsAlong(axes[sweep], space, Beyond::kClean, 2, in, executor);
    HWY_DYNAMIC_DISPATCH(SweepAlong)(sweep, in, out, velocity, axes, h, space, executor);
    in = out;
  }
}

}  // namespace orrery::grid
#endif
