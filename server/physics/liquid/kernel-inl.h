// The kernel and the loop over neighbours, on SIMD vectors.
#if defined(ORRERY_LIQUID_KERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_LIQUID_KERNEL_INL_H
#undef ORRERY_LIQUID_KERNEL_INL_H
#else
#define ORRERY_LIQUID_KERNEL_INL_H
#endif

#include "server/physics/liquid/kernel.h"
#include "server/physics/math/simd-inl.h"
#include "server/physics/particles/neighbor_lists.h"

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
    return hn::MulAdd(
        t2_, hn::MulAdd(t2_, hn::MulAdd(t4_, Splat(kKernelC), Splat(kKernelB)), Splat(kKernelA)), sum);
  }

  // The gradient of W is -Slope() times `apart`.
  HWY_INLINE V Slope() const {
    return t_ *
           hn::MulAdd(t2_, hn::MulAdd(t4_, Splat(16 * kKernelC), Splat(8 * kKernelB)), Splat(4 * kKernelA));
  }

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

}  // namespace orrery::liquid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
