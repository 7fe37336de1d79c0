// A power for the control of step sizes, which needs few digits and is taken in every step.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numbers>

namespace orrery::ode {

// To about seven digits, for an exponent from -1 to 1. The base counts as no less than 1e-30, and no more
// than 1e30.
inline double RoughPower(double base, double exponent) {
  // With base = 2^whole m, ln m = 2 atanh z. Then the result is 2^rounded e^r.
  constexpr uint64_t kRootOfHalf = 0x3fe6a09e667f3bcd;
  constexpr double kRounder = 0x1.8p52;
  const auto bits = std::bit_cast<uint64_t>(std::min(std::max(base, 1e-30), 1e30));
  const int64_t whole = static_cast<int64_t>(bits - kRootOfHalf) >> 52;
  const auto m = std::bit_cast<double>(bits - (static_cast<uint64_t>(whole) << 52U));
  const double z = (m - 1) / (m + 1), z2 = z * z;
  const double power =
      exponent * (static_cast<double>(whole) +
                  2 * std::numbers::log2e * z * (1 + z2 * (1.0 / 3) + z2 * z2 * (1.0 / 5 + z2 * (1.0 / 7))));
  const double rounded = power + kRounder, r = std::numbers::ln2 * (power - (rounded - kRounder)), r2 = r * r;
  const double rest =
      1 + r + r2 * (0.5 + r * (1.0 / 6)) + r2 * r2 * (1.0 / 24 + r * (1.0 / 120) + r2 * (1.0 / 720));
  return std::bit_cast<double>(std::bit_cast<uint64_t>(rest) + (std::bit_cast<uint64_t>(rounded) << 52U));
}

}  // namespace orrery::ode
