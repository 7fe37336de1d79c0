// The kernel, the walls and the loop over neighbours, on SIMD vectors.
#if defined(ORRERY_LIQUID_KERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_LIQUID_KERNEL_INL_H
#undef ORRERY_LIQUID_KERNEL_INL_H
#else
#define ORRERY_LIQUID_KERNEL_INL_H
#endif

#include "server/physics/core/neighbor_lists.h"
#include "server/physics/core/simd-inl.h"
#include "server/physics/liquid/kernel.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::liquid::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

// The kernel between two particles that are `apart`.
class Kernel {
 public:
  HWY_INLINE explicit Kernel(const V3& apart)
      : t_(Positive(hn::NegMulAdd(
            apart.z, apart.z,
            hn::NegMulAdd(apart.y, apart.y, hn::NegMulAdd(apart.x, apart.x, Splat(kRadius * kRadius)))))),
        t2_(t_ * t_),
        t4_(t2_ * t2_) {}

  // sum + W
  HWY_INLINE V AddValue(V sum) const {
    return hn::MulAdd(t2_, hn::MulAdd(t2_, hn::MulAdd(t4_, Splat(kKernelC), Splat(kKernelB)), Splat(kKernelA)), sum);
  }

  // The gradient of W is -Slope() times `apart`.
  HWY_INLINE V Slope() const { return t_ * hn::MulAdd(t2_, hn::MulAdd(t4_, Splat(16 * kKernelC), Splat(8 * kKernelB)), Splat(4 * kKernelA)); }

  // |apart|^2, within the kernel's radius.
  HWY_INLINE V DistanceSquared() const { return Splat(kRadius * kRadius) - t_; }

 private:
  V t_, t2_, t4_;
};

// Calls visit(offsets) for each slot of the list of the block that starts at particle `first`.
template <typename Visit>
HWY_INLINE void ForNeighbors(const NeighborLists& lists, size_t first, const Visit& visit) {
  const NeighborLists::Slots slots = lists.Block(first / kLanes, kLanes);
  for (const uint32_t* slot = slots.begin; slot != slots.end; slot += kLanes) visit(slot);
}

struct WallContact {
  V density;
  V3 push;  // minus the density's gradient: it points into the tank
};

HWY_INLINE WallContact TouchWalls(const V3& position, const Float4& tank) {
  V3 density, push;
  for (int axis = 0; axis < 3; ++axis) {
    const V low = Positive(Splat(kWallReach) - position[axis]);
    const V high = Positive(position[axis] - Splat(tank[axis] - kWallReach));
    density[axis] = Splat(kWallHeight) * hn::MulAdd(low, low, high * high);
    push[axis] = Splat(2 * kWallHeight) * (low - high);
  }
  const V overlap = hn::MulAdd(density.x, density.y + density.z, density.y * density.z);
  return {density.x + density.y + density.z - Splat(kWallOverlap) * hn::Min(overlap, Splat(0.07f)), push};
}

// The nearest allowed position. It is a number even if `position` is not.
HWY_INLINE V3 KeepInside(V3 position, const Float4& tank) {
  for (int axis = 0; axis < 3; ++axis) {
    const V low = Splat(kWallGap);
    position[axis] =
        hn::Min(hn::IfThenElse(position[axis] > low, position[axis], low), Splat(tank[axis] - kWallGap));
  }
  return position;
}

}  // namespace orrery::liquid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
