#include "client/cli/compare/comparison.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/output/plot.h"
#include "client/cli/wording.h"

namespace orrery::cli {
namespace {

std::string Digits(double value, int digits) {
  return std::isnan(value) ? "-" : absl::StrFormat("%.*g", digits, value);
}

Rows AdaptiveRows(const Comparison& comparison) {
  Rows rows = {{"method", "rtol", "error", "evaluations", "seconds"}};
  for (const Case& c : comparison.adaptive) {
    rows.push_back({c.method, Digits(c.rtol, 6), c.failure.empty() ? Digits(c.error, 3) : "failed",
                    Digits(c.evaluations, 15), Digits(c.seconds, 2)});
    if (!c.failure.empty()) rows.back().push_back(c.failure);
  }
  return rows;
}

std::string HtmlTable(const Rows& rows) {
  std::string table;
  for (const auto& row : rows) {
    const char* const tag = table.empty() ? "th" : "td";
    table += "<tr>";
    for (const std::string& cell : row) absl::StrAppend(&table, "<", tag, ">", Escaped(cell), "</", tag, ">");
    table += "</tr>\n";
  }
  return absl::StrCat("<table>\n", table, "</table>\n");
}

Rows RowsOf(const Comparison& comparison) {
  Rows rows = {{"method", "dt", "error", "order", "energy_drift", "evaluations", "seconds"}};
  for (const Case& c : comparison.cases) {
    rows.push_back({c.method, Digits(c.dt, 6), c.failure.empty() ? Digits(c.error, 3) : "failed",
                    Digits(c.order, 3), Digits(c.energy_drift, 3), Digits(c.evaluations, 15),
                    Digits(c.seconds, 2)});
    if (!c.failure.empty()) rows.back().push_back(c.failure);
  }
  return rows;
}

}  // namespace

std::string ComparisonText(const Comparison& comparison) { return Table(RowsOf(comparison)); }

std::string AdaptiveText(const Comparison& comparison) { return Table(AdaptiveRows(comparison)); }

std::string ComparisonSvg(const Comparison& comparison) {
  const std::string &first = comparison.first_name, &second = comparison.second_name;
  const std::string at = absl::StrFormat(", at dt = %.6g s", comparison.cases[0].dt);
  Plot path{"Trajectory" + at, "time (s)", first}, phase{"Phase portrait" + at, first, second},
      energy{"Energy" + at, "time (s)", "energy"};
  Plot by_step{"Error against step size", "dt (s)", "error at the end", true},
      by_work{"Error against work", "evaluations", "error at the end", true};
  const auto add_run = [&](const Case& c, bool is_reference) {
    const std::string name = is_reference ? "reference" : c.method;
    path.series.push_back({name, c.time, c.first, is_reference});
    phase.series.push_back({name, c.first, c.second, is_reference});
    if (!c.energy.empty()) energy.series.push_back({name, c.time, c.energy, is_reference});
  };
  for (const Case& c : comparison.cases) {
    if (by_step.series.empty() || by_step.series.back().name != c.method) {
      add_run(c, false);
      by_step.series.push_back({c.method});
      by_work.series.push_back({c.method});
    }
    by_step.series.back().x.push_back(c.dt);
    by_work.series.back().x.push_back(c.evaluations);
    for (Plot* plot : {&by_step, &by_work}) plot->series.back().y.push_back(c.error);
  }
  add_run(comparison.reference, true);
  std::vector<Plot> plots = {path};
  if (second != first) plots.push_back(phase);
  if (!energy.series.empty()) plots.push_back(energy);
  plots.insert(plots.end(), {by_step, by_work});
  Plot& precision = plots.emplace_back(
      Plot{"Error against work, with adaptive steps", "evaluations", "error at the end", true});
  for (const Case& c : comparison.adaptive) {
    if (precision.series.empty() || precision.series.back().name != c.method)
      precision.series.push_back({c.method});
    precision.series.back().x.push_back(c.evaluations);
    precision.series.back().y.push_back(c.error);
  }
  plots.insert(plots.end(), comparison.regions.begin(), comparison.regions.end());
  return Svg(plots, 2);
}

std::string ComparisonPage(const Comparison& comparison) {
  const std::string title = Escaped(comparison.title);
  return absl::StrCat(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>", title,
      "</title>\n<style>body{font:15px sans-serif;max-width:1240px;margin:2em auto;padding:0 1em}"
      "body>svg{max-width:100%;height:auto}td,th{padding:.15em .8em;text-align:left}</style>\n<h1>",
      title, "</h1>\n<p>The error is the largest in any variable at the end, against ",
      Escaped(comparison.reference.method),
      " at a tolerance of 1e-13. The drift is the energy's largest distance from its start.</p>\n",
      ComparisonSvg(comparison), HtmlTable(RowsOf(comparison)), "<h2>With adaptive steps</h2>\n",
      HtmlTable(AdaptiveRows(comparison)), "</html>\n");
}

}  // namespace orrery::cli
