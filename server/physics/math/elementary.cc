#include "server/physics/math/elementary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/math/elementary.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "server/physics/math/sine-inl.h"

// SLEEF's "cinz" functions give the same bits on all instruction sets, and so do its "finz" functions on all
// that have fused multiply-add. Its header declares only those for the compiler's baseline, so they are
// declared here.
#undef ORRERY_ROW_FUNCTION
#undef ORRERY_SCALAR_FUNCTION
#undef ORRERY_HAS_FMA
#if HWY_TARGET == HWY_AVX3
#define ORRERY_ROW_FUNCTION(name) Sleef_finz_##name##d8_u10avx512f
#elif HWY_TARGET == HWY_AVX2
#define ORRERY_ROW_FUNCTION(name) Sleef_finz_##name##d4_u10avx2
#elif HWY_TARGET == HWY_NEON
#define ORRERY_ROW_FUNCTION(name) Sleef_finz_##name##d2_u10advsimd
#elif HWY_TARGET == HWY_SSE4
#define ORRERY_ROW_FUNCTION(name) Sleef_cinz_##name##d2_u10sse4
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
#define ORRERY_SCALAR_FUNCTION(name) Sleef_finz_##name##d1_u10purecfma
#define ORRERY_HAS_FMA
#else
#define ORRERY_SCALAR_FUNCTION(name) Sleef_cinz_##name##d1_u10purec
#endif

// Both lists are in the order of Function.
// clang-format off
#define ORRERY_UNARY_FUNCTIONS(X) \
  X(exp) X(log) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf)
#define ORRERY_BINARY_FUNCTIONS(X) X(pow) X(atan2)
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace orrery::math::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#define ORRERY_DECLARE(name) extern "C" double ORRERY_SCALAR_FUNCTION(name)(double);
ORRERY_UNARY_FUNCTIONS(ORRERY_DECLARE)
#undef ORRERY_DECLARE
#define ORRERY_DECLARE(name) extern "C" double ORRERY_SCALAR_FUNCTION(name)(double, double);
ORRERY_BINARY_FUNCTIONS(ORRERY_DECLARE)
#undef ORRERY_DECLARE

constexpr auto kFirstBinary = static_cast<size_t>(Function::kPow);

double ApplyToOne(Function function, double a, double b) {
#if defined(ORRERY_HAS_FMA)
  if (function == Function::kSin || function == Function::kCos) {
    const hn::CappedTag<double, 2> tag;
    auto value = hn::Set(tag, a);
    const auto holds =
        function == Function::kSin ? QuickSine<0>(tag, value, value) : QuickSine<1>(tag, value, value);
    if (hn::AllTrue(tag, holds)) return hn::GetLane(value);
  }
#endif
#define ORRERY_ENTRY(name) ORRERY_SCALAR_FUNCTION(name),
  static constexpr double (*kUnary[])(double) = {ORRERY_UNARY_FUNCTIONS(ORRERY_ENTRY)};
  static constexpr double (*kBinary[])(double, double) = {ORRERY_BINARY_FUNCTIONS(ORRERY_ENTRY)};
#undef ORRERY_ENTRY
  const auto index = static_cast<size_t>(function);
  return index < kFirstBinary ? kUnary[index](a) : kBinary[index - kFirstBinary](a, b);
}

#if defined(ORRERY_ROW_FUNCTION)
using Doubles = decltype(hn::Zero(hn::ScalableTag<double>()));
using Raw = decltype(Doubles::raw);

#define ORRERY_DECLARE(name) extern "C" Raw ORRERY_ROW_FUNCTION(name)(Raw);
ORRERY_UNARY_FUNCTIONS(ORRERY_DECLARE)
#undef ORRERY_DECLARE
#define ORRERY_DECLARE(name) extern "C" Raw ORRERY_ROW_FUNCTION(name)(Raw, Raw);
ORRERY_BINARY_FUNCTIONS(ORRERY_DECLARE)
#undef ORRERY_DECLARE

template <int kRightAngles>
size_t SineOfVectors(const double* a, size_t count, double* out) {
  const hn::ScalableTag<double> tag;
  size_t i = 0;
  for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag)) {
    const Doubles x = hn::LoadU(tag, a + i);
    Doubles value = x;
    const auto holds = QuickSine<kRightAngles>(tag, x, value);
    if (HWY_UNLIKELY(!hn::AllTrue(tag, holds)))
      value = hn::IfThenElse(
          holds, value,
          Doubles{(kRightAngles == 0 ? ORRERY_ROW_FUNCTION(sin) : ORRERY_ROW_FUNCTION(cos))(x.raw)});
    hn::StoreU(value, tag, out + i);
  }
  return i;
}

