#include "server/physics/grid/momentum.h"

#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/grid/momentum.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::grid::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

namespace {

// One component along one row. Everything is copied in, so that the compiler knows that no store changes it.
template <int kComponent, bool kIsFlat>
class Kernel {
 public:
  HWY_INLINE Kernel(const Stage& stage, const Forces& forces, const Space& space)
      : state_(stage.state),
        stride_(space.stride),
        base_(stage.base[kComponent]),
        out_(stage.out[kComponent]),
        pressure_(forces.pressure),
        smoke_(forces.of_smoke[kComponent] != 0 ? forces.smoke : nullptr),
        temperature_(forces.of_temperature[kComponent] != 0 ? forces.temperature : nullptr),
        of_base_(Splat(stage.of_base)),
        of_state_(Splat(stage.of_state)),
        of_pressure_(SplatOf(stage.h / space.cell[kComponent])),
        uniform_(SplatOf(stage.h * forces.uniform[kComponent])),
        of_smoke_(SplatOf(stage.h * forces.of_smoke[kComponent] / 2)),
        of_temperature_(SplatOf(stage.h * forces.of_temperature[kComponent] / 2)) {
    for (int axis = 0; axis < 3; ++axis) {
      of_flux_[axis] = SplatOf(stage.h / (120 * space.cell[axis]));
      of_curvature_[axis] = SplatOf(stage.h * forces.viscosity / (space.cell[axis] * space.cell[axis]));
    }
  }

  HWY_INLINE V Result(ptrdiff_t at) const {
    const ptrdiff_t behind = at - Stride(kComponent);
    V change = hn::MulAdd(of_pressure_, Load(pressure_ + behind) - Load(pressure_ + at), uniform_);
    if (smoke_ != nullptr) change = hn::MulAdd(of_smoke_, Load(smoke_ + behind) + Load(smoke_ + at), change);
    if (temperature_ != nullptr)
      change = hn::MulAdd(of_temperature_, Load(temperature_ + behind) + Load(temperature_ + at), change);
    change = change + Along<0>(at) + Along<2>(at);
    if constexpr (!kIsFlat) change = change + Along<1>(at);
    return hn::MulAdd(of_base_, Load(base_ + at), of_state_ * Load(state_[kComponent] + at)) + change;
  }

  HWY_INLINE float* out() const { return out_; }

 private:
  HWY_INLINE ptrdiff_t Stride(int axis) const { return axis == 0 ? 1 : stride_[axis]; }

  // 120 times the flux between c and d, less the carrier's times q. The value there is interpolated to fifth
  // order, with a bias upwind (Wicker and Skamarock 2002, Mon. Wea. Rev. 130:2088, equation 4). a to f are
  // the values around, less q, and `carrier` is twice the speed.
  HWY_INLINE static V Flux(V carrier, V a, V b, V c, V d, V e, V f) {
    const V centred = hn::MulAdd(Splat(37), d + c, hn::NegMulAdd(Splat(8), e + b, f + a));
    const V rough = hn::MulAdd(Splat(10), d - c, hn::NegMulAdd(Splat(5), e - b, f - a));
    return hn::NegMulAdd(hn::Abs(carrier), rough, carrier * centred);
  }

  // Counting from the face's own value drops q div(u), which is 0 but within a substep. It spares the
  // rounding of large, equal fluxes.
  template <int kAxis>
  HWY_INLINE V Along(ptrdiff_t at) const {
    const ptrdiff_t step = Stride(kAxis), back = Stride(kComponent);
    const float *const q = state_[kComponent] + at, *const carrier = state_[kAxis] + at;
    const V own = Load(q), zero = Splat(0);
    const V a = Load(q - 3 * step) - own, b = Load(q - 2 * step) - own, c = Load(q - step) - own;
    const V d = Load(q + step) - own, e = Load(q + 2 * step) - own, f = Load(q + 3 * step) - own;
    const V low = Flux(Load(carrier) + Load(carrier - back), a, b, c, zero, d, e);
    const V high = Flux(Load(carrier + step) + Load(carrier + step - back), b, c, zero, d, e, f);
    return hn::MulAdd(of_flux_[kAxis], low - high, of_curvature_[kAxis] * (c + d));
  }

