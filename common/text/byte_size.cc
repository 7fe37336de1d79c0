#include "common/text/byte_size.h"

#include <array>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/text/quote.h"

namespace orrery {
namespace {

std::optional<double> BytesIn(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t index = std::string_view("kmgt").find(unit.front());
  if (index == std::string_view::npos) return std::nullopt;
  const auto power = static_cast<double>(index + 1);
  unit.remove_prefix(1);
  if (unit == "b") return std::pow(1000.0, power);
  if (unit.empty() || unit == "i" || unit == "ib") return std::pow(1024.0, power);
  return std::nullopt;
}

}  // namespace

absl::StatusOr<int64_t> ParseByteSize(std::string_view text) {
  std::string number = absl::AsciiStrToLower(std::string(text));
  absl::StripAsciiWhitespace(&number);
  const size_t unit_start = number.find_last_of("0123456789. ") + 1;
  const std::optional<double> unit = BytesIn(std::string_view(number).substr(unit_start));
  number.resize(unit_start);
  double value = 0;
  if (!unit || !absl::SimpleAtod(number, &value) || !(value >= 0)) {
    return absl::InvalidArgumentError(Quote(text) + " is not a size such as 512MiB or 4GiB");
  }
  if (value * *unit >= 0x1p62) return absl::InvalidArgumentError(Quote(text) + " is too large a size");
  return std::llround(value * *unit);
}

std::string FormatByteSize(double bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  if (bytes >= 100 && bytes < 1024) return absl::StrFormat("%.0f %s", bytes, kUnits[unit]);
  return absl::StrFormat("%.3g %s", bytes, kUnits[unit]);
}

}  // namespace orrery
