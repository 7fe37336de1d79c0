// The elementary functions, against the C library's in long double.
#include "server/physics/math/elementary.h"

#include <bit>
#include <cfloat>
#include <numbers>

#include "tests/support/draws.h"
#include "tests/support/every_target.h"

namespace orrery::test {
namespace {

using math::Function;
using Long = long double;

// A function, and the largest sizes of the arguments at which its accuracy is tested.
struct Reference {
  const char* name;
  Function function;
  Long (*exact)(Long, Long);
  double reach, second_reach = 1;
};

const std::vector<Reference> kReferences = {
    {"exp", Function::kExp, [](Long a, Long) { return std::exp(a); }, 700},
    {"log", Function::kLog, [](Long a, Long) { return std::log(a); }, 1e300},
    {"sin", Function::kSin, [](Long a, Long) { return std::sin(a); }, 1e300},
    {"cos", Function::kCos, [](Long a, Long) { return std::cos(a); }, 1e300},
    {"tan", Function::kTan, [](Long a, Long) { return std::tan(a); }, 1e300},
    {"asin", Function::kAsin, [](Long a, Long) { return std::asin(a); }, 1},
    {"acos", Function::kAcos, [](Long a, Long) { return std::acos(a); }, 1},
    {"atan", Function::kAtan, [](Long a, Long) { return std::atan(a); }, 1e300},
    {"sinh", Function::kSinh, [](Long a, Long) { return std::sinh(a); }, 700},
    {"cosh", Function::kCosh, [](Long a, Long) { return std::cosh(a); }, 700},
    {"tanh", Function::kTanh, [](Long a, Long) { return std::tanh(a); }, 1e300},
    {"asinh", Function::kAsinh, [](Long a, Long) { return std::asinh(a); }, 1e150},
    {"acosh", Function::kAcosh, [](Long a, Long) { return std::acosh(a); }, 1e150},
    {"atanh", Function::kAtanh, [](Long a, Long) { return std::atanh(a); }, 1},
    {"erf", Function::kErf, [](Long a, Long) { return std::erf(a); }, 1e300},
    {"pow", Function::kPow, [](Long a, Long b) { return std::pow(a, b); }, 1e6, 40},
    {"atan2", Function::kAtan2, [](Long a, Long b) { return std::atan2(a, b); }, 1e100, 1e100}};

// Of either sign. A third are ordinary, a third are spread over all sizes from 1e-12 to `reach`, and a third
// over those up to 1e15, among which the trigonometric functions change their reduction.
double Argument(Draws& draws, double reach) {
  const uint32_t kind = draws.Below(3);
  if (kind == 0) return std::min(reach, 10.0) * draws.Uniform(-1, 1);
  const double most = kind == 1 ? reach : std::min(reach, 1e15);
  const double size = std::exp(draws.Uniform(std::log(1e-12), std::log(most)));
  return draws.Below(2) == 0 ? size : -size;
}

// The error in units of the last place. Infinities, zeros and NaNs must be matched exactly.
double Ulps(double value, Long exact) {
  const auto rounded = static_cast<double>(exact);
  if (std::isnan(rounded) || std::isnan(value))
    return std::isnan(rounded) && std::isnan(value) ? 0 : HUGE_VAL;
  if (std::isinf(rounded) || exact == 0)
    return value == rounded && std::signbit(value) == std::signbit(rounded) ? 0 : HUGE_VAL;
  const int exponent = std::max(std::ilogb(exact), DBL_MIN_EXP - 1);
  return static_cast<double>(std::abs(value - exact) / std::ldexp(1.0L, exponent - 52));
}

uint64_t Bits(double value) { return std::isnan(value) ? ~uint64_t{0} : std::bit_cast<uint64_t>(value); }

constexpr std::array kSpecial = {0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 0.5, HUGE_VAL, -HUGE_VAL, double{NAN}};

using Elementary = OnEveryTarget;
INSTANTIATE_TEST_SUITE_P(Simd, Elementary, EveryTarget());

TEST_P(Elementary, ApplyIsWithinOneUlp) {
  for (const Reference& f : kReferences) {
    Draws draws(1);
    for (int trial = 0; trial < 5000; ++trial) {
      const double a = Argument(draws, f.reach), b = Argument(draws, f.second_reach);
      ASSERT_LE(Ulps(math::Apply(f.function, a, b), f.exact(a, b)), 1) << f.name << " " << a << " " << b;
    }
  }
}

TEST_P(Elementary, SineAndCosineKeepTheirDigitsNearEachRightAngle) {
  Draws draws(4);
  for (int trial = 0; trial < 200'000; ++trial) {
    const double turns = draws.Below(trial % 2 == 0 ? 9 : 700'000),
                 offset = std::ldexp(draws.Uniform(-1, 1), trial % 3 == 0 ? -trial % 55 : 0);
    const double x = turns * std::numbers::pi / 2 + offset;
    ASSERT_LE(Ulps(math::Apply(math::Function::kSin, x), std::sin(Long{x})), 1) << x;
    ASSERT_LE(Ulps(math::Apply(math::Function::kCos, -x), std::cos(Long{x})), 1) << x;
  }
}

TEST_P(Elementary, ApplyTreatsZerosInfinitiesAndNansAsTheCLibraryDoes) {
  for (const Reference& f : kReferences) {
    for (const double a : kSpecial) {
      for (const double b : kSpecial)
        EXPECT_LE(Ulps(math::Apply(f.function, a, b), f.exact(a, b)), 1) << f.name << " " << a << " " << b;
    }
  }
}

TEST_P(Elementary, HyperbolicFunctionsReachAsFarAsDoublesDo) {
  for (const Reference& f : kReferences) {
    if (!std::string_view(f.name).ends_with("h")) continue;
    const std::array<double, 8> arguments = {709.5, -710.4, 711, 2, 1e151, -1e200, 1e308, 1e154};
    std::array<double, 8> row;
    math::ApplyToRow(f.function, arguments.data(), arguments.data(), row.size(), row.data());
    for (size_t i = 0; i < row.size(); ++i)
      EXPECT_LE(Ulps(row[i], f.exact(arguments[i], 0)), 3) << f.name << " " << arguments[i];
  }
}

// A vector takes a slower path if any of its lanes is huge, and that must not change the others.
TEST_P(Elementary, ApplyToRowHasTheBitsOfApplyWhateverTheOtherLanesHold) {
  for (const Reference& f : kReferences) {
    Draws draws(2);
    const auto draw = [&](double reach) {
      const uint32_t kind = draws.Below(10);
      return kind == 0 ? kSpecial[draws.Below(kSpecial.size())] : Argument(draws, kind == 1 ? 1e308 : reach);
    };
    for (size_t trial = 0; trial < 2000; ++trial) {
      const size_t count = trial % 36;
      std::vector<double> a(count), b(count), out(count + 1, 7);
      std::ranges::generate(a, [&] { return draw(f.reach); });
      std::ranges::generate(b, [&] { return draw(f.second_reach); });
      std::vector<double> in_place = a;
      math::ApplyToRow(f.function, a.data(), b.data(), count, out.data());
      math::ApplyToRow(f.function, in_place.data(), b.data(), count, in_place.data());
      ASSERT_EQ(out[count], 7);
      for (size_t i = 0; i < count; ++i) {
        ASSERT_EQ(Bits(out[i]), Bits(math::Apply(f.function, a[i], b[i])))
            << f.name << " " << a[i] << " " << b[i];
        ASSERT_EQ(Bits(in_place[i]), Bits(out[i]));
      }
    }
  }
}

TEST_P(Elementary, SmallWholePowersAreExact) {
  for (int base = -12; base <= 12; ++base) {
    double power = 1;
    for (int exponent = 0; exponent <= 10; ++exponent, power *= base) {
      EXPECT_EQ(math::Pow(base, exponent), power) << base << "^" << exponent;
      EXPECT_EQ(math::Apply(Function::kPow, base, exponent), power) << base << "^" << exponent;
    }
  }
}

// The spacing of an MPM fill comes from the cube root of its particles in a cell.
TEST(PortableFunctions, CubeRootsOfSmallCubesAreExact) {
  for (int root = -6; root <= 6; ++root) EXPECT_EQ(math::Cbrt(root * root * root), root);
}

TEST(PortableFunctions, AreWithinOneUlpAndKeepSpecialValues) {
  const auto check = [](double any, double other, double moderate) {
    const Long x = any, y = other, m = moderate;
    const std::array errors = {Ulps(math::Sin(any), std::sin(x)),
                               Ulps(math::Cos(any), std::cos(x)),
                               Ulps(math::Log(any), std::log(x)),
                               Ulps(math::Cbrt(any), std::cbrt(x)),
                               Ulps(math::Exp(moderate), std::exp(m)),
                               Ulps(math::Expm1(moderate), std::expm1(m)),
                               Ulps(math::Atan2(any, other), std::atan2(x, y)),
                               Ulps(math::Hypot(any, other), std::hypot(x, y)),
                               Ulps(math::Pow(other, moderate), std::pow(y, m))};
    for (size_t i = 0; i < errors.size(); ++i)
      ASSERT_LE(errors[i], 1) << "function " << i << " of " << any << " " << other << " " << moderate;
  };
  Draws draws(3);
  for (int trial = 0; trial < 5000 && !HasFailure(); ++trial) {
    const double any = Argument(draws, 1e200), other = Argument(draws, 1e6);
    check(any, other, Argument(draws, 700));
  }
  for (const double a : kSpecial) {
    for (const double b : kSpecial) check(a, b, a);
  }
}

}  // namespace
}  // namespace orrery::test
