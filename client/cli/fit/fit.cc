// fit: finds the parameters with which a scene's equations come nearest to a table of measurements.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/cases.h"
#include "client/cli/fit/least_squares.h"
#include "client/cli/fit/measurements.h"
#include "client/cli/output/plot.h"
#include "client/cli/wording.h"
#include "common/array_view.h"
#include "common/problems.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

using Formulas = std::map<std::string, std::string>;  // By the heading of their column.

// The place of the system that has the parameters.
absl::StatusOr<int> FindSystem(const v1::Scene& scene, const std::vector<std::string>& parameters) {
  const auto& systems = scene.equations();
  if (systems.empty()) return absl::InvalidArgumentError("fit needs a scene with a system of equations");
  auto system = std::ranges::find_if(
      systems, [&](const v1::Equations& own) { return own.parameters().count(parameters[0]) > 0; });
  if (system == systems.end()) system = systems.begin();
  std::vector<std::string> known;
  for (const auto& [name, value] : system->parameters()) known.push_back(name);
  for (const std::string& name : parameters) {
    if (std::ranges::count(known, name) == 0)
      return absl::InvalidArgumentError(absl::StrCat("--parameters: the system has no parameter called ",
                                                     Quote(name), ".", DidYouMean(name, known)));
    if (std::ranges::count(parameters, name) > 1)
      return absl::InvalidArgumentError(absl::StrCat("--parameters: ", Quote(name), " is there twice"));
  }
  if (system->has_copies() && system->copies() != 1)
    return absl::InvalidArgumentError("copies: fit needs a system with one copy");
  return static_cast<int>(system - systems.begin());
}

absl::StatusOr<Formulas> FormulasOf(const v1::Equations& system, const std::vector<std::string>& columns) {
  Formulas own(system.observe().begin(), system.observe().end()), named;
  for (const v1::Variable& variable : system.variables()) own[variable.name()] = variable.name();
  for (const v1::Coordinate& coordinate : system.coordinates()) {
    for (const std::string& name : {coordinate.name(), coordinate.name() + "_dot"}) own[name] = name;
  }
  for (const std::string& column : columns) {
    const size_t sign = column.find('=');
    if (sign == 0 || sign == std::string::npos)
      return absl::InvalidArgumentError("--column: must be HEADING=FORMULA, not " + Quote(column));
    const std::string formula = column.substr(sign + 1);
    named[column.substr(0, sign)] = own.contains(formula) ? own[formula] : formula;
  }
  return named.empty() ? own : named;
}

// Runs one system, and reads formulas and their slopes by the parameters at given times.
class Sampler {
 public:
  // For each formula, its values and then its slopes by each parameter.
  using Samples = std::vector<std::vector<double>>;

  Sampler(const Context& context, int system, const std::vector<std::string>& formulas)
      : context_(context),
        cases_(context),
        file_(context.scenes[0]),
        index_(system),
        count_(formulas.size()) {
    file_.snapshot.clear();
    v1::Equations& own = *file_.scene.mutable_equations(index_);
    own.mutable_sensitivities()->Assign(parameters().begin(), parameters().end());
    for (size_t i = 0; i < count_; ++i) (*own.mutable_observe())[absl::StrCat("_column", i)] = formulas[i];
    own.add_events()->set_name("_fit");
  }

  // The times rise. A run that fails is ABORTED.
  absl::StatusOr<Samples> At(const std::vector<double>& values, const std::vector<double>& times) {
    v1::Equations& system = *file_.scene.mutable_equations(index_);
    for (size_t p = 0; p < values.size(); ++p) (*system.mutable_parameters())[parameters()[p]] = values[p];
    system.mutable_events()->rbegin()->mutable_times()->Assign(times.begin(), times.end());
    Samples samples;
    const absl::Status status =
        cases_.WithSession(file_, [&](const v1::Session& session) { return Read(session, times, samples); });
    // Other values of the parameters can spoil a scene that was valid.
    if (IsFailedSimulation(status) || (has_run_ && absl::IsInvalidArgument(status)))
      return absl::AbortedError(status.message());
    if (!status.ok()) return status;
    has_run_ = true;
    return samples;
  }

 private:
  const std::vector<std::string>& parameters() const { return context_.options.parameters; }

