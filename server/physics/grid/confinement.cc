#include "server/physics/grid/confinement.h"

#include "server/physics/grid/boundary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/grid/confinement.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::grid::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

void ConfineAll(const Fields& velocity, double strength, double h, const Space& space, const Scratch& scratch,
                Executor& executor) {
  const std::array<ptrdiff_t, 3> stride = space.stride;
  const V3 scale =
      Splat3(ToFloat4(space.finest / 4 * Vec3{1 / space.cell.x, 1 / space.cell.y, 1 / space.cell.z}));
  const Fields swirl = scratch.a;  // the vorticity at the centres times the finest cell, and then the force
  float* const size = scratch.b[0];
  const auto for_cells = [&](const Extent& extent, const auto& visit) HWY_ATTR {
    space.ForRows(extent, executor, [&](const Row& row) HWY_ATTR { ForVectors(row.at, row.count, visit); });
  };

  for_cells(space.Cells(), [&](ptrdiff_t at, auto part) HWY_ATTR {
    const auto slope = [&](int component, int axis) HWY_ATTR {
      if (stride[component] == 0) return Splat(0);
      const float *const ahead = velocity[component] + at + stride[axis], *const behind =
                                                                              ahead - 2 * stride[axis];
      return scale[axis] * ((Load(ahead) - Load(behind)) +
                            (Load(ahead + stride[component]) - Load(behind + stride[component])));
    };
    const V3 curl = {slope(2, 1) - slope(1, 2), slope(0, 2) - slope(2, 0), slope(1, 0) - slope(0, 1)};
    for (int axis = 0; axis < 3; ++axis) part.Put(curl[axis], swirl[axis] + at);
    part.Put(hn::Sqrt(Dot(curl, curl)), size + at);
  });
  FillGhosts(space, Beyond::kSame, 1, size, executor);

  for_cells(space.Cells(), [&](ptrdiff_t at, auto part) HWY_ATTR {
    V3 towards, curl;
    for (int axis = 0; axis < 3; ++axis) {
      towards[axis] = scale[axis] * (Load(size + at + stride[axis]) - Load(size + at - stride[axis]));
      curl[axis] = Load(swirl[axis] + at);
    }
    // Where the vorticity hardly changes, the way to its core is mere noise.
    const V length =
        hn::Sqrt(Dot(towards, towards)) + hn::MulAdd(Splat(0.01f), Load(size + at), Splat(1e-30f));
    const V3 force = Cross((Splat(1) / length) * towards, curl);
    for (int axis = 0; axis < 3; ++axis) part.Put(force[axis], swirl[axis] + at);
  });

  const V half_kick = SplatOf(strength * h / 2);
  for (int axis = 0; axis < 3; ++axis) {
    if (!space.Moves(axis)) continue;
    FillGhostsAlong(axis, space, Beyond::kSame, 1, swirl[axis], executor);
    for_cells(space.Faces(axis), [&](ptrdiff_t at, auto part) HWY_ATTR {
      const V force = Load(swirl[axis] + at) + Load(swirl[axis] + at - stride[axis]);
      part.Put(hn::MulAdd(half_kick, force, Load(velocity[axis] + at)), velocity[axis] + at);
    });
  }
}

}  // namespace orrery::grid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::grid {

HWY_EXPORT(ConfineAll);

void Confine(const Fields& velocity, double strength, double h, const Space& space, const Scratch& scratch,
             Executor& executor) {
  HWY_DYNAMIC_DISPATCH(ConfineAll)(velocity, strength, h, space, scratch, executor);
}

}  // namespace orrery::grid
#endif
