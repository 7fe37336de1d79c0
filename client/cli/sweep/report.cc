#include "client/cli/sweep/report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/cli/output/plot.h"
#include "client/cli/output/text_formats.h"

namespace orrery::cli {
namespace {

double NumberOf(const std::string& text) {
  double value = 0;
  return absl::SimpleAtod(text, &value) ? value : NAN;
}

std::string Cell(const Outcome& outcome, const std::string& column) {
  const auto found = std::ranges::find(outcome.numbers, column, &std::pair<std::string, std::string>::first);
  return found == outcome.numbers.end() ? "" : found->second;
}

}  // namespace

std::string SweepCsv(const Variation& variation, const Outcomes& outcomes) {
  std::vector<std::string> columns = {"step", "time"};
  for (const auto& [index, outcome] : outcomes) {
    for (const auto& [name, value] : outcome.numbers) {
      if (std::ranges::count(columns, name) == 0) columns.push_back(name);
    }
  }
  std::string out = "case";
  for (size_t axis = 0; axis < variation.width(); ++axis)
    absl::StrAppend(&out, ",", CsvCell(variation.path(axis)));
  out += ",status";
  for (const std::string& column : columns) absl::StrAppend(&out, ",", CsvCell(column));
  out += ",hash,error\n";
  for (const auto& [index, outcome] : outcomes) {
    absl::StrAppend(&out, index);
    for (size_t axis = 0; axis < variation.width(); ++axis) {
      const std::string& value = variation.Value(index, axis);
      absl::StrAppend(&out, ",", std::isfinite(NumberOf(value)) ? value : CsvCell(value));
    }
    absl::StrAppend(&out, ",", outcome.status);
    for (const std::string& column : columns) absl::StrAppend(&out, ",", Cell(outcome, column));
    absl::StrAppend(&out, ",", outcome.hash, ",", CsvCell(outcome.error), "\n");
  }
  return out;
}

std::string SweepSvg(const Variation& variation, const Outcomes& outcomes,
                     const std::vector<std::string>& columns) {
  const bool is_numeric = std::ranges::all_of(
      outcomes, [&](const auto& entry) { return std::isfinite(NumberOf(variation.Value(entry.first, 0))); });
  std::vector<std::pair<double, int64_t>> order;
  for (const auto& [index, outcome] : outcomes)
    order.emplace_back(is_numeric ? NumberOf(variation.Value(index, 0)) : static_cast<double>(index), index);
  std::ranges::sort(order);
  bool has_samples = false;
  for (size_t axis = 0; axis < variation.width(); ++axis) has_samples |= variation.is_sampled(axis);

  std::vector<Plot> plots;
  for (const std::string& column : columns) {
    Plot& plot = plots.emplace_back(Plot{.title = column,
                                         .x_label = is_numeric ? variation.path(0) : "case",
                                         .has_dots = true,
                                         .has_lines = is_numeric && !has_samples});
    std::map<std::string, size_t> places;
    for (const auto& [x, index] : order) {
      std::string name;
      for (size_t axis = is_numeric ? 1 : 0; axis < variation.width(); ++axis) {
        if (!variation.is_sampled(axis))
          absl::StrAppend(&name, name.empty() ? "" : ", ", variation.Value(index, axis));
      }
      const auto [place, is_new] = places.try_emplace(name, plot.series.size());
      if (is_new) plot.series.push_back({name});
      plot.series[place->second].x.push_back(x);
      plot.series[place->second].y.push_back(NumberOf(Cell(outcomes.at(index), column)));
    }
  }
  return Svg(plots, 2);
}

}  // namespace orrery::cli