  absl::Status Read(const v1::Session& session, const std::vector<double>& times, Samples& samples) const {
    const std::string& group = session.layout().groups(index_).name();
    std::vector<std::string> names;
    for (size_t i = 0; i < count_; ++i) {
      names.push_back(absl::StrCat("_fit__column", i));
      if (std::ranges::count(session.layout().groups(index_).arrays(), names.back(),
                             &v1::ArrayLayout::name) == 0)
        return absl::InvalidArgumentError(
            "a column must stand for one number. Name an array's element, as in --column 'middle=u[50]'");
      for (const std::string& parameter : parameters())
        names.push_back(absl::StrCat("_fit_d_column", i, "_d", parameter));
    }
    v1::StepRequest request;
    request.set_session_id(session.id());
    const double dt = file_.scene.has_dt() ? file_.scene.dt() : 1.0 / 60;
    request.set_steps(
        static_cast<int64_t>(std::clamp(std::ceil(times.back() / dt * (1 + 1e-12)), 1.0, 1e15)));
    for (const std::string& name : names) request.add_arrays(absl::StrCat(group, ".", name));
    request.add_arrays(group + "._fit_count");
    const absl::StatusOr<v1::Frame> frame = context_.client.Step(request, context_.stop);
    if (!frame.ok()) return frame.status();
    const auto reached = static_cast<size_t>(ArrayView::Of(*frame, group, "_fit_count").value()[0]);
    if (reached < times.size())
      return absl::AbortedError(
          absl::StrCat("an event stops the system before the time ", times[reached], " of the data"));
    samples.clear();
    for (const std::string& name : names) {
      const ArrayView array = ArrayView::Of(*frame, group, name).value();
      std::vector<double>& values = samples.emplace_back();
      for (size_t i = 0; i < array.size(); ++i) values.push_back(array[i]);
    }
    return absl::OkStatus();
  }

  const Context& context_;
  Cases cases_;
  SceneFile file_;
  const int index_;
  const size_t count_;
  bool has_run_ = false;
};

absl::StatusOr<Residuals> ResidualsAt(const std::vector<double>& values, const Measurements& data,
                                      Sampler& sampler) {
  const std::set<double> distinct(data.times.begin(), data.times.end());
  const std::vector<double> times(distinct.begin(), distinct.end());
  const absl::StatusOr<Sampler::Samples> samples = sampler.At(values, times);
  if (!samples.ok()) return samples.status();
  Residuals residuals;
  for (size_t part = 0; part <= values.size(); ++part) {
    for (size_t c = 0; c < data.columns.size(); ++c) {
      const Measured& column = data.columns[c];
      for (size_t row = 0; row < data.times.size(); ++row) {
        if (std::isnan(column.values[row])) continue;
        const double model = (*samples)[c * (values.size() + 1) + part]
                                       [std::ranges::lower_bound(times, data.times[row]) - times.begin()];
        if (!std::isfinite(model))
          return absl::AbortedError(absl::StrCat(part == 0 ? "the model" : "a slope of the model", " of ",
                                                 Quote(column.heading),
                                                 " is not finite at t = ", data.times[row]));
        (part == 0 ? residuals.values : residuals.slopes)
            .push_back((model - (part == 0 ? column.values[row] : 0)) /
                       (column.sigmas.empty() ? 1 : column.sigmas[row]));
      }
    }
  }
  return residuals;
}

absl::Status WritePlots(const Options& options, const Measurements& data, const Estimate& estimate,
                        Sampler& sampler) {
  constexpr int kIntervals = 500;
  const double end = std::ranges::max(data.times);
  std::vector<double> times = {0};
  for (int i = 1; i <= kIntervals && end > 0; ++i) times.push_back(end * i / kIntervals);
  const absl::StatusOr<Sampler::Samples> samples = sampler.At(estimate.values, times);
  if (!samples.ok()) return samples.status();
  std::vector<Plot> plots;
  for (size_t c = 0; c < data.columns.size(); ++c) {
    const Measured& column = data.columns[c];
    plots.push_back({.title = column.heading,
                     .x_label = "time",
                     .y_label = column.heading,
                     .series = {{"fit", times, (*samples)[c * (estimate.values.size() + 1)]},
                                {.name = "data", .x = data.times, .y = column.values, .is_scatter = true}}});
  }
  if (absl::Status status = WriteFile(options.fit_plot, Svg(plots, 2)); !status.ok()) return status;
  std::cerr << "wrote " << Printable(options.fit_plot) << '\n';
  return absl::OkStatus();
}