// Processes whole SIMD vectors only, and returns how many elements that was.
size_t ApplyToVectors(Function function, const double* a, const double* b, size_t count, double* out) {
#if defined(ORRERY_HAS_FMA)
  if (function == Function::kSin) return SineOfVectors<0>(a, count, out);
  if (function == Function::kCos) return SineOfVectors<1>(a, count, out);
#endif
#define ORRERY_ENTRY(name) ORRERY_ROW_FUNCTION(name),
  static constexpr Raw (*kUnary[])(Raw) = {ORRERY_UNARY_FUNCTIONS(ORRERY_ENTRY)};
  static constexpr Raw (*kBinary[])(Raw, Raw) = {ORRERY_BINARY_FUNCTIONS(ORRERY_ENTRY)};
#undef ORRERY_ENTRY
  const hn::ScalableTag<double> tag;
  const auto index = static_cast<size_t>(function);
  size_t i = 0;
  for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag)) {
    const Raw x = hn::LoadU(tag, a + i).raw;
    const Raw y =
        index < kFirstBinary ? kUnary[index](x) : kBinary[index - kFirstBinary](x, hn::LoadU(tag, b + i).raw);
    hn::StoreU(Doubles{y}, tag, out + i);
  }
  return i;
}
#endif

void ApplyToMany(Function function, const double* a, const double* b, size_t count, double* out) {
  size_t i = 0;
#if defined(ORRERY_ROW_FUNCTION)
  i = ApplyToVectors(function, a, b, count, out);
#endif
  for (; i < count; ++i) out[i] = ApplyToOne(function, a[i], b[i]);
}

}  // namespace orrery::math::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
extern "C" {
double Sleef_cinz_sind1_u10purec(double);
double Sleef_cinz_cosd1_u10purec(double);
double Sleef_cinz_atan2d1_u10purec(double, double);
double Sleef_cinz_expd1_u10purec(double);
double Sleef_cinz_expm1d1_u10purec(double);
double Sleef_cinz_logd1_u10purec(double);
double Sleef_cinz_powd1_u10purec(double, double);
double Sleef_cinz_cbrtd1_u10purec(double);
double Sleef_cinz_hypotd1_u05purec(double, double);
}

namespace orrery::math {
namespace {

// SLEEF's hyperbolic functions overflow early. That far out, they are exponentials and logarithms to the last
// bit.
bool OverflowsEarly(Function function) {
  return function == Function::kSinh || function == Function::kCosh || function == Function::kAsinh ||
         function == Function::kAcosh;
}

double BeyondOverflow(Function function, double x) {
  const double sign = function == Function::kCosh ? 1 : std::copysign(1.0, x);
  if (function == Function::kAcosh) return Log(x) + std::numbers::ln2;
  if (function == Function::kAsinh) return sign * (Log(std::abs(x)) + std::numbers::ln2);
  const double root = Exp(std::abs(x) / 2);
  return sign * root / 2 * root;
}

bool IsBeyondOverflow(Function function, double x) {
  return std::abs(x) > (function == Function::kSinh || function == Function::kCosh ? 709 : 1e150);
}

constinit thread_local SinCosSubstitute::Function own_sin = nullptr, own_cos = nullptr;

}  // namespace

HWY_EXPORT(ApplyToOne);
HWY_EXPORT(ApplyToMany);

double Sin(double x) { return own_sin != nullptr ? own_sin(x) : Sleef_cinz_sind1_u10purec(x); }
double Cos(double x) { return own_cos != nullptr ? own_cos(x) : Sleef_cinz_cosd1_u10purec(x); }
double Atan2(double y, double x) { return Sleef_cinz_atan2d1_u10purec(y, x); }
double Exp(double x) { return Sleef_cinz_expd1_u10purec(x); }
double Expm1(double x) { return Sleef_cinz_expm1d1_u10purec(x); }
double Log(double x) { return Sleef_cinz_logd1_u10purec(x); }
double Pow(double base, double exponent) { return Sleef_cinz_powd1_u10purec(base, exponent); }
double Cbrt(double x) { return Sleef_cinz_cbrtd1_u10purec(x); }
double Hypot(double x, double y) { return Sleef_cinz_hypotd1_u05purec(x, y); }

SinCosSubstitute::SinCosSubstitute(Function sin, Function cos) {
  own_sin = sin;
  own_cos = cos;
}

SinCosSubstitute::~SinCosSubstitute() {
  own_sin = nullptr;
  own_cos = nullptr;
}

double Apply(Function function, double a, double b) {
  if (OverflowsEarly(function) && IsBeyondOverflow(function, a)) return BeyondOverflow(function, a);
  return HWY_DYNAMIC_DISPATCH(ApplyToOne)(function, a, b);
}

void ApplyToRow(Function function, const double* a, const double* b, size_t count, double* out) {
  if (OverflowsEarly(function) &&
      std::any_of(a, a + count, [&](double x) { return IsBeyondOverflow(function, x); })) {
    for (size_t i = 0; i < count; ++i) out[i] = Apply(function, a[i]);
    return;
  }
  HWY_DYNAMIC_DISPATCH(ApplyToMany)(function, a, b, count, out);
}

}  // namespace orrery::math
#endif
