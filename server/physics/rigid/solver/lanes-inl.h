// The maths of rigid bodies, with one body, contact or joint in each lane.
#if defined(ORRERY_RIGID_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_RIGID_LANES_INL_H
#undef ORRERY_RIGID_LANES_INL_H
#else
#define ORRERY_RIGID_LANES_INL_H
#endif

#include <numbers>

#include "server/physics/math/simd_matrix-inl.h"
#include "server/physics/rigid/solver/workspace.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

using rigid::SpatialVector;
using rigid::Workspace;

// What all the loops of a substep share.
struct SubstepContext {
  rigid::Model& model;
  Workspace& work;
  float h;
  float time = 0;  // The bodies' poses are those of this time since the step's start, s.
};

HWY_INLINE V Clamp(V value, V limit) { return hn::Max(hn::Min(value, limit), hn::Neg(limit)); }
HWY_INLINE V InverseOrZero(V value) { return hn::IfThenElseZero(value > Splat(0), Splat(1) / value); }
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

// A velocity, a change of one, or a shift.
struct SpatialLanes {
  V3 linear, angular;
  V extra;  // after the linear part
};

using Offsets = std::array<uint32_t, kMaxLanes>;

HWY_INLINE SpatialLanes Gather(const std::vector<SpatialVector>& vectors, const Offsets& offsets) {
  const V4 linear = Gather(&vectors[0].linear, offsets.data());
  return {linear.xyz, Gather(&vectors[0].angular, offsets.data()).xyz, linear.w};
}

// Only the dynamic slots are written, since the others are shared.
template <bool kWithLinear = true>
HWY_INLINE void Scatter(const SpatialLanes& value, const Offsets& offsets, uint32_t dynamic,
                        std::vector<SpatialVector>& vectors) {
  const auto store = [&](const auto& vector_of) HWY_ATTR __attribute__((always_inline)) {
    if (kWithLinear)
      StoreQuads({value.linear, value.extra}, [&](size_t lane) { return &vector_of(lane)->linear; });
    StoreQuads({value.angular, Splat(0)}, [&](size_t lane) { return &vector_of(lane)->angular; });
  };
  char* const bytes = reinterpret_cast<char*>(vectors.data());
  const auto own = [&](size_t lane) { return reinterpret_cast<SpatialVector*>(bytes + offsets[lane]); };
  const uint32_t end = dynamic * sizeof(SpatialVector);
  if (HWY_LIKELY(hn::AllTrue(kIntegers, hn::LoadU(kIntegers, offsets.data()) < hn::Set(kIntegers, end))))
    return store(own);
  SpatialVector unused;
  store([&](size_t lane) { return offsets[lane] < end ? own(lane) : &unused; });
}

// Times an entry of Workspace::inertia.
HWY_INLINE V3 Times(const SpatialLanes& matrix, const V3& a) {
  const V3& off = matrix.angular;
  return Symmetric{matrix.linear, {off.z, off.x, off.y}} * a;
}

// The angular part of a constraint's direction: the jacobian of a unit impulse on b, and the spins that it
// gives. Both are subtracted for a.
struct AngularJacobian {
  V3 a, b, spin_a, spin_b;

  HWY_INLINE void Set(const V3& lever_a, const V3& lever_b, const SpatialLanes& inertia_a,
                      const SpatialLanes& inertia_b) {
    a = lever_a;
    b = lever_b;
    spin_a = Times(inertia_a, lever_a);
    spin_b = Times(inertia_b, lever_b);
  }
  HWY_INLINE V InverseEffectiveMass(const AngularJacobian& other) const {
    return Dot(a, other.spin_a) + Dot(b, other.spin_b);
  }
  HWY_INLINE V Rate(const SpatialLanes& of_a, const SpatialLanes& of_b) const {
    return Dot(b, of_b.angular) - Dot(a, of_a.angular);
  }
  HWY_INLINE void Push(V impulse, SpatialLanes& of_a, SpatialLanes& of_b) const {
    of_a.angular = NegMulAdd(impulse, spin_a, of_a.angular);
    of_b.angular = MulAdd(impulse, spin_b, of_b.angular);
  }
};

HWY_INLINE void PushLinear(const V3& impulse, V inverse_mass_a, V inverse_mass_b, SpatialLanes& a,
                           SpatialLanes& b) {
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
