// The tank's walls, on SIMD vectors.
#if defined(ORRERY_LIQUID_WALLS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_LIQUID_WALLS_INL_H
#undef ORRERY_LIQUID_WALLS_INL_H
#else
#define ORRERY_LIQUID_WALLS_INL_H
#endif

#include <array>
#include <bit>

#include "server/physics/liquid/kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::liquid::HWY_NAMESPACE {

// Walls are mirrors. What the images of its neighbours do to a particle is the mirror image of what the
// neighbours themselves do to the particle's own image, and the particle's list has all that are near enough.
struct Image {
  V3 position;
  V3 flip;  // -1 along each mirrored axis, and 1 along the others
  bool mirrored;

  HWY_INLINE V3 Reflect(const V3& v) const { return flip * v; }
};

// Calls visit(image) for a block of particles, and then for each image of it that can be within `range` of a
// particle.
template <typename Visit>
HWY_INLINE void ForImages(const V3& position, const Float4& tank, float range, const Visit& visit) {
  const float reach = range - kWallGap;
  std::array<unsigned, 3> mirrors;  // bit 0: none; bit 1: the low wall; bit 2: the high wall
  for (int axis = 0; axis < 3; ++axis) {
    mirrors[axis] = 1U | (hn::AllFalse(kFloats, position[axis] < Splat(reach)) ? 0U : 2U) |
                    (hn::AllFalse(kFloats, position[axis] > Splat(tank[axis] - reach)) ? 0U : 4U);
  }
  Image image;
  const auto choose = [&](int axis, unsigned choices) {
    const int mirror = std::countr_zero(choices);
    image.flip[axis] = Splat(mirror == 0 ? 1 : -1);
    image.position[axis] =
        hn::MulAdd(image.flip[axis], position[axis], Splat(mirror == 2 ? 2 * tank[axis] : 0));
  };
  for (unsigned z = mirrors[2]; z != 0; z &= z - 1) {
    choose(2, z);
    for (unsigned y = mirrors[1]; y != 0; y &= y - 1) {
      choose(1, y);
      for (unsigned x = mirrors[0]; x != 0; x &= x - 1) {
        choose(0, x);
        image.mirrored = (x & y & z & 1U) == 0;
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

// Coulomb's law: the change of `velocity` along each wall that has changed it by `impulse` across.
HWY_INLINE V3 Friction(const V3& velocity, const V3& impulse, float coefficient) {
  V3 slowed = velocity;
  for (int axis = 0; axis < 3; ++axis) {
    V& u = slowed[(axis + 1) % 3];
    V& v = slowed[(axis + 2) % 3];
    const V sliding = hn::Sqrt(hn::MulAdd(u, u, v * v));
    const V kept =
        Positive(Splat(1) - Splat(coefficient) * hn::Abs(impulse[axis]) / (sliding + Splat(1e-20f)));
    u = u * kept;
    v = v * kept;
  }
  return slowed - velocity;
}

}  // namespace orrery::liquid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
