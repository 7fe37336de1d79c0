// Elementary functions whose bits do not depend on the machine.
//
// The C library picks its sin, exp and pow by the CPU, and changes them between releases, so the server never
// calls them. These come from SLEEF (Shibata and Petrogalli 2020), and are within one unit in the last place.
#pragma once

#include <cstddef>

namespace orrery::math {

// These use no fused multiply-add, and have the same bits on every SIMD target. So a scene gives the same
// model everywhere.
double Sin(double x);
double Cos(double x);
double Atan2(double y, double x);
double Exp(double x);
double Expm1(double x);
double Log(double x);
double Pow(double base, double exponent);
double Cbrt(double x);
double Hypot(double x, double y);

constexpr double Squared(double x) { return x * x; }

// While it lives, Sin and Cos on this thread are the given functions.
class SinCosSubstitute {
 public:
  using Function = double (*)(double);

  SinCosSubstitute(Function sin, Function cos);
  ~SinCosSubstitute();
  SinCosSubstitute(const SinCosSubstitute&) = delete;
  SinCosSubstitute& operator=(const SinCosSubstitute&) = delete;
};

// The functions below are for inner loops. They are faster, and their bits are pinned by the SIMD target.
// clang-format off
enum class Function {
  kExp, kLog, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh, kErf,
  kPow, kAtan2  // Only these two read their second argument.
};
// clang-format on

double Apply(Function function, double a, double b = 0);

// out[i] = Apply(function, a[i], b[i]), with the same bits, in SIMD vectors. `out` may be `a` or `b`.
void ApplyToRow(Function function, const double* a, const double* b, size_t count, double* out);

}  // namespace orrery::math
