// Runs SIMD kernels along the rows of a grid.
#if defined(ORRERY_SIMD_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_SIMD_ROWS_INL_H
#undef ORRERY_SIMD_ROWS_INL_H
#else
#define ORRERY_SIMD_ROWS_INL_H
#endif

#include "server/physics/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

inline constexpr int kWidth = kLanes;

// The lanes of a row's last vector that belong to it. For any other vector, all of them.
template <bool kIsLast>
struct RowPart {
  HWY_INLINE V Keep(V value) const { return kIsLast ? KeepFirst(count, value) : value; }

  // Leaves what lies beyond the row as it is.
  HWY_INLINE void Put(V value, float* to) const {
    Store(kIsLast ? hn::IfThenElse(hn::FirstN(kFloats, count), value, Load(to)) : value, to);
  }

  size_t count;
};

// Calls visit(at, part) for each vector of `count` values from `at` on.
template <typename Visit>
HWY_INLINE void ForVectors(ptrdiff_t at, int count, const Visit& visit) {
  const ptrdiff_t end = at + count;
  for (; at + kWidth <= end; at += kWidth) visit(at, RowPart<false>{kLanes});
  if (at < end) visit(at, RowPart<true>{static_cast<size_t>(end - at)});
}

HWY_INLINE V SplatOf(double value) { return Splat(static_cast<float>(value)); }

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
