// The kernel, the walls and the loop over neighbours, on SIMD vectors.
#if defined(ORRERY_LIQUID_KERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_LIQUID_KERNEL_INL_H
#undef ORRERY_LIQUID_KERNEL_INL_H
#else
#define ORRERY_LIQUID_KERNEL_INL_H
#endif

#include <array>
#include <bit>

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

// Walls are mirrors. What the images of its neighbours do to a particle is the mirror image of what the neighbours
// themselves do to the particle's own image, and the particle's list has all that are near enough.
struct Image {
  V3 position;
  V3 flip;  // -1 along each mirrored axis, and 1 along the others

  HWY_INLINE V3 Reflect(const V3& v) const { return {flip.x * v.x, flip.y * v.y, flip.z * v.z}; }
};

// Calls visit(image) for a block of particles, and then for each image of it that can reach into the tank.
template <typename Visit>
HWY_INLINE void ForImages(const V3& position, const Float4& tank, const Visit& visit) {
  constexpr float kReach = kRadius - kWallGap;
  std::array<unsigned, 3> mirrors;  // bit 0: none; bit 1: the low wall; bit 2: the high wall
  for (int axis = 0; axis < 3; ++axis) {
    mirrors[axis] = 1U | (hn::AllFalse(kFloats, position[axis] < Splat(kReach)) ? 0U : 2U) |
                    (hn::AllFalse(kFloats, position[axis] > Splat(tank[axis] - kReach)) ? 0U : 4U);
  }
  Image image;
  const auto choose = [&](int axis, unsigned choices) {
    const int mirror = std::countr_zero(choices);
    image.flip[axis] = Splat(mirror == 0 ? 1 : -1);
    image.position[axis] = hn::MulAdd(image.flip[axis], position[axis], Splat(mirror == 2 ? 2 * tank[axis] : 0));
  };
  for (unsigned z = mirrors[2]; z != 0; z &= z - 1) {
    choose(2, z);
    for (unsigned y = mirrors[1]; y != 0; y &= y - 1) {
      choose(1, y);
      for (unsigned x = mirrors[0]; x != 0; x &= x - 1) {
        choose(0, x);
        visit(image);
      }
    }
  }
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
