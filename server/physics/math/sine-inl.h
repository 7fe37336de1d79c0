// The sine and cosine of moderate angles to within one unit in the last place, for targets with fused
// multiply-add. They take half the time of SLEEF's, which are ready for any angle. Highway compiles this file
// once for each target, so its guard toggles.
#if defined(ORRERY_SINE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_SINE_INL_H
#undef ORRERY_SINE_INL_H
#else
#define ORRERY_SINE_INL_H
#endif

#include <numbers>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::math::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Sets `result` to the sine of x plus so many right angles. Returns the lanes in which it is accurate: not
// those with a huge x, nor those that lie within rounding of a multiple of a right angle.
template <int kRightAngles, typename Tag, typename V>
HWY_INLINE auto QuickSine(Tag tag, V x, V& result) {
  const auto all = [&](double value) HWY_ATTR { return hn::Set(tag, value); };
  // Adding 1.5 * 2^52 rounds to a whole number, which then stands in the low bits. The rest of the angle is r
  // + low.
  const V shift = all(0x1.8p52 + kRightAngles), shifted = hn::MulAdd(x, all(2 * std::numbers::inv_pi), shift),
          turns = shifted - shift;
  const V rough = hn::NegMulAdd(turns, all(std::numbers::pi / 2), x), lost = all(6.123233995736766e-17);
  const V r = hn::NegMulAdd(turns, lost, rough), low = hn::NegMulAdd(turns, lost, rough - r), z = r * r;

  // These interpolate the rests of the two Taylor series at six Chebyshev points, for z up to (pi / 4)^2.
  const auto horner = [&](double first, auto... rest) HWY_ATTR {
    V sum = all(first);
    ((sum = hn::MulAdd(sum, z, all(rest))), ...);
    return sum;
  };
  const V odd = horner(1.5918117983848815e-10, -2.5051131688000297e-08, 2.755731610179909e-06,
                       -0.0001984126983675712, 0.008333333333330948, -0.16666666666666666);
  const V even = horner(-1.1382625349447592e-11, 2.0876146170183976e-09, -2.7557317271258515e-07,
                        2.4801587298764778e-05, -0.0013888888888887398, 0.041666666666666664);
  const V sine = r + hn::MulAdd(r * z, odd, low);
  const V half = all(0.5) * r, head = hn::NegMulAdd(half, r, all(1)),
          rounding = hn::NegMulAdd(half, r, all(1) - head);
  const V cosine = head + hn::MulAdd(z * z, even, hn::NegMulAdd(r, low, rounding));

  const hn::RebindToUnsigned<Tag> integers;
  const auto quarter = hn::BitCast(integers, shifted);
  const auto is_cosine = hn::RebindMask(tag, hn::TestBit(quarter, hn::Set(integers, 1)));
  result = hn::Xor(hn::IfThenElse(is_cosine, cosine, sine),
                   hn::And(hn::BitCast(tag, hn::ShiftLeft<62>(quarter)), all(-0.0)));
  const V square = x * x;
  return hn::And(square<all(1e12), z> square * all(1e-28));
}

}  // namespace orrery::math::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
