// The maths of rigid bodies, with one body, contact or joint in each lane.
#if defined(ORRERY_RIGID_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_RIGID_LANES_INL_H
#undef ORRERY_RIGID_LANES_INL_H
#else
#define ORRERY_RIGID_LANES_INL_H
#endif

#include <numbers>

#include "server/physics/core/simd-inl.h"
#include "server/physics/rigid/solver/workspace.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

using rigid::Twin;
using rigid::Workspace;

// What all the loops of a substep share.
struct Substep {
  rigid::Model& model;
  Workspace& work;
  float h;
};

// A soft constraint closes this share of its error in a substep, and lets go of this share of its impulse.
// Without the second, the first would set a tall stack swinging. Catto 2011, "Soft constraints: reinventing
// the spring".
inline constexpr float kClosing = 0.06f, kLeak = 0.08f;
inline constexpr float kJointClosing = 0.1f, kJointLeak = 0.1f;

HWY_INLINE V Clamp(V value, V limit) { return hn::Max(hn::Min(value, limit), hn::Neg(limit)); }
HWY_INLINE V InverseOrZero(V value) { return hn::IfThenElseZero(value > Splat(0), Splat(1) / value); }
HWY_INLINE V Length(const V3& a) { return hn::Sqrt(Dot(a, a)); }

// The factor that brings a vector of this square within a radius.
HWY_INLINE V Shrink(V square, V radius) {
  return hn::IfThenElse(square > radius * radius, radius / hn::Sqrt(square), Splat(1));
}

// Halving the angle three times leaves a short series.
HWY_INLINE V Atan2(V y, V positive_x) {
  V t = y * InverseOrZero(positive_x + hn::Sqrt(positive_x * positive_x + y * y));
  for (int i = 0; i < 2; ++i) t = t / (Splat(1) + hn::Sqrt(Splat(1) + t * t));
  const V s = t * t;
  return Splat(8) * t * (Splat(1) - s * (Splat(1.0f / 3) - s * (Splat(0.2f) - s * Splat(1.0f / 7))));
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

HWY_INLINE V4 Product(const V4& a, const V4& b) {
  return {MulAdd(a.w, b.xyz, CrossAdd(a.xyz, b.xyz, b.w * a.xyz)), hn::MulSub(a.w, b.w, Dot(a.xyz, b.xyz))};
}
HWY_INLINE V4 Normalized(const V4& q) {
  const V scale = Splat(1) / hn::Sqrt(hn::MulAdd(q.w, q.w, Dot(q.xyz, q.xyz)));
  return {scale * q.xyz, scale * q.w};
}
HWY_INLINE V4 Inverse(const V4& q) { return {q.xyz, hn::Neg(q.w)}; }
HWY_INLINE V3 Rotate(const V4& q, const V3& a) {
  return CrossAdd(q.xyz + q.xyz, CrossAdd(q.xyz, a, q.w * a), a);
}

struct Axes {
  HWY_INLINE V3 operator*(const V3& a) const { return MulAdd(a.x, x, MulAdd(a.y, y, a.z * z)); }

  V3 x, y, z;
};

HWY_INLINE Axes AxesOf(const V4& q) {
  const V3 &v = q.xyz, d = v + v;
  const V3 s = q.w * d;
  const V but_x = hn::NegMulAdd(d.x, v.x, Splat(1)), but_y = hn::NegMulAdd(d.y, v.y, Splat(1));
  return {{hn::NegMulAdd(d.z, v.z, but_y), hn::MulAdd(d.x, v.y, s.z), hn::MulSub(d.x, v.z, s.y)},
          {hn::MulSub(d.x, v.y, s.z), hn::NegMulAdd(d.z, v.z, but_x), hn::MulAdd(d.y, v.z, s.x)},
          {hn::MulAdd(d.x, v.z, s.y), hn::MulSub(d.y, v.z, s.x), hn::NegMulAdd(d.y, v.y, but_x)}};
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

// A velocity, a change of one, or a shift.
struct Twins {
  V3 linear, angular;
  V extra;  // after the linear part
};

using Offsets = std::array<uint32_t, kMaxLanes>;

HWY_INLINE Twins Gather(const std::vector<Twin>& twins, const Offsets& offsets) {
  const V4 linear = Gather(&twins[0].linear, offsets.data());
  return {linear.xyz, Gather(&twins[0].angular, offsets.data()).xyz, linear.w};
}

// Only the dynamic slots are written, since the others are shared.
template <bool kWithLinear = true>
HWY_INLINE void Scatter(const Twins& value, const Offsets& offsets, uint32_t dynamic,
                        std::vector<Twin>& twins) {
  const auto store = [&](const auto& twin_of) HWY_ATTR __attribute__((always_inline)) {
    if (kWithLinear)
      StoreQuads({value.linear, value.extra}, [&](size_t lane) { return &twin_of(lane)->linear; });
    StoreQuads({value.angular, Splat(0)}, [&](size_t lane) { return &twin_of(lane)->angular; });
  };
  char* const bytes = reinterpret_cast<char*>(twins.data());
  const auto own = [&](size_t lane) { return reinterpret_cast<Twin*>(bytes + offsets[lane]); };
  const uint32_t end = dynamic * sizeof(Twin);
  if (HWY_LIKELY(hn::AllTrue(kIntegers, hn::LoadU(kIntegers, offsets.data()) < hn::Set(kIntegers, end))))
    return store(own);
  Twin unused;
  store([&](size_t lane) { return offsets[lane] < end ? own(lane) : &unused; });
}

// Times an entry of Workspace::inertia.
HWY_INLINE V3 Times(const Twins& matrix, const V3& a) {
  const V3 &d = matrix.linear, &o = matrix.angular;
  return {Dot({d.x, o.z, o.y}, a), Dot({o.z, d.y, o.x}, a), Dot({o.y, o.x, d.z}, a)};
}

// The angular part of a constraint's direction: the levers of a unit impulse on b, and the spins that it
// gives. Both are subtracted for a.
struct Levers {
  V3 a, b, spin_a, spin_b;

  HWY_INLINE void Set(const V3& lever_a, const V3& lever_b, const Twins& inertia_a, const Twins& inertia_b) {
    a = lever_a;
    b = lever_b;
    spin_a = Times(inertia_a, lever_a);
    spin_b = Times(inertia_b, lever_b);
  }
  HWY_INLINE V Give(const Levers& other) const { return Dot(a, other.spin_a) + Dot(b, other.spin_b); }
  HWY_INLINE V Rate(const Twins& of_a, const Twins& of_b) const {
    return Dot(b, of_b.angular) - Dot(a, of_a.angular);
  }
  HWY_INLINE void Push(V impulse, Twins& of_a, Twins& of_b) const {
    of_a.angular = NegMulAdd(impulse, spin_a, of_a.angular);
    of_b.angular = MulAdd(impulse, spin_b, of_b.angular);
  }
};

HWY_INLINE void PushLinear(const V3& impulse, V inverse_mass_a, V inverse_mass_b, Twins& a, Twins& b) {
  a.linear = NegMulAdd(inverse_mass_a, impulse, a.linear);
  b.linear = MulAdd(inverse_mass_b, impulse, b.linear);
}

// A vector that scalar code fills or reads, lane by lane.
struct Column {
  std::array<float, kLanes> lanes{};

  Column() = default;
  HWY_INLINE explicit Column(V value) { Store(value, lanes.data()); }
  HWY_INLINE V Get() const { return Load(lanes.data()); }
};

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
