// Two neighbouring nodes as one vector of eight floats, or as several where vectors are shorter.
#if defined(ORRERY_MPM_PAIR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_PAIR_INL_H
#undef ORRERY_MPM_PAIR_INL_H
#else
#define ORRERY_MPM_PAIR_INL_H
#endif

#include "server/physics/mpm/tensor-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

inline constexpr size_t kParts = 8 / kLanes;

struct Pair {
  V part[kParts];
};

#define ORRERY_EACH_PART(expression)                                 \
  Pair result;                                                       \
  for (size_t i = 0; i < kParts; ++i) result.part[i] = (expression); \
  return result

HWY_INLINE Pair LoadPair(const Float4* nodes) {
  ORRERY_EACH_PART(Load(reinterpret_cast<const float*>(nodes) + i * kLanes));
}
HWY_INLINE Pair operator+(const Pair& a, const Pair& b) { ORRERY_EACH_PART(a.part[i] + b.part[i]); }
HWY_INLINE Pair operator-(const Pair& a, const Pair& b) { ORRERY_EACH_PART(a.part[i] - b.part[i]); }
HWY_INLINE Pair operator*(const Pair& a, const Pair& b) { ORRERY_EACH_PART(a.part[i] * b.part[i]); }
HWY_INLINE Pair operator*(V s, const Pair& a) { ORRERY_EACH_PART(s * a.part[i]); }
HWY_INLINE Pair Fma(V s, const Pair& a, const Pair& b) {
  ORRERY_EACH_PART(hn::MulAdd(s, a.part[i], b.part[i]));
}
HWY_INLINE Pair Fma(const Pair& a, const Pair& b, const Pair& c) {
  ORRERY_EACH_PART(hn::MulAdd(a.part[i], b.part[i], c.part[i]));
}
HWY_INLINE Pair Fms(V s, const Pair& a, const Pair& b) {
  ORRERY_EACH_PART(hn::MulSub(s, a.part[i], b.part[i]));
}

HWY_INLINE void StorePair(const Pair& pair, Float4* nodes) {
  for (size_t i = 0; i < kParts; ++i) Store(pair.part[i], reinterpret_cast<float*>(nodes) + i * kLanes);
}

// Three operations cross between the nodes:
//   Twice(quad) has the same four floats in both.
//   Spread(a, b) has a in all of the first, and b in all of the second.
//   Fold(a, b) has the sum of a's two in the first, and that of b's in the second.
#if HWY_TARGET != HWY_SCALAR && HWY_MAX_BYTES > 16
HWY_INLINE Pair Twice(const Float4& quad) { return {hn::LoadDup128(kFloats, &quad.x)}; }
HWY_INLINE Pair Spread(float a, float b) { return {hn::ConcatUpperLower(kFloats, Splat(b), Splat(a))}; }
HWY_INLINE Pair Fold(const Pair& a, const Pair& b) {
  return {hn::ConcatUpperLower(kFloats, b.part[0], a.part[0]) +
          hn::ConcatLowerUpper(kFloats, b.part[0], a.part[0])};
}
#else
HWY_INLINE Pair Twice(const Float4& quad) {
  ORRERY_EACH_PART(Load(reinterpret_cast<const float*>(&quad) + i * kLanes % 4));
}
HWY_INLINE Pair Spread(float a, float b) { ORRERY_EACH_PART(Splat(i < kParts / 2 ? a : b)); }
HWY_INLINE Pair Fold(const Pair& a, const Pair& b) {
  constexpr size_t kHalf = kParts / 2;
  ORRERY_EACH_PART(i < kHalf ? a.part[i] + a.part[i + kHalf] : b.part[i - kHalf] + b.part[i]);
}
#endif

#undef ORRERY_EACH_PART

// Writes one record for each lane, that of lane i to records[QuadPlace(i)].
HWY_INLINE void StoreUnordered(const V4& value, Float4* records) {
#if HWY_TARGET == HWY_SCALAR
  Store(value, records);
#else
  const V4 rows = Transpose(value.xyz.x, value.xyz.y, value.xyz.z, value.w);
  for (int row = 0; row < 3; ++row) Store(rows.xyz[row], &records[row * kLanes / 4].x);
  Store(rows.w, &records[3 * kLanes / 4].x);
#endif
}
constexpr size_t QuadPlace(size_t lane) { return kLanes == 8 ? lane % 4 * 2 + lane / 4 : lane; }

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
