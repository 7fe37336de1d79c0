// Vectors of floats with one particle in each lane, on which kernels read as maths.
// Highway compiles this file once for each target, so its guard toggles.
#if defined(ORRERY_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_SIMD_INL_H
#undef ORRERY_SIMD_INL_H
#else
#define ORRERY_SIMD_INL_H
#endif

#include <cstddef>
#include <cstdint>

#include "hwy/highway.h"
#include "server/physics/math/float4.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::CappedTag<float, kMaxLanes> kFloats;
inline constexpr hn::RebindToUnsigned<hn::CappedTag<float, kMaxLanes>> kIntegers;
inline constexpr size_t kLanes = hn::MaxLanes(kFloats);

using V = decltype(hn::Zero(kFloats));

HWY_INLINE V Splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE V Load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void Store(V value, float* to) { hn::StoreU(value, kFloats, to); }
HWY_INLINE float Sum(V value) { return hn::GetLane(hn::SumOfLanes(kFloats, value)); }
HWY_INLINE float Largest(V value) { return hn::GetLane(hn::MaxOfLanes(kFloats, value)); }
HWY_INLINE V Positive(V value) { return hn::Max(value, Splat(0)); }

// Zero in all but the first `count` lanes.
HWY_INLINE V KeepFirst(size_t count, V value) {
  return hn::IfThenElseZero(hn::FirstN(kFloats, HWY_MIN(count, kLanes)), value);
}

struct V3 {
  V x, y, z;

