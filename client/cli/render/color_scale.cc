#include "client/cli/render/color_scale.h"

#include <array>
#include <cmath>
#include <numbers>

namespace orrery::render {
namespace {

// Widens a range to ends that are short to write.
Range Rounded(Range range) {
  const double step = RoundStep((range.high - range.low) / 5);
  return {std::floor(range.low / step) * step, std::ceil(range.high / step) * step};
}

// The range of all but the outermost hundredths, so that a few stray particles do not set the scale.
Range Bulk(std::vector<double>& values) {
  const auto strays = static_cast<std::ptrdiff_t>(values.size() / 100);
  std::nth_element(values.begin(), values.begin() + strays, values.end());
  const double low = values.begin()[strays];
  std::nth_element(values.begin(), values.end() - 1 - strays, values.end());
  return {low, values.end()[-1 - strays]};
}

}  // namespace

Color RampColor(double position) {
  constexpr std::array<Color, 6> kStops = {
      {{28, 84, 204}, {24, 132, 234}, {36, 184, 238}, {112, 224, 228}, {208, 244, 226}, {255, 244, 190}}};
  const double scaled = std::clamp(position, 0.0, 1.0) * (kStops.size() - 1);
  const size_t stop = std::min(static_cast<size_t>(scaled), kStops.size() - 2);
  return Mix(kStops[stop], kStops[stop + 1], static_cast<float>(scaled - static_cast<double>(stop)));
}

Color GroupColor(size_t index) {
  constexpr std::array<Color, 6> kFirst = {
      {{40, 136, 236}, {250, 172, 48}, {232, 84, 116}, {68, 200, 140}, {168, 124, 240}, {226, 230, 236}}};
  if (index < kFirst.size()) return kFirst[index];
  // Turning the hue by the golden angle never repeats it.
  const double hue =
      static_cast<double>(index) * 2 * std::numbers::pi / (std::numbers::phi * std::numbers::phi);
  const auto channel = [hue](int third) {
    return static_cast<float>(160 + 85 * std::cos(hue - third * 2 * std::numbers::pi / 3));
  };
  return {channel(0), channel(1), channel(2)};
}

double RoundStep(double length) {
  const double power = std::pow(10.0, std::floor(std::log10(length)));
  return power * (length >= 5 * power ? 5 : length >= 2 * power ? 2 : 1);
}

void ColorScale::Observe(std::vector<double> values, std::optional<Range> expected) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (fixed_ || values.empty()) return;
  Range wanted = Bulk(values);
  if (settled_) {
    const double slack = (range_.high - range_.low) / 2;
    if (wanted.low >= range_.low - slack && wanted.high <= range_.high + slack) return;
    expected = range_;
  }
  if (expected) wanted = {std::min(wanted.low, expected->low), std::max(wanted.high, expected->high)};
  if (wanted.high - wanted.low > 1e-5 * std::abs(wanted.high) + 1e-30) {
    range_ = Rounded(wanted);
    settled_ = true;
  } else if (wanted.high != 0) {
    // All values are alike, which says nothing of their spread to come.
    const double margin = 0.05 * std::abs(wanted.high);
    range_ = Rounded({wanted.low - margin, wanted.high + margin});
  }
}

}  // namespace orrery::render