std::string FitText(const Options& options, const Estimate& estimate, int64_t points) {
  nlohmann::ordered_json json = {{"parameters", {}},
                                 {"points", points},
                                 {"sum_of_squares", estimate.sum_of_squares},
                                 {"runs", estimate.runs}};
  Rows rows = {{"parameter", "value", "standard_error"}};
  for (size_t p = 0; p < estimate.values.size(); ++p) {
    const double error = estimate.standard_errors[p];
    json["parameters"][options.parameters[p]] = {{"value", estimate.values[p]}, {"standard_error", error}};
    rows.push_back(
        {options.parameters[p], absl::StrFormat("%.8g", estimate.values[p]), absl::StrFormat("%.3g", error)});
    if (std::isinf(error))
      std::cerr << "orrery: warning: the data do not decide " << Printable(options.parameters[p])
                << ": other values fit as well\n";
  }
  if (options.json) return json.dump(2) + '\n';
  return absl::StrFormat("%s\n%s, sum of squares %.6g, after %s\n", Table(rows), Counted(points, "point"),
                         estimate.sum_of_squares, Counted(estimate.runs, "run"));
}

absl::StatusOr<Measurements> ReadData(const Options& options, const Formulas& formulas) {
  TableForm form{.time = options.time_column, .decimal_mark = options.decimal_mark};
  for (const auto& [heading, formula] : formulas) form.headings.push_back(heading);
  absl::StatusOr<Measurements> data = ReadMeasurements(options.data, form);
  if (!data.ok()) return data;
  for (const std::string& heading : form.headings) {
    if (!options.columns.empty() && std::ranges::count(data->columns, heading, &Measured::heading) == 0)
      return absl::InvalidArgumentError(absl::StrCat("--column: ", options.data, " has no column called ",
                                                     Quote(heading), ".", DidYouMean(heading, data->unused)));
  }
  const auto is_scaled = [](const Measured& column) { return !column.sigmas.empty(); };
  if (std::ranges::any_of(data->columns, is_scaled) && !std::ranges::all_of(data->columns, is_scaled))
    return absl::InvalidArgumentError(options.data +
                                      ": give each fitted column a column NAME_sigma, or none");
  for (const std::string& heading : data->unused) {
    if (options.columns.empty())
      std::cerr << "orrery: warning: the column " << Quote(heading)
                << " names nothing in the system, and is left out\n";
  }
  return data;
}

}  // namespace

absl::Status Fit(const Context& context) {
  const Options& options = context.options;
  if (absl::Status status = CheckSceneFiles(context, options.overrides); !status.ok()) return status;
  if (!absl::EndsWithIgnoreCase(options.fit_plot, ".svg"))
    return absl::InvalidArgumentError(
        absl::StrCat("--out: ", Quote(options.fit_plot, 200), " must end in .svg"));
  const absl::StatusOr<int> index = FindSystem(context.scenes[0].scene, options.parameters);
  if (!index.ok()) return index.status();
  const v1::Equations& system = context.scenes[0].scene.equations(*index);
  const absl::StatusOr<Formulas> formulas = FormulasOf(system, options.columns);
  if (!formulas.ok()) return formulas.status();
  const absl::StatusOr<Measurements> data = ReadData(options, *formulas);
  if (!data.ok()) return data.status();

  std::vector<std::string> fitted;
  int64_t points = 0;
  for (const Measured& column : data->columns) {
    fitted.push_back(formulas->at(column.heading));
    points += std::ranges::count_if(column.values, [](double value) { return !std::isnan(value); });
  }
  if (points <= std::ssize(options.parameters))
    return absl::InvalidArgumentError(
        absl::StrCat(options.data, ": a fit needs more values than parameters, and this has ", points));
  if (absl::Status status = File::Prepare(options.fit_plot); !status.ok()) return status;
  std::vector<double> start;
  for (const std::string& name : options.parameters) start.push_back(system.parameters().at(name));
  Sampler sampler(context, *index, fitted);
  const absl::StatusOr<Estimate> estimate =
      LeastSquares(start, !data->columns[0].sigmas.empty(),
                   [&](const std::vector<double>& values) { return ResidualsAt(values, *data, sampler); });
  if (!estimate.ok()) return estimate.status();
  if (absl::Status status = WritePlots(options, *data, *estimate, sampler); !status.ok()) return status;
  if (absl::Status status = Print(context, FitText(options, *estimate, points)); !status.ok()) return status;
  return estimate->has_converged
             ? absl::OkStatus()
             : absl::AbortedError("the fit has not converged. Start from other values, with --set");
}

}  // namespace orrery::cli
