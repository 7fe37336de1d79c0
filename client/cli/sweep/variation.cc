#include "client/cli/sweep/variation.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

using Values = absl::StatusOr<std::vector<std::string>>;

std::string Stripped(absl::string_view text) { return std::string(absl::StripAsciiWhitespace(text)); }

// At the commas outside brackets and quotes.
Values ListOf(const std::string& text) {
  std::vector<std::string> values(1);
  int depth = 0;
  char quote = 0;
  for (const char letter : text) {
    if (quote != 0) {
      quote = letter == quote ? '\0' : quote;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else {
      depth += letter == '(' || letter == '[' || letter == '{'   ? 1
               : letter == ')' || letter == ']' || letter == '}' ? -1
                                                                 : 0;
    }
    letter == ',' && depth == 0 && quote == 0 ? void(values.emplace_back()) : values.back().push_back(letter);
  }
  for (std::string& value : values) value = Stripped(value);
  if (depth != 0 || quote != 0)
    return absl::InvalidArgumentError("has a bracket or a quote that is not closed");
  if (std::ranges::count(values, "") > 0) return absl::InvalidArgumentError("has an empty value");
  return values;
}

// Empty unless all are finite.
std::vector<double> NumbersOf(absl::string_view text, char separator) {
  std::vector<double> numbers;
  for (const absl::string_view part : absl::StrSplit(text, separator)) {
    if (!absl::SimpleAtod(part, &numbers.emplace_back()) || !(std::abs(numbers.back()) < 1e300)) return {};
  }
  return numbers;
}

template <typename Value>
Values Listed(double count, const Value& value) {
  if (!(count >= 1 && count <= Variation::kMostCases) || count != std::floor(count))
    return absl::InvalidArgumentError(
        absl::StrCat("must give from 1 to ", Variation::kMostCases, " values, not ", count));
  std::vector<std::string> values;
  // Fewer digits than a double has, so that 3 times 0.1 is 0.3.
  for (int i = 0; i < count; ++i) values.push_back(absl::StrFormat("%.15g", value(i)));
  return values;
}

// What is left of a sum that should be 0 is 0.
double Between(double low, double high, double share) {
  const double value = low * (1 - share) + high * share;
  return std::abs(value) < 1e-14 * std::min(std::abs(low), std::abs(high)) ? 0 : value;
}

// In (0, 1). It depends on nothing else, so more samples or more flags leave the earlier ones as they were.
double Random(uint64_t seed, const std::string& path, int number) {
  const std::string key = absl::StrCat(number, " ", path);
  return (static_cast<double>(XXH3_64bits_withSeed(key.data(), key.size(), seed) >> 12U) + 0.5) * 0x1p-52;
}

Values Range(const std::vector<double>& n) {
  if (n.size() != 3 || n[2] == 0) return absl::InvalidArgumentError("a range is FIRST:LAST:STEP");
  const double steps = std::floor((n[1] - n[0]) / n[2] + 1e-9);
  return Listed(steps + 1,
                [&](int i) { return Between(n[0], n[0] + steps * n[2], i / std::max(steps, 1.0)); });
}

Values Spaced(bool is_geometric, const std::vector<double>& n) {
  if (n.size() != 3 || (is_geometric && !(n[0] * n[1] > 0)))
    return absl::InvalidArgumentError(
        absl::StrCat("needs (FIRST,LAST,COUNT)", is_geometric ? ", with ends of one sign" : ""));
  return Listed(n[2], [&](int i) {
    const double share = i / std::max(n[2] - 1, 1.0);
    return is_geometric ? n[0] * std::pow(n[1] / n[0], share) : Between(n[0], n[1], share);
  });
}

Values Sampled(const std::string& kind, const std::vector<double>& n, int64_t samples, uint64_t seed,
               const std::string& path) {
  if (n.size() != 2 || (kind == "loguniform" && !(n[0] * n[1] > 0)) || (kind == "normal" && n[1] < 0))
    return absl::InvalidArgumentError(
        kind == "normal" ? "needs (MEAN,DEVIATION)" : "needs (LOW,HIGH), which for loguniform have one sign");
  if (samples == 0) return absl::InvalidArgumentError("needs --samples");
  return Listed(static_cast<double>(samples), [&](int i) {
    const double u = Random(seed, path, 2 * i), v = Random(seed, path, 2 * i + 1);
    if (kind == "normal")
      return n[0] + n[1] * std::sqrt(-2 * std::log(u)) * std::cos(2 * std::numbers::pi * v);
    return kind == "uniform" ? Between(n[0], n[1], u) : n[0] * std::pow(n[1] / n[0], u);
  });
}

}  // namespace

absl::StatusOr<Variation> Variation::Parse(const std::vector<std::string>& flags, int64_t samples,
                                           uint64_t seed) {
  Variation variation;
  for (const std::string& flag : flags) {
    const auto refuse = [&](absl::string_view cause) {
      return absl::InvalidArgumentError(absl::StrCat("--vary: ", Quote(flag), ": ", cause));
    };
    const size_t equals = flag.find('=');
    if (equals == std::string::npos) return refuse("must look like gravity[2]=-1.6,-9.8");
    const std::string path = Stripped(flag.substr(0, equals)), text = Stripped(flag.substr(equals + 1));
    if (std::ranges::count(variation.axes_, path, &Axis::path) > 0)
      return refuse("that field is varied twice");
    const size_t open = text.ends_with(')') ? text.find('(') : std::string::npos;
    const std::string kind = open == std::string::npos ? "" : Stripped(text.substr(0, open));
    const std::vector<double> numbers =
        kind.empty() ? NumbersOf(text, ':') : NumbersOf(text.substr(open + 1, text.size() - open - 2), ',');
    const bool is_sampled = kind == "uniform" || kind == "loguniform" || kind == "normal";
    const Values values = is_sampled ? Sampled(kind, numbers, samples, seed, path)
                          : kind == "linspace" || kind == "geomspace" ? Spaced(kind == "geomspace", numbers)
                          : kind.empty() && numbers.size() > 1        ? Range(numbers)
                                                                      : ListOf(text);
    if (!values.ok()) return refuse(values.status().message());
    variation.axes_.push_back({path, *values, is_sampled});
  }
  if (samples > 0 && std::ranges::none_of(variation.axes_, &Axis::is_sampled))
    return absl::InvalidArgumentError("--samples: needs a --vary with uniform, loguniform or normal");
  variation.count_ = std::max<int64_t>(samples, 1);
  for (auto axis = variation.axes_.rbegin(); axis != variation.axes_.rend(); ++axis) {
    if (axis->is_sampled) continue;
    axis->period = variation.count_;
    variation.count_ *= std::ssize(axis->values);
    if (variation.count_ > kMostCases)
      return absl::InvalidArgumentError(absl::StrCat("--vary: gives more than ", kMostCases, " cases"));
  }
  return variation;
}

}  // namespace orrery::cli