  const Fields state_;
  const std::array<ptrdiff_t, 3> stride_;
  const float* const base_;
  float* const out_;
  const float *const pressure_, *const smoke_, *const temperature_;
  const V of_base_, of_state_, of_pressure_, uniform_, of_smoke_, of_temperature_;
  V of_flux_[3], of_curvature_[3];
};

template <int kComponent, bool kIsFlat>
HWY_NOINLINE void RunRow(const Kernel<kComponent, kIsFlat>& shared, const Row& row) {
  const Kernel<kComponent, kIsFlat> kernel = shared;
  ForVectors(row.at, row.count,
             [&](ptrdiff_t at, auto part) HWY_ATTR { part.Put(kernel.Result(at), kernel.out() + at); });
}

template <bool kIsFlat>
void RunAll(const Stage& stage, const Forces& forces, const Space& space, Executor& executor) {
  const Kernel<0, kIsFlat> x(stage, forces, space);
  const Kernel<1, kIsFlat> y(stage, forces, space);
  const Kernel<2, kIsFlat> z(stage, forces, space);
  const Extent extent = {{}, {space.Faces(0).end[0], space.Faces(1).end[1], space.Faces(2).end[2]}};
  space.ForRows(extent, executor, [&](const Row& row) HWY_ATTR {
    RunRow(x, row);
    if constexpr (!kIsFlat) RunRow(y, row);
    RunRow(z, row);
  });
}

}  // namespace

void RunStage(const Stage& stage, const Forces& forces, const Space& space, Executor& executor) {
  space.is_flat() ? RunAll<true>(stage, forces, space, executor)
                  : RunAll<false>(stage, forces, space, executor);
}

void CombineRow(float* out, float of_a, const float* a, float of_b, const float* b, const Row& row) {
  ForVectors(row.at, row.count, [&](ptrdiff_t at, auto part) HWY_ATTR {
    part.Put(hn::MulAdd(Splat(of_a), Load(a + at), Splat(of_b) * Load(b + at)), out + at);
  });
}

}  // namespace orrery::grid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::grid {

HWY_EXPORT(RunStage);
HWY_EXPORT(CombineRow);

void Run(const Stage& stage, const Forces& forces, const Space& space, Executor& executor) {
  HWY_DYNAMIC_DISPATCH(RunStage)(stage, forces, space, executor);
}

Vec3 DroppedAcceleration(const Fields& state, const Space& space, Executor& executor) {
  struct Part {
    void Add(const Part& other) {
      sum += other.sum;
      count += other.count;
    }

    double sum = 0, count = 0;
  };
  Vec3 mean;
  for (int component = 0; component < 3; ++component) {
    if (!space.Moves(component)) continue;
    const Part total =
        space.ReduceRows<Part>(space.Faces(component), executor, [&](const Row& row, Part& part) {
          const float* const q = state[component] + row.at;
          for (int axis = 0; axis < 3; ++axis) {
            if (!space.Moves(axis)) continue;
            const float *const low = state[axis] + row.at, *const high = low + space.stride[axis];
            const ptrdiff_t back = space.stride[component];
            std::array<float, 8> sums = {};
            const auto term = [&](int i) {
              return q[i] * (low[i] - high[i] + (low[i - back] - high[i - back]));
            };
            int i = 0;
            for (; i + 8 <= row.count; i += 8) {
              for (int lane = 0; lane < 8; ++lane) sums[lane] += term(i + lane);
            }
            for (; i < row.count; ++i) sums[0] += term(i);
            part.sum += std::accumulate(sums.begin(), sums.end(), 0.0) / (2 * space.cell[axis]);
          }
          part.count += row.count;
        });
    mean[component] = total.sum / std::max(total.count, 1.0);
  }
  return mean;
}

void Combine(float* out, float of_a, const float* a, float of_b, const float* b, const Space& space,
             const Extent& extent, Executor& executor) {
  space.ForRows(extent, executor, [&](const Row& row) {
    HWY_DYNAMIC_DISPATCH(CombineRow)(out, of_a, a, of_b, b, row);
  });
}

}  // namespace orrery::grid
#endif
