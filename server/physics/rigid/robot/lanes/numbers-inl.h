// What the lanes need beyond arithmetic: a flag for each lane, access to single lanes, and scratch memory.
#if defined(ORRERY_ROBOT_NUMBERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ROBOT_NUMBERS_INL_H
#undef ORRERY_ROBOT_NUMBERS_INL_H
#else
#define ORRERY_ROBOT_NUMBERS_INL_H
#endif

#include <bit>
#include <cstring>
#include <numbers>

#include "server/physics/articulation/lanes-inl.h"
#include "server/physics/rigid/robot/lanes/scratch.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::rigid::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using articulation::HWY_NAMESPACE::Matrix;
using articulation::HWY_NAMESPACE::Numbers;
using articulation::HWY_NAMESPACE::Rotation;
using articulation::HWY_NAMESPACE::Symmetric;
using articulation::HWY_NAMESPACE::Vector;

template <typename R>
struct Flags {
  HWY_INLINE Flags operator&(Flags b) const { return {hn::And(mask, b.mask)}; }
  HWY_INLINE Flags operator|(Flags b) const { return {hn::Or(mask, b.mask)}; }
  HWY_INLINE Flags operator!() const { return {hn::Not(mask)}; }
  HWY_INLINE bool Any() const { return !hn::AllFalse(R::kTag, mask); }

  // Bit i is that of lane i.
  HWY_INLINE uint32_t Bits() const {
    std::array<uint8_t, 8> bytes{};
    hn::StoreMaskBits(R::kTag, mask, bytes.data());
    return bytes[0] & ((1U << R::kCount) - 1);
  }
  static HWY_INLINE Flags Of(uint32_t bits) {
    const std::array<uint8_t, 8> bytes = {static_cast<uint8_t>(bits)};
    return {hn::LoadMaskBits(R::kTag, bytes.data())};
  }

  decltype(hn::FirstN(R::kTag, 0)) mask;
};

// clang-format off
template <size_t N> HWY_INLINE Flags<Numbers<N>> operator<(Numbers<N> a, Numbers<N> b) { return {a.lanes < b.lanes}; }
template <size_t N> HWY_INLINE Flags<Numbers<N>> operator>(Numbers<N> a, Numbers<N> b) { return {a.lanes > b.lanes}; }
template <size_t N> HWY_INLINE Numbers<N> Abs(Numbers<N> a) { return {hn::Abs(a.lanes)}; }
template <size_t N> HWY_INLINE Numbers<N> Sqrt(Numbers<N> a) { return {hn::Sqrt(a.lanes)}; }
template <typename R> HWY_INLINE R Clamp(R x, R lower, R upper) { return Min(Max(x, lower), upper); }
template <typename R> HWY_INLINE R Select(Flags<R> flags, R yes, R no) { return {hn::IfThenElse(flags.mask, yes.lanes, no.lanes)}; }
template <typename R> HWY_INLINE R Where(Flags<R> flags, R yes) { return {hn::IfThenElseZero(flags.mask, yes.lanes)}; }
// clang-format on

template <typename R>
HWY_INLINE Vector<R> Select(Flags<R> flags, const Vector<R>& yes, const Vector<R>& no) {
  return {Select(flags, yes.x, no.x), Select(flags, yes.y, no.y), Select(flags, yes.z, no.z)};
}

// A cheap bound on the length from above.
template <typename R>
HWY_INLINE R SumOfAbs(const Vector<R>& a) {
  return Abs(a.x) + Abs(a.y) + Abs(a.z);
}

template <typename R>
HWY_INLINE Vector<R> Broadcast(const Vec3& a) {
  return {R::Of(a.x), R::Of(a.y), R::Of(a.z)};
}

template <typename R>
HWY_INLINE Matrix<R> Product(const Matrix<R>& a, const Mat3& b) {
  return {a * Broadcast<R>(b[0]), a * Broadcast<R>(b[1]), a * Broadcast<R>(b[2])};
}

template <typename R>
HWY_INLINE Vector<R> VectorFrom(const R* numbers) {
  return {numbers[0], numbers[1], numbers[2]};
}

template <typename R>
HWY_INLINE void PutVector(const Vector<R>& a, R* numbers) {
  numbers[0] = a.x;
  numbers[1] = a.y;
  numbers[2] = a.z;
}

// Returns the cosine and the sine, by series for a quarter of the reduced angle, which is then doubled twice.
template <typename R>
HWY_INLINE std::pair<R, R> CosineAndSine(R angle) {
  constexpr double kTurn = 2 * std::numbers::pi, kRestOfTurn = 2.4492935982947064e-16;
  const R turns = {hn::Round((angle * R::Of(1 / kTurn)).lanes)};
  const R reduced = NegMulAdd(turns, R::Of(kRestOfTurn), NegMulAdd(turns, R::Of(kTurn), angle));
  const Rotation<R> quarter = Rotation<R>::Turn({R::Of(0.5) * reduced, R::Of(0), R::Of(0)});
  R cosine = quarter.w, sine = quarter.v.x;
  for (int i = 0; i < 2; ++i) {
    const R twice = sine + sine;
    const R next = NegMulAdd(twice, sine, R::Of(1));
    sine = twice * cosine;
    cosine = next;
  }
  return {cosine, sine};
}

template <size_t N>
HWY_INLINE double InLane(const Numbers<N>& numbers, size_t lane) {
  return reinterpret_cast<const double*>(&numbers)[lane];
}
template <size_t N>
HWY_INLINE void SetLane(Numbers<N>& numbers, size_t lane, double value) {
  reinterpret_cast<double*>(&numbers)[lane] = value;
}
template <typename R>
HWY_INLINE Vec3 InLane(const Vector<R>& a, size_t lane) {
  return {InLane(a.x, lane), InLane(a.y, lane), InLane(a.z, lane)};
}
template <typename R>
HWY_INLINE void SetLane(Vector<R>& a, size_t lane, const Vec3& value) {
  SetLane(a.x, lane, value.x);
  SetLane(a.y, lane, value.y);
  SetLane(a.z, lane, value.z);
}

template <typename R, typename Get>
HWY_INLINE R Gather(const Get& get) {
  R numbers = R::Of(0);
  for (uint32_t lane = 0; lane < R::kCount; ++lane) SetLane(numbers, lane, get(lane));
  return numbers;
}

// Copies records of doubles to one lane of records that have the same fields.
template <typename R, typename Lanes, typename Record>
HWY_INLINE void SetLaneOfRecords(Lanes* to, size_t lane, std::span<const Record> records) {
  constexpr size_t kBytes = sizeof(Record), kNumbers = kBytes / sizeof(double);
  static_assert(sizeof(Lanes) == kNumbers * sizeof(R));
  const auto* const from = reinterpret_cast<const double*>(records.data());
  for (size_t i = 0; i < records.size_bytes() / sizeof(double); ++i)
    SetLane(reinterpret_cast<R*>(to)[i], lane, from[i]);
}

template <typename Bits, typename Visit>
HWY_INLINE void ForBits(Bits bits, const Visit& visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<uint32_t>(std::countr_zero(bits)));
}

}  // namespace orrery::rigid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
