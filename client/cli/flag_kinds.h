// Flags that take numbers, lists and times.
#pragma once

#include <CLI/CLI.hpp>
#include <cmath>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text/duration.h"
#include "common/text/quote.h"

namespace orrery::cli {

inline constexpr double kLargest = 1e12;

// Numbers with one of `separators` between them. CLI11's own reading takes "010" for octal, and lets NaN
// through.
struct Numbers {
  size_t least = 1, most = 1;
  double low = -kLargest, high = kLargest;
  bool whole = false;
  const char* separators = ",";
};

template <typename Store>
CLI::Option* AddNumbers(CLI::App& app, const std::string& flag, const std::string& form,
                        const std::string& help, const Numbers& rule, Store store) {
  const auto parse = [=](const std::string& text) {
    std::vector<double> numbers;
    bool good = true;
    for (const absl::string_view part : absl::StrSplit(text, absl::ByAnyChar(rule.separators))) {
      double& value = numbers.emplace_back();
      good = good && absl::SimpleAtod(part, &value) && value >= rule.low && value <= rule.high &&
             (!rule.whole || value == std::floor(value));
    }
    if (!good || numbers.size() < rule.least || numbers.size() > rule.most) {
      const std::string kind = rule.whole ? "whole number" : "number";
      throw CLI::ValidationError(
          flag, absl::StrCat("must be ", rule.most == 1 ? "a " + kind : absl::StrCat(form, ", ", kind, "s"),
                             " from ", rule.low, " to ", rule.high, ", not ", Quote(text)));
    }
    store(numbers);
  };
  return app.add_option_function<std::string>(flag, parse, help)->type_name(form);
}

template <typename T>
void AddCount(CLI::App& app, const std::string& flag, const std::string& help, double least, T& count) {
  AddNumbers(app, flag, "N", help, {.low = least, .whole = true},
             [&count](const auto& n) { count = static_cast<int64_t>(n[0]); });
}

inline CLI::Option* AddList(CLI::App& app, const std::string& flag, const std::string& form,
                            const std::string& help, std::vector<std::string>& list) {
  return app.add_option(flag, list, help)->type_name(form)->allow_extra_args(false);
}

inline CLI::Option* AddTime(CLI::App& app, const std::string& flag, const std::string& help,
                            std::optional<double>& seconds) {
  const auto parse = [flag, &seconds](const std::string& text) {
    const absl::StatusOr<double> parsed = ParseSeconds(text);
    if (!parsed.ok()) throw CLI::ValidationError(flag, std::string(parsed.status().message()));
    seconds = *parsed;
  };
  return app.add_option_function<std::string>(flag, parse, help)->type_name("TIME");
}

}  // namespace orrery::cli