  HWY_INLINE V& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  HWY_INLINE const V& operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

HWY_INLINE V3 Splat3(const Float4& value) { return {Splat(value.x), Splat(value.y), Splat(value.z)}; }
HWY_INLINE V3 Zero3() { return {Splat(0), Splat(0), Splat(0)}; }
HWY_INLINE V3 operator+(const V3& a, const V3& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
HWY_INLINE V3 operator-(const V3& a, const V3& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
HWY_INLINE V3 operator*(V s, const V3& a) { return {s * a.x, s * a.y, s * a.z}; }
HWY_INLINE V3 operator*(const V3& a, const V3& b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
HWY_INLINE V Dot(const V3& a, const V3& b) { return hn::MulAdd(a.x, b.x, hn::MulAdd(a.y, b.y, a.z * b.z)); }
HWY_INLINE V3 Cross(const V3& a, const V3& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// s * a + b
HWY_INLINE V3 MulAdd(V s, const V3& a, const V3& b) {
  return {hn::MulAdd(s, a.x, b.x), hn::MulAdd(s, a.y, b.y), hn::MulAdd(s, a.z, b.z)};
}

// b - s * a
HWY_INLINE V3 NegMulAdd(V s, const V3& a, const V3& b) {
  return {hn::NegMulAdd(s, a.x, b.x), hn::NegMulAdd(s, a.y, b.y), hn::NegMulAdd(s, a.z, b.z)};
}

// a x b + c
HWY_INLINE V3 CrossAdd(const V3& a, const V3& b, const V3& c) {
  return {hn::MulAdd(a.y, b.z, hn::NegMulAdd(a.z, b.y, c.x)),
          hn::MulAdd(a.z, b.x, hn::NegMulAdd(a.x, b.z, c.y)),
          hn::MulAdd(a.x, b.y, hn::NegMulAdd(a.y, b.x, c.z))};
}

HWY_INLINE V Length(const V3& a) { return hn::Sqrt(Dot(a, a)); }

HWY_INLINE V3 All3(V value) { return {value, value, value}; }
HWY_INLINE V Total(const V3& a) { return a.x + a.y + a.z; }
HWY_INLINE V Largest(const V3& a) { return hn::Max(hn::Max(a.x, a.y), a.z); }
HWY_INLINE V3 Abs3(const V3& a) { return {hn::Abs(a.x), hn::Abs(a.y), hn::Abs(a.z)}; }

// One Float4 in each lane.
struct V4 {
  V3 xyz;
  V w;
};

#if HWY_TARGET != HWY_SCALAR
// Transposes a 4 x 4 matrix within each block of four lanes.
HWY_INLINE V4 Transpose(V a, V b, V c, V d) {
  const hn::Repartition<uint64_t, hn::CappedTag<float, kMaxLanes>> pairs;
  const auto xy01 = hn::BitCast(pairs, hn::InterleaveLower(kFloats, a, b));
  const auto zw01 = hn::BitCast(pairs, hn::InterleaveUpper(kFloats, a, b));
  const auto xy23 = hn::BitCast(pairs, hn::InterleaveLower(kFloats, c, d));
  const auto zw23 = hn::BitCast(pairs, hn::InterleaveUpper(kFloats, c, d));
  return {{hn::BitCast(kFloats, hn::InterleaveLower(pairs, xy01, xy23)),
           hn::BitCast(kFloats, hn::InterleaveUpper(pairs, xy01, xy23)),
           hn::BitCast(kFloats, hn::InterleaveLower(pairs, zw01, zw23))},
          hn::BitCast(kFloats, hn::InterleaveUpper(pairs, zw01, zw23))};
}
#endif

// Loads four floats for each lane, from address_of(lane). Whole loads and a transpose are faster than
// gathers.
template <typename AddressOf>
HWY_INLINE V4 LoadQuads(const AddressOf& address_of) {
#if HWY_TARGET == HWY_SCALAR
  const float* quad = address_of(0);
  return {{Load(quad), Load(quad + 1), Load(quad + 2)}, Load(quad + 3)};
#else
#if HWY_MAX_BYTES > 16
  const hn::Full128<float> half;
#define ORRERY_ROW(lane) \
  hn::Combine(kFloats, hn::LoadU(half, address_of((lane) + 4)), hn::LoadU(half, address_of(lane)))
#else
#define ORRERY_ROW(lane) Load(address_of(lane))
#endif
  const V a = ORRERY_ROW(0), b = ORRERY_ROW(1), c = ORRERY_ROW(2), d = ORRERY_ROW(3);
#undef ORRERY_ROW
  return Transpose(a, b, c, d);
#endif
}

// The records that lie `offsets[lane]` bytes after `records`.
HWY_INLINE V4 Gather(const Float4* records, const uint32_t* offsets) {
  const char* bytes = reinterpret_cast<const char*>(records);
  return LoadQuads([&](size_t lane) { return reinterpret_cast<const float*>(bytes + offsets[lane]); });
}

// kLanes consecutive records.
HWY_INLINE V4 Load(const Float4* records) {
  return LoadQuads([&](size_t lane) { return &records[lane].x; });
}

HWY_INLINE void Store(const V4& value, Float4* records) {
  hn::StoreInterleaved4(value.xyz.x, value.xyz.y, value.xyz.z, value.w, kFloats, &records->x);
}

// Writes four floats for each lane to address_of(lane).
template <typename AddressOf>
HWY_INLINE void StoreQuads(const V4& value, const AddressOf& address_of) {
#if HWY_TARGET == HWY_SCALAR
  Store(value, address_of(0));
#else
  const V4 rows = Transpose(value.xyz.x, value.xyz.y, value.xyz.z, value.w);
  const hn::Full128<float> half;
#if HWY_MAX_BYTES > 16
#define ORRERY_ROW(row, lane)                                       \
  hn::StoreU(hn::LowerHalf(half, row), half, &address_of(lane)->x); \
  hn::StoreU(hn::UpperHalf(half, row), half, &address_of((lane) + 4)->x)
#else
#define ORRERY_ROW(row, lane) hn::StoreU(row, half, &address_of(lane)->x)
#endif
  ORRERY_ROW(rows.xyz.x, 0);
  ORRERY_ROW(rows.xyz.y, 1);
  ORRERY_ROW(rows.xyz.z, 2);
  ORRERY_ROW(rows.w, 3);
#undef ORRERY_ROW
#endif
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
